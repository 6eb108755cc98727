// The kinds of traffic. A load has two methods, and both throw at any error or unexpected status:
//
//   check(bench, proxy)                 reads replies in full, and proves that the feature under test is at work
//   run(bench, proxy, seconds, begin)   calls `begin` where it starts to count, and gives the number of replies
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { MESSAGE, SMALL } from './backend.mjs';
import { askHttp1, askHttp2, expectReply } from './clients/checks.mjs';
import { openConnection, requestHead } from './clients/connection.mjs';
import { h2load } from './clients/h2load.mjs';
import { wrk } from './clients/wrk.mjs';
import { CONCURRENCY, PAGE } from './site.mjs';

const HTTP2_CONNECTIONS = 8;
const MULTIPLEXED = [`-c${HTTP2_CONNECTIONS}`, `-m${CONCURRENCY / HTTP2_CONNECTIONS}`];
const SMALL_REQUEST = { listener: 'http', path: '/', headers: {}, reply: SMALL };
const GRPC_CALL = {
  listener: 'grpc',
  path: '/bench.Echo/Call',
  headers: { 'content-type': 'application/grpc', te: 'trailers' },
  body: MESSAGE,
};

export function http1(request = SMALL_REQUEST, connections = CONCURRENCY) {
  return {
    async check(bench, proxy) {
      for (const target of proxy.targets) expectReply(await askHttp1(bench, proxy, request, target), request.reply);
    },
    run: (bench, proxy, seconds, begin) =>
      h2load(bench, proxy, request, { seconds, begin, args: ['--h1', `-c${connections}`] }),
  };
}

export function http2(request) {
  return {
    check: async (bench, proxy) => expectReply(await askHttp2(bench, proxy, request), request.reply),
    run: (bench, proxy, seconds, begin) => h2load(bench, proxy, request, { seconds, begin, args: MULTIPLEXED }),
  };
}

export const smallRequests = {
  ...http1(),
  run(bench, proxy, seconds, begin) {
    begin?.();
    return wrk(bench, proxy, seconds);
  },
};

export const grpcCalls = {
  async check(bench, proxy) {
    const reply = await askHttp2(bench, proxy, GRPC_CALL);
    expectReply(reply, MESSAGE);
    if (reply.trailers['grpc-status'] !== '0') throw new Error('a call did not end with grpc-status 0');
  },
  run: (bench, proxy, seconds, begin) =>
    h2load(bench, proxy, GRPC_CALL, { seconds, begin, args: [...MULTIPLEXED, '-d', join(bench.folder, 'message')] }),
};

/** Each visitor makes a full handshake, reads the page and closes the connection. */
export const handshakes = {
  ...http1(PAGE),
  async run(_bench, proxy, seconds, begin) {
    const text = `${requestHead(PAGE)}\r\n`;
    const deadline = performance.now() + seconds * 1000;
    let replies = 0;
    async function visit() {
      while (performance.now() < deadline) {
        const connection = await openConnection(proxy);
        await connection.exchange(text, PAGE.reply).finally(connection.close);
        replies++;
      }
    }
    begin?.();
    await Promise.all(Array.from({ length: CONCURRENCY }, visit));
    return replies;
  },
};

/** Sends `rate` HTTP/1.1 requests a second, and gives each one's latency in milliseconds. */
export async function latencies(bench, proxy, rate, seconds, request = SMALL_REQUEST) {
  const log = join(bench.folder, 'latencies.tsv');
  rmSync(log, { force: true });
  const args = ['--h1', `-c${CONCURRENCY}`, `--rps=${rate / CONCURRENCY}`, `--log-file=${log}`];
  const sent = await h2load(bench, proxy, request, { seconds, args, leadInMs: 1000 });
  // h2load waits for each response, so a proxy that falls behind would show misleadingly low latencies.
  if (sent < 0.9 * rate * seconds) return [Number.POSITIVE_INFINITY];
  return readFileSync(log, 'utf8')
    .trim()
    .split('\n')
    .map((line) => Number(line.split('\t')[2]) / 1000);
}
