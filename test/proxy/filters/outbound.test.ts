import { expect, test } from 'vitest';
import { deadBackend, echoBackend, httpBackend, ok, rawBackend } from '../../support/backends.ts';
import { createAuthority } from '../../support/certificates.ts';
import { head } from '../../support/clients.ts';
import { connectTls, https, tlsSecret } from '../../support/tls.ts';
import { at, startTable, steps, text } from './table-scene.ts';

const url = ({ port }, path = '/check') => ({ scheme: 'http', hostname: 'localhost', port, target: text(path) });
const auth = (to, more = {}) => ({
  type: 'authRequest',
  url: to,
  method: 'GET',
  headers: [],
  responseHeaders: ['X-User'],
  ...more,
});

/** Answers with the status in `x-want`, and names the user in `x-token`. */
async function authService() {
  const calls = [];
  const backend = await httpBackend(({ method, url, headers }, response) => {
    calls.push({ method, url, headers });
    const user = headers['x-token'] && { 'x-user': headers['x-token'] };
    response
      .writeHead(Number(headers['x-want'] ?? 200), { ...user, 'set-cookie': 's=1', 'www-authenticate': 'Bearer' })
      .end('own');
  });
  return Object.assign(backend, { calls });
}

test('an auth service decides, and sees nothing that a client claims about its request', async () => {
  const service = await authService();
  const { get, outcome } = await startTable([
    at('/', [auth(url(service), { headers: [['X-Original-URL', text('$request_uri')]] })]),
    at('/login', [auth(url(service), { signIn: text('/start?rd=$escaped_request_uri') })]),
    at('/dead', [auth(url(await deadBackend()))]),
    at('/path', [auth(url(service, '/check/$http_x_path'))]),
  ]);
  const forged = { 'x-user': 'root', x_user: 'root', 'x-forwarded-uri': '/a', x_original_method: 'GET' };
  const passed = await get('/a', { ...forged, 'x-token': 'ann' }, { method: 'POST', body: 'abc' });
  expect([passed.echo.headers['x-user'], passed.echo.headers.x_user, passed.echo.body]).toEqual([
    'ann',
    undefined,
    'abc',
  ]);
  expect(passed.headers['set-cookie']).toEqual(['s=1']);
  const [{ headers }] = service.calls;
  expect(service.calls).toMatchObject([
    { method: 'GET', url: '/check', headers: { host: 'localhost', 'x-original-url': '/a' } },
  ]);
  expect(Object.keys(headers).filter((name) => /forwarded|method|length/.test(name))).toEqual([]);
  expect((await get('/', forged)).echo.headers['x-user']).toBeUndefined();

  const refused = await get('/', { 'x-want': 401 });
  expect(refused).toMatchObject({ status: 401, text: '401 Unauthorized\n', headers: { 'www-authenticate': 'Bearer' } });
  expect(refused.headers['set-cookie']).toBeUndefined();
  expect((await get('/login?a', { 'x-want': 401 })).headers).toMatchObject({
    location: 'http://app.test/start?rd=%2Flogin%3Fa',
    'set-cookie': ['s=1'],
  });
  expect(await outcome('/', { 'x-want': 403 })).toBe('403');
  expect(await outcome('/', { 'x-want': 302 })).toBe('500');
  expect(await outcome('/dead')).toBe('500');
  expect(await outcome('/path', { 'x-path': '%2e%2e/open' })).toBe('400');
  await get('/path', { 'x-path': 'a b?c#d' });
  expect(service.calls.at(-1).url).toBe('/check/a%20b%3Fc%23d');
});

test('a cached answer serves one host and one key, without cookies', async () => {
  const service = await authService();
  const cache = { key: text('$http_x_token$http_x_more'), lifetimes: [[200, 60_000]] };
  const { get } = await startTable([at('/', [auth(url(service), { cache })], { hostnames: ['*.test'] })]);
  await get('/', { 'x-token': 'ann' });
  const { echo, headers } = await get('/', { 'x-token': 'ann', 'x-want': 403 });
  expect([echo.headers['x-user'], headers['set-cookie']]).toEqual(['ann', undefined]);
  await get('/');
  for (const other of [{ 'x-token': 'ann', host: 'b.test' }, { 'x-token': 'an', 'x-more': 'n' }, {}]) {
    expect((await get('/', { ...other, 'x-want': 403 })).status).toBe(403);
  }
});

test("a call to the request's own host goes to its listener, and only that may be local", async () => {
  const service = await authService();
  const pair = await (await createAuthority()).issue({ hosts: ['app.test'] });
  const answers = steps({ do: 'return', status: 204 });
  const named = { scheme: 'http', hostname: 'localhost', target: text('/open') };
  const { outcome, proxy } = await startTable(
    [
      at('/', [auth({ target: text('/open') }), answers]),
      at('/open', [answers], { hostnames: ['app.test', ''] }),
      at('/loop', [auth({ target: text('/loop') })]),
      at('/local', [auth(url(service))]),
      at('/any', [auth(named), answers], { hostnames: [''] }),
    ],
    { allowLocalUpstreams: false, listeners: [{}, https(undefined, 'pair')], manifests: [tlsSecret('pair', pair)] },
  );
  expect(await outcome('/a')).toBe('204');
  const wire = await connectTls(proxy.port(443), { servername: 'app.test', rejectUnauthorized: false });
  expect((await wire.send(head('GET /a')).head()).status).toBe(204);
  expect(await outcome('/loop')).toBe('500');
  expect(await outcome('/local')).toBe('500');
  expect(await outcome('/any', { host: 'localhost' })).toBe('500');
  const calls = proxy.exchanges.filter(({ request }) => request.path === '/open');
  expect(calls.map(({ client }) => client.serverName)).toEqual([undefined, 'app.test']);
  expect(service.calls).toEqual([]);
});

test('an edit fails no call in flight, and then closes its connection', async () => {
  const service = await rawBackend();
  const { outcome, setRules } = await startTable([at('/', [auth(url(service))])]);
  const pending = outcome('/');
  const wire = await service.next();
  await wire.head();
  await setRules([]);
  wire.send(ok());
  expect(await pending).toBe('app /');
  await wire.closed;
});

test('one group of anyOf is enough, and lets no forged identity through', async () => {
  const service = await authService();
  const [passes, refuses] = [[steps()], [steps({ do: 'return', status: 403 })]];
  const anyOf = (...groups) => [{ type: 'anyOf', groups }];
  const { get, outcome } = await startTable([
    at('/here', anyOf(passes, [auth(url(service))])),
    at('/there', anyOf(refuses, [auth(url(service))])),
    at('/late', anyOf([auth(url(service))], passes)),
  ]);
  const userAt = async (path, headers) => (await get(path, { 'x-user': 'root', ...headers })).echo.headers['x-user'];
  expect(await userAt('/here')).toBeUndefined();
  expect(service.calls).toEqual([]);
  expect(await userAt('/late', { 'x-want': 401 })).toBeUndefined();
  expect(await userAt('/there', { 'x-token': 'ann' })).toBe('ann');
  for (const status of ['401', '403']) expect(await outcome('/there', { 'x-want': status })).toBe(status);
});

test('a mirror gets a copy, and one that hangs or is down changes nothing', async () => {
  const copy = await echoBackend('copy');
  const mirror = (to, more = {}) => ({ type: 'mirrorUrl', url: url(to, '/m$request_uri'), withBody: true, ...more });
  const { outcome } = await startTable([
    at('/', [mirror(await rawBackend()), mirror(await deadBackend()), mirror(copy)]),
    at('/bare', [mirror(copy, { withBody: false, host: text('m.$host') })]),
  ]);
  const post = (path) => outcome(path, {}, { method: 'POST', body: 'abc' });
  for (const path of ['/x/../a', '/a?b', '/bare']) expect(await post(path)).toBe(`app ${path}`);
  await expect
    .poll(() => copy.requests.map(({ url, headers, body }) => `${headers.host}${url} ${body}`).sort())
    .toEqual([`localhost:${copy.port}/m/a?b abc`, 'm.app.test/m/bare ']);
});
