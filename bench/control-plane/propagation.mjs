// The time from the create call of a new route to its first 200, beside the create call itself.
import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { SMALL } from '../data-plane/backend.mjs';
import { CORES, pinned } from '../processes.mjs';
import { ms, ratioRow } from '../rows.mjs';
import { median } from '../statistics.mjs';
import { liveRoute, ROUTES } from './cluster.mjs';

const WARM_UP_ROUTES = 30;
/** A proxy that has seen no traffic still interprets its request path, which would count as propagation. */
const WARM_UP_REQUESTS = 5000;
const ROUTES_IN_A_ROUND = 11;
const TIMEOUT_MS = 60_000;
/** Lets the statuses be written. A create call that waited behind them would be slow, and flatter the ratio. */
const REST_MS = 60;
const PAGE = SMALL.toString('latin1');

/** On a bare socket, because `node:http` takes longer over a request than the proxy does. */
async function openClient(port) {
  const socket = connect({ host: '127.0.0.1', port, noDelay: true }).setEncoding('latin1');
  socket.setTimeout(TIMEOUT_MS, () => socket.destroy(new Error(`no answer in ${TIMEOUT_MS} ms`)));
  await once(socket, 'connect');
  const chunks = socket[Symbol.asyncIterator]();
  return {
    async isServed(host) {
      socket.write(`GET / HTTP/1.1\r\nHost: ${host}\r\n\r\n`);
      for (let reply = ''; ; ) {
        const { value, done } = await chunks.next();
        if (done) throw new Error('the proxy closed the connection');
        reply += value;
        const [head, body] = reply.split('\r\n\r\n');
        if (body?.length >= Number(/^content-length: (\d+)/im.exec(head)?.[1]))
          return head.startsWith('HTTP/1.1 200') && body === PAGE;
      }
    },
    close: () => socket.destroy(),
  };
}

/** Requests begin when the create call has answered, since they would slow it. They then follow without a pause. */
async function timeRoute(api, client, collection, route, laterRequests = 0) {
  const { name } = route.metadata;
  const host = `${name}.bench.test`;
  if (await client.isServed(host)) throw new Error(`${host} is served before its route exists`);
  const began = performance.now();
  const elapsed = () => performance.now() - began;
  await api.create(collection, route);
  const create = elapsed();
  while (!(await client.isServed(host))) if (elapsed() > TIMEOUT_MS) throw new Error(`${host} was never served`);
  const live = elapsed();
  for (let i = 0; i < laterRequests; i++) await client.isServed(host);
  await sleep(REST_MS);
  await api.delete(`${collection}/${name}`);
  await sleep(REST_MS);
  return { create, live };
}

const mediansOf = (samples) => ({
  create: median(samples.map(({ create }) => create)),
  live: median(samples.map(({ live }) => live)),
});

/** Median milliseconds, in all and for each round. `make` gives an object of `collection` that serves NAME.bench.test. */
export function propagation({ rounds }, { api, ports }, collection = ROUTES, make = liveRoute) {
  return pinned(CORES.load, async () => {
    const client = await openClient(ports.http);
    let made = 0;
    async function timeRoutes(count) {
      const samples = [];
      while (samples.length < count) samples.push(await timeRoute(api, client, collection, make(`probe-${made++}`)));
      return samples;
    }

    try {
      await timeRoute(api, client, collection, make('warm-up'), WARM_UP_REQUESTS);
      await timeRoutes(WARM_UP_ROUTES);
      const byRound = [];
      while (byRound.length < rounds) byRound.push(await timeRoutes(ROUTES_IN_A_ROUND));
      return { ...mediansOf(byRound.flat()), rounds: byRound.map(mediansOf) };
    } finally {
      client.close();
    }
  });
}

export function propagationRow(what, { create, live, rounds }, atMost) {
  const pairs = rounds.map((round) => [round.live, round.create]);
  return ratioRow(what, `${ms(live)}, create call ${ms(create)}`, pairs, 'create call', { atMost });
}
