import { text } from 'node:stream/consumers';
import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { Backlog } from '../../../src/base/telemetry/backlog.ts';
import { Metrics } from '../../../src/base/telemetry/metrics.ts';
import { trafficFamilies } from '../../../src/proxy/main/traffic-metrics.ts';
import { AccessLog } from '../../../src/proxy/observation/access-log.ts';
import { Tracing } from '../../../src/proxy/observation/tracing.ts';
import { filter, uses } from '../../plugins/scene.ts';
import { deadBackend } from '../../support/backends.ts';
import { echoing, ingress, path, startIngress } from '../../support/ingress.ts';
import { httpRoute, ref, service } from '../../support/manifests.ts';
import { parseScrape } from '../../support/scrape.ts';

const site = (name, backend, annotations) =>
  ingress(name, annotations, { host: `${name}.test`, paths: [path('/', backend)] });
const paged = (name, backend, status) => [
  filter(name, 'error-pages', { pages: [{ statuses: ['5xx'], body: 'page', status }] }),
  httpRoute(name, [{ filters: [uses(name)], backendRefs: [ref(backend)] }], { hostnames: [`${name}.test`] }),
];

test("whatever replaces the proxy's error with a page, the log, the metrics and the trace keep its cause", async () => {
  const [lines, spans] = [[], []];
  const log = new AccessLog(new Backlog(), (batch) => lines.push(JSON.parse(batch)));
  const tracing = new Tracing(1, new Backlog(), (batch) => spans.push(...batch));
  const proxy = await startIngress(
    [
      [await echoing('pages'), service('dead', [await deadBackend()]), service('empty')],
      [paged('plugin', 'dead', undefined), paged('as-404', 'gone', 404), paged('as-200', 'empty', 200)],
      site('custom', 'dead', { 'custom-http-errors': 502, 'default-backend': 'pages' }),
      site('no-page', 'empty', { 'custom-http-errors': 503 }),
      site('stand-in', 'empty', { 'default-backend': 'pages' }),
      site('dead-stand-in', 'empty', { 'default-backend': 'dead' }),
      site('dead-page', 'dead', { 'custom-http-errors': 502, 'default-backend': 'empty' }),
    ],
    { observers: [log, tracing] },
  );
  const cases = [
    ['plugin', 502, 'connection_refused', /^connect ECONNREFUSED [^;]+$/],
    ['as-404', 404, 'proxy_configuration_error', /^BackendNotFound$/],
    ['as-200', 200, 'destination_unavailable', /no ready endpoint$/],
    ['custom', 200, 'connection_refused', /^connect ECONNREFUSED/],
    ['no-page', 404, 'destination_unavailable', /no endpoint$/],
    [
      'stand-in',
      200,
      'destination_unavailable',
      /^default\/empty:80 has no endpoint, so the default backend stood in$/,
    ],
    ['dead-stand-in', 502, 'destination_unavailable', /stood in; then connect ECONNREFUSED/],
    ['dead-page', 503, 'connection_refused', /^connect ECONNREFUSED .*; then the error page: .*no ready endpoint$/],
  ];
  for (const [route, status, error, detail] of cases) {
    expect((await proxy.http('/', { host: `${route}.test` })).status, route).toBe(status);
    log.flush();
    tracing.flush();
    expect(lines.pop()).toMatchObject({ route, status, error, detail: expect.stringMatching(detail) });
    expect(spans.pop()).toMatchObject({ failed: true, attributes: { 'headgate.route': route, 'error.type': error } });
  }

  const metrics = new Metrics(new Registry());
  metrics.collect(() => trafficFamilies(proxy.totals));
  const errors = parseScrape(await text(metrics.text())).select('headgate_request_errors_total');
  expect(errors.map(({ labels: { route, code, error } }) => [route, Number(code), error]).sort()).toEqual(
    cases.map((it) => it.slice(0, 3)).sort(),
  );
  expect(errors.find(({ labels }) => labels.route === 'as-404').labels.reason).toBe('BackendNotFound');
});
