import { createServer } from 'node:https';
import { expect, test } from 'vitest';
import { backend, GATEWAY, listener, route, rule } from '../../stream/scene.ts';
import { echoBackend, listen, ok, rawBackend } from '../../support/backends.ts';
import { createAuthority } from '../../support/certificates.ts';
import { startProxy } from '../../support/proxy.ts';
import { answers, limitMetrics } from './scene.ts';

const keyOf = (variant) => `Service/shop/app/80/TCP/${variant}`;

/** `/0` leads to the first variant, and so on. */
async function start(servers, variants) {
  const proxy = await startProxy();
  const endpoints = servers.map(({ port }) => ({ host: '127.0.0.1', port }));
  const rules = variants.map((_, i) =>
    rule(`/${i}`, 'app', { backends: [backend('app', { target: { upstream: keyOf(i), protocol: 'http1' } })] }),
  );
  await proxy.applyTable({
    listeners: [[`${GATEWAY}/web`, listener(80)]],
    routes: [route('app', rules)],
    upstreams: variants.map((fields, i) => [keyOf(i), { endpoints, ...fields }]),
  });
  return proxy;
}

test('the variants of a port share its limit and its series, which outlast any one of them', async () => {
  const app = await rawBackend();
  const limit = { maxRequests: 1, maxQueued: 0, queueTimeout: 1000 };
  const proxy = await start([app], [{ limit }, { limit }, { limit }]);
  const first = proxy.request('/1');
  const wire = await app.next();
  await proxy.applyTable({ upstreams: [[keyOf(0), undefined]] });
  expect((await proxy.request('/2')).status).toBe(503);
  const metrics = await limitMetrics(proxy);
  expect(['max_requests', 'requests_in_flight'].map((name) => metrics.sum(`headgate_backend_${name}`))).toEqual([1, 1]);
  await wire.head();
  wire.send(ok());
  expect((await first).status).toBe(200);
});

test("a template's key keeps to one endpoint, or to as many as `spread` says", async () => {
  const apps = await Promise.all(['a', 'b', 'c', 'd'].map((name) => echoBackend(name)));
  const hashed = (spread) => ({
    balancing: { type: 'hash', source: { type: 'template', template: [{ variable: 'arg_id' }], spread } },
  });
  const proxy = await start(apps, [hashed(undefined), hashed(2)]);
  expect(new Set(await answers(proxy, 6, {}, '/0?id=7')).size).toBe(1);
  expect(new Set(await answers(proxy, 40, {}, '/1?id=7')).size).toBe(2);
});

test("each field of a backend's TLS takes effect", async () => {
  const ca = await createAuthority();
  const pair = await (await ca.intermediate()).issue({ hosts: ['app.test'] });
  const app = await listen(
    createServer(pair, ({ socket }, response) => response.end(`${socket.servername} ${socket.getCipher().name}`)),
  );
  const cipher = 'ECDHE-ECDSA-CHACHA20-POLY1305';
  const cases = [
    [{ depth: 1 }, /^app.test TLS_/],
    [{ depth: 0 }, /^502/],
    [{ withoutSni: true }, /^false /],
    [{ hostname: '' }, /^502/],
    [{ hostname: '', authorities: 'system', unverified: true }, /^false /],
    [{ authorities: 'system', minVersion: '1.3' }, /^502/],
    [{ maxVersion: '1.2', ciphers: cipher }, cipher],
  ];
  const base = { state: 'valid', hostname: 'app.test', authorities: [ca.cert], subjectAltNames: [] };
  const proxy = await start(
    [app],
    cases.map(([fields]) => ({ tls: { ...base, ...fields } })),
  );
  for (const [i, [, expected]] of cases.entries())
    expect((await proxy.request(`/${i}`)).text, `case ${i}`).toMatch(expected);
});
