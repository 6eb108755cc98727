import { expect, test } from 'vitest';
import { createTenant, loadOn, timed, useApiServer } from './support/control-plane.ts';

const api = useApiServer();

/** The bounds are the Lease's own timers: a term is 15 s, and a follower looks every 2 s. */
test.for([
  ['killed', 'SIGKILL', 20_000],
  ['stopped', 'SIGTERM', 10_000],
])('when the leader is %s, the other replica fails no request and takes over', async ([how, signal, withinMs]) => {
  const tenant = await createTenant(api);
  const [leader, follower] = await tenant.pair();
  const load = await loadOn(follower);

  const gapMs = await timed(async () => {
    await leader.stop(signal);
    await tenant.addRoute('after');
    await expect.poll(() => follower.code('/after')).toBe(200);
    await tenant.accepted('after');
  });

  expect(await load.stop(`leader ${how} (status after ${gapMs} ms)`)).toMatchObject({ failed: 0 });
  expect(gapMs).toBeLessThan(withinMs);
});

test('a leader that was paused with a write waiting overwrites nothing, and serves again', async () => {
  const tenant = await createTenant(api);
  const [leader, follower] = await tenant.pair();
  const load = await loadOn(follower);
  const path = `${tenant.root}/httproutes/steady`;
  const generation = async () => (await tenant.parents('steady'))[0].conditions[0].observedGeneration;

  // The write for generation 2 is on its way when the leader stops, and arrives after its successor's.
  const deliver = leader.relay.hold(/httproutes\/steady\/status/);
  const sent = leader.relay.writes().length;
  await api.patch(path, { spec: { parentRefs: [{ name: 'edge', sectionName: 'web' }] } });
  await expect.poll(() => leader.relay.writes()).toHaveLength(sent + 1);
  leader.child.kill('SIGSTOP');
  await api.patch(path, { spec: { parentRefs: [{ name: 'edge', port: tenant.port }] } });
  await tenant.addRoute('meanwhile');
  await expect.poll(generation).toBe(3);
  const { metadata } = await api.get(path);

  deliver();
  leader.child.kill('SIGCONT');
  await leader.logged('lost the Lease');
  await expect.poll(leader.metrics).toMatch(/status_writes_total\{kind="HTTPRoute",result="(conflict|failed)"/);
  await expect.poll(() => leader.code('/meanwhile')).toBe(200);

  expect(await load.stop('leader paused')).toMatchObject({ failed: 0 });
  expect(leader.relay.writes()).toHaveLength(sent + 1);
  expect((await api.get(path)).metadata.resourceVersion).toBe(metadata.resourceVersion);
});
