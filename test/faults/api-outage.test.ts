import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { createTenant, loadOn, timed, useApiServer } from './support/control-plane.ts';

const OUTAGE_SECONDS = 60;
/** A replica follows about 20 kinds, and retries each at least 5 s apart once its first few tries have failed. */
const MAX_CALLS_A_SECOND = 8;
const api = useApiServer();

/** Each makes `change` where the replicas cannot see it, and ends with the API server in reach again. */
const FAULTS = {
  async 'is down'(_relays, change, lasting) {
    await api.kill();
    await lasting();
    await api.resume();
    await change();
  },
  async 'is silent'(relays, change, lasting) {
    const ends = relays.map((relay) => relay.silence());
    await change();
    await lasting();
    for (const end of ends) end();
  },
  async 'answers 429'(relays, change, lasting) {
    const ends = relays.map((relay) => relay.throttle(2));
    await change();
    await lasting();
    for (const end of ends) end();
  },
  // A restart empties the watch cache, so every older position gets a real 410.
  async 'has lost its history'(relays, change, _lasting, replicas) {
    const ends = relays.map((relay) => relay.hold(/./));
    await change();
    await api.kill();
    await api.resume();
    for (const end of ends) end();
    for (const replica of replicas) await replica.logged(/"httproutes".*listing again/);
  },
};

test.for(Object.keys(FAULTS))('while the API server %s, replicas serve and stay ready, then catch up', async (name) => {
  const tenant = await createTenant(api);
  await tenant.addRoute('doomed');
  const replicas = await tenant.pair();
  await tenant.accepted('doomed');
  const relays = replicas.map(({ relay }) => relay);
  const codes = () => Promise.all(replicas.flatMap(({ code }) => [code('/doomed'), code('/added')]));
  const before = relays.map((relay) => ({ calls: relay.urls().length, writes: relay.writes().length }));
  const start = performance.now();
  const load = await loadOn(...replicas);

  const change = () => Promise.all([api.delete(`${tenant.root}/httproutes/doomed`), tenant.addRoute('added')]);
  async function lasting() {
    for (let second = 0; second < OUTAGE_SECONDS; second++) {
      expect(await Promise.all(replicas.map(({ ready }) => ready()))).toEqual([true, true]);
      await sleep(1000);
    }
    expect(await codes()).toEqual([200, 404, 200, 404]);
    for (const { metrics } of replicas) expect(await metrics()).toContain('watch_healthy{kind="HTTPRoute"} 0');
  }
  await FAULTS[name](relays, change, lasting, replicas);
  const catchUpMs = await timed(() => expect.poll(codes).toEqual([404, 200, 404, 200]));
  await tenant.accepted('added');

  const calls = relays.map((relay, i) => relay.urls().length - before[i].calls);
  expect(await load.stop(`API server ${name} (calls ${calls}; caught up in ${catchUpMs} ms)`)).toMatchObject({
    failed: 0,
  });
  expect(Math.max(...calls)).toBeLessThan(
    MAX_CALLS_A_SECOND * Math.max(OUTAGE_SECONDS, (performance.now() - start) / 1000),
  );
  const writes = relays.flatMap((relay, i) => relay.writes().slice(before[i].writes));
  expect(writes.filter((write) => /steady|upstreams|gatewayclasses/.test(write))).toEqual([]);
  expect(await Promise.all(replicas.map(({ ready }) => ready()))).toEqual([true, true]);
});
