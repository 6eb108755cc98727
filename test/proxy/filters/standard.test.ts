import { createServer } from 'node:net';
import { describe, expect, test } from 'vitest';
import { deadBackend, echoBackend, httpBackend, listen, rawBackend } from '../../support/backends.ts';
import { gateway, httpRoute, ref, service, singleRule, startProxy } from '../../support/proxy.ts';

const pairs = (fields = {}) => Object.entries(fields).map(([name, value]) => ({ name, value }));
const edits = ({ set, add, remove }) => ({ set: pairs(set), add: pairs(add), remove });
const requestHeaders = (spec) => ({ type: 'RequestHeaderModifier', requestHeaderModifier: edits(spec) });
const responseHeaders = (spec) => ({ type: 'ResponseHeaderModifier', responseHeaderModifier: edits(spec) });
const redirect = (requestRedirect) => ({ type: 'RequestRedirect', requestRedirect });
const rewrite = (urlRewrite) => ({ type: 'URLRewrite', urlRewrite });
const mirror = (name, fields = {}) => ({ type: 'RequestMirror', requestMirror: { backendRef: ref(name), ...fields } });
const fullPath = (replaceFullPath) => ({ type: 'ReplaceFullPath', replaceFullPath });
const prefixPath = (replacePrefixMatch) => ({ type: 'ReplacePrefixMatch', replacePrefixMatch });

async function filtered(filters, headers = {}) {
  return startProxy(singleRule(await echoBackend('app', { headers }), { filters }));
}

describe('header modifiers', () => {
  const spec = { set: { 'X-Set': 'new', 'X-New': 'new' }, add: { 'X-Add': 'more' }, remove: ['X-GONE'] };
  const before = { 'x-set': ['a', 'b'], 'x-add': 'first', 'x-gone': ['a', 'b'], 'x-kept': 'kept' };
  const after = { 'x-set': 'new', 'x-new': 'new', 'x-add': 'first, more', 'x-kept': 'kept' };

  test("set, add and remove a request's headers, in any case", async () => {
    const { echo } = await (await filtered([requestHeaders(spec)])).request('/', { headers: before });
    expect(echo.headers).toMatchObject(after);
    expect(echo.headers).not.toHaveProperty('x-gone');
  });

  test("set, add and remove a response's headers, in any case", async () => {
    const { headers } = await (await filtered([responseHeaders(spec)], before)).request();
    expect(headers).toMatchObject(after);
    expect(headers).not.toHaveProperty('x-gone');
  });

  test('may set Host and override X-Forwarded-*', async () => {
    const filter = requestHeaders({
      set: { Host: 'inner.test', 'X-Forwarded-Proto': 'https' },
      remove: ['x-forwarded-for'],
    });
    const { echo } = await (await filtered([filter])).request();
    expect(echo.headers).toMatchObject({ host: 'inner.test', 'x-forwarded-proto': 'https' });
    expect(echo.headers).not.toHaveProperty('x-forwarded-for');
  });

  test('an added Cookie joins the others, and an added Set-Cookie stands alone', async () => {
    const filters = [requestHeaders({ add: { Cookie: 'b=2' } }), responseHeaders({ add: { 'Set-Cookie': 'd=4' } })];
    const response = await (await filtered(filters, { 'set-cookie': 'c=3' })).request('/', {
      headers: { cookie: 'a=1' },
    });
    expect(response.echo.rawHeaders).toContain('a=1; b=2');
    expect(response.headers['set-cookie']).toEqual(['c=3', 'd=4']);
  });

  test("a backend's filters follow the rule's, and touch only its own share", async () => {
    const marks = (value) => [requestHeaders({ add: { 'x-by': value } }), responseHeaders({ add: { 'x-by': value } })];
    const backendRefs = [
      ref('app', { filters: [...marks('backend'), rewrite({ path: fullPath('/own') })] }),
      ref('app'),
    ];
    const proxy = await startProxy(singleRule(await echoBackend(), { filters: marks('rule'), backendRefs }));
    const responses = [await proxy.request(), await proxy.request()];
    expect(responses.map(({ echo, headers }) => [echo.url, echo.headers['x-by'], headers['x-by']])).toEqual([
      ['/own', 'rule, backend', 'rule, backend'],
      ['/', 'rule', 'rule'],
    ]);
  });
});

describe('redirects', () => {
  async function redirected(spec, { port = 80, host = 'app.test:1234', more = [] } = {}) {
    const rule = { matches: [{ path: { value: '/old' } }], filters: [redirect(spec), ...more] };
    const proxy = await startProxy([gateway([{ port }]), httpRoute('app', [rule])]);
    return proxy.request('/old/page?a=b', { headers: { host } });
  }

  test.each([
    [80, {}, 'http://app.test/old/page'],
    [8080, {}, 'http://app.test:8080/old/page'],
    [443, {}, 'http://app.test:443/old/page'],
    [8080, { scheme: 'https' }, 'https://app.test/old/page'],
    [8080, { scheme: 'http' }, 'http://app.test/old/page'],
    [8080, { port: 80 }, 'http://app.test/old/page'],
    [80, { scheme: 'https', port: 443 }, 'https://app.test/old/page'],
    [80, { scheme: 'https', port: 80 }, 'https://app.test:80/old/page'],
    [8080, { hostname: 'new.test' }, 'http://new.test:8080/old/page'],
    [80, { path: fullPath('/new') }, 'http://app.test/new'],
    [80, { path: prefixPath('/new') }, 'http://app.test/new/page'],
    [80, { scheme: 'https', hostname: 'new.test', port: 8443, path: prefixPath('/') }, 'https://new.test:8443/page'],
  ])('on a listener with port %i, %j leads to %s with the query', async (port, spec, location) => {
    expect(await redirected(spec, { port })).toMatchObject({ status: 302, headers: { location: `${location}?a=b` } });
  });

  test.each([301, 303, 307, 308])('may have the status %i', async (statusCode) => {
    expect((await redirected({ statusCode })).status).toBe(statusCode);
  });

  test('keep the brackets of an IPv6 host, and pass through response filters', async () => {
    const { headers } = await redirected(
      { port: 81 },
      { host: '[::1]:80', more: [responseHeaders({ set: { 'x-a': 'b' } })] },
    );
    expect(headers).toMatchObject({ location: 'http://[::1]:81/old/page?a=b', 'x-a': 'b' });
  });
});

describe('rewrites', () => {
  test.each([
    ['/foo/bar', '/foo', '/xyz', '/xyz/bar'],
    ['/foo/bar', '/foo', '/xyz/', '/xyz/bar'],
    ['/foo/bar', '/foo/', '/xyz', '/xyz/bar'],
    ['/foo/bar', '/foo/', '/xyz/', '/xyz/bar'],
    ['/foo', '/foo', '/xyz', '/xyz'],
    ['/foo/', '/foo', '/xyz', '/xyz/'],
    ['/foo/bar', '/foo', '', '/bar'],
    ['/foo/', '/foo', '', '/'],
    ['/foo', '/foo', '', '/'],
    ['/foo/', '/foo', '/', '/'],
    ['/foo', '/foo', '/', '/'],
    ['/bar?a=/foo', '/', '/xyz', '/xyz/bar?a=/foo'],
    ['/%66oo/bar/a%2Fb', '/foo/bar', '/xyz', '/xyz/a%2Fb'],
    ['/foo/../foo/bar', '/foo', '/xyz', '/xyz/bar'],
  ])('%s with the prefix %s replaced by "%s" becomes %s', async (target, value, replacement, url) => {
    const rule = { matches: [{ path: { value } }], filters: [rewrite({ path: prefixPath(replacement) })] };
    expect((await (await startProxy(singleRule(await echoBackend(), rule))).request(target)).echo.url).toBe(url);
  });

  test('a new host and path keep the query, and X-Forwarded-Host names the old host', async () => {
    const proxy = await filtered([rewrite({ hostname: 'inner.test', path: fullPath('/new') })]);
    expect((await proxy.request('/old?a=b', { headers: { host: 'app.test' } })).echo).toMatchObject({
      url: '/new?a=b',
      headers: { host: 'inner.test', 'x-forwarded-host': 'app.test' },
    });
  });
});

describe('CORS', () => {
  const cors = (spec, headers = {}) => filtered([{ type: 'CORS', cors: spec }], headers);
  const ORIGIN = 'https://app.test';
  const preflight = (origin) => ({
    method: 'OPTIONS',
    headers: { origin, 'access-control-request-method': 'PUT', 'access-control-request-headers': 'x-a, x-b' },
  });
  const granted = ({ headers }) =>
    Object.fromEntries(
      Object.entries(headers).flatMap(([name, value]) =>
        name.startsWith('access-control-') ? [[name.slice(15), value]] : [],
      ),
    );

  test('a preflight is answered by the proxy, and grants nothing to another origin', async () => {
    const lists = { allowMethods: ['GET', 'PUT'], allowHeaders: ['x-a'], exposeHeaders: ['x-c'] };
    const proxy = await cors({ allowOrigins: [ORIGIN], allowCredentials: true, maxAge: 60, ...lists });
    const response = await proxy.request('/', preflight(ORIGIN));
    expect([response.status, response.headers['x-backend']]).toEqual([204, undefined]);
    expect(granted(response)).toEqual({
      'allow-origin': ORIGIN,
      'allow-credentials': 'true',
      'allow-methods': 'GET, PUT',
      'allow-headers': 'x-a',
      'expose-headers': 'x-c',
      'max-age': '60',
    });
    expect(granted(await proxy.request('/', preflight('https://other.test')))).toEqual({});
  });

  test('with credentials, no wildcard is sent as such', async () => {
    const any = ['*'];
    const proxy = await cors({
      allowOrigins: any,
      allowMethods: any,
      allowHeaders: any,
      exposeHeaders: any,
      allowCredentials: true,
    });
    expect(granted(await proxy.request('/', preflight(ORIGIN)))).toMatchObject({
      'allow-origin': ORIGIN,
      'allow-methods': 'PUT',
      'allow-headers': 'x-a, x-b',
    });
    expect(granted(await proxy.request('/', { headers: { origin: ORIGIN } }))['expose-headers']).toContain('x-backend');
  });

  test('an origin must agree in scheme, host and port', async () => {
    const proxy = await cors({ allowOrigins: ['https://app.test:443', 'http://*.site.test:81'] });
    const allowed = [ORIGIN, 'http://a.site.test:81', 'http://a.b.site.test:81'];
    const others = [
      'http://app.test',
      'https://app.test:444',
      'https://app.test.other.test',
      'http://site.test:81',
      'http://mysite.test:81',
      'null',
    ];
    for (const origin of [...allowed, ...others]) {
      const response = await proxy.request('/', { headers: { origin } });
      expect(granted(response), origin).toEqual(allowed.includes(origin) ? { 'allow-origin': origin } : {});
    }
  });

  test("the backend's own grant is dropped, and caches are told that the origin matters", async () => {
    const proxy = await cors({ allowOrigins: [ORIGIN] }, { 'access-control-allow-origin': '*', vary: 'Accept' });
    const response = await proxy.request('/', { method: 'OPTIONS' });
    expect([response.echo.method, granted(response), response.headers.vary]).toEqual(['OPTIONS', {}, 'Accept, Origin']);
  });

  test("a page may read the proxy's own errors", async () => {
    const proxy = await startProxy(singleRule([], { filters: [{ type: 'CORS', cors: { allowOrigins: [ORIGIN] } }] }));
    const response = await proxy.request('/', { headers: { origin: ORIGIN } });
    expect([response.status, granted(response)]).toEqual([503, { 'allow-origin': ORIGIN }]);
  });
});

describe('mirrors', () => {
  test('each gets the request as it stands at its filter, with its body', async () => {
    const [early, late] = [await echoBackend('early'), await echoBackend('late')];
    const proxy = await filtered([mirror('early'), requestHeaders({ set: { 'x-a': 'set' } }), mirror('late')]);
    await proxy.apply(service('early', [early]), service('late', [late]));
    const body = '0123456789'.repeat(20_000);
    expect((await proxy.request('/a?b', { method: 'POST', body, headers: { 'x-a': 'sent' } })).echo.backend).toBe(
      'app',
    );
    await expect
      .poll(() =>
        [...early.requests, ...late.requests].map((seen) => [seen.url, seen.headers['x-a'], seen.body === body]),
      )
      .toEqual([
        ['/a?b', 'sent', true],
        ['/a?b', 'set', true],
      ]);
  });

  test.each([
    [{ percent: 20 }, 4],
    [{ fraction: { numerator: 1, denominator: 4 } }, 5],
    [{ percent: 0 }, 0],
  ])('%j copies exactly %i of 20 requests', async (share, copies) => {
    const copy = await echoBackend('copy');
    const proxy = await filtered([mirror('copy', share)]);
    await proxy.apply(service('copy', [copy]));
    for (let i = 0; i < 20; i++) await proxy.request();
    await expect.poll(() => copy.requests.length).toBe(copies);
  });

  const large = Buffer.alloc(32 * 1024 * 1024);
  test.each([
    ['is missing', async () => []],
    ['has no endpoint', async () => service('copy')],
    ['refuses connections', async () => service('copy', [await deadBackend()])],
    ['resets', async () => service('copy', [await rawBackend((wire) => wire.socket.resetAndDestroy())])],
    ['sends garbage', async () => service('copy', [await listen(createServer((socket) => socket.write('\0')))])],
    ['never reads', async () => service('copy', [await listen(createServer({ pauseOnConnect: true }))])],
  ])('one that %s neither fails nor holds up the request', async (_name, copy) => {
    const backend = await httpBackend(async (request, response) => {
      response.end(String(await request.reduce((bytes, chunk) => bytes + chunk.length, 0)));
    });
    const proxy = await startProxy([singleRule(backend, { filters: [mirror('copy')] }), await copy()]);
    expect((await proxy.request()).text).toBe('0');
    expect((await proxy.request('/', { method: 'PUT', body: large })).text).toBe(String(large.length));
  });

  test('one that falls behind is dropped, not buffered', async () => {
    const copy = await listen(createServer({ pauseOnConnect: true }));
    const backend = await httpBackend((request, response) => request.resume().on('end', () => response.end()));
    const proxy = await startProxy([singleRule(backend, { filters: [mirror('copy')] }), service('copy', [copy])]);
    await proxy.request('/', { method: 'PUT', body: large });
    const [socket] = copy.open;
    expect(await socket.reduce((bytes, chunk) => bytes + chunk.length, 0)).toBeLessThan(large.length / 2);
  });

  test('one that never answers holds no more than mirrorRequests connections', async () => {
    const copy = await rawBackend();
    const manifests = [singleRule(await echoBackend(), { filters: [mirror('copy')] }), service('copy', [copy])];
    const proxy = await startProxy(manifests, { limits: { mirrorRequests: 3 } });
    for (let i = 0; i < 10; i++) expect((await proxy.request()).status).toBe(200);
    await expect.poll(() => copy.accepted).toBe(3);
  });
});
