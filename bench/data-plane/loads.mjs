// The kinds of traffic. Each can check one reply in full, and can run for some seconds and count its requests.
// A run with any error or any other status than 200 is refused.
import { once } from 'node:events';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { get as getHttp } from 'node:http';
import { connect } from 'node:http2';
import { get as getHttps } from 'node:https';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { CORES, runOn } from '../processes.mjs';
import { MESSAGE, SMALL } from './backend.mjs';

export const TLS_NAME = 'app-0.bench.test';
const CONNECTIONS = 64;
const HTTP2_CONNECTIONS = 8;
const GRPC_FIELDS = { 'content-type': 'application/grpc', te: 'trailers' };

function origin(proxy, listener) {
  return `${listener === 'https' ? 'https' : 'http'}://127.0.0.1:${proxy.ports[listener]}`;
}

function expectReply(status, body, expected) {
  if (status !== 200 || !body.equals(expected)) throw new Error(`wrong reply: ${status} ${body.subarray(0, 200)}`);
}

export function http1({ listener = 'http', path = '/', reply = SMALL, close = false, connections = CONNECTIONS } = {}) {
  return {
    async check({ keyPair }, proxy) {
      for (const { host, prefix } of proxy.targets) {
        const options = { headers: { host }, agent: false, ca: keyPair.cert, servername: TLS_NAME };
        const request = (listener === 'https' ? getHttps : getHttp)(origin(proxy, listener) + prefix + path, options);
        const [response] = await once(request, 'response');
        expectReply(response.statusCode, await buffer(response), reply);
      }
    },
    async run({ tools, folder }, proxy, seconds) {
      const script = join(folder, 'requests.lua');
      const requests = proxy.targets.map(
        ({ host, prefix }) =>
          `"GET ${prefix}${path} HTTP/1.1\\r\\nHost: ${host}\\r\\n${close ? 'Connection: close\\r\\n' : ''}\\r\\n"`,
      );
      writeFileSync(
        script,
        `local all, i = {${requests.join(', ')}}, 0
        request = function() i = i % #all + 1; return all[i] end`,
      );
      const args = ['-t1', `-c${connections}`, `-d${seconds}s`, '--timeout=10s', '-s', script, origin(proxy, listener)];
      const output = await runOn(CORES.load, tools.path('wrk'), args);
      if (/Non-2xx|Socket errors/.test(output)) throw new Error(`requests failed:\n${output}`);
      return Number(/(\d+) requests in/.exec(output)[1]);
    },
  };
}

async function h2load({ tools }, proxy, url, seconds, args) {
  const authority = `:authority: ${proxy.targets[0].host}`;
  const output = await runOn(CORES.load, tools.path('h2load'), ['-D', String(seconds), '-H', authority, ...args, url]);
  const succeeded = /(\d+) succeeded, 0 failed, 0 errored, 0 timeout\s+status codes: \d+ 2xx, 0 3xx, 0 4xx, 0 5xx/.exec(
    output,
  );
  if (!succeeded) throw new Error(`requests failed:\n${output}`);
  return Number(succeeded[1]);
}

export function http2({ grpc = false } = {}) {
  const [listener, path] = grpc ? ['grpc', '/bench.Echo/Call'] : ['https', '/'];
  return {
    async check({ keyPair }, proxy) {
      const session = connect(origin(proxy, listener), { ca: keyPair.cert, servername: TLS_NAME });
      const fields = {
        ':path': path,
        ':authority': proxy.targets[0].host,
        ...(grpc && { ':method': 'POST', ...GRPC_FIELDS }),
      };
      const stream = session.request(fields, { endStream: !grpc });
      let trailers;
      stream.on('trailers', (received) => {
        trailers = received;
      });
      if (grpc) stream.end(MESSAGE);
      const [head] = await once(stream, 'response');
      expectReply(head[':status'], await buffer(stream), grpc ? MESSAGE : SMALL);
      if (grpc && trailers?.['grpc-status'] !== '0') throw new Error('the call did not end with grpc-status 0');
      session.close();
    },
    run(bench, proxy, seconds) {
      const call = [
        '-d',
        join(bench.folder, 'message'),
        ...Object.entries(GRPC_FIELDS).map((field) => `-H${field.join(': ')}`),
      ];
      const args = [`-c${HTTP2_CONNECTIONS}`, `-m${CONNECTIONS / HTTP2_CONNECTIONS}`, ...(grpc ? call : [])];
      return h2load(bench, proxy, origin(proxy, listener) + path, seconds, args);
    },
  };
}

/** Sends `rate` HTTP/1.1 requests a second, and gives each one's latency in milliseconds. */
export async function latencies(bench, proxy, rate, seconds) {
  const log = join(bench.folder, 'latencies.tsv');
  rmSync(log, { force: true });
  const args = ['--h1', `-c${CONNECTIONS}`, `--rps=${rate / CONNECTIONS}`, '--warm-up-time=1', `--log-file=${log}`];
  const sent = await h2load(bench, proxy, `${origin(proxy, 'http')}/`, seconds, args);
  // h2load waits for each response, so a proxy that falls behind would show misleadingly low latencies.
  if (sent < 0.9 * rate * seconds) return [Number.POSITIVE_INFINITY];
  return readFileSync(log, 'utf8')
    .trim()
    .split('\n')
    .map((line) => Number(line.split('\t')[2]) / 1000);
}
