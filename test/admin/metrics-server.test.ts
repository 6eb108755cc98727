import { once } from 'node:events';
import { get } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { Counter, Registry } from 'prom-client';
import { expect, onTestFinished, test } from 'vitest';
import { startMetricsServer } from '../../src/admin/metrics-server.ts';
import { createLogger } from '../../src/base/telemetry/logger.ts';
import { Metrics } from '../../src/base/telemetry/metrics.ts';

test.each([
  ['gzip', 'gzip'],
  ['br, GZIP;q=0.5', 'gzip'],
  ['*', 'gzip'],
  ['gzip;q=0', undefined],
  ['identity', undefined],
  [undefined, undefined],
])('a scrape with Accept-Encoding %s gets Content-Encoding %s', async (accepted, encoding) => {
  const registry = new Registry();
  new Counter({ name: 'examples_total', help: 'Examples', registers: [registry] }).inc();
  const settings = { metrics: new Metrics(registry), log: createLogger('silent'), unready: () => undefined };
  const server = await startMetricsServer({ host: '127.0.0.1', port: 0, ...settings });
  onTestFinished(() => void server.close());

  const headers = accepted ? { 'accept-encoding': accepted } : {};
  const [response] = await once(get(`http://127.0.0.1:${server.address().port}/metrics`, { headers }), 'response');
  const body = await buffer(response);
  expect(response.headers['content-encoding']).toBe(encoding);
  expect(String(encoding ? gunzipSync(body) : body)).toContain('examples_total 1');
});
