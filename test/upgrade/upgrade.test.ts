// One story, in order: the released chart and image are installed, upgraded to this checkout's, and uninstalled.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Cluster } from '../../scripts/cluster/cluster.mjs';
import { run } from '../../scripts/cluster/command.mjs';
import { echoImage } from '../../scripts/cluster/fixture-images.mjs';
import { installChart, installCrds, logs } from '../../scripts/cluster/install.mjs';
import { productImage } from '../../scripts/cluster/product-image.mjs';
import { underLoad } from '../cluster/harness/load.ts';
import { applyQuickstart, countStatuses } from '../cluster/harness/shared-cluster.ts';
import { upstream } from '../support/manifests.ts';
import { tempFolder } from '../support/serve.ts';

/** Version 0.1.0. */
const RELEASED_COMMIT = '0f83db806fa0cbd28342040d294709a26e8e77e5';
const KEPT_KINDS = [
  'crds,gatewayclasses,gateways,httproutes,upstreams,leases',
  'services,deployments,serviceaccounts,secrets,poddisruptionbudgets',
  'roles,rolebindings,clusterroles,clusterrolebindings,mutatingwebhookconfigurations,validatingwebhookconfigurations',
].join();

const released = tempFolder({}, afterAll);
let cluster;
let image;
let urls;

async function checkOutRelease() {
  const archive = `${released.path}/release.tar`;
  await run(['git', 'archive', `--output=${archive}`, RELEASED_COMMIT]).catch((cause) => {
    const problem = `This test needs the released commit ${RELEASED_COMMIT}.`;
    throw new Error(`${problem} Run it in a clone with the whole history (git fetch --unshallow).`, { cause });
  });
  await run(['tar', '--extract', `--file=${archive}`, `--directory=${released.path}`]);
}

beforeAll(async () => {
  await checkOutRelease();
  await productImage(released.path);
  image = await productImage();
  cluster = await Cluster.start(`upgrade-${process.pid}`, { owner: process.pid });
  await Promise.all([installCrds(cluster), cluster.load(image), echoImage().then((it) => cluster.load(it))]);
  await installChart(cluster, { checkout: released.path, values: { webhook: { enabled: true } } });
  urls = await Promise.all(['shop', 'blog'].map((namespace) => applyQuickstart(cluster, namespace)));
  await cluster.apply(upstream('kept', [{ host: '10.200.0.1', port: 80 }]));
});

afterAll(() => cluster?.stop());

const list = async (kinds, scope = '--all-namespaces') => (await cluster.get(kinds, scope)).items;
const byName = (objects, read) =>
  Object.fromEntries(objects.map((it) => [`${it.kind} ${it.metadata.namespace}/${it.metadata.name}`, read(it)]));

const uids = async () => byName(await list(KEPT_KINDS), ({ metadata }) => metadata.uid);
const images = async () => (await list('pods', '--namespace=headgate')).map(({ spec }) => spec.containers[0].image);
const leader = async () => (await cluster.get('lease/headgate', '--namespace=headgate')).spec.holderIdentity ?? '';
const generatedServices = async () =>
  (await list('services')).filter(({ metadata }) => metadata.annotations?.['headgate.dev/gateway']);

async function addresses() {
  return {
    ...byName(await list('gateways'), ({ status }) => status.addresses),
    ...byName(await generatedServices(), ({ spec, status }) => [spec.clusterIPs, spec.ports, status.loadBalancer]),
  };
}

/** Resolves once the leader has written status for an edit, and so has also looked at everything older. */
async function editRoute(hostnames) {
  const patch = `--patch=${JSON.stringify({ spec: { hostnames } })}`;
  await cluster.kubectl('patch', 'httproute/store', '--namespace=blog', '--type=merge', patch);
  const { generation } = (await cluster.get('httproute/store', '--namespace=blog')).metadata;
  await expect
    .poll(async () => (await cluster.get('httproute/store', '--namespace=blog')).status.parents[0].conditions)
    .toContainEqual(expect.objectContaining({ type: 'Accepted', status: 'True', observedGeneration: generation }));
}

test('helm upgrade --reuse-values keeps every address and object, and fails no request', async ({ annotate }) => {
  const before = { uids: await uids(), addresses: await addresses() };
  expect(Object.keys(before.addresses)).toHaveLength(4);
  expect(await images()).not.toContain(image.name);

  const outcomes = await underLoad(cluster, urls[0], async () => {
    await installChart(cluster, { flags: ['--reuse-values'] });
    await expect.poll(images).toEqual([image.name, image.name]);
    const pods = (await list('pods', '--namespace=headgate')).map(({ metadata }) => metadata.name);
    await expect.poll(async () => (await leader()).split('_')[0]).toBeOneOf(pods);
    await editRoute(['blog.test']);
  });

  await annotate(`Requests by outcome: ${JSON.stringify(outcomes)}`);
  expect(outcomes).toEqual({ 200: expect.any(Number) });
  expect(await uids()).toMatchObject(before.uids);
  expect(await addresses()).toEqual(before.addresses);
  await expect.poll(() => countStatuses(cluster, urls[1], 5, '--header', 'Host: blog.test')).toEqual({ 200: 5 });
  expect((await logs(cluster)).split('\n').filter((line) => /forbidden|RBAC/i.test(line))).toEqual([]);
});

test("the release's Services lose their GatewayClass as an owner, and so outlive an uninstall", async () => {
  const owners = async () => (await generatedServices()).map(({ metadata }) => metadata.ownerReferences);
  await expect.poll(owners).toEqual([undefined, undefined]);
  const before = await generatedServices();
  await cluster.run(['helm', 'uninstall', 'headgate', '--namespace=headgate', '--wait']);
  await expect.poll(images).toEqual([]);
  expect(await generatedServices()).toEqual(before);
});
