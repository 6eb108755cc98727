import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { connectRaw, head, request } from '../support/clients.ts';
import { connectFrames, FRAME, nextFrame } from '../support/http2.ts';
import { asFile, routed, startScene, steadyBackend } from './support/scene.ts';

/** In batches, so that the listen queue does not overflow. */
async function openMany(count: number, open) {
  const wires = [];
  while (wires.length < count) {
    wires.push(...(await Promise.all(Array.from({ length: 100 }, (_, i) => open(wires.length + i)))));
  }
  return wires;
}

test('10,000 idle connections hold up nobody, and are closed in time', async () => {
  const scene = await startScene([], { limits: { headTimeout: '45s', keepAliveTimeout: '45s' } });
  const load = await scene.load();
  const [descriptors, resident, heap] = [scene.descriptors(), scene.resident(), await scene.heap()];
  const kinds = [
    () => connectRaw(scene.port),
    () => connectRaw(scene.port).then(async (wire) => (await wire.send(head('GET /none')).message()) && wire),
    () => connectFrames(scene.port).then(async (wire) => (await nextFrame(wire, FRAME.settings)) && wire),
  ];
  const wires = await openMany(10_000, (i) => kinds[i % kinds.length]());
  await expect.poll(scene.descriptors).toBeGreaterThan(10_000);
  console.log(`They took ${Math.round(scene.resident() - resident)} MiB`);
  await Promise.all(wires.map(({ closed }) => closed));
  await expect.poll(scene.descriptors).toBeLessThanOrEqual(descriptors + 10);
  expect((await load.stop('Beside 10,000 idle connections')).failures).toEqual({});
  expect((await scene.heap()) - heap).toBeLessThan(5);
  expect(scene.errors()).toEqual([]);
});

test.each([
  ['heads', 'GET /steady HTTP/1.1\r\nA: ', Number.POSITIVE_INFINITY],
  // A body may take as long as it likes while it moves, so these stop in the end.
  ['bodies', head('POST /slow', 'Content-Length: 1000'), 15],
])('2,000 slow %s hold up nobody, and get 408', async (name, start, bytes) => {
  const limits = { headTimeout: '10s', idleTimeout: '10s', connectTimeout: '30s' };
  const scene = await startScene(routed('slow', await steadyBackend()), { limits });
  const load = await scene.load();
  const descriptors = scene.descriptors();
  async function drip(wire) {
    for (let sent = 0; sent < bytes && !wire.ended; sent++, await sleep(1000)) wire.send('a');
  }
  const wires = await openMany(2000, async () => {
    const wire = await connectRaw(scene.port);
    void drip(wire.send(start));
    return wire;
  });
  const answers = await Promise.all(wires.map((wire) => wire.head()));
  expect([...new Set(answers.map(({ status }) => status))]).toEqual([408]);
  await expect.poll(scene.descriptors).toBeLessThanOrEqual(descriptors + 10);
  expect((await load.stop(`Beside 2,000 slow ${name}`)).failures).toEqual({});
  expect(scene.errors()).toEqual([]);
});

test('with no file descriptors left, it refuses quickly, keeps its table, and recovers by itself', async () => {
  const scene = await startScene([], { launcher: ['prlimit', '--nofile=256'], limits: { headTimeout: '10s' } });
  const sockets = await scene.load({ clients: ['websocket'] });
  const load = await scene.load({ clients: ['keepAlive', 'fresh', 'http2'] });
  const hogs = await openMany(500, () => connectRaw(scene.port));
  // These take any descriptor that the load's own connections give up.
  for (let i = 0; i < 50; i++, await sleep(50)) {
    hogs.push(await connectRaw(scene.port));
    if (i === 10) scene.write('late.json', asFile(routed('late', scene.backend)));
  }
  await Promise.all(hogs.map(({ closed }) => closed));

  const { failures, failed } = await load.take('With no descriptors left');
  expect(failed).toBeGreaterThan(0);
  expect(Object.keys(failures).filter((cause) => !/ (503|ECONNRESET|EPIPE)$/.test(cause))).toEqual([]);
  await expect.poll(async () => (await request(scene.port, '/late')).status).toBe(200);
  expect((await load.stop('Afterwards')).failures).toEqual({});
  expect((await sockets.stop('Open WebSockets meanwhile')).failures).toEqual({});
  expect(scene.errors()).toEqual([]);
});
