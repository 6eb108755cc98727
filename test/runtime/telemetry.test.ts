// Metrics, logs and spans on their way from the proxy threads out of the built command.
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { Agent } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { httpBackend } from '../support/backends.ts';
import { createAuthority, secretData } from '../support/certificates.ts';
import { request } from '../support/clients.ts';
import { ingress, path } from '../support/ingress.ts';
import { gateway, manifest } from '../support/manifests.ts';
import { parseScrape } from '../support/scrape.ts';
import { CLI, gatewayYaml, routeYaml, serviceYaml, startServe, tempFolder, unusedPort } from '../support/serve.ts';

/** Loaded into the command, so that SIGUSR2 crashes its proxy threads. */
const CRASH = `
const channel = new BroadcastChannel('crash');
if (require('node:worker_threads').isMainThread) process.on('SIGUSR2', () => channel.postMessage(''));
else channel.onmessage = () => process.nextTick(() => { throw new Error('injected fault'); });
channel.unref();
`;

/** Loaded into the command: pings go 50 times as fast, and SIGUSR2 stops the proxy threads until the next one. */
const FREEZE = `
const threads = require('node:worker_threads');
const channel = new BroadcastChannel('freeze');
if (threads.isMainThread) {
  const { setInterval } = globalThis;
  globalThis.setInterval = (callback, delay) => setInterval(callback, delay === 1000 ? 20 : delay);
  const frozen = new Int32Array(new SharedArrayBuffer(4));
  threads.setEnvironmentData('frozen', frozen);
  process.on('SIGUSR2', () => (Atomics.xor(frozen, 0, 1) ? Atomics.notify(frozen, 0) : channel.postMessage('')));
} else {
  channel.onmessage = () => Atomics.wait(threads.getEnvironmentData('frozen'), 0, 1);
}
channel.unref();
`;

async function serveApp(flags, more = {}, preload = CRASH) {
  const port = await unusedPort();
  const backend = await httpBackend((_, response) => response.end('ok'));
  const app = [gatewayYaml(port), routeYaml('app', 'app'), serviceYaml('app', backend.port)].join('---\n');
  const command = [
    process.execPath,
    '--require',
    join(tempFolder({ 'preload.cjs': preload }).path, 'preload.cjs'),
    CLI,
  ];
  const serve = await startServe({ 'app.yaml': app, ...more }, ['--drain-delay', '0s', ...flags], command);
  const agent = new Agent({ keepAlive: true, maxSockets: 8 });
  onTestFinished(() => agent.destroy());
  return {
    ...serve,
    port,
    scrape: async () => parseScrape(await (await fetch(`${serve.metrics}/metrics`)).text()),
    async send(count, path = '/', headers = {}) {
      const replies = await Promise.all(Array.from({ length: count }, () => request(port, path, { agent, headers })));
      expect(new Set(replies.map(({ status }) => status))).toEqual(new Set([200]));
    },
    lines: () => (serve.printed.stdout.match(/^\{.*/gm) ?? []).map((line) => JSON.parse(line)),
  };
}

test('/metrics shows health, certificates and faults, and counts go on when a thread is replaced', async () => {
  const pair = await (await createAuthority()).issue({ hosts: ['app.test'] });
  const listener = { protocol: 'HTTPS', port: await unusedPort(), tls: { certificateRefs: [{ name: 'tls' }] } };
  const withTls = { paths: [path('/', 'gone')], tls: [{ hosts: ['app.test'], secretName: 'tls' }] };
  const serve = await serveApp(['--ingress-class', 'nginx', '--ingress-gateway', 'default/secure'], {
    'ingress.json': JSON.stringify(ingress('old', {}, withTls)),
    'secure.json': JSON.stringify(gateway([listener], {}, 'secure')),
    'tls.json': JSON.stringify(manifest('v1', 'Secret', 'tls', { type: 'kubernetes.io/tls', data: secretData(pair) })),
    'bad.yaml': routeYaml('bad', 'gone', '/bad'),
  });
  await serve.send(5);
  await expect.poll(async () => (await serve.scrape()).sum('headgate_requests_total')).toBe(5);
  serve.child.kill('SIGUSR2');
  await serve.waitFor('replacing a proxy thread', 'stderr');
  expect((await serve.scrape()).sum('headgate_requests_total')).toBe(5);
  await expect.poll(async () => (await request(serve.port)).status).toBe(200);
  await expect.poll(async () => (await serve.scrape()).sum('headgate_requests_total')).toBe(6);

  const { sum } = await serve.scrape();
  expect(sum('headgate_proxy_thread_restarts_total')).toBe(1);
  expect(sum('headgate_reconcile_duration_seconds_count')).toBeGreaterThan(0);
  expect(sum('headgate_backend_endpoints', { backend: 'default/app:80', state: 'unchecked' })).toBe(1);
  expect(sum('headgate_route_faults', { route: 'bad', reason: 'BackendNotFound' })).toBe(1);
  const expiry = sum('headgate_certificate_expiry_timestamp_seconds', {
    gateway: 'default/secure',
    listener: 'listener-0',
  });
  expect(expiry * 1000).toBe(Date.parse(new X509Certificate(pair.cert).validTo));
  expect(sum('headgate_host_certificate_expiry_timestamp_seconds', { host: 'app.test' })).toBe(expiry);
  expect(sum('headgate_route_faults', { kind: 'Ingress', route: 'old', reason: 'BackendNotFound' })).toBe(1);
});

test('every line and span is out by the end of shutdown', async () => {
  const exports = [];
  const collector = await httpBackend(async (posted, response) => {
    exports.push({ url: posted.url, type: posted.headers['content-type'], body: await buffer(posted) });
    response.end();
  });
  const endpoint = `http://127.0.0.1:${collector.port}`;
  const serve = await serveApp(['--access-log', '--threads', '2', '--otlp-endpoint', endpoint]);
  await serve.send(300);
  expect(await serve.stop()).toBe(0);
  const traces = new Set(serve.lines().map((line) => line.trace_id));
  expect(traces.size).toBe(300);
  expect(exports[0]).toMatchObject({ url: '/v1/traces', type: 'application/x-protobuf' });
  const exported = Buffer.concat(exports.map(({ body }) => body));
  expect([...traces].filter((id) => !exported.includes(Buffer.from(id, 'hex')))).toEqual([]);
  expect(exported.includes('GET default/app')).toBe(true);
});

test('with nobody reading, and a collector that refuses, traffic goes on and what is dropped is counted', async () => {
  const collector = await httpBackend((_, response) => response.writeHead(400).end());
  const serve = await serveApp(['--access-log', '--otlp-endpoint', `http://127.0.0.1:${collector.port}`]);
  serve.child.stdout.pause();
  await serve.send(400, `/${'x'.repeat(30_000)}`);
  await expect.poll(async () => (await serve.scrape()).sum('headgate_dropped_spans_total')).toBe(400);
  const dropped = (await serve.scrape()).sum('headgate_access_log_dropped_lines_total');
  expect(dropped).toBeGreaterThan(0);
  serve.child.stdout.resume();
  await serve.stop();
  expect(serve.lines().length + dropped).toBe(400);
});

test('a reader that never reads cannot hold up shutdown', async () => {
  const serve = await serveApp(['--access-log']);
  serve.child.stdout.pause();
  await serve.send(50, `/${'x'.repeat(30_000)}`);
  serve.child.kill('SIGTERM');
  expect(await once(serve.child, 'exit')).toEqual([0, null]);
  serve.child.stdout.resume();
});

test('/healthz fails for as long as a proxy thread is stuck', async () => {
  const serve = await serveApp([], {}, FREEZE);
  const health = async () => {
    const response = await fetch(`${serve.metrics}/healthz`);
    return `${response.status} ${await response.text()}`;
  };
  await expect.poll(health).toBe('200 ok\n');
  serve.child.kill('SIGUSR2');
  await expect.poll(health).toBe('503 a proxy thread does not answer\n');
  await serve.waitFor('a proxy thread does not answer', 'stderr');
  serve.child.kill('SIGUSR2');
  await expect.poll(health).toBe('200 ok\n');
  await serve.send(1);
});

/** Serves one request with these variables and a collector, and stops. */
async function traceWith(variables) {
  const exports = [];
  const collector = await httpBackend(async (posted, response) => {
    exports.push(await buffer(posted));
    response.end();
  });
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.port}`, ...variables };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const serve = await serveApp([]);
  await serve.send(1);
  expect(await serve.stop()).toBe(0);
  return { exported: Buffer.concat(exports).toString('latin1'), log: serve.printed.stderr };
}

test('empty and odd OTEL_* variables stop neither start-up nor the export, and the odd ones get a warning', async () => {
  const odd = {
    OTEL_SDK_DISABLED: 'yes',
    OTEL_TRACES_SAMPLER_ARG: 'half',
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: '//user:secret@collector',
    OTEL_EXPORTER_OTLP_TIMEOUT: '10s',
    OTEL_EXPORTER_OTLP_TRACES_TIMEOUT: '-1',
    OTEL_EXPORTER_OTLP_COMPRESSION: 'zstd',
  };
  const { exported, log } = await traceWith({
    ...odd,
    OTEL_SERVICE_NAME: '',
    OTEL_TRACES_SAMPLER: '',
    OTEL_RESOURCE_ATTRIBUTES: 'no value,%=%',
    OTEL_EXPORTER_OTLP_HEADERS: 'secret,a=%',
  });
  expect(exported).toMatch(/service\.name.{0,6}headgate.*GET default\/app/s);
  expect(Object.keys(odd).filter((variable) => !log.includes(variable))).toEqual([]);
  expect(log).not.toContain('secret');
});

test('OTEL_SDK_DISABLED turns tracing off', async () => {
  const { exported, log } = await traceWith({ OTEL_SDK_DISABLED: 'true' });
  expect(exported).toBe('');
  expect(log).toContain('tracing is off');
});
