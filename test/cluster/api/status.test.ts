import { once } from 'node:events';
import { get } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createAuthority, secretData } from '../../support/certificates.ts';
import { GATEWAY_API, startApiServer } from '../support/api-server.ts';
import { condition, createClass, createScene, grantRights, statusCode } from '../support/run.ts';

const authority = await createAuthority();
let api;

beforeAll(async () => {
  api = await startApiServer();
  await api.installCrds();
  await grantRights(api);
  await createClass(api);
  await createClass(api, 'other', 'example.com/other');
});
afterAll(() => api?.stop());

const https = (name, namespace) => ({ protocol: 'HTTPS', tls: { certificateRefs: [{ name, namespace }] } });
const parentNames = async (scene, route) => (await scene.parents(route))?.map(({ parentRef }) => parentRef.name);
const tlsData = async (commonName) => secretData(await authority.issue({ commonName, hosts: ['127.0.0.1'] }));
const createSecret = async (scene, name) =>
  api.create(`${scene.core}/secrets`, { metadata: { name }, type: 'kubernetes.io/tls', data: await tlsData(name) });

/** The common name that a new connection is shown, and its request's status. */
async function handshake(port) {
  const [response] = await once(get({ host: '127.0.0.1', port, ca: authority.cert, agent: false }), 'response');
  return `${response.socket.getPeerCertificate().subject.CN} ${response.resume().statusCode}`;
}

/** Timestamps count whole seconds, so only a later second can show that one was kept. */
const nextSecond = () => sleep(1050 - (Date.now() % 1000));

test('our entry follows a parentRef from one Gateway to another, and goes when there is none', async () => {
  const scene = await createScene(api);
  await Promise.all([scene.gateway('a'), scene.gateway('b'), scene.route('web', 'a'), scene.start()]);
  await expect.poll(() => parentNames(scene, 'web')).toEqual(['a']);
  await api.patch(`${scene.root}/httproutes/web`, { spec: { parentRefs: [{ name: 'b' }] } });
  await expect.poll(() => parentNames(scene, 'web')).toEqual(['b']);
  await api.patch(`${scene.root}/httproutes/web`, { spec: { parentRefs: [{ name: 'none' }] } });
  await expect.poll(() => parentNames(scene, 'web')).toEqual([]);
});

test("another controller's entry keeps its content and place, and its own objects get no write", async () => {
  const scene = await createScene(api);
  await Promise.all([scene.gateway('ours'), scene.gateway('theirs', {}, { gatewayClassName: 'other' })]);
  await Promise.all([scene.route('shared', 'ours'), scene.route('foreign', 'theirs')]);
  const accepted = {
    type: 'Accepted',
    status: 'True',
    reason: 'Accepted',
    message: '',
    lastTransitionTime: '2020-01-01T00:00:00Z',
  };
  const entry = { parentRef: { name: 'theirs' }, controllerName: 'example.com/other', conditions: [accepted] };
  const { status } = await api.patch(`${scene.root}/httproutes/shared/status`, { status: { parents: [entry] } });

  const { relay } = await scene.start();
  await expect.poll(() => parentNames(scene, 'shared')).toEqual(['theirs', 'ours']);
  expect((await scene.parents('shared'))[0]).toEqual(status.parents[0]);
  await api.patch(`${scene.root}/httproutes/shared/status`, { status });
  await expect.poll(() => parentNames(scene, 'shared')).toEqual(['theirs', 'ours']);
  expect(relay.writes().filter((write) => /foreign|theirs|other/.test(write))).toEqual([]);
});

test('a restart writes nothing, except to remove an entry that went stale meanwhile', async () => {
  const scene = await createScene(api);
  const names = Array.from({ length: 10 }, (_, i) => `r${i}`);
  await Promise.all([scene.gateway('edge'), scene.gateway('idle'), ...names.map((name) => scene.route(name, 'edge'))]);
  await scene.route('stale', 'gone');
  const first = await scene.start();
  for (const name of names) await expect.poll(() => parentNames(scene, name)).toEqual(['edge']);
  await expect.poll(async () => (await scene.status('gateways/edge')).listeners?.[0].attachedRoutes).toBe(10);
  await expect.poll(() => scene.status('gateways/idle')).toHaveProperty('listeners');
  await nextSecond();
  await api.create(`${scene.core}/services`, { metadata: { name: 'unrelated' }, spec: { ports: [{ port: 80 }] } });
  expect(await first.stop()).toBe(0);
  expect(first.relay.writes().filter((write) => write.includes('httproutes'))).toHaveLength(10);
  await api.patch(`${scene.root}/httproutes/stale/status`, { status: { parents: await scene.parents('r0') } });

  const second = await scene.start();
  await expect.poll(() => scene.parents('stale')).toEqual([]);
  await second.stop();
  expect(second.relay.writes()).toEqual([`PATCH ${scene.root}/httproutes/stale/status`]);
});

test('a new weight moves every observedGeneration and no lastTransitionTime', async () => {
  const scene = await createScene(api);
  const rule = (weight) => ({ backendRefs: [{ name: 'cart', port: 80, weight }] });
  await api.create(`${scene.core}/services`, { metadata: { name: 'cart' }, spec: { ports: [{ port: 80 }] } });
  await Promise.all([scene.gateway('edge'), scene.route('web', 'edge', rule(1))]);
  await scene.start();
  await expect.poll(() => scene.parents('web')).toHaveLength(1);
  const [{ conditions }] = await scene.parents('web');
  await nextSecond();
  await api.patch(`${scene.root}/httproutes/web`, { spec: { rules: [rule(2)] } });
  await expect
    .poll(async () => (await scene.parents('web'))[0].conditions)
    .toEqual(conditions.map((before) => ({ ...before, observedGeneration: 2 })));
});

test('a listener names its missing Secret or grant, counts its routes, and serves once the Secret comes', async () => {
  const scene = await createScene(api);
  const port = await scene.gateway('edge', https('late'));
  await Promise.all([scene.gateway('ungranted', https('late', 'default')), scene.route('web', 'edge')]);
  const { relay } = await scene.start();
  const listener = async (gateway) => (await scene.status(`gateways/${gateway}`)).listeners?.[0];
  const reason = async (gateway) => condition(await listener(gateway), 'ResolvedRefs')?.reason;
  await expect.poll(() => reason('edge')).toBe('InvalidCertificateRef');
  await expect.poll(() => reason('ungranted')).toBe('RefNotPermitted');
  await expect.poll(async () => condition((await scene.parents('web'))?.[0], 'Accepted')?.status).toBe('True');
  expect((await listener('edge')).attachedRoutes).toBe(1);

  await createSecret(scene, 'unrelated');
  await createSecret(scene, 'late');
  await expect.poll(() => reason('edge')).toBe('ResolvedRefs');
  expect(new Set(relay.urls().filter((url) => url.includes('/secrets/')))).toEqual(
    new Set([`${scene.core}/secrets/late`]),
  );
  await expect.poll(() => handshake(port)).toBe('late 302');
  await api.patch(`${scene.core}/secrets/late`, { data: await tlsData('rotated') });
  await expect.poll(() => handshake(port)).toBe('rotated 302');
  await api.delete(`${scene.core}/secrets/late`);
  await expect.poll(() => reason('edge')).toBe('InvalidCertificateRef');
});

test('a listener is swapped between two Secrets with no failed request', async () => {
  const scene = await createScene(api);
  await Promise.all([createSecret(scene, 'a'), createSecret(scene, 'b'), scene.route('web', 'edge')]);
  const port = await scene.gateway('edge', https('a'));
  await (await scene.start()).leading();
  const results = [];
  let loading = true;
  const clients = [1, 2].map(async () => {
    while (loading) results.push(await handshake(port).catch(String));
  });
  try {
    for (const name of 'bababababa') {
      await api.patch(`${scene.root}/gateways/edge`, { spec: { listeners: [{ name: 'web', port, ...https(name) }] } });
      await expect.poll(() => results.at(-1)).toBe(`${name} 302`);
    }
  } finally {
    loading = false;
    await Promise.all(clients);
  }
  expect(new Set(results)).toEqual(new Set(['a 302', 'b 302']));
});

test('a refused route is accepted once its namespace gets the label that the listener selects', async () => {
  const scene = await createScene(api);
  const namespaces = { from: 'Selector', selector: { matchLabels: { edge: 'yes' } } };
  await Promise.all([scene.gateway('edge', { allowedRoutes: { namespaces } }), scene.route('web', 'edge')]);
  await scene.start();
  const reason = async () => condition((await scene.parents('web'))?.[0], 'Accepted')?.reason;
  await expect.poll(reason).toBe('NotAllowedByListeners');
  await api.patch(scene.core, { metadata: { labels: { edge: 'yes' } } });
  await expect.poll(reason).toBe('Accepted');
  expect(condition((await api.get(`${GATEWAY_API}/gatewayclasses/headgate`)).status, 'Accepted').status).toBe('True');
});

test.each([
  ['the EndpointSlice list', /endpointslices/],
  ["a listener's Secret", /secrets\//],
])('while %s is slow, a replica is not ready and writes nothing', async (_, slow) => {
  const scene = await createScene(api);
  await Promise.all([createSecret(scene, 'a'), scene.gateway('secure', https('a')), scene.route('web', 'edge')]);
  const port = await scene.gateway('edge');
  let release;
  const replica = await scene.start({ prepare: (relay) => (release = relay.hold(slow)) });
  await expect.poll(() => replica.relay.urls().some((url) => slow.test(url))).toBe(true);
  await expect
    .poll(async () => (await replica.metrics()).match(/watch_healthy.* 0/g) ?? [])
    .toSatisfy((down) => down.every((line) => line.includes('EndpointSlice')));
  expect(await replica.ready()).toBe(false);
  await expect(statusCode(port)).rejects.toThrow();
  expect(replica.relay.urls().filter((url) => /namespaces.*leases|status/.test(url))).toEqual([]);
  release();
  await expect.poll(replica.ready).toBe(true);
  expect(await statusCode(port)).toBe(302);
});
