import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { CONTROLLER_NAME } from '../../src/controller/resources/names.ts';
import { createTenant, loadOn, useApiServer } from './support/control-plane.ts';

const OTHER = 'example.com/other';
const api = useApiServer();

test('a new route to a running backend answers 404, then 200, and nothing else', async () => {
  const tenant = await createTenant(api);
  const replica = await tenant.replica();
  const load = await loadOn(replica);
  let sent = 0;

  for (let i = 0; i < 100; i++) {
    const codes = [await replica.code(`/new-${i}`)];
    const adding = tenant.addRoute(`new-${i}`);
    while (codes.at(-1) === 404) codes.push(await replica.code(`/new-${i}`));
    for (let more = 0; more < 5; more++) codes.push(await replica.code(`/new-${i}`));
    await adding;
    expect(codes.join(' ')).toMatch(/^(404 )+200( 200)+$/);
    sent += codes.length;
  }

  expect(await load.stop(`100 new routes (${sent} requests to them)`)).toMatchObject({ failed: 0 });
});

/** Keeps an entry of its own on the route `steady` for some seconds, and gives the number of its writes. */
async function otherController(tenant, seconds, { keepsOurs }) {
  const path = `${tenant.root}/httproutes/steady`;
  let writes = 0;
  for (const end = performance.now() + seconds * 1000; performance.now() < end; await sleep(20)) {
    const { metadata, status } = await api.get(path);
    const accepted = { type: 'Accepted', status: 'True', reason: 'Accepted', message: '' };
    const stamp = { observedGeneration: metadata.generation, lastTransitionTime: '2020-01-01T00:00:00Z' };
    const entry = { parentRef: { name: 'theirs' }, controllerName: OTHER, conditions: [{ ...accepted, ...stamp }] };
    const others = status.parents.filter(({ controllerName }) => controllerName !== OTHER);
    const own = status.parents.find(({ controllerName }) => controllerName === OTHER);
    if (own?.conditions[0].observedGeneration === metadata.generation && (keepsOurs || others.length === 0)) continue;
    const parents = keepsOurs ? [...others, entry] : [entry];
    writes++;
    await api
      .patch(`${path}/status`, { metadata: { resourceVersion: metadata.resourceVersion }, status: { parents } })
      .catch((error) => expect(error.message).toContain(': 409 '));
  }
  return writes;
}

test("with another controller on a route's status, both entries settle and the writes end", async () => {
  const tenant = await createTenant(api);
  const replica = await tenant.replica();
  await tenant.accepted('steady');
  const load = await loadOn(replica);
  const path = `${tenant.root}/httproutes/steady`;

  const racing = otherController(tenant, 5, { keepsOurs: true });
  for (let i = 0; i < 20; i++) {
    await api.patch(path, { spec: { parentRefs: [{ name: 'edge' }, { name: `theirs-${i}` }] } });
    await sleep(50);
  }
  await racing;
  await otherController(tenant, 1, { keepsOurs: true });
  const generations = async () =>
    Object.fromEntries(
      (await tenant.parents('steady')).map((it) => [it.controllerName, it.conditions[0].observedGeneration]),
    );
  await expect.poll(generations).toEqual({ [CONTROLLER_NAME]: 21, [OTHER]: 21 });

  const writes = replica.relay.writes();
  expect(await otherController(tenant, 5, { keepsOurs: true })).toBe(0);
  expect(replica.relay.writes()).toEqual(writes);
  expect(await load.stop('another controller')).toMatchObject({ failed: 0 });
});

test('a controller that keeps erasing our entry gets ever slower answers', async () => {
  const tenant = await createTenant(api);
  const replica = await tenant.replica();
  await tenant.accepted('steady');
  const load = await loadOn(replica);
  const before = replica.relay.writes().length;

  await otherController(tenant, 15, { keepsOurs: false });
  const writes = replica.relay.writes().length - before;

  await expect.poll(() => tenant.parents('steady')).toHaveLength(2);
  expect(await load.stop(`an erasing controller (${writes} writes of ours in 15 s)`)).toMatchObject({ failed: 0 });
  expect(writes).toBeLessThan(15);
});
