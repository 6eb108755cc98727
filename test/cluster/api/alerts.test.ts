// Every series that promtool sees here comes from a scrape of `headgate run`, before and after real faults.
import { readFileSync } from 'node:fs';
import { load } from 'js-yaml';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { run } from '../../../scripts/cluster/command.mjs';
import { CHART } from '../../../scripts/cluster/install.mjs';
import { installTools } from '../../../scripts/tools.mjs';
import { KINDS } from '../../../src/controller/resources/kinds.ts';
import { filter, uses } from '../../plugins/scene.ts';
import { deadBackend, echoBackend } from '../../support/backends.ts';
import { createAuthority } from '../../support/certificates.ts';
import { request } from '../../support/clients.ts';
import { ingress, path } from '../../support/ingress.ts';
import { endpointSlice, gateway, httpRoute, ref, service, upstream, upstreamRef } from '../../support/manifests.ts';
import { runs, trafficPolicy } from '../../support/policies.ts';
import { parseScrape } from '../../support/scrape.ts';
import { tempFolder, unusedPort } from '../../support/serve.ts';
import { https, tlsSecret } from '../../support/tls.ts';
import { startApiServer } from '../support/api-server.ts';
import { condition, createClass, createScene, grantRights, REDIRECT } from '../support/run.ts';

const { env } = installTools('prometheus');
const ALERTS = load(readFileSync(`${CHART}/alerts.yaml`, 'utf8'));
const RULES = ALERTS.groups.flatMap(({ rules }) => rules);
const DEGRADED = 'headgate.dev/Degraded';
const DAY_MS = 86_400_000;
let api;

beforeAll(async () => {
  api = await startApiServer();
  await api.installCrds({ channel: 'experimental' });
  await grantRights(api);
  await createClass(api);
});
afterAll(() => api?.stop());

/** Half an hour of one replica. A counter that has moved gains 1 each minute, and `altered` may replace a sample's values. */
function seriesOf({ samples }, instance, altered = (_sample) => undefined) {
  return samples
    .filter(({ name }) => RULES.some(({ expr }) => new RegExp(`\\b${name}\\b`).test(expr)))
    .map((sample) => {
      const { name, labels } = sample;
      // promtool's clock starts at zero.
      const value = name.endsWith('_timestamp_seconds') ? Math.round(sample.value - Date.now() / 1000) : sample.value;
      const pairs = Object.entries({ ...labels, job: 'headgate', instance }).filter(([, it]) => it !== '');
      return {
        series: `${name}{${pairs.map(([key, it]) => `${key}=${JSON.stringify(it)}`)}}`,
        values: altered(sample) ?? (name.endsWith('_total') ? `0+${Math.sign(value)}x30` : `${value}x30`),
      };
    });
}

/** Expects exactly `expected` of every alert. A description without a template is taken from the rule. */
async function expectAlerts(input_series, expected) {
  const alert_rule_test = RULES.map(({ alert: alertname, labels, annotations }) => ({
    alertname,
    eval_time: '25m',
    exp_alerts: (expected[alertname] ?? []).map(([own, summary, description = annotations.description]) => ({
      exp_labels: { ...labels, ...own },
      exp_annotations: { summary, description },
    })),
  }));
  const { path } = tempFolder({
    'alerts.yaml': JSON.stringify(ALERTS),
    'test.yaml': JSON.stringify({
      rule_files: ['alerts.yaml'],
      tests: [{ interval: '1m', input_series, alert_rule_test }],
    }),
  });
  expect(await run(['promtool', 'test', 'rules', `${path}/test.yaml`], { env })).toContain('SUCCESS');
}

test('every alert is quiet on a healthy install, and fires once for its fault', async () => {
  const scene = await createScene(api);
  const ns = scene.namespace;
  const pathOf = ({ apiVersion, kind, metadata: { name } }) =>
    `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}/namespaces/${ns}/${KINDS[kind].plural}/${name}`;
  const apply = (...objects) =>
    Promise.all(
      objects.flat(2).map((it) => {
        const body = JSON.stringify({ ...it, metadata: { ...it.metadata, namespace: ns } });
        return api.patch(`${pathOf(it)}?fieldManager=test&force=true`, body, 'application/apply-patch+yaml');
      }),
    );
  const ca = await createAuthority();
  const issue = (days) => ca.issue({ hosts: ['site.test'], notAfter: new Date(Date.now() + days * DAY_MS) });
  const [lasting, expiring] = await Promise.all([issue(30), issue(3)]);
  const mismatched = { ...lasting, key: expiring.key };
  const [port, tlsPort] = [await unusedPort(), await unusedPort()];
  const secure = (name, hostname = `${name}.test`) => ({ name, ...https(hostname, name), port: tlsPort });
  const listeners = [
    { name: 'open', port },
    { name: 'guarded', port, hostname: '*.guarded.test', filters: { requests: [uses('guard')] } },
    { name: 'policed', port, hostname: 'policed.test' },
    ...[secure('soon'), secure('kept'), secure('hosts', 'site.test')],
  ];
  const on = (sectionName, name, rule) =>
    httpRoute(name, [rule], { parentRefs: [{ name: 'web', sectionName }], hostnames: [`${name}.test`] });
  const limit = (name) => filter(name, 'body-limit', { maxSize: '1Mi' });
  const live = await echoBackend();
  // No request goes to this address.
  const pod = endpointSlice('idle', { address: '192.0.2.1', port: 80 });
  await apply(
    gateway(listeners),
    ['soon', 'kept', 'hosts', 'site'].map((name) => tlsSecret(name, lasting)),
    [limit('guard'), limit('login'), trafficPolicy('login', 'Gateway/web#policed', { filters: [runs('login')] })],
    [on('guarded', 'a.guarded', REDIRECT), on('guarded', 'b.guarded', REDIRECT), on('policed', 'policed', REDIRECT)],
    [service('idle'), pod, ...['one', 'two'].map((name) => on('open', name, { backendRefs: [ref('idle')] }))],
    ingress(
      'site',
      {},
      { host: 'site.test', paths: [path('/', 'idle')], tls: [{ hosts: ['site.test'], secretName: 'site' }] },
    ),
    [upstream('app', [live]), on('open', 'app', { backendRefs: [upstreamRef('app')] })],
    filter('pages', 'error-pages', { pages: [{ statuses: ['5xx'], body: 'sorry', status: 200 }] }),
    on('open', 'paged', { filters: [uses('pages')], backendRefs: [upstreamRef('app')] }),
  );
  const flags = ['--allow-local-upstreams', '--ingress-class=nginx', `--ingress-gateway=${ns}/web`];
  const replica = await scene.start({ flags });
  const scrape = async () => parseScrape(await replica.metrics());
  const send = (...names) =>
    Promise.all(names.map(async (it) => (await request(port, '/', { headers: { host: `${it}.test` } })).status));
  const reasons = async (name) => {
    const [parent] = (await scene.parents(name)) ?? [];
    return ['Accepted', 'ResolvedRefs', DEGRADED].map((type) => condition(parent, type)?.reason);
  };
  const SOUND = ['Accepted', 'ResolvedRefs', undefined];
  await expect.poll(() => reasons('one')).toEqual(SOUND);
  expect(await send('app', 'paged', 'policed', 'a.guarded', 'nowhere')).toEqual([200, 200, 302, 302, 404]);
  const healthy = await scrape();
  await expectAlerts([...seriesOf(healthy, 'a'), ...seriesOf(healthy, 'b')], {});

  await Promise.all([pod, limit('guard'), limit('login')].map((it) => api.delete(pathOf(it))));
  await apply(
    gateway([...listeners, secure('lost')]),
    [tlsSecret('soon', expiring), tlsSecret('site', expiring), tlsSecret('kept', mismatched)],
    [tlsSecret('lost', mismatched), upstream('app', [{ ...(await deadBackend()), maxFails: 1, failTimeout: '1h' }])],
    [on('open', 'typo', { backendRefs: [ref('gone')] }), on('open', 'bare', {})],
  );
  // Each kind has a watch of its own.
  await expect.poll(async () => (await scrape()).sum('headgate_certificate_secret_invalid')).toBe(2);
  await expect.poll(async () => (await scrape()).sum('headgate_route_degraded')).toBe(7);
  await expect.poll(() => reasons('typo')).toContain('BackendNotFound');
  await expect.poll(() => reasons('one')).toEqual(['Accepted', 'ResolvedRefs', 'NoEndpoints']);
  await expect.poll(() => reasons('a.guarded')).toEqual(['Accepted', 'ResolvedRefs', 'InvalidListenerFilter']);
  const expiresSoon = ({ name, value }) => /certificate_expiry/.test(name) && value * 1000 < Date.now() + 4 * DAY_MS;
  await expect.poll(async () => (await scrape()).samples.filter(expiresSoon)).toHaveLength(2);
  await expect.poll(() => send('app')).toEqual([502]);
  expect(await send('paged', 'policed', 'a.guarded', 'one', 'bare')).toEqual([200, 500, 500, 503, 500]);
  const broken = await scrape();
  // These faults would take minutes to cause, so only their values are made up.
  const struggling = ({ name, labels }) =>
    ({
      headgate_leader: '0x30',
      headgate_watch_healthy: labels.kind === 'HTTPRoute' ? '0x30' : undefined,
      headgate_memory_used_bytes: `${0.75 * broken.select('headgate_memory_budget_bytes')[0].value}x30`,
      headgate_memory_shed_total: labels.kind === 'new_request' ? '0+5x30' : undefined,
      headgate_proxy_thread_restarts_total: '0x20 1x10',
    })[name];
  // It sends no traffic, and so has ejected nothing. It sheds only what no client misses.
  const idle = ({ name, labels }) =>
    ({
      headgate_leader: '0x30',
      headgate_backend_endpoints: labels.state === 'unchecked' ? '1x30' : '0x30',
      headgate_memory_shed_total: labels.kind === 'retry_copy' ? '0+5x30' : undefined,
    })[name];

  const web = `${ns}/web`;
  const instance = { job: 'headgate', instance: 'a' };
  const route = (name, reason) => ({ kind: 'HTTPRoute', namespace: ns, route: name, reason });
  const secret = (name) => ({ gateway: web, listener: name, secret: `${ns}/${name}` });
  const failing = (shares) =>
    Object.entries(shares).map(([route, share]) => [
      { gateway: web, namespace: ns, route },
      `${share}% of the requests to ${ns}/${route} fail.`,
    ]);
  const expected = {
    HeadgateRouteFailing: failing({ app: 50, paged: 100 }),
    HeadgateRouteInvalid: [
      [
        route('typo', 'BackendNotFound'),
        `HTTPRoute ${ns}/typo reports BackendNotFound.`,
        `For the cause and the fix, run: kubectl describe HTTPRoute -n ${ns} typo`,
      ],
    ],
    HeadgateListenerFailing: [
      ['guarded', 2, 'InvalidListenerFilter'],
      ['policed', 1, 'InvalidPolicy'],
    ].map(([listener, count, reason]) => [
      { gateway: web, listener, reason },
      `Listener ${listener} of ${web} fails the traffic of ${count} route(s): ${reason}.`,
    ]),
    HeadgateBackendHasNoEndpoints: [
      [
        { namespace: ns, backend: `${ns}/idle:80` },
        `${ns}/idle:80 has no ready endpoint, which fails 3 route(s) in ${ns}.`,
      ],
    ],
    HeadgateRouteDegraded: [
      [
        route('bare', 'NoBackend'),
        `HTTPRoute ${ns}/bare is accepted, but fails traffic: NoBackend.`,
        `For the cause and the fix, run: headgate status -n ${ns}`,
      ],
    ],
    HeadgateBackendDown: [[{ namespace: ns, backend: `${ns}/app` }, `Every endpoint of ${ns}/app is unhealthy.`]],
    HeadgateCertificateExpiring: [
      [{ gateway: web, listener: 'soon' }, `A certificate of listener soon of ${web} expires within a week.`],
    ],
    HeadgateHostCertificateExpiring: [
      [{ gateway: web, host: 'site.test' }, 'The certificate of the Ingress host site.test expires within a week.'],
    ],
    HeadgateCertificateSecretInvalid: [
      [secret('kept'), `Listener kept of ${web} serves the last good certificate of Secret ${ns}/kept.`],
    ],
    HeadgateCertificateUnavailable: [
      [secret('lost'), `A proxy of ${web} has no certificate from Secret ${ns}/lost for listener lost.`],
    ],
    HeadgateWatchDown: [[instance, 'a cannot watch the API server.']],
    HeadgateNoLeader: [[{ job: 'headgate' }, 'No replica of Headgate holds the Lease.']],
    HeadgateMemoryBudgetHigh: [[instance, 'A thread of a holds 75% of its memory budget.']],
    HeadgateSheddingLoad: [
      [instance, 'a is refusing or closing requests or connections to stay within its memory budget.'],
    ],
    HeadgateProxyThreadRestarting: [[instance, 'a has replaced a proxy thread, whose connections were lost.']],
  };
  const names = RULES.map(({ alert }) => alert);
  expect(Object.keys(expected)).toEqual(names);
  await expectAlerts([...seriesOf(broken, 'a', struggling), ...seriesOf(broken, 'b', idle)], expected);
  // A fault that keeps coming and going fires no alert of its own, so its routes' must.
  const flapping = ({ name }) => (name === 'headgate_route_degraded' ? '1 1 1 stale '.repeat(8).trim() : undefined);
  const ofRoutes = ({ name }) => /^headgate_(request|route_degraded)/.test(name);
  await expectAlerts(seriesOf({ samples: broken.samples.filter(ofRoutes) }, 'a', flapping), {
    HeadgateRouteFailing: failing({ app: 50, paged: 100, policed: 50, one: 100, bare: 100 }),
  });
  const manual = readFileSync('docs/observability.md', 'utf8');
  expect(names.filter((name) => !manual.includes(`| \`${name}\` |`))).toEqual([]);

  await apply(pod, limit('guard'));
  await expect.poll(() => Promise.all(['one', 'a.guarded'].map(reasons))).toEqual([SOUND, SOUND]);
  const { items } = await api.get(`${scene.core}/events?fieldSelector=source%3Dheadgate`);
  expect(items.filter(({ reason }) => ['NoEndpoints', 'InvalidListenerFilter'].includes(reason))).toEqual([]);
});
