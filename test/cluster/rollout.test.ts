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
