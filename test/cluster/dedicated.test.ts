import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { createNamespace } from '../../scripts/cluster/install.mjs';
import { createAuthority, secretData } from '../support/certificates.ts';
import { DEDICATED_VALUES, gateway, HTTP, inNamespace, parameters, route, STORE } from './harness/dedicated.ts';
import { underLoad } from './harness/load.ts';
import { countStatuses, sharedCluster } from './harness/shared-cluster.ts';

const PROBE = fileURLToPath(new URL('harness/stream-probe.mjs', import.meta.url));
const authority = await createAuthority();
const pairs = { public: await authority.issue({ hosts: ['shop.test'] }), internal: await authority.issue() };

let cluster;
let edge;

function withTls(name) {
  const https = { name: 'https', protocol: 'HTTPS', port: 443, tls: { certificateRefs: [{ name }] } };
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name }, data: secretData(pairs[name]) };
  return [secret, gateway(name, { listeners: [HTTP, https] }), route(name)];
}

beforeAll(async () => {
  cluster = await sharedCluster(DEDICATED_VALUES);
  // It admits only Pods of the "restricted" profile.
  await createNamespace(cluster, 'edge');
  edge = inNamespace(cluster, 'edge');
  await edge.apply(
    ...STORE,
    parameters('public', {
      proxy: { mode: 'Dedicated', replicas: 2 },
      service: {
        loadBalancerClass: 'example.com/public',
        externalTrafficPolicy: 'Local',
        annotations: { size: 'large' },
      },
      clients: { proxyProtocol: ['0.0.0.0/0'] },
    }),
    parameters('internal', { proxy: { mode: 'Dedicated', replicas: 1 }, service: { type: 'ClusterIP' } }),
    ...withTls('public'),
    ...withTls('internal'),
  );
  await Promise.all([edge.url('public', '--haproxy-protocol'), edge.url('internal')]);
});

afterAll(() => cluster?.kubectl('delete', 'namespace', 'edge', '--wait=false'));

const curl = (...args) => cluster.run(['curl', '--silent', '--show-error', '--max-time', '10', ...args]);

test('a public and an internal Gateway have their own replicas, Services and PROXY protocol', async () => {
  expect([(await edge.pods('public')).length, (await edge.pods('internal')).length]).toEqual([2, 1]);
  expect(await edge.get('service/public-headgate')).toMatchObject({
    metadata: { annotations: { size: 'large' }, ownerReferences: [{ kind: 'Gateway', name: 'public' }] },
    spec: { type: 'LoadBalancer', loadBalancerClass: 'example.com/public', externalTrafficPolicy: 'Local' },
  });
  const { spec } = await edge.get('service/internal-headgate');
  expect(spec).toMatchObject({ type: 'ClusterIP', clusterIP: await edge.address('internal') });

  const [outside, inside] = [await edge.address('public'), await edge.address('internal')];
  const tls = ['--insecure', '--resolve', `shop.test:443:${outside}`, 'https://shop.test/'];
  const { headers } = JSON.parse(await curl('--haproxy-protocol', ...tls));
  expect(headers['X-Forwarded-Proto']).toEqual(['https']);
  await expect(curl('--fail', `http://${outside}/`)).rejects.toThrow(/curl: \((52|56)\)/);
  expect(await countStatuses(cluster, `http://${inside}`, 1, '--haproxy-protocol')).toEqual({ 400: 1 });
});

test("a proxy's own token reads no Secret, and gets only its own Gateway's slice", async () => {
  const [pod] = await edge.pods('internal');
  const read = (path) =>
    edge.kubectl('exec', pod.metadata.name, '--', 'node', '-p', `fs.readFileSync('${path}', 'utf8')`);
  await expect(read('/var/run/secrets/kubernetes.io/serviceaccount/token')).rejects.toThrow('ENOENT');
  const token = (await read('/var/run/headgate/token')).trim();

  const server = await cluster.kubectl('config', 'view', '--output=jsonpath={.clusters[0].cluster.server}');
  const secret = `${server}/api/v1/namespaces/edge/secrets/internal`;
  expect(JSON.parse(await curl('--insecure', '--header', `Authorization: Bearer ${token}`, secret)).code).toBe(401);
  // Nor would a token for the API server's own audience help.
  await expect(
    edge.kubectl('get', 'secret/internal', '--as=system:serviceaccount:edge:internal-headgate'),
  ).rejects.toThrow('Forbidden');

  const flag = (name) => pod.spec.containers[0].args.find((it) => it.startsWith(`--${name}=`)).split('=')[1];
  const [host, port] = flag('controller').split(':');
  const access = { host, port, servername: flag('controller-hostname'), ca: await read('/var/run/headgate/ca.crt') };
  const ask = (name) =>
    cluster.run([process.execPath, PROBE], {
      input: JSON.stringify({ ...access, hello: { token, gateway: `edge/${name}` } }),
    });
  const keyOf = (name) => pairs[name].key.split('\n')[1];

  const own = await ask('internal');
  expect(own).toContain(keyOf('internal'));
  expect(own).not.toContain(keyOf('public'));
  expect(own).not.toContain('edge/public');
  expect(JSON.parse(await ask('public'))).toMatchObject({ type: 'refused' });
});

test('a change of mode fails no request on the old address, and then none on the new one', async () => {
  const mode = (mode) => parameters('moving', { proxy: { mode, replicas: 1 } });
  await edge.apply(mode('Shared'), gateway('moving'), route('moving'));
  const before = await edge.url('moving');
  let after;
  const onOld = await underLoad(cluster, before, async () => {
    await edge.apply(mode('Dedicated'));
    await expect.poll(async () => `http://${await edge.address('moving')}`, { timeout: 150_000 }).not.toBe(before);
    after = await edge.url('moving');
  });
  expect(onOld).toEqual({ 200: expect.any(Number) });

  const old = ['services', '--namespace=headgate', '--selector=gateway.networking.k8s.io/gateway-name=moving'];
  const remaining = async () => (await cluster.get(...old)).items;
  const deadline = async () => Date.parse((await remaining())[0].metadata.annotations['headgate.dev/retire-after']);
  await expect.poll(async () => (await deadline()) - Date.now()).toBeGreaterThan(50 * 60_000);
  const onNew = await underLoad(cluster, after, async () => {
    await cluster.kubectl('annotate', ...old, '--overwrite', `headgate.dev/retire-after=${new Date().toISOString()}`);
    await expect.poll(remaining).toEqual([]);
  });
  expect(onNew).toEqual({ 200: expect.any(Number) });
});

test("a DaemonSet serves on the node's port 80, and does not run as root", async () => {
  await cluster.kubectl('create', 'namespace', 'metal');
  onTestFinished(() => cluster.kubectl('delete', 'namespace/metal', 'gatewayclass/metal', '--wait=false'));
  const metal = inNamespace(cluster, 'metal');
  const parametersRef = { group: 'headgate.dev', kind: 'GatewayParameters', namespace: 'metal', name: 'class' };
  await metal.apply(
    ...STORE,
    parameters('class', { proxy: { mode: 'Dedicated', daemonSet: {} }, service: { type: 'ClusterIP' } }),
    {
      apiVersion: 'gateway.networking.k8s.io/v1',
      kind: 'GatewayClass',
      metadata: { name: 'metal' },
      spec: { controllerName: 'headgate.dev/gateway-controller', parametersRef },
    },
    gateway('nodes', { gatewayClassName: 'metal', infrastructure: undefined }),
    route('nodes'),
  );
  const url = await metal.url('nodes');
  const [{ metadata, status }] = await metal.pods('nodes');
  expect(url).toBe(`http://${status.hostIP}`);
  expect((await metal.kubectl('exec', metadata.name, '--', 'node', '-p', 'process.getuid()')).trim()).toBe('65532');
});

test('deleting a Gateway removes all that was made for it', async () => {
  const kinds = 'services,deployments,serviceaccounts,configmaps,poddisruptionbudgets';
  const made = async () => (await edge.get(kinds, '--selector=gateway.networking.k8s.io/gateway-name=internal')).items;
  expect(await made()).toHaveLength(5);
  await edge.kubectl('delete', 'gateway/internal');
  await expect.poll(made).toEqual([]);
});
