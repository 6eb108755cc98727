import { createSocket } from 'node:dgram';
import { text } from 'node:stream/consumers';
import { Registry } from 'prom-client';
import { expect, onTestFinished, test } from 'vitest';
import { Family, LabelSet } from '../../../src/base/telemetry/family.ts';
import { Metrics } from '../../../src/base/telemetry/metrics.ts';
import { trafficFamilies } from '../../../src/proxy/main/traffic-metrics.ts';
import { deadBackend, echoBackend, httpBackend, ok, rawBackend } from '../../support/backends.ts';
import { head } from '../../support/clients.ts';
import { connectHttp2, fetchHttp2, H2C, http2Backend } from '../../support/http2.ts';
import { gateway, httpRoute, ref, route, service, singleRule, startProxy } from '../../support/proxy.ts';
import { parseScrape } from '../../support/scrape.ts';

const REQUESTS = 'headgate_requests_total';
const ERRORS = 'headgate_request_errors_total';

function metricsOf(collector) {
  const metrics = new Metrics(new Registry());
  metrics.collect(collector);
  return metrics;
}
const scrape = async ({ totals }) => parseScrape(await text(metricsOf(() => trafficFamilies(totals)).text()));
const at = (value, fields) => ({ matches: [{ path: { value } }], ...fields });

test("each backend's share is counted, and an invalid one's 500s carry its reason", async () => {
  const backendRefs = [ref('app', { weight: 3 }), ref('gone')];
  const proxy = await startProxy(singleRule(await echoBackend(), { name: 'all', backendRefs }));
  for (let i = 0; i < 8; i++) await proxy.request();
  const labels = { gateway: 'default/web', kind: 'HTTPRoute', namespace: 'default', route: 'app', rule: 'all' };
  const { select } = await scrape(proxy);
  expect(select(REQUESTS)).toEqual([
    { name: REQUESTS, labels: { ...labels, backend: 'default/app:80', code: '200' }, value: 6 },
    { name: REQUESTS, labels: { ...labels, backend: 'default/gone:80', code: '500' }, value: 2 },
  ]);
  expect(select(ERRORS)).toMatchObject([
    { labels: { error: 'proxy_configuration_error', reason: 'BackendNotFound' }, value: 2 },
  ]);
});

test('latency lands in cumulative buckets, across codes, and body bytes are counted', async () => {
  const backend = await httpBackend((request, response) => {
    response.statusCode = Number(request.url.slice(1));
    request.resume().on('end', () => setTimeout(() => response.end('12345'), 30));
  });
  const proxy = await startProxy(singleRule(backend));
  for (const path of ['/200', '/418']) await proxy.request(path, { method: 'POST', body: 'abc' });
  const { sum } = await scrape(proxy);
  const buckets = ['0.025', '30', '+Inf'].map((le) => sum('headgate_request_duration_seconds_bucket', { le }));
  expect(buckets).toEqual([0, 2, 2]);
  expect(sum('headgate_request_duration_seconds_count')).toBe(2);
  expect(sum('headgate_request_duration_seconds_sum')).toBeGreaterThan(0.05);
  expect([sum('headgate_request_body_bytes_total'), sum('headgate_response_body_bytes_total')]).toEqual([6, 10]);
});

test('counts survive edits, and series go with their backend, their route and their Gateway', async () => {
  const proxy = await startProxy(singleRule(await echoBackend(), at('/a', { backendRefs: [ref('app'), ref('x')] })));
  for (const path of ['/a', '/a', '/none']) await proxy.request(path);
  await proxy.apply(httpRoute('app', [at('/b', { backendRefs: [ref('app')] })]));
  await proxy.request('/b');
  const routed = (await scrape(proxy)).select(REQUESTS, { route: 'app' });
  expect(routed).toMatchObject([{ labels: { backend: 'default/app:80' }, value: 2 }]);
  await proxy.remove(httpRoute('app', [{}]));
  expect((await scrape(proxy)).select(REQUESTS)).toMatchObject([{ labels: { route: '', code: '404' } }]);
  await proxy.remove(gateway());
  expect((await scrape(proxy)).samples).toEqual([]);
});

test('a request that outlives its route leaves no series, and does not hide those of a new route', async () => {
  const backend = await rawBackend();
  const proxy = await startProxy(singleRule(backend));
  const app = httpRoute('app', [{ backendRefs: [ref('app')] }]);
  const pending = proxy.request();
  const wire = await backend.next();
  await wire.head();
  await proxy.remove(app);
  wire.send(ok('ok', 'Connection: close'));
  await pending;
  expect((await scrape(proxy)).samples).toEqual([]);
  await proxy.apply(service('app', [await echoBackend()]), app);
  await proxy.request();
  expect((await scrape(proxy)).sum(REQUESTS, { code: '200' })).toBe(1);
});

test('nothing that a client sends becomes a label', async () => {
  const proxy = await startProxy([gateway()]);
  for (let i = 0; i < 5; i++) {
    await proxy.request(`/${i}`, { headers: { host: `h${i}.test` } });
    await (await proxy.connect()).send(head(`GET /${i}`, `bad name ${i}: x`)).head();
    await fetchHttp2(connectHttp2(proxy.port()), { host: `other-${i}.test` });
  }
  const none = { gateway: 'default/web', kind: '', namespace: '', route: '', rule: '', backend: '' };
  expect((await scrape(proxy)).select(REQUESTS)).toEqual([
    { name: REQUESTS, labels: { ...none, code: '404' }, value: 5 },
    { name: REQUESTS, labels: { ...none, code: '400' }, value: 10 },
  ]);
});

test("gRPC calls are counted by the status in their trailers, a trailers-only response, or the proxy's refusal", async () => {
  const backend = await http2Backend((request, response) => {
    const status = { 'grpc-status': request.url.split('/').pop() };
    if (request.url.startsWith('/head/')) return request.stream.respond(status, { endStream: true });
    response.addTrailers(status);
    response.end('message');
  });
  const rules = ['head', 'tail'].map((name) => ({
    matches: [{ method: { service: name } }],
    backendRefs: [ref('app')],
  }));
  const proxy = await startProxy([gateway(), service('app', [backend], H2C), route('GRPCRoute', 'app', rules)]);
  const session = connectHttp2(proxy.port());
  for (const path of ['/tail/0', '/head/5', '/tail/77', '/none/0']) {
    await fetchHttp2(session, { ':method': 'POST', ':path': path, 'content-type': 'application/grpc' }, 'x');
  }
  const counted = (await scrape(proxy)).select('headgate_grpc_responses_total').map((it) => it.labels.grpc_status);
  expect(counted.sort()).toEqual(['NOT_FOUND', 'OK', 'UNIMPLEMENTED', 'UNKNOWN']);
});

test('connections and flows are counted, the refused ones with their cause', async () => {
  const proxy = await startProxy([
    gateway([
      { protocol: 'TCP', port: 1 },
      { protocol: 'UDP', port: 2 },
    ]),
    service('app', [await rawBackend((wire) => wire.send('hi'))]),
    service('dead', [await deadBackend()]),
    service('empty', [], { protocol: 'UDP' }),
    route('TCPRoute', 'tcp', [{ backendRefs: [ref('app'), ref('dead'), ref('gone')] }]),
    route('UDPRoute', 'udp', [{ backendRefs: [ref('empty')] }]),
  ]);
  for (let i = 0; i < 3; i++) await proxy.connect(1).catch(() => {});
  const socket = createSocket('udp4').bind(0, '127.0.0.1');
  onTestFinished(() => void socket.close());
  socket.send('x', proxy.port(2), '127.0.0.1');
  await expect.poll(async () => (await scrape(proxy)).sum('headgate_connections_total')).toBe(4);
  const errors = (await scrape(proxy)).select('headgate_connection_errors_total');
  expect(errors.map(({ labels }) => `${labels.backend} ${labels.error} ${labels.reason}`).sort()).toEqual([
    'default/dead:80 connection_refused ',
    'default/empty:80 destination_unavailable ',
    'default/gone:80 proxy_configuration_error BackendNotFound',
  ]);
});

test('label values are escaped in the text, and are as they were for reporters', async () => {
  const name = 'a"} 1\nfake{b="\\';
  const metrics = metricsOf(() => [new Family('x', 'gauge', 'X.').add(new LabelSet({ name }).with({ n: '1' }), 2)]);
  const samples = [{ name: 'x', labels: { name, n: '1' }, value: 2 }];
  expect(parseScrape(await text(metrics.text())).samples).toEqual(samples);
  expect(await metrics.list()).toEqual([{ name: 'x', type: 'gauge', help: 'X.', samples }]);
});
