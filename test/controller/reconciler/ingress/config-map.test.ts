import { describe, expect, test } from 'vitest';
import { echoBackend, httpBackend, rawBackend } from '../../../support/backends.ts';
import { configMap, ingress, path, secret } from '../../../support/ingress.ts';
import { manifest, namespace, service } from '../../../support/manifests.ts';
import { connectTls } from '../../../support/tls.ts';
import { beside, from, obedientBackend, replying, sending, site, startSites, times } from './sites.ts';

const BASIC = { 'auth-type': 'basic', 'auth-secret': 'users' };
const USERS = secret('users', { auth: 'ann:{PLAIN}secret' });

/** The ConfigMap starts empty, and `configure` replaces its keys. */
async function start(manifests, settings = {}) {
  const proxy = await startSites(manifests, { config: {}, ...settings });
  return { ...proxy, configure: (data) => proxy.apply(configMap('nginx', data)) };
}

describe("the client's address", () => {
  const balancer = {
    'x-forwarded-for': '198.51.100.1, 192.0.2.1, 127.0.0.3',
    'x-forwarded-proto': 'https',
    'x-forwarded-host': 'outer.test',
    'x-forwarded-port': '8443',
  };
  const TRUSTED = { 'proxy-real-ip-cidr': '127.0.0.2/31' };

  test('use-forwarded-headers, enable-real-ip and compute-full-forwarded-for believe only the peers in proxy-real-ip-cidr', async () => {
    const { seen, code, configure, problems } = await start([
      site('a'),
      site('listed', { 'allowlist-source-range': '192.0.2.1', 'force-ssl-redirect': true }),
    ]);
    const names = ['x-real-ip', 'x-forwarded-for', 'x-forwarded-proto', 'x-forwarded-port', 'x-forwarded-host', 'host'];
    const view = async (peer = '127.0.0.2') => {
      const headers = await seen('a', '/', from(peer, balancer));
      return names.map((name) => headers[name]).join(' | ');
    };
    const direct = (peer) => `${peer} | ${peer} | http | 80 | a.test | a.test`;
    expect(await view()).toBe(direct('127.0.0.2'));
    await configure({ 'use-forwarded-headers': true });
    expect(await view()).toBe(direct('127.0.0.2'));
    expect(problems('nginx', 'ConfigMap').join()).toMatch(/Differs.*list your load balancers in proxy-real-ip-cidr/);

    await configure({ 'use-forwarded-headers': true, ...TRUSTED });
    expect([await view(), await view('127.0.0.1')]).toEqual([
      '192.0.2.1 | 192.0.2.1 | https | 8443 | outer.test | outer.test',
      direct('127.0.0.1'),
    ]);
    expect(await times(2, (i) => code('listed', '/', from(`127.0.0.${i + 1}`, balancer)))).toEqual([308, 200]);
    await configure({ 'use-forwarded-headers': true, 'compute-full-forwarded-for': true, ...TRUSTED });
    // Unlike nginx's, the list starts at the client: what comes before that is the client's own claim.
    expect(await view()).toContain('192.0.2.1 | 192.0.2.1, 127.0.0.3, 127.0.0.2 | https');
    expect(await view('127.0.0.1')).toBe(direct('127.0.0.1'));
    await configure({ 'enable-real-ip': true, ...TRUSTED });
    expect(await view()).toBe('192.0.2.1 | 192.0.2.1 | https | 8443 | a.test | a.test');
    expect(problems('nginx', 'ConfigMap').join()).toMatch(/Differs.*X-Forwarded-Port are believed too/);
  });

  test('use-proxy-protocol takes the address from the header', async () => {
    const { connect, configure } = await start([site('a')]);
    await configure({ 'use-proxy-protocol': true });
    const wire = (await connect(80)).send(
      'PROXY TCP4 192.0.2.1 192.0.2.2 5000 80\r\nGET / HTTP/1.1\r\nHost: a.test\r\n\r\n',
    );
    expect(JSON.parse((await wire.message()).body).headers['x-real-ip']).toBe('192.0.2.1');
  });
});

describe('headers', () => {
  test('add-headers, hide-headers, allow-backend-server-header and global-allowed-response-headers decide what clients get', async () => {
    const { get, configure } = await start([
      site('a'),
      site('custom', { 'custom-headers': 'added' }),
      configMap('added', { 'X-Frame-Options': 'DENY', 'X-Served': '$service_name' }),
    ]);
    const theirs = replying({ server: 'theirs', 'x-powered-by': 'php', 'x-frame-options': 'theirs' });
    const view = async (name) => {
      const { status, headers } = await get(name, '/', theirs);
      return [status, headers.server, headers['x-powered-by'], headers['x-frame-options'], headers['x-served']].join();
    };
    expect([await view('a'), await view('custom')]).toEqual(['200,,php,theirs,', '503,,,,']);
    await configure({
      'add-headers': 'default/added',
      'hide-headers': 'X-Powered-By, X-Other',
      'allow-backend-server-header': true,
    });
    expect(await view('a')).toBe('200,theirs,,DENY,app');
    await configure({ 'global-allowed-response-headers': 'X-Frame-Options,X-Served' });
    expect(await view('custom')).toBe('200,,php,DENY,app');
  });

  test('proxy-set-headers, proxy-add-original-uri-header and enable-underscores-in-headers decide what backends get', async () => {
    const { seen, apply, configure } = await start([
      site('a'),
      configMap('sent', { 'X-Using': '$host in $namespace' }),
    ]);
    const view = async () => {
      const headers = await seen(
        'a',
        '/a?b',
        sending({ x_a: '1', 'x-using': 'forged', x_using: 'forged', x_real_ip: 'forged' }),
      );
      return ['x-using', 'x-original-uri', 'x_a', 'x_using', 'x_real_ip'].map((name) => headers[name]).join();
    };
    expect(await view()).toBe('forged,,,,');
    await configure({
      'proxy-set-headers': 'default/sent',
      'proxy-add-original-uri-header': true,
      'enable-underscores-in-headers': true,
    });
    expect(await view()).toBe('a.test in default,/a?b,1,,');
    await apply(configMap('sent', { 'X-Using': 'edited' }));
    expect(await view()).toMatch(/^edited,/);
  });

  test('use-gzip and enable-brotli compress text', async () => {
    const text = await httpBackend((_, response) =>
      response.setHeader('content-type', 'text/html').end('a'.repeat(2000)),
    );
    const { get, configure } = await start([site('a', {}, [text])]);
    const encodings = () =>
      times(
        2,
        async (i) =>
          (await get('a', '/', sending({ 'accept-encoding': ['gzip', 'gzip, br'][i] }))).headers['content-encoding'],
      );
    expect(await encodings()).toEqual([undefined, undefined]);
    await configure({ 'use-gzip': true });
    expect(await encodings()).toEqual(['gzip', 'gzip']);
    await configure({ 'enable-brotli': true });
    expect(await encodings()).toEqual([undefined, 'br']);
  });

  test('disable-access-log keeps all requests out of the access log, but for an Ingress that asks', async () => {
    const { get, accessLines } = await start([site('quiet'), site('loud', { 'enable-access-log': true })], {
      accessLog: true,
      config: { 'disable-access-log': true },
    });
    for (const name of ['quiet', 'loud']) await get(name, `/${name}`);
    await expect.poll(() => accessLines.map((line) => JSON.parse(line).path)).toEqual(['/loud']);
  });
});

describe('TLS and redirects', () => {
  const tls = [{ hosts: ['app.test'] }];

  test('hsts, hsts-max-age, hsts-include-subdomains and hsts-preload shape the header', async () => {
    const { https, configure } = await start([ingress('app', {}, { tls })]);
    const header = async () => (await https()).headers['strict-transport-security'];
    expect(await header()).toBe('max-age=31536000; includeSubDomains');
    await configure({ 'hsts-max-age': 60, 'hsts-include-subdomains': false, 'hsts-preload': true });
    expect(await header()).toBe('max-age=60; preload');
    await configure({ hsts: false });
    expect(await header()).toBeUndefined();
  });

  test('ssl-protocols and ssl-ciphers narrow the handshake', async () => {
    const { port, configure } = await start([ingress('app', {}, { tls })]);
    const shake = (options) =>
      connectTls(port(443), { servername: 'app.test', rejectUnauthorized: false, ...options }).then(
        ({ socket }) => `${socket.getProtocol()} ${socket.getCipher().name}`,
        () => 'refused',
      );
    expect(await shake({ maxVersion: 'TLSv1.2' })).toMatch(/^TLSv1.2/);
    await configure({ 'ssl-protocols': 'TLSv1.3' });
    expect([await shake({ maxVersion: 'TLSv1.2' }), await shake({})]).toEqual([
      'refused',
      expect.stringMatching(/^TLSv1.3/),
    ]);
    await configure({
      'ssl-protocols': 'TLSv1.2',
      'ssl-ciphers': 'ECDHE-ECDSA-CHACHA20-POLY1305:ECDHE-RSA-CHACHA20-POLY1305',
    });
    expect(await shake({})).toBe('TLSv1.2 ECDHE-ECDSA-CHACHA20-POLY1305');
  });

  test('ssl-redirect, force-ssl-redirect, http-redirect-code, use-port-in-redirects, no-tls-redirect-locations and relative-redirects shape redirects', async () => {
    const { ask, configure } = await start([
      ingress('app', {}, { tls, paths: [path('/'), path('/open'), path('/.well-known/acme-challenge')] }),
      site('plain'),
      site('slash', {}, undefined, '/a/'),
    ]);
    expect([await ask('app'), await ask('plain'), await ask('slash', '/a')]).toEqual([
      '308 https://app.test',
      '200 app /',
      '301 http://slash.test/a/',
    ]);
    await configure({ 'ssl-redirect': false, 'relative-redirects': true });
    expect([await ask('app'), await ask('slash', '/a')]).toEqual(['200 app /', '301 /a/']);
    await configure({
      'force-ssl-redirect': true,
      'http-redirect-code': 301,
      'use-port-in-redirects': true,
      'no-tls-redirect-locations': '/other, /open',
    });
    expect([await ask('plain', '/a'), await ask('app', '/open')]).toEqual([
      '301 https://plain.test:443/a',
      '200 app /open',
    ]);
    expect(await ask('app', '/.well-known/acme-challenge/a')).toMatch(/^301/);
  });
});

describe('access', () => {
  test('block-cidrs, block-user-agents and block-referers refuse on every host', async () => {
    const { code, configure } = await start([site('a'), site('listed', { 'allowlist-source-range': '127.0.0.0/8' })]);
    await configure({
      'block-cidrs': '127.0.0.2/31',
      'block-user-agents': 'curl/8.0, ~*bad.?bot,~^Scan',
      'block-referers': '~spam\\.test',
    });
    const agents = { 'CURL/8.0': 403, 'curl/8.01': 200, 'a Bad-Bot': 403, Scanner: 403, scanner: 200 };
    for (const [agent, status] of Object.entries(agents))
      expect(await code('a', '/', sending({ 'user-agent': agent })), agent).toBe(status);
    expect(await code('a', '/', sending({ referer: 'https://spam.test/' }))).toBe(403);
    expect([await code('a', '/', from('127.0.0.3')), await code('listed', '/', from('127.0.0.3'))]).toEqual([403, 403]);
  });

  test("an annotation's list replaces whitelist-source-range or denylist-source-range", async () => {
    const { code, configure } = await start([
      site('a'),
      site('allow', { 'allowlist-source-range': '127.0.0.1,127.0.0.3' }),
      site('white', { 'whitelist-source-range': '127.0.0.1' }),
      site('deny', { 'denylist-source-range': '127.0.0.2' }),
    ]);
    await configure({ 'whitelist-source-range': '127.0.0.2/31', 'denylist-source-range': '127.0.0.3' });
    const passing = async (name) =>
      (await times(3, async (i) => ((await code(name, '/', from(`127.0.0.${i + 1}`))) === 200 ? i + 1 : ''))).join('');
    expect(await Promise.all(['a', 'allow', 'white', 'deny'].map(passing))).toEqual(['2', '1', '1', '3']);
  });

  test('limit-req-status-code and limit-conn-status-code replace the 503', async () => {
    const slow = await rawBackend();
    const { code, connect } = await start(
      [site('rate', { 'limit-rpm': 1, 'limit-burst-multiplier': 1 }), site('busy', { 'limit-connections': 1 }, [slow])],
      {
        config: { 'limit-req-status-code': 429, 'limit-conn-status-code': 420 },
      },
    );
    (await connect(80)).send('GET / HTTP/1.1\r\nHost: busy.test\r\n\r\n');
    await slow.next();
    expect([await times(3, () => code('rate')), await code('busy')]).toEqual([[200, 200, 429], 420]);
  });

  test('no-auth-locations exempts paths from logins, and allow-cross-namespace-resources shares a Secret', async () => {
    const { code, configure } = await start([
      USERS,
      namespace('team'),
      secret('team/users', USERS.stringData),
      site('a', BASIC),
      beside('a', '/open', BASIC),
      site('foreign', { ...BASIC, 'auth-secret': 'team/users' }),
    ]);
    expect([await code('a', '/open'), await code('foreign')]).toEqual([401, 503]);
    await configure({ 'no-auth-locations': '/open', 'allow-cross-namespace-resources': true });
    expect([await code('a', '/open'), await code('a'), await code('foreign')]).toEqual([200, 401, 401]);
  });

  test('global-auth-url and its relatives cover paths without an auth-url, unless enable-global-auth is false', async () => {
    const auth = await obedientBackend('auth', 'auth');
    const global = {
      url: `${auth.url}/global`,
      method: 'POST',
      signin: 'https://login.test/',
      'signin-redirect-param': 'next',
      'response-headers': 'X-User',
      'request-redirect': '/back',
      snippet: 'proxy_set_header X-Asked $ingress_name;',
      'cache-key': '$cookie_id',
      'cache-duration': '403 10m',
      'always-set-cookie': true,
    };
    const config = Object.fromEntries(Object.entries(global).map(([name, value]) => [`global-auth-${name}`, value]));
    const { get, ask, seen } = await start(
      [
        site('a'),
        site('own', { 'auth-url': `${auth.url}/own` }),
        site('out', { 'enable-global-auth': false }),
        site('acme', {}, undefined, '/.well-known/acme-challenge/a'),
      ],
      { config },
    );
    const client = (status, id = status) =>
      sending({ 'auth-status': status, 'auth-reply': '{"x-user":"ann","set-cookie":"a=1"}', cookie: `id=${id}` });
    expect(await seen('a', '/', client(200))).toMatchObject({ 'x-user': 'ann' });
    expect(await ask('own', '/', client(401))).toBe('401');
    expect(auth.requests).toMatchObject([
      { method: 'POST', url: '/global', headers: { 'x-auth-request-redirect': '/back', 'x-asked': 'a' } },
      { method: 'GET', url: '/own' },
    ]);
    expect(await ask('a', '/', client(401))).toBe('302 https://login.test/?next=http://a.test%2F');
    expect(await get('a', '/', client(403))).toMatchObject({ status: 403, headers: { 'set-cookie': ['a=1'] } });
    expect([await ask('a', '/', client(200, 403)), await ask('out', '/', client(403))]).toEqual(['403', '200 app /']);
    expect(await ask('acme', '/.well-known/acme-challenge/a', client(403))).toMatch(/^200/);
  });

  test('a guard that cannot be applied, such as enable-modsecurity, fails every Ingress until it is fixed', async () => {
    const { code, configure, remove, problems } = await start([site('a')]);
    const broken = {
      'whitelist-source-range': '10.0.0.0/8; 127.0.0.1',
      'denylist-source-range': 'nobody',
      'block-cidrs': '10.0.0.0/33',
      'block-user-agents': '~(a)\\1',
      'global-auth-url': 'login',
      'enable-modsecurity': true,
      'server-snippet': 'auth_basic closed;',
      'location-snippet': 'deny all',
      'proxy-set-headers': 'default/absent',
    };
    for (const [key, value] of Object.entries(broken)) {
      await configure({ [key]: value });
      expect([await code('a'), problems('a').join()], key).toEqual([
        503,
        expect.stringContaining(`key ${key} of ConfigMap default/nginx`),
      ]);
      expect(problems('nginx', 'ConfigMap').join(), key).toContain('every Ingress answers 503');
    }
    await configure({
      'proxy-body-size': 'large',
      'worker-processes': 4,
      'log-format-upstream': '$status',
      'enable-modsecurity': false,
    });
    expect([await code('a'), problems('a'), problems('nginx', 'ConfigMap').length]).toEqual([200, [], 3]);
    await remove(configMap('nginx', {}));
    expect([await code('a'), problems('a').join()]).toEqual([
      503,
      expect.stringContaining('does not exist; create it'),
    ]);
  });
});

describe('snippets', () => {
  test("allow-snippet-annotations needs annotations-risk-level, and the operator's server-snippet and location-snippet need neither", async () => {
    const { get, ask, configure } = await start([
      site('a', { 'configuration-snippet': 'add_header X-Own $tier;' }),
      site('b'),
    ]);
    const own = {
      'server-snippet': 'set $tier gold; location = /ping { return 204; }',
      'location-snippet': 'more_set_headers "X-All: $ingress_name";',
    };
    for (const half of [{ 'allow-snippet-annotations': true }, { 'annotations-risk-level': 'Critical' }]) {
      await configure({ ...own, ...half });
      expect([await ask('a'), await ask('b', '/ping'), (await get('b')).headers['x-all']]).toEqual(['503', '204', 'b']);
    }
    await configure({ ...own, 'allow-snippet-annotations': true, 'annotations-risk-level': 'Critical' });
    expect((await get('a')).headers).toMatchObject({ 'x-own': 'gold', 'x-all': 'a' });
  });
});

describe('defaults of annotations', () => {
  test('proxy-body-size, proxy-request-buffering, custom-http-errors, proxy-redirect-from, proxy-redirect-to, proxy-cookie-domain and proxy-cookie-path hold unless an Ingress has its own', async () => {
    const config = {
      'proxy-body-size': '4',
      'proxy-request-buffering': 'off',
      'custom-http-errors': '404,500',
      'proxy-redirect-from': 'http://inner/',
      'proxy-redirect-to': 'https://outer.test/',
      'proxy-cookie-domain': 'inner outer.test',
      'proxy-cookie-path': '/in /out',
    };
    const { get, ask, seen, code } = await start(
      [
        service('pages', [await echoBackend('pages')]),
        site('a'),
        site('own', { 'proxy-body-size': '1k', 'custom-http-errors': 500 }),
      ],
      {
        config,
        options: { defaultBackend: 'default/pages' },
      },
    );
    const post = { method: 'POST', body: 'large' };
    expect([await code('a', '/', post), await code('own', '/', post)]).toEqual([413, 200]);
    expect(await seen('own', '/', { ...post, headers: { 'transfer-encoding': 'chunked' } })).not.toHaveProperty(
      'content-length',
    );
    const missing = sending({ 'x-status': 404 });
    expect([await ask('a', '/', missing), await ask('own', '/', missing)]).toEqual(['200 pages /', '404 app /']);
    const { headers } = await get(
      'a',
      '/',
      replying({ location: 'http://inner/a', 'set-cookie': 'a=1; Domain=inner; Path=/in/a' }),
    );
    expect(headers).toMatchObject({
      location: 'https://outer.test/a',
      'set-cookie': ['a=1; Domain=outer.test; Path=/out/a'],
    });
  });

  test('so do load-balance and service-upstream', async () => {
    const [slow, fast] = [await rawBackend(), await echoBackend('fast')];
    const clusterIp = manifest('v1', 'Service', 'ip', {
      spec: { clusterIP: '127.0.0.1', ports: [{ port: fast.port, targetPort: 80 }] },
    });
    const { ask, connect } = await start(
      [site('a', { 'service-upstream': false }, [slow, fast]), site('ip', {}, []), clusterIp],
      {
        config: { 'load-balance': 'ewma', 'service-upstream': true },
      },
    );
    expect(await ask('ip')).toBe('200 fast /');
    const occupied = slow.next().then(() => false);
    let answered = true;
    while (answered) {
      const wire = (await connect(80)).send('GET / HTTP/1.1\r\nHost: a.test\r\n\r\n');
      answered = await Promise.race([occupied, wire.message().catch(() => false)]);
    }
    expect(await times(4, () => ask('a'))).toEqual(Array(4).fill('200 fast /'));
  });

  test('so do proxy-connect-timeout, proxy-read-timeout, proxy-send-timeout, proxy-next-upstream, proxy-next-upstream-tries, proxy-next-upstream-timeout, retry-non-idempotent, limit-rate and limit-rate-after', async () => {
    const tries = [];
    const backend = await httpBackend(({ url, socket }, response) => {
      tries.push(url);
      if (url === '/busy') response.writeHead(503).end();
      if (url === '/late') setTimeout(() => response.writeHead(503).end(), 1100);
      if (url === '/deaf') socket.pause();
      if (url === '/large') response.end(Buffer.alloc(150 * 1024));
    });
    const config = {
      'proxy-connect-timeout': 1,
      'proxy-read-timeout': 1,
      'proxy-send-timeout': 1,
      'proxy-next-upstream': 'http_503',
      'proxy-next-upstream-tries': 4,
      'proxy-next-upstream-timeout': 1,
      'retry-non-idempotent': true,
      'limit-rate': 1,
      'limit-rate-after': 150,
    };
    const patient = { 'proxy-connect-timeout': 600, 'proxy-read-timeout': 600 };
    const { code, connect, exchanges } = await start(
      [
        site('a', { ...patient, 'proxy-next-upstream-timeout': 0 }, [backend]),
        site('read', {}, [backend]),
        site('patient', { ...patient, 'proxy-body-size': 0 }, [backend]),
        site('slowed', { ...patient, 'limit-rate-after': 147 }, [backend]),
        site('connect', { 'backend-protocol': 'HTTPS', 'proxy-read-timeout': 600, 'proxy-send-timeout': 600 }, [
          await rawBackend(),
        ]),
      ],
      { config },
    );
    const upload = (await connect(80)).send(
      'POST /deaf HTTP/1.1\r\nHost: patient.test\r\nContent-Length: 100000000\r\n\r\n',
    );
    upload.socket.write(Buffer.alloc(24_000_000));
    const began = performance.now();
    const slowed = code('slowed', '/large').then(() => performance.now() - began);
    const codes = [
      code('a', '/busy', { method: 'POST' }),
      code('patient', '/late'),
      code('read', '/silent'),
      code('connect', '/connect'),
      code('a', '/large'),
    ];
    expect(await Promise.all(codes)).toEqual([503, 503, 504, 504, 200]);
    expect(await slowed).toBeGreaterThan(900);
    expect(
      tries
        .filter((url) => /busy|late/.test(url))
        .sort()
        .join(''),
    ).toBe(`${'/busy'.repeat(4)}/late`);
    const timedOut = () =>
      exchanges.flatMap(({ request, detail }) => (detail?.includes(' 1000 ms') ? request.sentTarget : [])).sort();
    await expect.poll(timedOut).toEqual(['/connect', '/deaf', '/silent']);
  });
});

test.each([
  [{ 'http-snippet': 'allow 10.0.0.0/8; deny all;' }, 503, /^Accepted.*"deny" guards every host/],
  [{ 'http-snippet': 'access_by_lua_block { check() }' }, 503, /^Accepted.*"access_by_lua_block"/],
  [{ 'http-snippet': 'server { listen 2443; deny all; }' }, 200, /Differs.*does not read this key$/],
  [{ 'keep-alive': 620 }, 200, /Differs.*--limit keepAliveTimeout/],
  [{ 'forwarded-for-header': 'X-Forwarded-For', 'use-http2': true }, 200, /^(?!.*Differs).*not needed/],
])('a key that is not read is reported by what it would have done: %j', async (config, status, note) => {
  const { code, problems } = await startSites([site('a')], { config });
  expect([await code('a'), problems('nginx', 'ConfigMap').join()]).toEqual([status, expect.stringMatching(note)]);
});
