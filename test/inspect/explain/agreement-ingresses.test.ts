// Requests to Ingresses, put both to a running proxy and to `explain`.
import { once } from 'node:events';
import { connect, createServer } from 'node:tls';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { explain } from '../../../src/inspect/explain/explain.ts';
import { echoBackend, listen } from '../../support/backends.ts';
import { createAuthority } from '../../support/certificates.ts';
import { backendOf, HOST, ingress, path, secret, startIngress } from '../../support/ingress.ts';
import { httpRoute, ref, service } from '../../support/manifests.ts';
import { trafficPolicy } from '../../support/policies.ts';

const one = fc.constantFrom;
const on = (host, ...paths) => ({ host, paths: paths.length > 0 ? paths : [path('/')] });

async function start(manifests, options = {}) {
  const services = await Promise.all(
    ['app', 'other', 'canary'].map(async (it) => service(it, [await echoBackend(it)])),
  );
  const proxy = await startIngress([services, service('empty'), manifests], {
    options: { snippets: true, ...options },
  });
  const ask = (url: string, { method = 'GET', headers = {} } = {}) =>
    explain(proxy.model, { url, method, headers: Object.entries(headers).map((it) => it.join(': ')) });

  /** Checks that both give the same answer, and returns `explain`'s. */
  async function agreed(url: string, options = {}) {
    const [, scheme, host, target] = /^(\w+):\/\/([^/]+)(.*)$/.exec(url);
    const response = await proxy[scheme](target, { host, ...options });
    const { status, headers } = response;
    const actual = headers['x-backend']
      ? `${response.echo.backend} ${response.echo.headers.host}${response.echo.url}`
      : [status, headers.location].filter(Boolean).join(' ');
    const [answer] = ask(url, options).answers;
    expect(predicted(answer, host + target), `${url} ${JSON.stringify(options)}`).toBe(actual);
    return { ...answer, actual };
  }
  return { proxy, ask, agreed };
}

function predicted({ hit, miss }, asked: string): string {
  if (!hit) return miss.answer;
  const { redirect, reply, rewritten, rule } = hit;
  if (redirect) return `${redirect.status} ${redirect.location}`;
  const backend = rule.backends.find(({ share }) => share === 1);
  return (reply ?? rule.fault ?? backend.fault)?.answer ?? `${/\/(\w+)/.exec(backend.name)[1]} ${rewritten ?? asked}`;
}

test('explain gives the answer of the running proxy for generated Ingresses and requests', async () => {
  const { proxy, agreed } = await start([]);
  const snippet = (text) => ({ 'configuration-snippet': text });
  const spec = fc.record({
    annotations: one(
      ...[{}, {}, {}, {}, { 'use-regex': true }, { 'rewrite-target': '/new/$1' }, { 'app-root': '/a' }],
      ...[{ 'force-ssl-redirect': true }, { 'temporal-redirect': 'https://else.test/' }, { 'enable-cors': true }],
      ...[{ 'upstream-vhost': 'inner.test' }, { 'auth-type': 'digest' }, { 'server-alias': 'alias.test' }],
      ...[{ canary: true, 'canary-by-header': 'X-Canary' }, { 'default-backend': 'other' }],
      ...[snippet('rewrite ^/a/(.*)$ /$1 last;'), snippet('if ($arg_q = 1) { return 403; }')],
      { 'server-snippet': 'location /a/b { return 418; }' },
    ),
    host: one(HOST, HOST, HOST, '*.test', ''),
    age: fc.nat(2),
    paths: fc.array(
      fc.tuple(
        one('/', '/a', '/a/', '/a/b', '/ab', '/a/(.*)'),
        one('app', 'app', 'other', 'canary', 'empty', 'gone'),
        one('ImplementationSpecific', 'Prefix', 'Exact'),
      ),
      { minLength: 1, maxLength: 3 },
    ),
  });
  const request = fc.record({
    origin: one('http://app.test', 'http://app.test', 'https://app.test', 'http://alias.test', 'http://x.y.test'),
    path: one(
      '/',
      '/a',
      '/a/',
      '/A/b',
      '/a/b',
      '/a/a/b',
      '/ab',
      '/%61',
      '//a',
      '/x/../a',
      '/a%2Fb',
      '/a/%zz',
      '/healthz',
    ),
    query: one('', '', '?q=1'),
    method: one('GET', 'GET', 'GET', 'GET', 'OPTIONS', 'TRACE'),
    headers: one({}, { 'x-canary': 'always' }),
  });
  const scene = [fc.array(spec, { minLength: 5, maxLength: 5 }), fc.array(request, { minLength: 20, maxLength: 20 })];
  const seen = new Set();
  const property = fc.asyncProperty(...scene, async (specs, requests) => {
    const manifestOf = ({ annotations, paths, ...rest }, i) =>
      ingress(`i${i}`, annotations, { ...rest, paths: paths.map((it) => path(...it)) });
    await proxy.apply(specs.map(manifestOf));
    for (const { origin, path, query, ...options } of requests) {
      const { actual, hit } = await agreed(origin + path + query, options);
      seen.add(actual.split(' ')[0]);
      if (hit?.rewritten) seen.add('rewritten');
    }
  });
  await fc.assert(property, { seed: Number(process.env.FUZZ_SEED ?? 7), numRuns: Number(process.env.FUZZ_RUNS ?? 25) });
  const answers = ['app', '200', '204', '301', '302', '308', '400', '404', '405', '503', 'rewritten'];
  expect([...seen]).toEqual(expect.arrayContaining(answers));
});

test('explain names the path, the cause of a failure, the canary that was chosen, and why a rule won', async () => {
  const { agreed, ask } = await start([
    ingress('shop', {}, { age: 9, paths: [path('/'), path('/cart'), path('/gone', 'gone')] }),
    ingress('later', {}, on(HOST, path('/cart', 'other'))),
    ingress(
      'next',
      { canary: true, 'canary-weight': 20, 'canary-by-cookie': 'beta' },
      on(HOST, path('/cart', 'canary')),
    ),
    httpRoute('moved', [{ matches: [{ path: { value: '/' } }], backendRefs: [ref('other')] }], { hostnames: [HOST] }),
    ingress('refused', { 'auth-type': 'digest' }, on('refused.test')),
    ingress('tls', {}, { ...on('tls.test', path('/docs')), tls: [{ hosts: ['tls.test'] }] }),
    ingress('old', { 'configuration-snippet': 'rewrite ^/old/(.*) /new/$1 last;' }, on('again.test', path('/old'))),
    ingress('new', {}, on('again.test', path('/new', 'other'))),
    ingress('loop', { 'configuration-snippet': 'rewrite ^ /again last;' }, on('loop.test')),
    ingress(
      'small',
      { 'proxy-body-size': 4 },
      { ...on('small.test', path('/up')), defaultBackend: backendOf('other') },
    ),
    ingress('foreign', {}, { ...on('foreign.test'), ingressClassName: 'traefik' }),
  ]);
  const canary = await agreed('http://app.test/cart', { headers: { cookie: 'beta=always' } });
  expect(canary.hit).toMatchObject({
    route: { kind: 'Ingress', name: 'shop' },
    match: 'host app.test, prefix /cart',
    rule: { title: 'rules[0].http.paths[1]', backends: [{ share: 0 }, { state: '1 endpoint; chosen by cookie beta' }] },
  });
  expect(canary.losers.map(({ why }) => why)).toEqual([expect.stringContaining('narrower path'), 'longer prefix']);
  const split = ask('http://app.test/cart');
  expect(split.answers[0].hit.rule.backends.map(({ share }) => share)).toEqual([0.8, 0.2]);
  expect(split.unattached).toEqual([
    { route: 'Ingress default/later', obstacles: [expect.stringContaining('default/shop')] },
  ]);
  const moved = await agreed('http://app.test/');
  expect([moved.hit.route.kind, moved.losers[0].why]).toEqual([
    'HTTPRoute',
    expect.stringContaining('a route goes before'),
  ]);

  expect((await agreed('http://app.test/gone')).hit.rule.backends[0].fault.message).toMatch(/^Service default\/gone/);
  expect((await agreed('http://refused.test/')).hit.rule.fault.message).toMatch(/auth-type/);
  expect((await agreed('http://tls.test/docs/')).hit.rule.filters).toEqual(['ssl-redirect: plain HTTP gets 308']);
  expect((await agreed('https://tls.test/doc')).closest[0]).toMatchObject({
    route: 'Ingress default/tls',
    obstacles: ['it needs prefix /docs, and the request has /doc'],
  });
  expect(await agreed('http://again.test/old/a?b')).toMatchObject({
    rewrites: [{ route: 'Ingress default/old', to: '/new/a?b' }],
    actual: 'other again.test/new/a?b',
  });
  expect((await agreed('http://loop.test/')).actual).toBe('500');
  const upload = { method: 'POST', headers: { 'content-length': 5 }, body: '12345' };
  expect((await agreed('http://small.test/up', upload)).actual).toBe('413');
  expect((await agreed('http://small.test/else')).actual).toBe('other small.test/else');
  expect(ask('http://foreign.test/').unattached[0].obstacles).toEqual([expect.stringContaining('class traefik')]);
});

test("explain shows the Gateway's policies and the guards, and no value that may be a credential", async () => {
  const annotations = {
    'auth-type': 'basic',
    'auth-secret': 'users',
    'auth-url': 'http://app.default.svc/check?token=hush',
    'allowlist-source-range': '10.0.0.0/8',
    'limit-rps': 5,
    'configuration-snippet': 'if ($http_x_key != "hush") { return 403; } proxy_set_header X-Token hush;',
  };
  const tagged = { name: 'tag', type: 'ResponseHeaderModifier', responseHeaderModifier: { remove: ['x-powered-by'] } };
  const { ask, agreed } = await start([
    secret('users', { auth: 'ann:{PLAIN}hush' }),
    ingress('admin', annotations, on(HOST, path('/admin'))),
    ingress('open'),
    ingress(
      'next',
      { canary: true, 'canary-by-header': 'X-Key', 'canary-by-header-value': 'hush' },
      on(HOST, path('/', 'canary')),
    ),
    trafficPolicy('company', 'Gateway/web', { filters: [tagged] }),
  ]);
  const explanation = ask('http://app.test/admin', { headers: { 'x-key': 'hush' } });
  const [{ hit, chain }] = explanation.answers;
  expect(chain.filters).toMatchObject([{ name: 'tag', level: 'Gateway' }]);
  expect(hit.rule.filters).toEqual([
    'if header x-key is not a given value: return 403',
    'limit-rps 5',
    'source range: allow 10.0.0.0/8',
    'basic auth, with the users of Secret users',
    'auth-url: ask http://app.default.svc/check?...',
    'request headers: remove authorization; set x-token',
    'canary: header x-key may decide ahead of the weights',
  ]);
  expect(JSON.stringify(explanation)).not.toContain('hush');
  expect((await agreed('http://app.test/admin/..%2Fpublic')).miss.answer).toBe('400');
});

test('explain says that a connection is passed through, and the proxy passes it through', async () => {
  const pair = await (await createAuthority()).issue({ commonName: 'backend', hosts: [HOST] });
  const backend = await listen(createServer(pair));
  const { proxy, ask } = await start(
    [service('secure', [backend]), ingress('direct', { 'ssl-passthrough': true }, on(HOST, path('/', 'secure')))],
    { sslPassthrough: true },
  );
  const socket = connect({ host: '127.0.0.1', port: proxy.port(443), servername: HOST, rejectUnauthorized: false });
  await once(socket, 'secureConnect');
  expect(socket.getPeerCertificate().subject.CN).toBe('backend');
  socket.destroy();
  expect(ask('https://app.test/any').answers[0].hit.rule).toMatchObject({
    filters: [expect.stringMatching(/^ssl-passthrough/)],
    backends: [{ name: 'default/secure:80', share: 1, state: '1 endpoint' }],
  });
});
