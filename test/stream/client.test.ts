import { createInterface } from 'node:readline';
import { createServer } from 'node:tls';
import { expect, test } from 'vitest';
import { SummedView } from '../../src/admin/live/view.ts';
import { fitReading } from '../../src/stream/client/fit-reading.ts';
import { lineOf, MAX_PROXY_MESSAGE_BYTES } from '../../src/stream/format/messages.ts';
import { listen } from '../support/backends.ts';
import { createInstall, newPair, route, rule, startService } from './scene.ts';

const keysOf = (changes) => changes.routes.map(([key, value]) => `${value ? '+' : '-'}${key.split('/').at(-1)}`);

test('after a reconnect, only what differs from the snapshot is applied', async () => {
  const install = await createInstall();
  install.change({ routes: ['same', 'edited', 'removed'].map((name) => route(name, [rule('/', 'app')])) });
  const service = await startService(await install.replica());
  const client = install.client(service);
  await expect.poll(() => client.connected).toBe(true);

  service.target.close();
  install.change({ routes: [route('edited', []), ['HTTPRoute/shop/removed', undefined], route('added', [])] });
  service.target = await install.replica();
  await expect.poll(() => client.applied).toHaveLength(2);
  expect(keysOf(client.applied[1])).toEqual(['+edited', '+added', '-removed']);
  expect(client.table).toEqual(install.tables.get('infra/public'));
});

test('a draining replica keeps its proxies up to date until they have found another', async () => {
  const install = await createInstall();
  const first = await install.replica();
  const service = await startService(first);
  const client = install.client(service);
  client.reportPorts({ open: ['tcp/80'], failed: {} });
  await expect.poll(() => install.reports).toHaveLength(1);

  first.drain();
  await expect.poll(() => service.accepted).toBeGreaterThan(1);
  install.change({ routes: [route('meanwhile', [])] });
  await expect.poll(() => client.table.routes.size).toBe(1);

  service.target = await install.replica();
  await expect.poll(() => [first.connected(), service.target.connected(), install.reports.length]).toEqual([0, 1, 2]);
});

test('a new token is sent on the open stream, and used for the next', async () => {
  const install = await createInstall();
  const service = await startService(await install.replica({ limits: { reviewInterval: 20 } }));
  const client = install.client(service, { heartbeatMs: 1000 });
  const ticking = setInterval(() => install.change({}), 100);
  await expect.poll(() => client.connected).toBe(true);
  install.tokens.set('renewed', install.tokens.get('public'));
  install.credentials.write('token', 'renewed');
  await expect.poll(() => install.reviewed).toContain('renewed');
  clearInterval(ticking);
  expect(service.accepted).toBe(1);

  install.tokens.delete('public');
  service.target.close();
  service.target = await install.replica();
  await expect.poll(service.target.connected).toBe(1);
});

test('no token goes to a certificate that is not trusted, until the CA file has it', async () => {
  const [install, next] = await Promise.all([createInstall(), newPair()]);
  const replica = await install.replica();
  replica.present(next);
  const client = install.client(replica);
  await expect.poll(() => client.warnings.join()).toMatch(/self.signed certificate/);
  expect(install.reviewed).toEqual([]);
  install.credentials.write('ca.crt', next.cert);
  await expect.poll(() => client.connected).toBe(true);
});

test('a trusted certificate for another name is refused', async () => {
  const install = await createInstall();
  const client = install.client(await install.replica(), { serverName: 'other.system.svc' });
  await expect.poll(() => client.warnings.join()).toContain('does not match');
  expect(install.reviewed).toEqual([]);
});

test('a certificate that is replaced at once is trusted before the kubelet has updated the file', async () => {
  const [install, next] = await Promise.all([createInstall(), newPair()]);
  const [first, second] = [await install.replica({ limits: { ackTimeout: 20_000 } }), await install.replica()];
  const service = await startService(first);
  const client = install.client(service);
  await expect.poll(() => client.connected).toBe(true);
  for (const replica of [first, second]) {
    replica.trust(next.cert);
    replica.present(next);
  }
  install.change({});
  await first.live();
  service.target = second;
  first.close();
  await expect.poll(second.connected).toBe(1);
});

/** A controller that follows a script, one for each connection, and then says no more. */
async function scripted(install, ...scripts) {
  const server = createServer(install.pair, (socket) => {
    const script = [{ type: 'welcome', version: 1, gateway: 'infra/public' }, ...(scripts.shift() ?? [])];
    createInterface({ input: socket })
      .on('error', () => {})
      .once('line', () => socket.write(script.map((message) => `${JSON.stringify(message)}\n`).join('')));
  });
  return listen(server);
}

const entry = ([key, value], section = 'routes') => ({ type: 'entry', section, key, value });

test('a controller that goes silent is left, and its unfinished snapshot is never applied', async () => {
  const install = await createInstall();
  const snapshot = [entry(route('whole', [])), { type: 'commit', number: 1, snapshot: true }];
  const client = install.client(await scripted(install, [entry(route('half', []))], snapshot), { heartbeatMs: 100 });
  await expect.poll(() => client.applied.map(keysOf)[0]).toEqual(['+whole']);
  expect(client.warnings).toContain('its heartbeats have stopped');
});

test("a later controller's unknown messages, sections and fields are passed over", async () => {
  const install = await createInstall();
  const controller = await scripted(install, [
    { type: 'weather', rain: true },
    entry(['shop/limits', { max: 1 }], 'policies'),
    { ...entry(route('app', [], { origin: 'Ingress' })), priority: 1 },
    { type: 'commit', number: 1, snapshot: true, at: 'noon' },
  ]);
  const client = install.client(controller);
  await expect.poll(() => client.applied.map(keysOf)).toEqual([['+app']]);
  expect([client.applied[0].policies, client.unsupportedEntries]).toEqual([undefined, 0]);
});

test('a reading that is too large for a message keeps its totals and its failing rules, and says so', () => {
  const error = { time: 1, answer: '502', cause: 'backend', message: 'the backend gave this answer' };
  const rules = Array.from({ length: 3000 }, (_, i) => {
    const rate = { total: 1 / 3, failed: i < 2900 ? 0 : 1 / 3 };
    return {
      route: `HTTPRoute/shop/r${i}`,
      rule: 0,
      ...rate,
      backends: [rate],
      errors: rate.failed ? [error, error] : [],
    };
  });
  const gateway = { gateway: 'infra/public', total: 1000, failed: 33, unmatched: { total: 0, failed: 0 }, rules };
  const reading = fitReading({ process: 'p', gateways: [gateway], endpoints: [] });
  expect(lineOf({ type: 'reading', ...reading }).length).toBeLessThanOrEqual(MAX_PROXY_MESSAGE_BYTES);
  const view = new SummedView([{ proxy: 'big', gateway: 'infra/public', reading }]);
  expect([view.totalRate(), view.rulesWithErrors().length]).toEqual([{ total: 1000, failed: 33 }, 100]);
  expect(view.ruleRate({ gateway: 'infra/public', route: 'HTTPRoute/shop/r2899', rule: 0 })).toBeUndefined();
  expect(view.coverage.missing).toMatchObject([{ proxy: 'big', cause: expect.stringContaining('left out') }]);
});
