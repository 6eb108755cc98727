// What only a running process shows: the admin API, the access log, the Lua API and the metrics.
import { expect } from 'vitest';
import { deadBackend, echoBackend } from '../../support/backends.ts';
import { createAuthority, secretData } from '../../support/certificates.ts';
import { connectRaw, request } from '../../support/clients.ts';
import { connectHttp2, fetchHttp2 } from '../../support/http2.ts';
import { gateway, httpRoute, manifest, ref, route, service } from '../../support/manifests.ts';
import { parseScrape } from '../../support/scrape.ts';
import { startServe, unusedPort } from '../../support/serve.ts';
import { gatewayIn, startRun } from '../cluster.ts';
import { commandOf, INPUTS, readText } from '../releases.ts';
import { jsonShape, type Surface } from '../surface.ts';

export async function readRunning(checkout: string): Promise<Record<string, Surface>> {
  const [http, https, tcp] = [await unusedPort(), await unusedPort(), await unusedPort()];
  const [app, collector] = [await echoBackend(), await echoBackend()];
  const keyPair = await (await createAuthority()).issue({ hosts: ['app.test'] });
  const objects = [
    gateway([
      { port: http },
      { port: https, protocol: 'HTTPS', tls: { certificateRefs: [{ name: 'tls' }] } },
      { port: tcp, protocol: 'TCP' },
    ]),
    manifest('v1', 'Secret', 'tls', { type: 'kubernetes.io/tls', data: secretData(keyPair) }),
    ...service('app', [app]),
    httpRoute('app', [{ backendRefs: [ref('app')] }], { hostnames: ['app.test', 'lua.test'] }),
    route('GRPCRoute', 'grpc', [{ backendRefs: [ref('missing')] }], { hostnames: ['grpc.test'] }),
    route('TCPRoute', 'tcp', [{ backendRefs: [ref('missing')] }]),
    manifest('headgate.dev/v1alpha1', 'Script', 'list-api', {
      spec: { hostnames: ['lua.test'], source: readText(INPUTS, 'list-api.lua') },
    }),
  ];
  const flags = ['--access-log', '--conf-hash', 'a', '--otlp-endpoint', `http://127.0.0.1:${collector.port}`];
  flags.push('--limit', 'scriptTime=20s');
  const serve = await startServe({ 'objects.json': JSON.stringify(objects) }, flags, commandOf(checkout));

  const lua = await request(http, '/?a=1', { headers: { host: 'lua.test', cookie: 'b=2' } });
  await request(http, '/', { method: 'POST', body: 'a', headers: { host: 'app.test' } });
  const call = { ':authority': 'grpc.test', ':method': 'POST', ':path': '/a.B/C', 'content-type': 'application/grpc' };
  await fetchHttp2(connectHttp2(http), call, '');
  await (await connectRaw(http)).send('not HTTP\r\n\r\n').closed;
  await connectRaw(tcp).then(
    (wire) => wire.closed,
    (error) => expect(error.code).toBe('ECONNRESET'),
  );
  const logLines = () => serve.printed.stdout.match(/^\{.*\}$/gm) ?? [];
  await expect.poll(logLines).toHaveLength(4);
  const entries = logLines().map((line) => JSON.parse(line));

  return {
    'access-log': jsonShape('line', entries, ['protocol', 'kind', 'error']),
    'admin-api': await readAdminApi(serve.adminPort, Number(new URL(serve.metrics).port)),
    'lua-api': luaNamesIn(lua.text),
    metrics: {
      ...(await readRunMetrics(checkout)),
      ...metricsIn(await (await fetch(`${serve.metrics}/metrics`)).text()),
    },
  };
}

async function readAdminApi(adminPort: number, metricsPort: number): Promise<Surface> {
  const surface = {};
  async function call(line: string, body = undefined, port = adminPort) {
    const [method, path] = line.split(' ');
    const { status, headers, text } = await request(port, path, { method, body });
    const type = headers['content-type']?.split(';')[0];
    surface[line] = { status, type };
    // What the page is sent changes together with the page.
    if (type !== 'application/json' || path.startsWith('/page/')) return;
    Object.assign(surface, jsonShape(line, [JSON.parse(text)], ['$', 'status', 'name']));
  }

  const { port } = await deadBackend();
  const server = { host: '127.0.0.1', port, weight: 2, max_fails: 1, fail_timeout: 5 };
  const servers = [server, { ...server, port: (await deadBackend()).port, backup: true }];
  await call('POST /upstream/pool', JSON.stringify({ servers }));
  await call('PUT /upstream/pool', JSON.stringify({ servers, enable: true }));
  const states = async () => JSON.parse((await request(adminPort, '/status')).text)['cls:pool'].flat();
  await expect.poll(states).toMatchObject([{ status: 'err' }, { status: 'err' }]);
  for (const path of ['/status', '/upstreams', '/upstream/pool', '/upstream/pool?namespace=other']) {
    await call(`GET ${path}`);
  }
  await call('DELETE /upstream/pool');
  await call('POST /upstream/invalid', '{"servers":[{"host":"127.0.0.1"}]}');

  const names = ['script.a.test', 'scripts.b.test', 'modules.c'];
  for (const name of names) {
    await call(`POST /lua/${name}`, 'return');
    await call(`PUT /lua/${name}`);
  }
  await call('GET /lua');
  for (const name of names) await call(`DELETE /lua/${name}`);
  await call('POST /lua/script.invalid.test', 'if');

  await call('POST /page/explain', 'url=http://app.test/');
  for (const line of ['GET /', 'GET /page/data', 'DELETE /status', 'GET /unknown']) await call(line);
  for (const path of ['/healthz', '/readyz', '/metrics']) await call(`GET ${path}`, undefined, metricsPort);
  return surface;
}

/** Reads the answer of list-api.lua. A table's functions are listed with the table. */
function luaNamesIn(text: string): Surface {
  const rows = text
    .trimEnd()
    .split('\n')
    .sort()
    .map((line) => line.split('\t'));
  const surface = {};
  for (const [path, type, value] of rows) if (type !== 'function') surface[path] = { type, value: value || undefined };
  for (const [path] of rows.filter(([, type]) => type === 'function')) {
    const [, table = '_G', name] = /^(?:(.*)\.)?(\w+)$/.exec(path);
    surface[table].functions = [...(surface[table].functions ?? []), name];
  }
  // Its value is not printable.
  delete surface['utf8.charpattern']?.value;
  return surface;
}

async function readRunMetrics(checkout: string): Promise<Surface> {
  const { scrape } = await startRun(checkout, { gateways: [gatewayIn('shop/web')] });
  await expect.poll(scrape).toMatch(/^\w+\{.*"stored"/m);
  return metricsIn(await scrape());
}

/** Headgate's own metrics. A metric with no sample is left out, since its labels cannot be seen. */
function metricsIn(text: string): Surface {
  const { select } = parseScrape(text);
  const surface = {};
  for (const [, name, type] of text.matchAll(/^# TYPE (headgate_\w+) (\w+)$/gm)) {
    const samples = select(type === 'histogram' ? `${name}_bucket` : name);
    if (samples.length === 0) continue;
    const labels = [...new Set(samples.flatMap((sample) => Object.keys(sample.labels)))].sort();
    const buckets = type === 'histogram' ? [...new Set(samples.map((sample) => sample.labels.le))] : undefined;
    surface[name] = { type, labels, buckets };
  }
  return surface;
}
