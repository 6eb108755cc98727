import { expect, test } from 'vitest';
import { SharedLiveSource } from '../../../src/admin/live/source.ts';
import { SummedView } from '../../../src/admin/live/view.ts';
import { Reader } from '../../../src/proxy/main/reader.ts';
import { trafficFamilies } from '../../../src/proxy/main/traffic-metrics.ts';
import { Readings } from '../../../src/runtime/readings.ts';
import { deadBackend, echoBackend, httpBackend, ok, rawBackend } from '../../support/backends.ts';
import { request } from '../../support/clients.ts';
import { connectHttp2, fetchHttp2, H2C, http2Backend } from '../../support/http2.ts';
import { gateway, httpRoute, manifest, ref, route, service, startProxy } from '../../support/proxy.ts';

const WEB = 'default/web';
const at = (value, backend, more = {}) => ({ matches: [{ path: { value } }], backendRefs: [ref(backend)], ...more });
const ruleOf = (name, rule = 0, kind = 'HTTPRoute') => ({ gateway: WEB, route: `${kind}/default/${name}`, rule });

/** The default window outlasts any test. */
function watch({ dataPlane: { threads, health } }, windowMs = 1_000_000) {
  const readings = new Readings(new Reader(threads, health, windowMs));
  return async (upstreams = []) => new SharedLiveSource((it) => readings.all(it)).read(new Map([[WEB, upstreams]]));
}

test('rates count 404s, tell two references to one Service apart, and outlast a removed route and a replaced thread', async () => {
  const twice = httpRoute('twice', [at('/twice', 'app', { backendRefs: [ref('app', { weight: 3 }), ref('app')] })]);
  const busy = httpRoute('busy', [at('/busy', 'app')]);
  const proxy = await startProxy([gateway(), service('app', [await echoBackend()]), twice, busy], { threads: 2 });
  const send = async (path, times) => {
    for (let i = 0; i < times; i++) await proxy.request(path);
  };
  const read = watch(proxy);
  await send('/busy', 50);
  expect((await read()).totalRate()).toEqual({ total: 0, failed: 0 });

  await send('/none', 10);
  await proxy.remove(busy);
  await proxy.workers[0].terminate();
  await proxy.apply(busy);
  await Promise.all([send('/busy', 5), send('/twice', 40)]);
  // In requests, since every rate has the same interval.
  const counts = async () => {
    const view = await read();
    const rates = [view.totalRate(WEB), view.ruleRate(ruleOf('busy')), view.ruleRate(ruleOf('twice'))];
    const [first, second] = [0, 1].map((place) => view.ruleRate(ruleOf('twice'), place).total);
    const inRequests = (rate) => Math.round((10 * rate.total) / view.unmatchedRate(WEB).total);
    return [...rates.map(inRequests), Math.round(first / second) > 1 && second > 0, view.totalRate().failed];
  };
  await expect.poll(counts).toEqual([55, 5, 40, true, 0]);
});

test("the first view has each rule's errors with their cause, and nothing that a client sent", async () => {
  const [dead, broken] = [
    await deadBackend(),
    await rawBackend(async (wire) => {
      await wire.head();
      wire.socket.end(ok('cut short').slice(0, -3));
    }),
  ];
  const failing = await httpBackend((request, response) => response.writeHead(Number(request.url.slice(-3))).end());
  const grpc = await http2Backend(({ stream, headers: { 'x-status': status } }) => {
    stream.respond({ ':status': 200, 'content-type': 'application/grpc', 'grpc-status': status }, { endStream: true });
  });
  const script = manifest('headgate.dev/v1alpha1', 'Script', 'boom', { spec: { source: 'error(ngx.var.uri)' } });
  const filters = [{ type: 'ExtensionRef', extensionRef: { group: 'headgate.dev', kind: 'Script', name: 'boom' } }];
  const rules = ['dead', 'failing', 'gone', 'empty', 'broken', 'grpc'].map((name) => at(`/${name}`, name));
  const proxy = await startProxy([
    gateway([{}, { name: 'tcp', protocol: 'TCP', port: 81 }]),
    Object.entries({ dead, failing, broken }).map(([name, backend]) => service(name, [backend])),
    [service('empty'), service('grpc', [grpc], H2C), script],
    httpRoute('app', [...rules, at('/script', 'failing', { filters })]),
    route('TCPRoute', 'db', [{ backendRefs: [ref('dead')] }]),
  ]);
  const paths = ['dead', 'dead', 'dead', 'gone', 'empty', 'broken', 'script'];
  for (const path of paths) await request(proxy.port(80), `/${path}/secret`).catch(() => {});
  for (const status of [500, 501, 502, 503, 504, 505, 505, 404]) await request(proxy.port(80), `/failing/${status}`);
  const session = connectHttp2(proxy.port(80));
  for (const status of ['13', '5']) {
    await fetchHttp2(session, {
      ':method': 'POST',
      ':path': '/grpc',
      'content-type': 'application/grpc',
      'x-status': status,
    });
  }
  await expect(request(proxy.port(81))).rejects.toThrow();

  const read = watch(proxy);
  const view = await read();
  const errorsOf = (rule, of = view) => of.errors(rule).map((it) => `${it.answer} ${it.cause}: ${it.message}`);
  expect([0, 2, 3, 4, 5, 6].map((rule) => errorsOf(ruleOf('app', rule)))).toEqual([
    ['502 connection_refused: the connection was refused'],
    ['500 proxy_configuration_error: the configuration is invalid: BackendNotFound'],
    ['503 destination_unavailable: the backend has no ready endpoint'],
    ['reset connection_terminated: the connection or stream ended before the response did'],
    ['gRPC INTERNAL backend: the backend gave this answer'],
    ['500 proxy_configuration_error: a filter, script or backend is invalid or failed'],
  ]);
  expect(
    view
      .errors(ruleOf('app', 1))
      .map(({ answer }) => answer)
      .sort(),
  ).toEqual(['501', '502', '503', '504', '505']);
  expect(view.errors(ruleOf('db', 0, 'TCPRoute'))).toMatchObject([
    { answer: 'reset', cause: 'connection_refused', endpoint: `127.0.0.1:${dead.port}` },
  ]);
  expect(view.rulesWithErrors()).toHaveLength(8);
  expect(view.ruleRate(ruleOf('app', 2))).toEqual({ total: 0.001, failed: 0.001 });
  expect(JSON.stringify(await proxy.dataPlane.read([]))).not.toContain('secret');

  await proxy.apply(httpRoute('app', [rules[0], rules[2]]));
  await proxy.remove(route('TCPRoute', 'db', [{ backendRefs: [ref('dead')] }]));
  expect((await read()).rulesWithErrors()).toEqual([ruleOf('app', 0)]);
});

test('a failure leaves the rates with the window, and stays among the errors', async () => {
  const proxy = await startProxy([gateway(), httpRoute('app', [at('/', 'gone')])]);
  const read = watch(proxy, 700);
  await read();
  await proxy.request('/');
  await expect.poll(async () => (await read()).totalRate()).toEqual({ total: 0, failed: 0 });
  expect((await read()).errors(ruleOf('app'))).toHaveLength(1);
});

test("a Gateway whose own proxies are all missing has no figures, and not zero or the replicas'", () => {
  const endpoints = [['shared', { total: 1, failing: 1, shown: [] }]];
  const figures = (gateways, gateway = WEB) => {
    const view = new SummedView([
      { proxy: 'replica', reading: { process: 'p', gateways, endpoints } },
      { proxy: 'own', gateway, cause: 'it did not answer in time' },
    ]);
    const rates = [view.totalRate(WEB), view.unmatchedRate(WEB), view.ruleRate(ruleOf('app'))];
    return [...rates, view.endpoints(WEB, ['shared'])].map((it) => it?.total);
  };
  expect(figures([])).toEqual([undefined, undefined, undefined, undefined]);
  expect(figures([], 'other/web')).toEqual([0, 0, 0, 1]);
  // The replicas still serve a Gateway that is moving to proxies of its own.
  const rate = { total: 2, failed: 0 };
  expect(figures([{ gateway: WEB, ...rate, unmatched: rate, rules: [] }])).toEqual([2, 2, 0, 1]);
});

test('open pages share a reading, which covers the upstreams of them all', async () => {
  const backends = [service('a', [await echoBackend()]), service('b', [await echoBackend()])];
  const { dataPlane } = await startProxy([gateway(), backends, httpRoute('app', [at('/a', 'a'), at('/b', 'b')])]);
  const readings = new Readings(dataPlane);
  const source = new SharedLiveSource((it) => readings.all(it));
  const [a, b] = ['a', 'b'].map((name) => `Service/default/${name}/80/TCP`);
  const views = await Promise.all([a, b, a, b].map((key) => source.read(new Map([[WEB, [key]]]))));
  expect(new Set(views).size).toBe(2);
  expect(views.map((view) => view.endpoints(WEB, [a, b]).total)).toEqual([1, 2, 2, 2]);
});

test('rules that share a name keep their own rates and errors, and one series in the metrics', async () => {
  const rules = ['/a', '/b'].map((path) => at(path, 'gone', { name: 'same' }));
  const proxy = await startProxy([gateway(), httpRoute('app', rules)], { lenient: true });
  await proxy.request('/b');
  expect((await watch(proxy)()).rulesWithErrors()).toEqual([ruleOf('app', 1)]);
  await proxy.request('/a');
  const [requests] = await trafficFamilies(proxy.totals);
  expect([...requests.samples()].map(({ value }) => value)).toEqual([2]);
});
