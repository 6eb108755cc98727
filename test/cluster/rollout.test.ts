import { beforeAll, expect, test } from 'vitest';
import { installChart } from '../../scripts/cluster/install.mjs';
import { underLoad } from './harness/load.ts';
import { applyQuickstart, sharedCluster } from './harness/shared-cluster.ts';

let cluster;
let url;

beforeAll(async () => {
  cluster = await sharedCluster();
  url = await applyQuickstart(cluster, 'rollout');
});

const pods = async () => (await cluster.get('pods', '--namespace=headgate')).items.map(({ metadata }) => metadata.name);

async function resourceVersions() {
  const { items } = await cluster.get('gateways,httproutes', '--namespace=rollout');
  return items.map(({ metadata }) => metadata.resourceVersion);
}

test.for([
  ['helm upgrade', () => installChart(cluster, { values: { podAnnotations: { revision: 'next' } } })],
  ['rollout restart', () => cluster.kubectl('rollout', 'restart', 'deployment/headgate', '--namespace=headgate')],
])('%s replaces both replicas with no failed request and no status write', async ([, replace], { annotate }) => {
  const before = { pods: await pods(), versions: await resourceVersions() };

  const outcomes = await underLoad(cluster, url, async () => {
    await replace();
    await cluster.kubectl('rollout', 'status', 'deployment/headgate', '--namespace=headgate', '--timeout=150s');
    await expect.poll(async () => (await pods()).filter((name) => before.pods.includes(name))).toEqual([]);
  });

  await annotate(`Requests by outcome: ${JSON.stringify(outcomes)}`);
  expect(outcomes).toEqual({ 200: expect.any(Number) });
  // The Gateway's address is part of its status.
  expect(await resourceVersions()).toEqual(before.versions);
});

test("a backend's rolling update fails no request, and writes no status", async ({ annotate }) => {
  const scope = '--namespace=rollout';
  const backends = async () => (await cluster.get('pods', scope)).items.map(({ metadata }) => metadata.name);
  async function roll(...command) {
    const old = await backends();
    await cluster.kubectl(...command, 'deployment/store', scope);
    await cluster.kubectl('rollout', 'status', 'deployment/store', scope, '--timeout=120s');
    await expect.poll(async () => (await backends()).filter((name) => old.includes(name))).toEqual([]);
  }
  // This backend exits the moment it is told to, which is also the moment that its endpoint is removed.
  const containers = [{ name: 'echo', lifecycle: { preStop: { sleep: { seconds: 5 } } } }];
  await roll('patch', `--patch=${JSON.stringify({ spec: { replicas: 2, template: { spec: { containers } } } })}`);
  const versions = await resourceVersions();

  const outcomes = await underLoad(cluster, url, () => roll('rollout', 'restart'));

  await annotate(`Requests by outcome: ${JSON.stringify(outcomes)}`);
  expect(outcomes).toEqual({ 200: expect.any(Number) });
  expect(await resourceVersions()).toEqual(versions);
});
