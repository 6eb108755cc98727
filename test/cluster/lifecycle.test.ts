// One story, in order, on a cluster of its own: it starts without the CRDs and ends without Headgate.
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Cluster } from '../../scripts/cluster/cluster.mjs';
import { echoImage } from '../../scripts/cluster/fixture-images.mjs';
import { CHART, installChart, installCrds, logs } from '../../scripts/cluster/install.mjs';
import { upstream } from '../support/manifests.ts';
import { tempFolder } from '../support/serve.ts';
import { applyQuickstart } from './harness/shared-cluster.ts';

const HOW_TO_INSTALL = /kubectl apply --server-side -f \S+\/standard-install\.yaml/;
let cluster;

beforeAll(async () => {
  cluster = await Cluster.start(`lifecycle-${process.pid}`, { owner: process.pid });
  await cluster.load(await echoImage());
});

afterAll(() => cluster?.stop());

const replicas = async () =>
  (await cluster.get('pods', '--namespace=headgate')).items.map(({ status }) => status.containerStatuses?.[0]);

/** The identity and version of everything that the chart does not own. */
async function othersObjects() {
  const { items } = await cluster.get('crds,gateways,httproutes', '--all-namespaces');
  return items
    .filter(({ metadata }) => !metadata.name.endsWith('.headgate.dev'))
    .map(({ metadata: { name, uid, generation, deletionTimestamp } }) => ({
      name,
      uid,
      generation,
      deletionTimestamp,
    }));
}

test('without the CRDs, helm install says how to get them and creates nothing', async () => {
  await expect(installChart(cluster)).rejects.toThrow(HOW_TO_INSTALL);
  expect((await cluster.get('deployments,secrets', '--namespace=headgate')).items).toEqual([]);
});

test('installed ahead of the CRDs, Headgate says how to get them and stays unready', async () => {
  const notes = await installChart(cluster, { values: { gatewayClass: { create: false } }, wait: false });
  expect(notes).toMatch(HOW_TO_INSTALL);
  await expect.poll(() => logs(cluster)).toMatch(/kubectl apply/);
  await expect.poll(replicas).toMatchObject([
    { started: true, ready: false },
    { started: true, ready: false },
  ]);
});

test('it becomes ready, with no restart, once the standard CRDs arrive', async () => {
  await installCrds(cluster, { channel: 'standard' });
  await expect.poll(replicas).toMatchObject([
    { ready: true, restartCount: 0 },
    { ready: true, restartCount: 0 },
  ]);
});

test("upgrade, uninstall and install leave the CRDs and users' routes alone", { timeout: 400_000 }, async () => {
  await installChart(cluster);
  await applyQuickstart(cluster, 'shop');
  const before = await othersObjects();
  expect(before.map(({ name }) => name)).toEqual(
    expect.arrayContaining(['httproutes.gateway.networking.k8s.io', 'web', 'store']),
  );

  await installChart(cluster, { values: { replicas: 1 } });
  await cluster.run(['helm', 'uninstall', 'headgate', '--namespace=headgate', '--wait']);
  // A Service that stayed would keep a cloud's load balancer, and its bill.
  await expect.poll(async () => (await cluster.get('services', '--namespace=headgate')).items).toEqual([]);
  await installChart(cluster);
  await applyQuickstart(cluster, 'shop');

  expect(await othersObjects()).toEqual(before);
});

test("the chart upgrades Headgate's own CRDs, and an uninstall keeps them and their objects", async () => {
  const helm = (...args) => cluster.run(['helm', ...args, '--namespace=headgate', '--wait']);
  const crd = () => cluster.get('crd/upstreams.headgate.dev');
  const firstColumn = async () => (await crd()).spec.versions[0].additionalPrinterColumns[0].name;
  await cluster.apply(upstream('kept', [{ host: '10.200.0.1', port: 80 }]));
  expect(await firstColumn()).toBe('Balancer');

  const next = tempFolder();
  cpSync(CHART, next.path, { recursive: true, filter: (path) => path !== join(CHART, 'definitions') });
  cpSync(join(CHART, 'definitions/'), join(next.path, 'definitions'), { recursive: true, dereference: true });
  const definition = readFileSync(join(CHART, 'definitions/upstreams.yaml'), 'utf8');
  next.write('definitions/upstreams.yaml', definition.replace('name: Balancer', 'name: Policy'));
  await helm('upgrade', 'headgate', next.path, '--reuse-values');
  expect(await firstColumn()).toBe('Policy');

  await helm('uninstall', 'headgate');
  const { items } = await cluster.get('crds/upstreams.headgate.dev', 'crds/scripts.headgate.dev', 'upstream/kept');
  expect(items.map(({ metadata }) => metadata.deletionTimestamp)).toEqual([undefined, undefined, undefined]);
});
