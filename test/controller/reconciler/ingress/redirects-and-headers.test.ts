// An Ingress's redirects, and the headers that its backends and clients get.
import { describe, expect, test } from 'vitest';
import { echoBackend, rawBackend } from '../../../support/backends.ts';
import { head } from '../../../support/clients.ts';
import { configMap, echoing, expectAnswers, ingress, path, secret, startIngress } from '../../../support/ingress.ts';
import { service } from '../../../support/manifests.ts';
import { binaryHeader } from '../../../support/proxy-protocol.ts';

const WITH_TLS = { tls: [{ secretName: 'missing' }] };
const HSTS = 'max-age=31536000; includeSubDomains';
const LOGIN = { 'auth-type': 'basic', 'auth-secret': 'users' };
const USERS = secret('users', { auth: 'ann:{PLAIN}secret' });
const BEHIND_BALANCER = { 'use-forwarded-headers': true, 'proxy-real-ip-cidr': '127.0.0.0/8,10.0.0.0/8' };

const site = (name, annotations = {}, spec = {}) => ingress(name, annotations, { host: `${name}.test`, ...spec });

describe('the redirect to HTTPS', () => {
  test('ssl-redirect is on for each path of a host with any tls, and force-ssl-redirect needs none', async () => {
    const proxy = await startIngress([
      await echoing('app'),
      ingress('app', {}, WITH_TLS),
      ingress('more', {}, { paths: [path('/more')] }),
      ingress('plain', { 'ssl-redirect': false }, { paths: [path('/plain')] }),
      ingress('wild', {}, { host: '*.w.test', ...WITH_TLS }),
      ingress('under', {}, { host: 'a.w.test' }),
      site('without', { 'ssl-redirect': true }),
      site('forced', { 'force-ssl-redirect': true, 'ssl-redirect': false }),
    ]);
    await expectAnswers(proxy, {
      '/a': '308 https://app.test/a',
      '/more': '308 https://app.test/more',
      '/plain': '200 app /plain',
      'b.w.test/a': '308 https://b.w.test/a',
      'a.w.test/a': '308 https://a.w.test/a',
      'without.test/a': '200 app /a',
      'forced.test/a': '308 https://forced.test/a',
    });
    await expectAnswers(proxy, { '/a': '308 https://app.test/a' }, { headers: { 'x-forwarded-proto': 'https' } });
    for (const host of ['app.test', 'forced.test']) expect((await proxy.https('/a', { host })).status).toBe(200);
  });

  test('has the raw target less a final slash and a port, but for preserve-trailing-slash and use-port-in-redirects', async () => {
    const proxy = await startIngress([
      await echoing('app'),
      ingress('app', {}, WITH_TLS),
      site('rewritten', { 'rewrite-target': '/new' }, WITH_TLS),
      site('slash', { 'preserve-trailing-slash': true }, WITH_TLS),
      site('port', { 'use-port-in-redirects': true }, WITH_TLS),
    ]);
    await expectAnswers(proxy, {
      'app.test:8080/a/': '308 https://app.test/a',
      '/': '308 https://app.test',
      '//a/../%62//': '308 https://app.test//a/../%62/',
      '/a/?b=%2F': '308 https://app.test/a/?b=%2F',
      'rewritten.test/a?b': '308 https://rewritten.test/a?b',
      'slash.test/a/': '308 https://slash.test/a/',
      'port.test:8080/a': '308 https://port.test:443/a',
    });
  });

  test("follows a trusted balancer's X-Forwarded-Proto, and then sends no HSTS", async () => {
    const proxy = await startIngress([await echoing('app'), ingress('app', {}, WITH_TLS)], { config: BEHIND_BALANCER });
    await expectAnswers(proxy, { '/a': '308 https://app.test/a' }, { headers: { 'x-forwarded-proto': 'http' } });
    const { status, headers } = await proxy.http('/a', { headers: { 'x-forwarded-proto': 'https' } });
    expect([status, headers['strict-transport-security']]).toEqual([200, undefined]);
  });

  test('takes the destination port 443 for HTTPS under use-proxy-protocol alone', async () => {
    const config = { 'use-proxy-protocol': true };
    const proxy = await startIngress([await echoing('app'), ingress('app', {}, WITH_TLS)], { config });
    const through = async (port) =>
      (await proxy.connect(80)).send(`PROXY TCP4 192.0.2.1 192.0.2.2 5000 ${port}\r\n${head('GET /a')}`).message();
    expect((await through(80)).status).toBe(308);
    const { status, body } = await through(443);
    expect(status).toBe(200);
    expect(JSON.parse(body).headers).toMatchObject({ 'x-forwarded-proto': 'https', 'x-real-ip': '192.0.2.1' });
    const binary = binaryHeader(0x21, 0x11, [192, 0, 2, 1, 192, 0, 2, 2, 0, 80, 1, 187]).toString('latin1');
    expect((await (await proxy.connect(80)).send(binary + head('GET /a')).message()).status).toBe(200);

    const byFlag = await startIngress([ingress('app', {}, WITH_TLS)], { trust: { proxyProtocol: ['127.0.0.0/8'] } });
    expect((await (await byFlag.connect(80)).send(binary + head('GET /a')).message()).status).toBe(308);
  });

  test("an ACME path of the Ingress skips it and the logins, but not address lists, and a request's path skips nothing", async () => {
    const acme = '/.well-known/acme-challenge';
    const paths = [path('/'), path(`${acme}/token`)];
    const proxy = await startIngress([
      await echoing('app'),
      USERS,
      ingress('app', { ...LOGIN, 'auth-url': 'http://127.0.0.1:1/' }, { paths, ...WITH_TLS }),
      site('listed', { 'allowlist-source-range': '192.0.2.0/24' }, { paths, ...WITH_TLS }),
    ]);
    await expectAnswers(proxy, {
      [`${acme}/token`]: `200 app ${acme}/token`,
      [`${acme}/other`]: `308 https://app.test${acme}/other`,
      [`listed.test${acme}/token`]: '403',
    });
    expect((await proxy.https(`${acme}/other`)).status).toBe(401);
  });
});

describe('other redirects', () => {
  test('permanent-redirect and temporal-redirect go as written, with permanent-redirect-code and temporal-redirect-code', async () => {
    const [permanent, temporal] = [
      { 'permanent-redirect': 'https://p.test/x' },
      { 'temporal-redirect': 'http://t.test' },
    ];
    const proxy = await startIngress([
      site('permanent', permanent),
      site('both', { ...permanent, ...temporal }),
      site('p308', { ...permanent, 'permanent-redirect-code': 308 }),
      site('p309', { ...permanent, 'permanent-redirect-code': 309 }),
      site('t307', { ...temporal, 'temporal-redirect-code': 307 }),
      site('t308', { ...temporal, 'temporal-redirect-code': 308 }),
      site('older', { 'permanent-redirect': 'https://p.test$request_uri' }),
    ]);
    await expectAnswers(proxy, {
      'permanent.test/a?b': '301 https://p.test/x',
      'both.test/a?b': '302 http://t.test',
      'p308.test/': '308 https://p.test/x',
      'p309.test/': '301 https://p.test/x',
      't307.test/': '307 http://t.test',
      't308.test/': '302 http://t.test',
      'older.test/a?b': '301 https://p.test/a?b',
    });
  });

  test("any Ingress's app-root redirects exactly / of its host, to the Host as it was sent", async () => {
    const proxy = await startIngress([
      await echoing('app'),
      ingress('first', {}, { age: 9 }),
      ingress('app', { 'app-root': '/start' }, { paths: [path('/start')] }),
      ingress('hostless', { 'app-root': '/any' }, { host: '', paths: [path('/any')] }),
    ]);
    await expectAnswers(proxy, {
      'App.test:8080/?lost': '302 http://App.test:8080/start',
      '/a': '200 app /a',
      'unknown.test/': '302 http://unknown.test/any',
    });
    expect((await proxy.https('/')).headers.location).toBe('https://app.test/start');
  });

  test("any Ingress's from-to-www-redirect redirects the twin name, unless that is a host", async () => {
    const twin = { 'from-to-www-redirect': true };
    const proxy = await startIngress([
      await echoing('app'),
      ingress('first', {}, { age: 9 }),
      ingress('app', twin, { paths: [path('/other')] }),
      site('www.long', twin),
      site('taken', twin),
      site('www.taken'),
    ]);
    await expectAnswers(proxy, {
      'www.app.test/a/': '308 http://app.test:80/a',
      'long.test/a?b': '308 http://www.long.test:80/a?b',
      'www.taken.test/a': '200 app /a',
    });
    expect((await proxy.https('/a', { host: 'www.app.test' })).headers.location).toBe('https://app.test:443/a');
  });
});

describe('headers to the backend', () => {
  const CLAIMS = {
    'x-forwarded-for': '198.51.100.1, 192.0.2.1, 10.0.0.1',
    'x-forwarded-host': 'app.test',
    'x-forwarded-port': '8443',
    'x-forwarded-proto': 'https',
    'x-forwarded-scheme': 'forged',
    'x-scheme': 'forged',
    'x-real-ip': 'forged',
    'x-original-forwarded-for': 'forged',
    'x-original-forwarded-host': 'forged',
  };

  test("replace the client's, and leave out Proxy and names with an underscore", async () => {
    const proxy = await startIngress([await echoing('app'), ingress('app')]);
    const headers = { ...CLAIMS, proxy: 'http://other.test', x_real_ip: 'forged', authorization: 'kept' };
    const response = await proxy.http('/', { host: 'App.test:8080', headers });
    const { connection: _connection, 'cdn-loop': _loop, ...seen } = response.echo.headers;
    expect(seen).toEqual({
      host: 'App.test:8080',
      authorization: 'kept',
      'x-request-id': expect.stringMatching(/^[\da-f]{32}$/),
      'x-real-ip': '127.0.0.1',
      'x-forwarded-for': '127.0.0.1',
      'x-forwarded-host': 'App.test:8080',
      'x-forwarded-port': '80',
      'x-forwarded-proto': 'http',
      'x-forwarded-scheme': 'http',
      'x-scheme': 'http',
      'x-original-forwarded-for': CLAIMS['x-forwarded-for'],
      'x-original-forwarded-host': 'app.test',
    });
    expect(response.headers['x-request-id']).toBeUndefined();

    const secure = (
      await proxy.https('/', { headers: { 'x-request-id': 'any "text"', 'x-original-forwarded-for': 'forged' } })
    ).echo;
    expect(secure.headers).toMatchObject({
      'x-request-id': 'any "text"',
      'x-forwarded-port': '443',
      'x-forwarded-proto': 'https',
      'x-forwarded-scheme': 'https',
      'x-scheme': 'https',
    });
    expect(Object.keys(secure.headers).filter((name) => name.startsWith('x-original'))).toEqual([]);
  });

  test('upstream-vhost changes only Host, a login removes Authorization, and X-Original-URI is sent if asked for', async () => {
    const proxy = await startIngress(
      [await echoing('app'), USERS, ingress('app', { ...LOGIN, 'upstream-vhost': 'inner.test:81' })],
      { config: { 'proxy-add-original-uri-header': true } },
    );
    const { headers } = (await proxy.http('//a?b', { auth: 'ann:secret' })).echo;
    expect(headers).toMatchObject({ host: 'inner.test:81', 'x-forwarded-host': 'app.test', 'x-original-uri': '//a?b' });
    expect(headers.authorization).toBeUndefined();
  });

  const believed = { host: 'app.test', 'x-forwarded-port': '8443', 'x-scheme': 'https', 'x-real-ip': '192.0.2.1' };
  const doubted = { host: 'inner.test', 'x-forwarded-port': '80', 'x-scheme': 'http', 'x-real-ip': '127.0.0.1' };
  test.each([
    ['a listed balancer', BEHIND_BALANCER, { ...believed, 'x-forwarded-for': '192.0.2.1' }],
    [
      'a listed balancer, and the list back to the client',
      { ...BEHIND_BALANCER, 'compute-full-forwarded-for': true },
      { ...believed, 'x-forwarded-for': '192.0.2.1, 10.0.0.1, 127.0.0.1' },
    ],
    ['no other peer', { ...BEHIND_BALANCER, 'proxy-real-ip-cidr': '10.0.0.0/8' }, doubted],
    ['nobody, without a list', { 'use-forwarded-headers': true }, doubted],
  ])('use-forwarded-headers believes %s', async (_name, config, expected) => {
    const proxy = await startIngress([await echoing('app'), site('inner')], { config });
    // Unlike ingress-nginx, Headgate takes from each list only what a balancer is known to have written.
    const headers = { ...CLAIMS, 'x-forwarded-host': 'forged.test, app.test' };
    expect((await proxy.http('/', { host: 'inner.test', headers })).echo.headers).toMatchObject(expected);
  });

  test.each(['websocket', 'SPDY/3.1'])('an upgrade to %s needs no annotation', async (protocol) => {
    const backend = await rawBackend();
    const proxy = await startIngress([service('app', [backend]), ingress('app')]);
    const fields = ['Connection: upgrade', `Upgrade: ${protocol}`];
    const client = (await proxy.connect(80)).send(head('GET /', ...fields));
    const server = await backend.next();
    expect((await server.head()).headers.upgrade).toBe(protocol);
    server.send(['HTTP/1.1 101 Switching Protocols', ...fields, '', ''].join('\r\n'));
    expect((await client.head()).status).toBe(101);
    client.send('ping');
    expect(await server.read(4)).toBe('ping');
  });
});

describe('headers to the client', () => {
  const FROM_BACKEND = {
    server: 'inner/1.0',
    'x-accel-buffering': 'no',
    'strict-transport-security': 'max-age=1',
    'x-frame-options': 'ALLOWALL',
    location: 'http://inner.test/app/next',
    'set-cookie': ['a=1; Domain=.Inner.test; Path=/app/a', 'b=2; Domain=other.test; Path=/b'],
  };
  const start = async (manifests, settings = {}) =>
    startIngress([service('app', [await echoBackend('app', { headers: FROM_BACKEND })]), manifests], settings);

  test("lose Server and X-Accel-*, keep Location and cookies, and over TLS have HSTS in place of the backend's", async () => {
    const proxy = await start([ingress('app'), site('closed', { 'allowlist-source-range': '192.0.2.0/24' })]);
    const { server: _server, 'x-accel-buffering': _buffering, ...kept } = FROM_BACKEND;
    const { headers } = await proxy.http('/');
    expect(headers).toMatchObject(kept);
    expect([headers.server, headers['x-accel-buffering']]).toEqual([undefined, undefined]);
    for (const host of ['app.test', 'closed.test']) {
      expect((await proxy.https('/', { host })).headers['strict-transport-security'], host).toBe(HSTS);
    }
  });

  test('proxy-redirect-from and proxy-redirect-to, proxy-cookie-domain and proxy-cookie-path edit what matches', async () => {
    const proxy = await start([
      ingress('app', {
        'proxy-redirect-from': 'http://inner.test/app/',
        'proxy-redirect-to': 'https://$host/',
        'proxy-cookie-domain': 'inner.test app.test',
        'proxy-cookie-path': '/app/ /',
      }),
      site('other', { 'proxy-redirect-from': 'http://other.test/', 'proxy-redirect-to': '/' }),
    ]);
    expect((await proxy.http('/')).headers).toMatchObject({
      location: 'https://app.test/next',
      'set-cookie': ['a=1; Domain=.app.test; Path=/a', FROM_BACKEND['set-cookie'][1]],
    });
    expect((await proxy.http('/', { host: 'other.test' })).headers.location).toBe(FROM_BACKEND.location);
  });

  test('custom-headers sets those of a ConfigMap, and gives 503 if one is not allowed or it is missing', async () => {
    const proxy = await start(
      [
        configMap('allowed', { 'X-Frame-Options': 'DENY' }),
        configMap('forbidden', { 'X-Frame-Options': 'DENY', 'X-Other': '1' }),
        ['allowed', 'forbidden', 'missing'].map((name) => site(name, { 'custom-headers': `default/${name}` })),
      ],
      { config: { 'global-allowed-response-headers': 'X-Frame-Options' } },
    );
    const framing = async () => (await proxy.http('/', { host: 'allowed.test' })).headers['x-frame-options'];
    expect(await framing()).toBe('DENY');
    await expectAnswers(proxy, { 'forbidden.test/': '503', 'missing.test/': '503' });
    await proxy.apply(configMap('allowed', { 'X-Frame-Options': 'SAMEORIGIN' }));
    expect(await framing()).toBe('SAMEORIGIN');
  });
});
