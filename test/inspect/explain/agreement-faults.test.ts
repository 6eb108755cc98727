// Handshakes, odd headers and broken backends, put both to a running proxy and to `explain`.
import { createServer as createHttpsServer } from 'node:https';
import { describe, expect, test } from 'vitest';
import { explain } from '../../../src/inspect/explain/explain.ts';
import { viewRules } from '../../../src/inspect/model/rule-view.ts';
import { echoBackend, listen } from '../../support/backends.ts';
import { createAuthority } from '../../support/certificates.ts';
import { gateway, httpRoute, ref, route, service, startProxy, upstream, upstreamRef } from '../../support/proxy.ts';
import { backendTlsPolicy, caBundle, caRef, connectTls, https, tlsSecret } from '../../support/tls.ts';

const ca = await createAuthority();
const pair = await ca.issue({ hosts: ['app.internal'] });

/** What `explain` says that the client gets, if the backend answers 200. */
function predicted(proxy, question) {
  const [{ hit, miss }] = explain(proxy.model, question).answers;
  if (miss) return miss.answer;
  return (hit.rule.fault ?? hit.rule.backends[0]?.fault)?.answer ?? '200';
}

async function statusOf(wire, lines: string[], target = 'GET /') {
  const { status } = await wire.send(`${target} HTTP/1.1\r\n${lines.join('\r\n')}\r\n\r\n`).message();
  wire.socket.destroy();
  return String(status);
}

test('on a TLS port, every pair of server name and Host gets what explain says', async () => {
  const terminated = { ...https('raw.test', 'site'), protocol: 'TLS' };
  const listeners = [https('a.test', 'site'), https('*.b.test', 'site'), https('bad.b.test', 'missing'), terminated];
  const proxy = await startProxy([
    tlsSecret('site', pair),
    service('app', [await echoBackend()]),
    httpRoute('app', [{ backendRefs: [ref('app')] }], { hostnames: ['a.test', 'x.b.test', 'other.test'] }),
    route('TLSRoute', 'raw', [{ backendRefs: [ref('app')] }], { hostnames: ['raw.test'] }),
  ]);
  const names = ['a.test', 'x.b.test', 'y.b.test', 'bad.b.test', 'raw.test', 'other.test', '127.0.0.1'];
  const seen = new Set();
  for (const fallback of [[], [https(undefined, 'site')]]) {
    await proxy.apply(gateway([...listeners, ...fallback]));
    for (const name of names) {
      for (const host of names) {
        const options = { servername: name === '127.0.0.1' ? undefined : name, ca: ca.cert, checkServerIdentity() {} };
        const actual = await connectTls(proxy.port(443), options).then(
          (wire) => statusOf(wire, [`Host: ${host}`]),
          () => 'TLS refused',
        );
        expect(predicted(proxy, { url: `https://${name}/`, headers: [`Host: ${host}`] }), `${name} ${host}`).toBe(
          actual,
        );
        seen.add(actual);
      }
    }
  }
  expect(seen).toEqual(new Set(['200', '404', '421', 'TLS refused']));
});

describe('a rule that matches one header', () => {
  const loop = `CDN-Loop: ${Array(10).fill('headgate').join(', ')}`;
  test.each([
    ['X-Real-IP', '10.0.0.1', ['X-Real-IP: 10.0.0.1'], '404'],
    ['Forwarded', 'for=a', ['Forwarded: for=a'], '404'],
    ['X-Forwarded-For', '10.0.0.1', ['X-Forwarded-For: 10.0.0.1'], '404'],
    ['X-Forwarded-For', '127.0.0.1', [], '200'],
    ['X-Forwarded-Host', 'app.test', ['X-Forwarded-Host: other.test'], '200'],
    ['X-Forwarded-Port', '80', ['X-Forwarded-Port: 443'], '200'],
    ['CDN-Loop', 'headgate', ['X-Real-IP: 10.0.0.1'], '200'],
    ['X-A', '1', ['X-A: 1', 'X-Real-IP: 10.0.0.1', loop], '502'],
    ['Upgrade', 'h2c', ['Connection: upgrade', 'Upgrade: h2c'], '404'],
    ['Cookie', 'a=1; b=2', ['Cookie: a=1', 'Cookie: b=2'], '200'],
    ['X-A', '1', ['X-A: 1', 'Host: other.test'], '400'],
    ['X-A', '1', ['X-A: 1', 'Content-Length: many'], '400'],
    ['X-A', '1', ['X-A: 1', 'Transfer-Encoding: gzip'], '400'],
    ['X-A', '1', ['X-A: 1', 'X-B: \x01'], '400'],
  ])('%s: %s, with %j, answers as explain says', async (name, value, headers, status) => {
    const rule = { matches: [{ headers: [{ name, value }] }], backendRefs: [ref('app')] };
    const proxy = await startProxy([gateway(), service('app', [await echoBackend()]), httpRoute('app', [rule])]);
    const lines = ['Host: app.test', ...headers];
    const actual = await statusOf(await proxy.connect(), lines);
    expect([actual, predicted(proxy, { url: 'http://app.test/', headers: lines })]).toEqual([status, status]);
  });

  test('explain says that it replaced forwarding headers, if the question has any', async () => {
    const { model } = await startProxy([gateway()]);
    const notes = (...headers) => explain(model, { url: 'http://app.test/', headers }).notes;
    expect(notes('X-Real-IP: 10.0.0.1')).toEqual([expect.stringContaining('replaces forwarding headers')]);
    expect(notes('X-A: 1')).toEqual([]);
  });
});

describe('a backend', () => {
  const policy = (name) => backendTlsPolicy({ hostname: 'app.internal', caCertificateRefs: [caRef(name)] });
  const presenting = (name, listeners = [{}], id = 'web') =>
    gateway(listeners, { tls: { backend: { clientCertificateRef: { name } } } }, id);
  const to = (backendRef) => httpRoute('app', [{ backendRefs: [backendRef] }]);
  const wrapping = { service: { name: 'app', port: 80 } };

  async function start(manifests) {
    const secure = await listen(createHttpsServer(pair, (_request, response) => response.end('ok')));
    const plain = await echoBackend();
    const base = [gateway(), caBundle('ca', ca), tlsSecret('client', pair), service('app', [secure]), to(ref('app'))];
    return startProxy([base, manifests(plain)]);
  }

  test.each([
    ['under a valid policy', '200', () => policy('ca')],
    ['with a valid client certificate', '200', () => [policy('ca'), presenting('client')]],
    ['with an invalid client certificate', '500', () => [policy('ca'), presenting('missing')]],
    ['in plain text, with an invalid client certificate', '200', (it) => [service('app', [it]), presenting('missing')]],
    ['under an invalid policy', '500', () => policy('missing')],
    ['that does not exist', '500', () => to(ref('gone'))],
    ['with no endpoint', '503', () => [service('empty'), to(ref('empty'))]],
    ['whose servers all have weight 0', '503', (it) => [upstream('u', [{ ...it, weight: 0 }]), to(upstreamRef('u'))]],
    ['named after the host', '200', (it) => [upstream('app.test', [it]), to(upstreamRef('*'))]],
    ['named after another host', '502', (it) => [upstream('other.test', [it]), to(upstreamRef('*'))]],
    [
      'named after the host, under an invalid policy',
      '500',
      () => [upstream('app.test', undefined, wrapping), policy('missing'), to(upstreamRef('*'))],
    ],
    [
      'named after the host, with an unknown appProtocol',
      '500',
      (it) => [
        service('app', [it], { appProtocol: 'smtp' }),
        upstream('app.test', undefined, wrapping),
        to(upstreamRef('*')),
      ],
    ],
  ])('%s answers %s, as explain says', async (_what, status, manifests) => {
    const proxy = await start(manifests);
    const actual = await statusOf(await proxy.connect(), ['Host: app.test']);
    expect([actual, predicted(proxy, { url: 'http://app.test/' })]).toEqual([status, status]);
  });

  test('behind terminated TLS is reset for an invalid client certificate, as explain says', async () => {
    const listener = { ...https('raw.test', 'client'), protocol: 'TLS' };
    const raw = route('TLSRoute', 'raw', [{ backendRefs: [ref('app')] }], { hostnames: ['raw.test'] });
    const proxy = await start(() => [policy('ca'), raw]);
    for (const [name, expected] of [
      ['client', '200'],
      ['missing', 'reset'],
    ]) {
      await proxy.apply(presenting(name, [listener]));
      const actual = await connectTls(proxy.port(443), {
        servername: 'raw.test',
        ca: ca.cert,
        checkServerIdentity() {},
      })
        .then((wire) => statusOf(wire, ['Host: raw.test']))
        .catch(() => 'reset');
      expect([actual, predicted(proxy, { url: 'tls://raw.test' })]).toEqual([expected, expected]);
    }
  });

  test('counts as failing in check and on the page only if it fails on every Gateway of its route', async () => {
    const parentRefs = [{ name: 'web' }, { name: 'second' }];
    const both = httpRoute('app', [{ backendRefs: [ref('app')] }], { parentRefs });
    const proxy = await start(() => [policy('ca'), presenting('missing'), gateway([{ port: 81 }], {}, 'second'), both]);
    const failing = () => viewRules(proxy.model, proxy.model.table.routes.peek('HTTPRoute/default/app'))[0].failing;
    expect(failing()).toBe(0);
    await proxy.apply(presenting('missing', [{ port: 81 }], 'second'));
    expect(failing()).toBe(1);
  });
});
