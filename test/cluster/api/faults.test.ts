import { afterAll, beforeAll, expect, test } from 'vitest';
import { createAuthority, secretData } from '../../support/certificates.ts';
import { startApiServer } from '../support/api-server.ts';
import { condition, createClass, createScene, grantRights, RBAC, REDIRECT, RULES, statusCode } from '../support/run.ts';

let api;

beforeAll(async () => {
  api = await startApiServer();
  await api.installCrds({}, ['gatewayclasses', 'gateways', 'httproutes']);
  await grantRights(api);
  await createClass(api);
});
afterAll(() => api?.stop());

const lease = async ({ namespace }) =>
  (await api.get(`/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases/headgate`)).spec;

/** Replicas share this machine, so each gets a loopback address of its own. */
async function startPair(scene) {
  const leader = await scene.start();
  await leader.leading();
  const follower = await scene.start({ flags: ['--bind', '127.0.0.2'] });
  await expect.poll(() => follower.relay.urls()).toContainEqual(expect.stringMatching(/leases.*watch=true/));
  return { leader, follower };
}

test('only the leader writes, and a clean stop hands the Lease over without its running out', async () => {
  const scene = await createScene(api);
  const { leader, follower } = await startPair(scene);
  await Promise.all([scene.gateway('edge'), scene.route('before', 'edge')]);
  await expect.poll(() => scene.parents('before')).toHaveLength(1);
  expect(follower.relay.writes()).toEqual([]);
  expect(await follower.metrics()).toContain('headgate_leader 0');

  const release = follower.relay.hold(/leases\/headgate/);
  expect(await leader.stop()).toBe(0);
  expect((await lease(scene)).holderIdentity).toBeUndefined();
  release();
  await scene.route('after', 'edge');
  await expect.poll(() => scene.parents('after')).toHaveLength(1);
  expect(await lease(scene)).toMatchObject({ leaseTransitions: 1 });
});

test('a paused leader is replaced, and writes nothing when it wakes', async () => {
  const scene = await createScene(api);
  const port = await scene.gateway('edge');
  const { leader, follower } = await startPair(scene);
  await expect.poll(() => scene.status('gateways/edge')).toHaveProperty('listeners');
  leader.child.kill('SIGSTOP');
  await scene.route('web', 'edge');
  await follower.leading();
  await expect.poll(() => scene.parents('web')).toHaveLength(1);
  const writes = leader.relay.writes();
  const { holderIdentity } = await lease(scene);

  leader.child.kill('SIGCONT');
  await leader.logged('lost the Lease');
  await expect.poll(() => statusCode(port)).toBe(302);
  await leader.stop();
  expect(leader.relay.writes()).toEqual(writes);
  expect(await lease(scene)).toMatchObject({ holderIdentity });
});

test('a missing RBAC rule is named, and no restart is needed once it is added', async () => {
  const scene = await createScene(api);
  const role = `${RBAC}/clusterroles/headgate`;
  await api.patch(role, { rules: RULES.filter(({ resources }) => resources[0] !== 'endpointslices') });
  const replica = await scene.start({ direct: true });
  await replica.logged(/Add this rule.*discovery\.k8s\.io.*endpointslices.*list/);
  expect(await replica.ready()).toBe(false);
  await api.patch(role, { rules: RULES });
  await expect.poll(replica.ready).toBe(true);
});

test('it serves while the API server is away, and then catches up though its history is gone', async () => {
  const scene = await createScene(api);
  const at = (value) => ({ ...REDIRECT, matches: [{ path: { value } }] });
  const port = await scene.gateway('edge');
  await Promise.all(['kept', 'deleted', 'replaced'].map((name) => scene.route(name, 'edge', at(`/${name}`))));
  const replica = await scene.start();
  await expect.poll(() => scene.parents('kept')).toHaveLength(1);
  const codes = () => Promise.all(['/kept', '/deleted', '/replaced', '/new'].map((path) => statusCode(port, path)));

  const release = replica.relay.hold(/httproutes/);
  await Promise.all(['deleted', 'replaced'].map((name) => api.delete(`${scene.root}/httproutes/${name}`)));
  await scene.route('replaced', 'edge', at('/new'));
  await api.kill();
  await expect.poll(replica.metrics).toContain('headgate_watch_healthy{kind="Gateway"} 0');
  expect([await replica.ready(), await codes()]).toEqual([true, [302, 302, 302, 404]]);

  await api.resume();
  release();
  await replica.logged(/"httproutes".*watching again/);
  await expect.poll(codes).toEqual([302, 404, 404, 302]);
  await expect.poll(() => scene.parents('replaced')).toHaveLength(1);
  expect(replica.relay.writes().filter((write) => write.includes('/kept/'))).toHaveLength(1);
});

test('after etcd is restored, it serves what the backup holds and what is written since', async () => {
  const scene = await createScene(api);
  const at = (value) => ({ ...REDIRECT, matches: [{ path: { value } }] });
  const port = await scene.gateway('edge');
  await scene.route('restored', 'edge', at('/restored'));
  await scene.gateway('secure', { protocol: 'HTTPS', tls: { certificateRefs: [{ name: 'tls' }] } });
  await api.create(`${scene.core}/secrets`, { metadata: { name: 'tls' }, stringData: { 'tls.crt': 'broken' } });
  const restore = await api.backUp();

  const replica = await scene.start();
  await replica.leading();
  // Enough writes that the restored API server's own do not catch up with them.
  for (let i = 0; i < 200; i++) await api.patch(scene.core, { metadata: { labels: { round: String(i) } } });
  const data = secretData(await (await createAuthority()).issue({ hosts: ['edge.test'] }));
  await api.patch(`${scene.core}/secrets/tls`, { data });
  await api.delete(`${scene.root}/httproutes/restored`);
  await scene.route('lost', 'edge', at('/lost'));
  const codes = () => Promise.all(['/restored', '/lost', '/new'].map((path) => statusCode(port, path)));
  const certificate = async () =>
    condition((await scene.status('gateways/secure')).listeners?.[0], 'ResolvedRefs')?.status;
  await expect.poll(codes).toEqual([404, 302, 404]);
  await expect.poll(certificate).toBe('True');

  // The replica never finds the API server away, so only its resourceVersions can tell.
  const release = replica.relay.throttle(1);
  await restore();
  release();
  await scene.route('new', 'edge', at('/new'));
  await expect.poll(() => replica.printed.stderr).toMatch(/"httproutes".*gone back in time/);
  await expect.poll(codes).toEqual([302, 404, 302]);
  for (const name of ['restored', 'new']) await expect.poll(() => scene.parents(name)).toHaveLength(1);
  await expect.poll(certificate).toBe('False');
});
