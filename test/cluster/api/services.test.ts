import { afterAll, beforeAll, expect, test } from 'vitest';
import { GATEWAY_API, startApiServer } from '../support/api-server.ts';
import { condition, createClass, createScene, grantRights, statusCode } from '../support/run.ts';

let api;

beforeAll(async () => {
  api = await startApiServer();
  await api.installCrds({}, ['gatewayclasses', 'gateways', 'httproutes', 'gatewayparameters']);
  await grantRights(api);
  await createClass(api);
});
afterAll(() => api?.stop());

async function createServiceScene() {
  const scene = await createScene(api);
  const find = async (gateway) =>
    (await api.list(`${scene.core}/services`)).find(
      ({ metadata }) => metadata.annotations?.['headgate.dev/gateway'] === `${scene.namespace}/${gateway}`,
    );
  return {
    ...scene,
    find,
    start: (...flags) => scene.start({ expose: 'service', flags }),
    /** Waits for a Gateway's Service. */
    async service(gateway) {
      await expect.poll(() => find(gateway)).toBeDefined();
      const service = await find(gateway);
      return { ...service, path: `${scene.core}/services/${service.metadata.name}` };
    },
  };
}

test("a Gateway gets a Service that leads to its listener, and that Service's address", async () => {
  const scene = await createServiceScene();
  await Promise.all([scene.gateway('edge', { port: 80 }), scene.route('web', 'edge')]);
  const first = await scene.start('--pod-selector', 'app=edge,tier=front');
  const { metadata, spec, path } = await scene.service('edge');
  expect(metadata.ownerReferences).toBeUndefined();
  expect(spec).toMatchObject({ type: 'LoadBalancer', selector: { app: 'edge', tier: 'front' }, ports: [{ port: 80 }] });
  await expect.poll(() => statusCode(spec.ports[0].targetPort)).toBe(302);
  await api.patch(`${path}/status`, { status: { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } } });
  await expect.poll(() => scene.status('gateways/edge')).toMatchObject({ addresses: [{ value: '192.0.2.1' }] });
  expect(condition(await scene.status('gateways/edge'), 'Programmed').status).toBe('True');
  await first.stop();

  const second = await scene.start('--pod-selector', 'app=edge,tier=front');
  await second.leading();
  expect(await statusCode(spec.ports[0].targetPort)).toBe(302);
  await scene.gateway('marker');
  await scene.service('marker');
  expect(second.relay.writes().filter((write) => !write.includes('marker'))).toEqual([`POST ${scene.core}/services`]);
});

test("another tool's annotation and the allocated ports outlast our edits", async () => {
  const scene = await createServiceScene();
  await scene.gateway('edge', { port: 80 }, { infrastructure: { annotations: { 'example.com/size': 'large' } } });
  await scene.start();
  const before = await scene.service('edge');
  expect(before.metadata.annotations['example.com/size']).toBe('large');
  await api.patch(before.path, { metadata: { annotations: { 'example.com/dns': 'theirs' } } });
  const listeners = [8080, 80].map((port) => ({ name: `p${port}`, protocol: 'HTTP', port }));
  await api.patch(`${scene.root}/gateways/edge`, { spec: { listeners, infrastructure: null } });
  await expect.poll(async () => (await scene.find('edge')).spec.ports).toHaveLength(2);
  const after = await scene.find('edge');
  expect(after.spec.ports).toContainEqual(before.spec.ports[0]);
  expect(after.metadata.annotations['example.com/dns']).toBe('theirs');
  expect(after.metadata.annotations).not.toHaveProperty(['example.com/size']);
});

test('a deleted Service comes back, and the younger of two on one target port moves', async () => {
  const scene = await createServiceScene();
  await Promise.all([scene.gateway('a'), scene.start()]);
  const deleted = await scene.service('a');
  await api.delete(deleted.path);
  const older = await scene.service('a');
  expect(older.metadata.uid).not.toBe(deleted.metadata.uid);
  await scene.gateway('b');
  const younger = await scene.service('b');
  const { targetPort } = older.spec.ports[0];
  await api.patch(younger.path, { spec: { ports: [{ ...younger.spec.ports[0], targetPort }] } });
  await expect.poll(async () => (await scene.find('b')).spec.ports[0].targetPort).not.toBe(targetPort);
  expect((await scene.find('a')).metadata.resourceVersion).toBe(older.metadata.resourceVersion);
});

test('orphans are deleted, and a Service that is not ours is left alone even under our name', async () => {
  const scene = await createServiceScene();
  await Promise.all([scene.gateway('gone'), scene.gateway('clash')]);
  const first = await scene.start();
  const [orphan, clash] = [await scene.service('gone'), await scene.service('clash')];
  await first.stop();
  await Promise.all([api.delete(`${scene.root}/gateways/gone`), api.delete(clash.path)]);
  await api.create(`${scene.core}/services`, {
    metadata: { name: clash.metadata.name },
    spec: { ports: [{ port: 1 }] },
  });

  const second = await scene.start();
  await second.logged('is not ours');
  await expect.poll(() => scene.find('gone')).toBeUndefined();
  expect(second.relay.writes().filter((write) => write.includes('/services'))).toEqual([`DELETE ${orphan.path}`]);
});

test('a refused cluster address blocks no other Gateway and costs no Service, and a good one replaces it', async () => {
  const scene = await createServiceScene();
  const at = (value) => ({ addresses: [{ type: 'IPAddress', value }] });
  await Promise.all([scene.gateway('bad', {}, at('192.0.2.9')), scene.gateway('edge', {}, at('10.96.0.50'))]);
  const replica = await scene.start('--service-type', 'ClusterIP');
  const programmed = async (name) => condition(await scene.status(`gateways/${name}`), 'Programmed');
  await expect
    .poll(() => programmed('bad'))
    .toMatchObject({
      status: 'False',
      message: expect.stringMatching(/cannot be written: create services: 422 .*192\.0\.2\.9/),
    });
  const before = await scene.service('edge');
  expect(before.spec.clusterIP).toBe('10.96.0.50');
  await api.patch(`${scene.root}/gateways/edge`, { spec: at('192.0.2.10') });
  await replica.logged('192.0.2.10');
  expect((await scene.find('edge')).metadata.uid).toBe(before.metadata.uid);
  await api.patch(`${scene.root}/gateways/edge`, { spec: at('10.96.0.51') });
  await expect.poll(async () => (await scene.find('edge'))?.spec.clusterIP).toBe('10.96.0.51');
  await expect.poll(() => programmed('edge')).toMatchObject({ status: 'True', observedGeneration: 3 });
});

test('parameters change a Service in place, and what it cannot take is reported', async () => {
  const scene = await createServiceScene();
  const path = `/apis/headgate.dev/v1alpha1/namespaces/${scene.namespace}/gatewayparameters`;
  const set = (service) =>
    api.patch(`${path}/own`, [{ op: 'replace', path: '/spec', value: { service } }], 'application/json-patch+json');
  const programmed = async () => condition(await scene.status('gateways/edge'), 'Programmed')?.message;
  const spec = async () => (await scene.find('edge')).spec;
  const full = {
    loadBalancerClass: 'example.com/a',
    externalTrafficPolicy: 'Local',
    loadBalancerSourceRanges: ['10.0.0.0/8'],
    ports: [{ port: 80, nodePort: 30_080 }],
  };
  await api.create(path, {
    apiVersion: 'headgate.dev/v1alpha1',
    kind: 'GatewayParameters',
    metadata: { name: 'own' },
    spec: { service: full },
  });
  const parametersRef = { group: 'headgate.dev', kind: 'GatewayParameters', name: 'own' };
  await Promise.all([scene.gateway('edge', { port: 80 }, { infrastructure: { parametersRef } }), scene.start()]);
  const first = await scene.service('edge');
  expect(first.spec).toMatchObject(full);
  await api.patch(`${first.path}/status`, { status: { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } } });
  await expect.poll(programmed).toBe('The Gateway is being served');

  await set({ ...full, loadBalancerSourceRanges: ['10.0.0/8'] });
  await expect.poll(programmed).toMatch(/cannot be written: .*422 .*10\.0\.0\/8/);
  expect(await statusCode(first.spec.ports[0].targetPort)).toBe(404);

  await set({ loadBalancerClass: 'example.com/b', ipFamilies: ['IPv6'] });
  await expect.poll(programmed).toMatch(/ipFamilies .* cannot change .*loadBalancerClass .* cannot change/);
  await expect.poll(spec).toMatchObject({ loadBalancerClass: 'example.com/a', externalTrafficPolicy: 'Cluster' });
  expect((await spec()).loadBalancerSourceRanges).toBeUndefined();

  for (const type of ['NodePort', 'ClusterIP', 'LoadBalancer']) {
    await set({ ...full, type });
    await expect.poll(spec).toMatchObject({ type });
  }
  expect(await scene.find('edge')).toMatchObject({ metadata: { uid: first.metadata.uid }, spec: full });
});

test("a Service outlives its class, and goes, with its address in status, when another controller's takes over", async () => {
  const scene = await createServiceScene();
  await createClass(api, 'pruned');
  await Promise.all([scene.gateway('edge', {}, { gatewayClassName: 'pruned' }), scene.route('web', 'edge')]);
  const first = await scene.start('--service-type', 'ClusterIP');
  const { metadata, spec } = await scene.service('edge');
  await api.delete(`${GATEWAY_API}/gatewayclasses/pruned`);
  await expect
    .poll(async () => condition(await scene.status('gateways/edge'), 'Accepted').message)
    .toContain('pruned does not exist');
  await first.stop();

  await (await scene.start('--service-type', 'ClusterIP')).leading();
  expect(await statusCode(spec.ports[0].targetPort)).toBe(302);
  expect((await scene.status('gateways/edge')).addresses).toMatchObject([{ value: spec.clusterIP }]);
  expect((await scene.find('edge')).metadata.uid).toBe(metadata.uid);

  await createClass(api, 'pruned', 'example.com/other');
  await expect.poll(() => scene.find('edge')).toBeUndefined();
  expect((await scene.status('gateways/edge')).addresses ?? []).toEqual([]);
});
