import { readFileSync } from 'node:fs';
import { loadAll } from 'js-yaml';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { run } from '../../../scripts/cluster/command.mjs';
import { CHART } from '../../../scripts/cluster/install.mjs';
import { installTools } from '../../../scripts/tools.mjs';
import { createAuthority } from '../../support/certificates.ts';
import { parseScrape } from '../../support/scrape.ts';
import { tempFolder } from '../../support/serve.ts';
import { connectTls, fingerprint, https, tlsSecret } from '../../support/tls.ts';
import { startApiServer } from '../support/api-server.ts';
import { condition, createClass, createScene, grantRights, statusCode } from '../support/run.ts';

const env = { ...installTools('helm', 'prometheus').env, KUBECONFIG: '/dev/null' };
const TO_SHOP = { backendRefs: [{ name: 'shop', port: 80 }] };
let api;

beforeAll(async () => {
  api = await startApiServer();
  await api.installCrds();
  await grantRights(api);
  await createClass(api);
});
afterAll(() => api?.stop());

async function renderChart() {
  const on = { create: true, labels: { release: 'stack' } };
  const values = {
    metrics: { serviceMonitor: on, alerts: on, dashboard: on },
    tracing: { endpoint: 'http://collector:4318', ratio: 0.25 },
    // So that the only Service is that of the metrics.
    peers: { enabled: false },
  };
  const text = await run(['helm', 'template', 'headgate', CHART, '--values=-'], { env, input: JSON.stringify(values) });
  return Object.fromEntries(loadAll(text).map((object) => [object.kind, object]));
}

function checkRules(rules) {
  const { path } = tempFolder({ 'rules.yaml': JSON.stringify(rules) });
  return run(['promtool', 'check', 'rules', `${path}/rules.yaml`], { env });
}

test('the ServiceMonitor finds the metrics Service, and tracing values become flags', async () => {
  const { ServiceMonitor, Service, Deployment } = await renderChart();
  expect(Service.metadata.labels).toMatchObject(ServiceMonitor.spec.selector.matchLabels);
  expect(ServiceMonitor.spec.endpoints).toMatchObject([{ port: Service.spec.ports[0].name, honorLabels: true }]);
  expect(ServiceMonitor.metadata.labels.release).toBe('stack');
  const flags = ['--otlp-endpoint=http://collector:4318', '--trace-ratio=0.25'];
  expect(Deployment.spec.template.spec.containers[0].args).toEqual(expect.arrayContaining(flags));
});

test('promtool accepts the metrics, alerts and dashboard, whose queries name only metrics that exist', async () => {
  const scene = await createScene(api);
  const [port, replica] = await Promise.all([scene.gateway('web'), scene.start(), scene.route('shop', 'web', TO_SHOP)]);
  await expect.poll(() => statusCode(port)).toBe(500);
  await expect.poll(replica.metrics).toMatch(/^headgate_status_writes_total\{kind="HTTPRoute",result="stored"\} 1/m);
  const text = await replica.metrics();
  await run(['promtool', 'check', 'metrics'], { env, input: text });

  const { PrometheusRule, ConfigMap } = await renderChart();
  expect(await checkRules(PrometheusRule.spec)).toContain('SUCCESS');
  const { panels, templating } = JSON.parse(ConfigMap.data['headgate.json']);
  const queries = [
    ...panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => expr.replaceAll('$__rate_interval', '1m'))),
    ...templating.list.filter(({ type }) => type === 'query').map(({ query }) => /\((.*), \w+\)$/.exec(query)[1]),
    ...PrometheusRule.spec.groups.flatMap(({ rules }) => rules.map(({ expr }) => expr)),
  ];
  const rules = queries.map((expr, i) => ({ record: `query:${i}`, expr }));
  expect(await checkRules({ groups: [{ name: 'queries', rules }] })).toContain(`${queries.length} rules found`);

  const declared = [...text.matchAll(/^# TYPE (\w+)/gm)].map(([, name]) => name);
  const existing = new Set([...declared, ...parseScrape(text).samples.map(({ name }) => name)]);
  for (const query of queries) {
    const bare = query.replace(
      /\{.*?\}|\[.*?\]|\b(by|on|without) \(.*?\)|\b(sum|min|max|count|and|or|unless)\b|\w+\(/g,
      ' ',
    );
    const names = bare.match(/\b[a-z]\w*/g);
    expect(
      names.filter((name) => !existing.has(name)),
      query,
    ).toEqual([]);
  }
  const manual = readFileSync('docs/observability.md', 'utf8');
  expect(declared.filter((name) => name.startsWith('headgate_') && !manual.includes(`\`${name}\``))).toEqual([]);
});

/** The API server records some itself, as when its check of cluster IPs races with a new Service. */
const ourEvents = ({ core }) => `${core}/events?fieldSelector=source%3Dheadgate`;

test('a route gets one Event when it turns bad and one when it recovers, whoever leads', async () => {
  const scene = await createScene(api);
  const events = async () => {
    const { items } = await api.get(ourEvents(scene));
    return items.map(({ involvedObject, type, reason }) => `${involvedObject.name} ${type} ${reason}`).sort();
  };
  const resolved = async () => condition((await scene.parents('shop'))?.[0], 'ResolvedRefs');
  await Promise.all([scene.gateway('web'), scene.route('sound', 'web'), scene.route('shop', 'web', TO_SHOP)]);
  const first = await scene.start();
  await first.leading();
  const second = await scene.start();
  await expect.poll(events).toEqual(['shop Warning BackendNotFound']);
  const [event] = (await api.get(ourEvents(scene))).items;
  expect(event.message).toBe((await resolved()).message);
  expect(event.involvedObject.uid).toBe((await api.get(`${scene.root}/httproutes/shop`)).metadata.uid);

  await first.stop();
  await second.leading();
  await api.patch(`${scene.root}/httproutes/shop`, { spec: { hostnames: ['shop.test'] } });
  await expect.poll(async () => (await resolved()).observedGeneration).toBe(2);
  await api.create(`${scene.core}/services`, { metadata: { name: 'shop' }, spec: { ports: [{ port: 80 }] } });
  await expect.poll(events).toContain('shop Normal Recovered');
  await second.stop();
  expect(await events()).toEqual(['shop Normal Recovered', 'shop Warning BackendNotFound']);
});

test('a Secret that turns invalid gives its Gateway an Event, and is stood in for until it is deleted', async () => {
  const scene = await createScene(api);
  const ca = await createAuthority();
  const [pair, other] = [await ca.issue({ hosts: ['app.test'] }), await ca.issue({ hosts: ['app.test'] })];
  const { tls } = https(undefined, 'app');
  await api.create(`${scene.core}/secrets`, tlsSecret('app', pair));
  const port = await scene.gateway('web', { protocol: 'HTTPS', tls });
  await scene.start();
  const presented = () =>
    connectTls(port, { servername: 'app.test', ca: ca.cert }).then(
      ({ socket }) => socket.getPeerCertificate().fingerprint256,
      ({ message }) => message,
    );
  await expect.poll(presented).toBe(fingerprint(pair));

  await api.patch(`${scene.core}/secrets/app`, { data: tlsSecret('app', { ...other, key: pair.key }).data });
  await expect
    .poll(async () => (await api.get(ourEvents(scene))).items)
    .toMatchObject([
      { involvedObject: { kind: 'Gateway', name: 'web' }, type: 'Warning', reason: 'InvalidCertificateRef' },
    ]);
  expect(await presented()).toBe(fingerprint(pair));
  await api.delete(`${scene.core}/secrets/app`);
  await expect.poll(presented).toMatch('unrecognized name');
});
