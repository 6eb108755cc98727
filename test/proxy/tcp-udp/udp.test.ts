import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { syncBuiltinESMExports } from 'node:module';
import os from 'node:os';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { rawBackend } from '../../support/backends.ts';
import { gateway, ref, route, service, startProxy } from '../../support/proxy.ts';

// A host with two addresses, both on loopback.
beforeAll(() => {
  const lo = ['127.0.0.1', '127.0.0.2'].map((address) => ({ address, family: 'IPv4' }));
  const interfaces = vi.spyOn(os, 'networkInterfaces').mockReturnValue({ lo });
  syncBuiltinESMExports();
  return () => {
    interfaces.mockRestore();
    syncBuiltinESMExports();
  };
});

const UDP = { protocol: 'UDP' };
const udpRoute = (...backendRefs) => route('UDPRoute', 'app', [{ backendRefs }]);

async function udpSocket(port = 0) {
  const socket = createSocket('udp4');
  onTestFinished(() => void socket.close());
  await once(socket.bind(port, '127.0.0.1'), 'listening');
  return socket;
}

/** Answers with its name, and with the port that the proxy sent from, which tells flows apart. */
async function udpBackend(name = 'app') {
  const socket = await udpSocket();
  const received = [];
  socket.on('message', (datagram, { port, address }) => {
    received.push(String(datagram));
    socket.send(JSON.stringify({ name, flow: port, size: datagram.length }), port, address);
  });
  return { port: socket.address().port, received };
}

async function udpClient(proxy, address = '127.0.0.1') {
  const socket = await udpSocket();
  const send = (text) => new Promise((sent) => socket.send(text, proxy.port(53), address, sent));
  async function ask(text = 'a') {
    const [[answer, sender]] = await Promise.all([once(socket, 'message'), send(text)]);
    return { ...JSON.parse(answer), from: sender.address };
  }
  return { send, ask };
}

function start(backends, settings = {}) {
  return startProxy([gateway([{ ...UDP, port: 53 }]), service('app', backends, UDP), udpRoute(ref('app'))], settings);
}

/** Whether the proxy has closed a flow's socket. */
const isFree = (port) =>
  udpSocket(port).then(
    () => true,
    () => false,
  );

test("a client's datagrams, empty or large, stay in one flow to one endpoint", async () => {
  const proxy = await start([await udpBackend('a'), await udpBackend('b')]);
  const [first, second] = [await udpClient(proxy), await udpClient(proxy)];
  const { name, flow } = await first.ask();
  expect((await second.ask()).name).not.toBe(name);
  for (const size of [0, 60_000]) expect(await first.ask('x'.repeat(size))).toMatchObject({ name, flow, size });
});

test("exactly an invalid backend's share of flows is dropped, whole", async () => {
  const [backend, last] = [await udpBackend(), await udpBackend()];
  const proxy = await start([backend]);
  await proxy.apply(udpRoute(ref('app', { weight: 80 }), ref('missing', { weight: 20 })));
  for (let i = 0; i < 20; i++) {
    const client = await udpClient(proxy);
    for (let copy = 0; copy < 2; copy++) await client.send(`${i}`);
  }
  await expect.poll(() => backend.received.length).toBeGreaterThanOrEqual(32);
  // A later answer shows that the proxy has read all that came before.
  await proxy.apply(udpRoute(ref('last')), service('last', [last], UDP));
  await (await udpClient(proxy)).ask();
  expect([backend.received.length, new Set(backend.received).size]).toEqual([32, 16]);
});

test('a flow survives an edit of its route, and moves when its endpoint goes', async () => {
  const proxy = await start([await udpBackend('old')]);
  const client = await udpClient(proxy);
  const before = await client.ask();
  await proxy.apply(udpRoute(ref('app', { weight: 2 })));
  expect(await client.ask()).toEqual(before);
  await proxy.apply(service('app', [await udpBackend('new')], UDP));
  expect((await client.ask()).name).toBe('new');
});

test('a quiet flow expires, and its client can start another', async () => {
  const client = await udpClient(await start([await udpBackend()], { limits: { flowIdleTimeout: 500 } }));
  const { flow } = await client.ask();
  await expect.poll(() => isFree(flow)).toBe(true);
  expect((await client.ask()).flow).not.toBe(flow);
});

test('at the limit, the least recently used flow is evicted', async () => {
  const proxy = await start([await udpBackend()], { limits: { flows: 2 } });
  const [busy, quiet, late] = [await udpClient(proxy), await udpClient(proxy), await udpClient(proxy)];
  const [kept, evicted] = [await busy.ask(), await quiet.ask()];
  await busy.ask();
  await late.ask();
  await expect.poll(() => isFree(evicted.flow)).toBe(true);
  expect(await busy.ask()).toEqual(kept);
});

test('TCP and UDP listeners share port 53', async () => {
  const proxy = await start([await udpBackend()]);
  await proxy.apply(
    gateway([
      { ...UDP, port: 53 },
      { protocol: 'TCP', port: 53 },
    ]),
    service('tcp', [await rawBackend((wire) => wire.send('tcp'))]),
    route('TCPRoute', 'tcp', [{ backendRefs: [ref('tcp')] }]),
  );
  expect([(await (await udpClient(proxy)).ask()).name, await (await proxy.connect(53)).read(3)]).toEqual([
    'app',
    'tcp',
  ]);
});

test('bound to every address, the proxy answers from the one that was asked', async () => {
  const proxy = await start([await udpBackend()], { bind: '0.0.0.0' });
  for (const address of ['127.0.0.1', '127.0.0.2'])
    expect((await (await udpClient(proxy, address)).ask()).from).toBe(address);
});
