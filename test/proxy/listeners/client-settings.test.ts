import { once } from 'node:events';
import { connect } from 'node:tls';
import { expect, test } from 'vitest';
import { explain } from '../../../src/inspect/explain/explain.ts';
import { echoBackend } from '../../support/backends.ts';
import { createAuthority } from '../../support/certificates.ts';
import { head, request, Wire } from '../../support/clients.ts';
import { configure } from '../../support/listener-settings.ts';
import { gateway, httpRoute, ref, route, service, startProxy } from '../../support/proxy.ts';
import { https, tlsSecret } from '../../support/tls.ts';

const LOOPBACK = ['127.0.0.0/8'];
const PROXY_HEADER = 'PROXY TCP4 203.0.113.7 192.0.2.1 51000 80\r\n';
const CLAIMS = { host: 'app.test', 'x-forwarded-for': '198.51.100.1', 'x-forwarded-host': 'shop.test' };
const CLAIMING = head('GET /', 'X-Forwarded-For: 198.51.100.1');
const TO_APP = [{ backendRefs: [ref('app')] }];
const forwardedFor = async (wire: Wire) => JSON.parse((await wire.message()).body).headers['x-forwarded-for'];

/** The Gateway `web`, and `other` on port 81. */
async function start(trust = {}, listeners = [{}], ...more) {
  const backend = await echoBackend();
  const app = httpRoute('app', TO_APP, { parentRefs: [{ name: 'web' }, { name: 'other' }] });
  const gateways = [gateway(listeners), gateway([{ port: 81 }], {}, 'other')];
  const proxy = await startProxy([gateways, service('app', [backend]), app, more], { trust });
  async function seen(port: number) {
    const { headers } = (await request(proxy.port(port), '/', { headers: CLAIMS })).echo;
    return `${headers['x-forwarded-for']} for ${headers['x-forwarded-host']}`;
  }
  return { proxy, seen };
}

const UNTRUSTED = '127.0.0.1 for app.test';
const TRUSTED = '198.51.100.1, 127.0.0.1 for app.test';
const WITH_HOST = '198.51.100.1, 127.0.0.1 for shop.test';

test.each([
  [{}, { trustedProxies: LOOPBACK }, TRUSTED, UNTRUSTED],
  [{}, { trustedProxies: LOOPBACK, trustForwardedHost: true }, WITH_HOST, UNTRUSTED],
  [{}, { trustForwardedHost: true }, UNTRUSTED, UNTRUSTED],
  [{ proxies: LOOPBACK }, { trustedProxies: [] }, UNTRUSTED, TRUSTED],
  [{ proxies: LOOPBACK }, { trustedProxies: ['10.0.0.0/8'] }, UNTRUSTED, TRUSTED],
  [{ proxies: LOOPBACK }, { trustForwardedHost: true }, WITH_HOST, TRUSTED],
  [{ proxies: LOOPBACK, forwardedHost: true }, { trustForwardedHost: false }, TRUSTED, WITH_HOST],
])('over the flags %j, %j applies to one Gateway until it is removed', async (flags, clients, own, others) => {
  const { proxy, seen } = await start(flags);
  await configure(proxy, { clients });
  expect([await seen(80), await seen(81)]).toEqual([own, others]);
  await configure(proxy, {});
  expect(await seen(80)).toBe(others);
});

test('an open connection gains and loses trust from its next request on', async () => {
  const { proxy } = await start();
  const wire = await proxy.connect(80);
  expect(await forwardedFor(wire.send(CLAIMING))).toBe('127.0.0.1');
  await configure(proxy, { clients: { trustedProxies: LOOPBACK } });
  expect(await forwardedFor(wire.send(CLAIMING))).toBe('198.51.100.1, 127.0.0.1');
  await configure(proxy, {});
  expect(await forwardedFor(wire.send(CLAIMING))).toBe('127.0.0.1');
});

test("the PROXY protocol is required on one Gateway's HTTP, HTTPS, TLS and TCP listeners", async () => {
  const ca = await createAuthority();
  const secret = tlsSecret('app', await ca.issue({ hosts: ['app.test'] }));
  const tls = { ...https(undefined, 'app'), protocol: 'TLS', port: 8443 };
  tls.tls.mode = 'Terminate';
  const listeners = [{}, https(undefined, 'app'), tls, { protocol: 'TCP', port: 9000 }];
  const relayed = [route('TLSRoute', 'app', TO_APP, { hostnames: ['app.test'] }), route('TCPRoute', 'app', TO_APP)];
  const { proxy, seen } = await start({}, listeners, secret, relayed);
  await configure(proxy, { clients: { proxyProtocol: LOOPBACK } });

  async function open(port: number, header: string) {
    const wire = (await proxy.connect(port)).send(header);
    if (port === 80 || port === 9000) return wire;
    const secure = connect({ socket: wire.socket, servername: 'app.test', ca: ca.cert });
    await once(secure, 'secureConnect');
    return new Wire(secure);
  }
  const ask = async (port: number, header: string) => forwardedFor((await open(port, header)).send(head('GET /')));
  for (const port of [80, 443, 8443, 9000]) {
    // A relayed request reaches the backend as it was sent.
    expect(await ask(port, PROXY_HEADER), String(port)).toBe(port <= 443 ? '203.0.113.7' : undefined);
    await expect(ask(port, ''), String(port)).rejects.toThrow();
  }
  expect(await seen(81)).toBe(UNTRUSTED);
});

test("an empty list turns the flag's PROXY protocol off for one Gateway", async () => {
  const { proxy, seen } = await start({ proxyProtocol: LOOPBACK });
  await configure(proxy, { clients: { proxyProtocol: [] } });
  expect(await seen(80)).toBe(UNTRUSTED);
  await expect(seen(81)).rejects.toThrow();
});

test('a change of the PROXY protocol fails no open connection, and ends those of a peer that is no longer listed', async () => {
  const { proxy } = await start();
  const direct = await proxy.connect(80);
  await direct.send(head('GET /')).message();
  await configure(proxy, { clients: { proxyProtocol: LOOPBACK } });
  expect(await forwardedFor(direct.send(head('GET /')))).toBe('127.0.0.1');

  const proxied = (await proxy.connect(80)).send(PROXY_HEADER);
  expect((await proxied.send(head('GET /')).message()).headers.connection).toBeUndefined();
  await configure(proxy, {});
  expect(await proxied.send(head('GET /')).message()).toMatchObject({ status: 200, headers: { connection: 'close' } });
});

test('explain and the proxy choose the same route by forwarding headers, on each Gateway', async () => {
  const parentRefs = [{ name: 'web' }, { name: 'other' }];
  const matching = (id, name, value) =>
    httpRoute(id, [{ ...TO_APP[0], matches: [{ headers: [{ name, value }] }] }], { parentRefs });
  const routes = [
    matching('a-host', 'X-Forwarded-Host', 'shop.test'),
    matching('b-chain', 'X-Forwarded-For', '198.51.100.1, 127.0.0.1'),
  ];
  const { proxy, seen } = await start({}, [{}], routes);
  const headers = Object.entries(CLAIMS).map((pair) => pair.join(': '));
  const ask = (port, more = {}) => explain(proxy.model, { url: `http://app.test:${port}/`, headers, ...more });

  for (const [clients, expected] of [
    [{ trustedProxies: LOOPBACK }, 'b-chain'],
    [{ trustedProxies: LOOPBACK, trustForwardedHost: true }, 'a-host'],
    [{ trustedProxies: ['10.0.0.0/8'], trustForwardedHost: true }, 'app'],
  ]) {
    await configure(proxy, { clients });
    for (const port of [80, 81]) {
      await seen(port);
      const used = proxy.exchanges.at(-1).rule.route.name;
      expect([ask(port).answers[0].hit.route.name, used]).toEqual(Array(2).fill(port === 80 ? expected : 'app'));
    }
  }

  const viaProxy = async (clients) => {
    await configure(proxy, { clients });
    const { answers, notes } = ask(80, { trustForwardedHost: true });
    return [answers[0].hit.route.name, ...notes].join('; ');
  };
  expect(await viaProxy({ trustedProxies: ['10.0.0.0/8'] })).toMatch(/^a-host;.* a trusted proxy at 10.0.0.0$/);
  expect(await viaProxy({ trustForwardedHost: false })).toMatch(/^b-chain;/);
  expect(await viaProxy({ trustedProxies: [] })).toMatch(/^app;.* an untrusted client at 127.0.0.1$/);
  expect(await viaProxy({ proxyProtocol: ['10.0.0.0/8'] })).toContain('closes a connection from 10.0.0.0/8 unless');
});
