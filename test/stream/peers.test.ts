// test/cluster/api/proxy-stream.test.ts has whole replicas.
import { createServer, request } from 'node:https';
import { expect, onTestFinished, test } from 'vitest';
import { SummedView } from '../../src/admin/live/view.ts';
import { PeerClient } from '../../src/stream/peers/client.ts';
import { READINGS_PATH } from '../../src/stream/peers/protocol.ts';
import { PeerServer } from '../../src/stream/peers/server.ts';
import { deadBackend, listen, rawBackend } from '../support/backends.ts';
import { HOSTNAME, log, newPair } from './scene.ts';

const WANTED = new Map([['infra/public', ['app']]]);
const peerAt = (name, { port }) => ({ name, host: '127.0.0.1', port });

async function newCredentials() {
  const pair = await newPair();
  return { ...pair, ca: pair.cert };
}

function reading(process, gateway, total) {
  const gateways = [{ gateway, total, failed: 0, unmatched: { total: 0, failed: 0 }, rules: [] }];
  return { process, gateways, endpoints: [] };
}

async function startReplica(credentials, readings) {
  const asked = [];
  const server = new PeerServer(async (upstreams) => asked.push(upstreams) && readings, log);
  onTestFinished(() => server.close());
  server.use(credentials);
  return Object.assign(server, { port: await server.listen('127.0.0.1', 0), asked });
}

test('only the holders of the certificate talk, and each replica that gives no answer is named with its cause', async () => {
  const [ours, theirs] = await Promise.all([newCredentials(), newCredentials()]);
  const moving = { proxy: 'moving', gateway: 'infra/own', reading: reading('m', 'infra/own', 5) };
  const one = await startReplica(ours, [{ proxy: '', reading: reading('1', 'infra/public', 1) }, moving]);
  const two = await startReplica(ours, [{ proxy: '', reading: reading('2', 'infra/public', 2) }, moving]);
  const overheard = [];
  const impostor = await listen(createServer(theirs, ({ url }) => overheard.push(url)));
  const others = { impostor, dead: await deadBackend(), frozen: await rawBackend(), old: {} };
  const peers = Object.entries({ one, two, ...others }).map(([name, it]) => peerAt(name, it));
  const client = new PeerClient(HOSTNAME);
  client.use(ours);

  // On a busy machine, a first answer may come too late.
  const read = async () => new SummedView(await client.read(peers, WANTED));
  const coverage = {
    reporting: ['moving', 'one', 'two'],
    missing: [
      { proxy: 'impostor', cause: "it does not have the replicas' certificate" },
      { proxy: 'dead', cause: 'it is unreachable (ECONNREFUSED)' },
      { proxy: 'frozen', cause: 'it did not answer in time' },
      { proxy: 'old', cause: 'it runs a version that is too old to report' },
    ],
  };
  const summary = (view) => [view.totalRate('infra/public').total, view.totalRate().total, view.coverage];
  await expect.poll(() => read().then(summary)).toEqual([3, 8, coverage]);
  expect(one.asked[0]).toEqual(WANTED);
  await read();
  expect([overheard, others.frozen.accepted]).toEqual([[], 1]);

  const asked = one.asked.length;
  for (const identity of [{}, theirs]) {
    const options = { ...identity, ca: ours.ca, servername: HOSTNAME, method: 'POST', path: READINGS_PATH };
    const asking = new Promise((resolve, reject) => {
      request({ ...options, host: '127.0.0.1', port: one.port }, resolve)
        .on('error', reject)
        .end('{}');
    });
    await expect(asking).rejects.toThrow();
  }
  // A replaced key no longer works, even on an open connection.
  one.use({ ...ours, ca: theirs.ca });
  await expect
    .poll(() => client.read(peers.slice(0, 1), WANTED))
    .toEqual([{ proxy: 'one', cause: expect.any(String) }]);
  expect(one.asked).toHaveLength(asked);
});
