import { expect, test } from 'vitest';
import { explain } from '../../../src/inspect/explain/explain.ts';
import { createAuthority, secretData } from '../../support/certificates.ts';
import {
  gateway,
  httpRoute,
  manifest,
  ref,
  route,
  service,
  startProxy,
  upstream,
  upstreamRef,
} from '../../support/proxy.ts';

const app = service('app', [{ port: 1 }]);
const rule = (match, fields = {}) => ({ matches: [match], backendRefs: [ref('app')], ...fields });
const prefix = (value) => ({ path: { value } });

async function asker(...manifests) {
  const { model } = await startProxy([app, ...manifests]);
  return (url, question = {}) => explain(model, { url, ...question });
}

test('each backend has its share and its state, and a failing one its cause', async () => {
  const backendRefs = [ref('app', { weight: 7 }), ref('gone', { weight: 2 }), ref('idle', { weight: 1 })];
  const ask = await asker(gateway(), service('idle'), httpRoute('shop', [{ backendRefs }]));
  const { rule } = ask('shop.test').answers[0].hit;
  expect(rule.failing).toBe(0.3);
  expect(rule.backends).toMatchObject([
    { name: 'default/app:80', share: 0.7, state: '1 endpoint' },
    {
      share: 0.2,
      fault: { answer: '500', message: 'Service default/gone does not exist; create it or correct the name' },
    },
    { share: 0.1, fault: { answer: '503', reason: 'NoEndpoints' } },
  ]);
});

test('each other rule that matches is told with what beat it', async () => {
  const hostnames = ['shop.test'];
  const exact = { path: { type: 'Exact', value: '/a/b' } };
  const ask = await asker(
    gateway(),
    httpRoute('a', [rule({ ...exact, method: 'GET' }), rule(exact), rule(prefix('/a'))], { hostnames }),
    httpRoute('b', [rule({ ...exact, method: 'GET' })], { hostnames }),
    httpRoute('c', [rule(prefix('/'))]),
  );
  expect(
    ask('http://shop.test/a/b').answers[0].losers.map(({ route, rule, why }) => `${route} ${rule}: ${why}`),
  ).toEqual([
    'HTTPRoute default/b rules[0]: route name that sorts first',
    'HTTPRoute default/a rules[1]: method match',
    'HTTPRoute default/a rules[2]: an exact path before a prefix',
    'HTTPRoute default/c rules[0]: more specific hostname (shop.test over any)',
  ]);
});

test('a 404 comes with the rules that came closest, and the routes that no listener took', async () => {
  const ask = await asker(
    gateway(),
    httpRoute('far', [rule(prefix('/inventory'))]),
    httpRoute('typo', [rule(prefix('/carts'))]),
    httpRoute('beta', [rule({ ...prefix('/cart'), headers: [{ name: 'X-Beta', value: 'yes' }] })]),
    httpRoute('refused', [rule(prefix('/cart'))], { parentRefs: [{ name: 'web', sectionName: 'https' }] }),
    httpRoute('orphan', [rule(prefix('/cart'))], { parentRefs: [{ name: 'wbe' }] }),
    httpRoute('unrelated', [rule(prefix('/else'))], { parentRefs: [{ name: 'wbe' }] }),
  );
  const { answers, unattached } = ask('http://shop.test/cart', { headers: ['x-beta: no'] });
  expect(answers[0].miss.answer).toBe('404');
  expect(answers[0].closest.map(({ obstacles }) => obstacles)).toEqual([
    ['it needs header x-beta = yes, and the request has no'],
    ['it needs prefix /carts, and the request has /cart'],
    ['it needs prefix /inventory, and the request has /cart'],
  ]);
  expect(unattached).toEqual([
    { route: 'HTTPRoute default/refused', obstacles: [expect.stringContaining('has no listener named "https"')] },
    { route: 'HTTPRoute default/orphan', obstacles: ['Gateway default/wbe does not exist'] },
  ]);
});

test("filters are listed in order, with the URL that they make and without headers' values", async () => {
  const filters = [
    { type: 'RequestHeaderModifier', requestHeaderModifier: { set: [{ name: 'Authorization', value: 'hunter2' }] } },
    { type: 'URLRewrite', urlRewrite: { path: { type: 'ReplacePrefixMatch', replacePrefixMatch: '/v2' } } },
  ];
  const script = manifest('headgate.dev/v1alpha1', 'Script', 'guard', {
    spec: { source: 'return', hostnames: ['*.test'] },
  });
  const ask = await asker(gateway(), script, httpRoute('api', [rule(prefix('/api'), { filters })]));
  const { hit } = ask('http://shop.test/api/cart?x=1').answers[0];
  expect(hit.rule.filters).toEqual([
    'Script default/guard, for this host',
    'request headers: set authorization',
    'rewrite prefix to /v2',
  ]);
  expect(hit.rewritten).toBe('shop.test/v2/cart?x=1');
});

test('a TLS port picks by server name first, and no key is ever part of the answer', async () => {
  const pair = await (await createAuthority()).issue({ hosts: ['*.test'] });
  const https = (name, secret) => ({
    name,
    protocol: 'HTTPS',
    port: 443,
    hostname: `${name}.test`,
    tls: { certificateRefs: [{ name: secret }] },
  });
  const passthrough = { name: 'db', protocol: 'TLS', port: 443, hostname: 'db.test', tls: { mode: 'Passthrough' } };
  const ask = await asker(
    manifest('v1', 'Secret', 'cert', { type: 'kubernetes.io/tls', data: secretData(pair) }),
    gateway([https('a', 'cert'), https('b', 'cert'), https('c', 'gone'), passthrough]),
    httpRoute('site', [rule(prefix('/'))]),
    route('TLSRoute', 'db', [{ backendRefs: [ref('app')] }], { hostnames: ['db.test'] }),
  );
  const missOf = (...question) => Object.values(ask(...question).answers[0].miss).join(': ');
  expect(ask('https://a.test').answers[0]).toMatchObject({ listener: { name: 'a' }, hit: { route: { name: 'site' } } });
  expect(JSON.stringify(ask('https://a.test'))).not.toContain('-----');
  expect(ask('https://db.test/any').answers[0].hit.route.kind).toBe('TLSRoute');
  expect(missOf('https://a.test', { headers: ['Host: b.test'] })).toMatch(/^421/);
  expect(missOf('https://c.test')).toMatch(/^TLS refused: .*Secret default\/gone does not exist/);
  expect(missOf('https://d.test')).toMatch(/^TLS refused: no listener on port 443 has the host d.test/);
  expect(missOf('http://a.test:443')).toContain('use https://');
  expect(ask('http://a.test').notes).toEqual(['no listener has port 80; put one of these in the URL: 443 (HTTPS)']);
});

test('gRPC calls, TCP, UDP and Upstreams picked by host are explained too', async () => {
  const ask = await asker(
    gateway([{}, { protocol: 'TCP', port: 53 }, { protocol: 'UDP', port: 53 }]),
    route('GRPCRoute', 'cart', [rule({ method: { service: 'shop.Cart' } })]),
    route('TCPRoute', 'dns', [{ backendRefs: [ref('gone')] }]),
    httpRoute('hosts', [{ backendRefs: [upstreamRef('*')] }]),
    upstream('a.test', [{ port: 1 }, { port: 2 }]),
  );
  const hitOf = (url) => ask(url).answers[0].hit;
  expect(hitOf('grpc://a.test/shop.Cart/Add').match).toBe('call shop.Cart/*');
  expect(hitOf('http://a.test/shop.Cart/Add').rule.backends[0].state).toBe('2 endpoints');
  expect(hitOf('http://b.test/').rule.backends[0].fault.answer).toBe('502');
  expect(hitOf('tcp://a.test:53').rule.backends[0].fault.answer).toBe('reset');
  expect(ask('udp://a.test:53').answers[0].miss.answer).toBe('dropped');
  expect(ask('http://a.test', { method: 'get' }).answers[0].miss.answer).toBe('501');
});

test('a line break in the method is refused, and does not end the request early', async () => {
  const ask = await asker(gateway(), httpRoute('shop', [rule(prefix('/'))]));
  const miss = { answer: '400', message: 'the method holds a line break' };
  expect(ask('http://a.test', { method: 'GET / HTTP/1.1\r\nhost: a.test\r\n\r\n' }).answers[0].miss).toEqual(miss);
});

test.each([
  ...[
    '/cart',
    'http:/localhost:8080/shop',
    'http//localhost:8080/shop',
    'https/shop.test',
    'http:localhost:8080',
    'http;//shop.test/',
    'http:\\\\shop.test\\cart',
    'http:///shop.test',
    '://shop.test',
    'http://https://shop.test/',
    'http://shop.test;8080/',
    'http://shop,test/',
    'http://shop..test/',
    'http://shop.test:80a/',
    'http://shop.test /cart',
    '"http://shop.test/"',
    'http://shop.test\r\n\r\n/',
    'curl http://shop.test/',
  ].map((url) => [{ url }, 'the URL is not valid']),
  [{ url: 'ftp://a.test' }, 'the scheme ftp is not known'],
  [{ url: 'tcp://a.test' }, 'needs a port'],
  [{ url: 'a.test', headers: ['no colon'] }, 'write each as "Name: value"'],
  [{ url: 'a.test', gateway: 'wbe' }, 'no Gateway wbe; it has default/web'],
])('%j is refused with its cause', async ({ url, ...question }, cause) => {
  const ask = await asker(gateway());
  expect(() => ask(url, question)).toThrow(cause);
});
