// The page in a real browser, through `kubectl port-forward` to one of the chart's two replicas.
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { eventually } from '../../scripts/cluster/command.mjs';
import { createNamespace } from '../../scripts/cluster/install.mjs';
import { gateway, httpRoute, manifest, ref } from '../support/manifests.ts';
import { tempFolder } from '../support/serve.ts';
import { inNamespace, STORE } from './harness/dedicated.ts';
import { sharedCluster } from './harness/shared-cluster.ts';
import { chromiumPath, launchBrowser, openPage } from './support/browser.ts';
import { pageStories } from './support/page-stories.ts';

const NAMESPACE = 'page';
/** No other test's Gateway has it, so Explain has one answer. */
const PORT = 8095;

const cleanups = [];
let cluster;
let team;
let browser;
/** The page comes from `near`. Each has the address of its own port of the Gateway. */
let near;
let far;

beforeAll(async () => {
  cluster = await sharedCluster();
  await createNamespace(cluster, NAMESPACE);
  team = inNamespace(cluster, NAMESPACE);
  const spec = { selector: { app: 'store' }, ports: [{ port: 80, targetPort: 9 }] };
  await team.apply(...STORE, manifest('v1', 'Service', 'dead', { spec }), gateway([{ port: PORT }]));
  await team.kubectl('rollout', 'status', 'deployment/store', '--timeout=120s');
  await team.kubectl('wait', 'gateway/web', '--for=condition=Programmed', '--timeout=120s');

  const { items } = await cluster.get('pods,services', '--namespace=headgate');
  const service = items.find(({ metadata }) => metadata.annotations?.['headgate.dev/gateway'] === `${NAMESPACE}/web`);
  const pods = items.filter(({ kind, metadata }) => kind === 'Pod' && !metadata.deletionTimestamp);
  expect(pods).toHaveLength(2);
  [near, far] = pods.map(({ metadata: { name }, status: { podIP } }) => {
    return { name, podIP, address: `${podIP}:${service.spec.ports[0].targetPort}` };
  });

  await eventually('both replicas to listen', () => Promise.all([near, far].map((it) => send(it, 'any.test'))));

  // kubectl listens in the cluster's network, so the browser runs there too.
  const script = `#!/bin/sh\nexec ${cluster.onNode([`'${chromiumPath()}'`]).join(' ')} "$@"\n`;
  const launcher = join(tempFolder({ chromium: script }, (remove) => cleanups.push(remove)).path, 'chromium');
  chmodSync(launcher, 0o755);
  browser = await launchBrowser(launcher);
});

afterAll(async () => {
  await browser?.close();
  for (const cleanup of cleanups) cleanup();
  await team?.kubectl('delete', 'gateways,httproutes,trafficpolicies', '--all');
});

function send({ address }, host, path = '/') {
  return cluster.run(['curl', '--silent', '--show-error', '--header', `Host: ${host}`, `${address}${path}`]);
}

async function start(routes) {
  await team.kubectl('delete', 'httproutes', '--all', '--wait=false');
  await team.apply(...routes);
  const command = ['kubectl', 'port-forward', '--namespace=headgate', near.name, ':1995'];
  const forward = cluster.spawn(command, { stdio: ['ignore', 'pipe', 'ignore'] });
  onTestFinished(() => void forward.kill());
  const { value: line } = await createInterface({ input: forward.stdout })[Symbol.asyncIterator]().next();
  const origin = `http://${/127\.0\.0\.1:\d+/.exec(line)[0]}`;
  return {
    apply: (route) => team.apply(route),
    // Other test files leave their routes in the cluster.
    open: (viewport) => openPage(browser, `${origin}/#q=${NAMESPACE}/web`, viewport),
    url: (host, path = '/') => `http://${host}:${PORT}${path}`,
    // Only the other replica sees these.
    send: (host, path) => send(far, host, path),
    totals: expect.stringMatching(/^\d+ routes.* with problems$/),
    disconnect: () => forward.kill(),
  };
}

pageStories(start);

test('traffic through either replica is counted, and a replica that does not answer is named', async () => {
  const to = (name) => httpRoute(name, [{ backendRefs: [ref('store')] }], { hostnames: [`${name}.test`] });
  const { texts } = await (await start([to('near'), to('far')])).open();
  const counted = async () => {
    await Promise.all([send(near, 'near.test'), send(far, 'far.test')]);
    const rates = await Promise.all(
      ['near', 'far'].map((name) => texts(`.route:has-text("${name}.test") .rule .rate`)),
    );
    return rates.map(([rate]) => Number.parseFloat(rate) > 0);
  };
  await expect.poll(counted).toEqual([true, true]);
  const both = [`Figures from ${[near.name, far.name].sort().join(', ')}`];
  expect(await texts('#coverage')).toEqual(both);

  const cut = `FORWARD -d ${far.podIP} -p tcp --dport 9445 -j REJECT --reject-with tcp-reset`.split(' ');
  await cluster.run(['iptables', '--wait', '--insert', ...cut]);
  try {
    await expect.poll(() => texts('.missing')).toEqual([expect.stringContaining(`No figures from ${far.name}: `)]);
    expect([await texts('#coverage'), await counted()]).toEqual([[`Figures from ${near.name}`], [true, false]]);
  } finally {
    await cluster.run(['iptables', '--wait', '--delete', ...cut]);
  }
  await expect.poll(() => texts('#coverage, .missing')).toEqual(both);
});
