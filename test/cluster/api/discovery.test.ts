import { expect, onTestFinished, test } from 'vitest';
import { CRDS, GATEWAY_API, startApiServer } from '../support/api-server.ts';
import { condition, createClass, createScene, grantRights, statusCode } from '../support/run.ts';

const OLD = { version: 'v1.2.1', channel: 'standard' };

test('it follows the CRDs from none, through an old bundle, to the current one', async () => {
  const api = await startApiServer();
  onTestFinished(api.stop);
  await grantRights(api);
  const scene = await createScene(api);
  const classStatus = async () => (await api.get(`${GATEWAY_API}/gatewayclasses/headgate`)).status;
  const listener = async () => (await scene.status('gateways/edge')).listeners?.[0];

  // With no CRDs it says how to install them, and waits.
  const first = await scene.start();
  await first.logged(/waiting for the Gateway API's CRDs.*kubectl apply/);
  expect(await first.ready()).toBe(false);

  await api.installCrds(OLD);
  await expect.poll(first.ready).toBe(true);
  await createClass(api);
  const port = await scene.gateway('edge');
  await scene.route('web', 'edge');
  await expect.poll(() => statusCode(port)).toBe(302);
  await expect.poll(listener).toMatchObject({ attachedRoutes: 1 });
  await expect.poll(() => scene.parents('web')).toHaveLength(1);
  await expect.poll(async () => condition(await classStatus(), 'Accepted').status).toBe('True');
  expect(await classStatus()).not.toHaveProperty('supportedFeatures');
  expect(first.relay.urls()).toContainEqual(expect.stringContaining('/v1beta1/referencegrants'));
  await first.stop();

  // The fields that this bundle prunes give a restart nothing to write.
  const second = await scene.start();
  await second.leading();
  await scene.gateway('marker');
  await expect.poll(() => scene.status('gateways/marker')).toHaveProperty('listeners');
  expect(second.relay.writes().filter((write) => !write.includes('marker'))).toEqual([]);

  // A kind that comes later, in an older version only.
  await api.installCrds({ ...OLD, channel: 'experimental' }, ['tcproutes']);
  await scene.gateway('stream', { protocol: 'TCP' });
  const tcpRoutes = (version) => `/apis/gateway.networking.k8s.io/${version}/namespaces/${scene.namespace}/tcproutes`;
  await api.create(tcpRoutes('v1alpha2'), {
    apiVersion: 'gateway.networking.k8s.io/v1alpha2',
    kind: 'TCPRoute',
    metadata: { name: 'db' },
    spec: { parentRefs: [{ name: 'stream' }], rules: [{ backendRefs: [{ name: 'db', port: 5432 }] }] },
  });
  await expect.poll(() => api.get(`${tcpRoutes('v1alpha2')}/db`)).toHaveProperty('status.parents.length', 1);

  // After an upgrade, the new version is watched and the new fields are written.
  await api.installCrds({}, ['gatewayclasses', 'tcproutes']);
  await expect.poll(classStatus).toHaveProperty('supportedFeatures');
  await api.patch(`${tcpRoutes('v1')}/db`, { spec: { parentRefs: [{ name: 'stream', sectionName: 'web' }] } });
  await expect
    .poll(() => scene.status('tcproutes/db'))
    .toMatchObject({ parents: [{ parentRef: { sectionName: 'web' } }] });

  await api.delete(`${CRDS}/tcproutes.gateway.networking.k8s.io`);
  await second.logged(/"TCPRoute".*no longer served/);
  await expect.poll(() => scene.status('gateways/stream')).toMatchObject({ listeners: [{ attachedRoutes: 0 }] });
  expect([await second.ready(), await statusCode(port)]).toEqual([true, 302]);
});
