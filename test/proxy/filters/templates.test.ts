import { expect, test } from 'vitest';
import { echoBackend, httpBackend } from '../../support/backends.ts';
import { head } from '../../support/clients.ts';
import { at, startTable, steps, target, text } from './table-scene.ts';

const set = (headers) => Object.entries(headers).map(([name, value]) => [name, text(value)]);
const CHUNKED = { 'transfer-encoding': 'chunked' };

test('header templates read what the client sent, and the log shows the id that they made', async () => {
  const toBackend = set({
    Host: 'inner.test',
    'X-Request-ID': '$req_id',
    'X-Was': '$original_forwarded_for|$http_x_forwarded_for|$http_host|$cookie_b',
    'X-Uri': '$uri',
    'X-Gone': '$none',
    'Content-Length': '9',
  });
  const filters = [
    steps({ do: 'if', condition: { variable: 'arg_stop', test: 'set' }, steps: [{ do: 'return', status: 403 }] }),
    { type: 'requestTemplates', dropUnderscores: true, set: toBackend },
    { type: 'responseTemplates', set: set({ 'X-Host': '$http_host' }) },
    { type: 'responseTemplates', onlySuccess: true, set: [], add: set({ 'X-Fine': 'yes' }) },
  ];
  const { get, proxy } = await startTable([at('/', filters)], { accessLog: true });
  const sent = { 'x-forwarded-for': '10.0.0.1', cookie: 'a=1; b=2', 'x-gone': '1', a_b: '1' };
  const { echo, headers } = await get('/a%0D%0Ab', sent);
  expect(echo.headers).toMatchObject({
    host: 'inner.test',
    'x-was': '10.0.0.1|127.0.0.1|app.test|2',
    'x-uri': '/a%0D%0Ab',
  });
  expect(Object.keys(echo.headers).filter((name) => /gone|_|length/.test(name))).toEqual([]);
  expect(headers).toMatchObject({ 'x-host': 'app.test', 'x-fine': 'yes' });
  expect(echo.headers['x-request-id']).toMatch(/^[0-9a-f]{32}$/);
  await expect.poll(() => proxy.accessLines[0]).toContain(echo.headers['x-request-id']);
  expect((await get('/', { 'x-request-id': 'any "thing"' })).echo.headers['x-request-id']).toBe('any "thing"');
  const refused = await get('/?stop=1');
  expect([refused.status, refused.headers['x-host'], refused.headers['x-fine']]).toEqual([403, 'app.test', undefined]);
});

test("templates replace a client's headers under every alias, and only those", async () => {
  const long = `x-${'l'.repeat(36)}`;
  const toBackend = [
    ...set({ 'X-Twice': 'first', 'X-User': 'ada', [long]: 'ours', 'X-Real-IP': '$remote_addr' }),
    ...set({ 'x-twice': 'last', 'X-Id': '$req_id' }),
    ['X-Text', [' a\r\n', 'b ']],
  ];
  const filters = [
    { type: 'requestHeaders', set: [], add: [], remove: ['x-request-id'] },
    { type: 'requestTemplates', set: toBackend, add: set({ 'X-Twice': 'added' }) },
  ];
  const { get } = await startTable([at('/', filters)], { accessLog: true });
  // As long as a UUID, with its hyphen elsewhere.
  const id = `a-${'b'.repeat(34)}`;
  const aliases = { x_user: 'eve', 'x.user': 'eve', 'x-twice': 'eve', [long.replace('-', '_')]: 'eve' };
  const { echo } = await get('/', { ...aliases, 'x-used': 'kept', 'x-request-id': id });
  expect(Object.values(echo.headers).join()).not.toContain('eve');
  expect(echo.headers).toMatchObject({
    'x-user': 'ada',
    'x-used': 'kept',
    [long]: 'ours',
    'x-twice': 'last, added',
    'x-real-ip': '127.0.0.1',
    'x-text': 'a%0D%0Ab',
    'x-id': id,
  });
});

test('a body is limited whether or not it declares its length, and reaches the backend with one', async () => {
  const limit = { type: 'bodyLimit', maxBytes: 300_000 };
  const { get, proxy } = await startTable([at('/', [limit, { type: 'declareLength' }]), at('/stream', [limit])]);
  const post = (path, size, headers = {}) => get(path, headers, { method: 'POST', body: 'a'.repeat(size) });
  const { echo } = await post('/', 300_000, CHUNKED);
  expect([echo.headers['content-length'], echo.body.length]).toEqual(['300000', 300_000]);
  expect((await post('/stream', 300_000, CHUNKED)).echo.headers).toMatchObject(CHUNKED);
  for (const path of ['/', '/stream']) expect((await post(path, 300_001, CHUNKED)).status).toBe(413);
  const wire = (await proxy.connect()).send(head('POST /', 'Content-Length: 300001'));
  expect((await wire.head()).status).toBe(413);
});

test("the URLs in a backend's headers are replaced", async () => {
  const headers = {
    location: 'http://inner/a',
    refresh: '1; url=http://inner/b',
    'set-cookie': ['a=1; Domain=.INNER; Path=/x/y', 'b=2; domain=inner.org'],
  };
  const pair = (from, to) => ({ from: text(from), to: text(to) });
  const urls = {
    location: pair('http://inner/', '/out/'),
    cookieDomain: pair('inner', '$host'),
    cookiePath: pair('/x', '/z'),
  };
  const backends = { app: await echoBackend('app', { headers }) };
  const { get } = await startTable([at('/', [{ type: 'backendUrls', ...urls }])], { backends });
  expect((await get('/')).headers).toMatchObject({
    location: 'http://app.test/out/a',
    refresh: '1; url=/out/b',
    'set-cookie': ['a=1; Domain=.app.test; Path=/z/y', 'b=2; domain=inner.org'],
  });
});

test("error pages replace the backend's and the proxy's errors once, and keep a challenge", async () => {
  const app = await httpBackend(({ url }, response) =>
    response.writeHead(Number(url.slice(-3)), { 'www-authenticate': 'Basic' }).end('own'),
  );
  const pages = await httpBackend(({ method, url, headers }, response) =>
    response.writeHead(Number(headers['x-code'])).end(`${method} ${url} ${headers['x-original-uri']}`),
  );
  const errorPages = {
    type: 'errorPages',
    statuses: [401, 503],
    target: target('pages'),
    headers: set({ 'X-Original-URI': '$request_uri' }),
  };
  const { get } = await startTable(
    [
      at('/', [errorPages]),
      at('/local', [{ ...errorPages, onlyLocal: true }]),
      at('/none', [{ ...errorPages, target: undefined }]),
      at('/empty', [errorPages, { type: 'requireEndpoints', upstreams: [target('missing').upstream] }]),
      at('/invalid', [errorPages, { type: 'invalid', reason: 'Bad', status: 503 }]),
    ],
    { backends: { app, pages } },
  );
  const seen = [];
  for (const path of ['/401', '/500', '/local/503', '/none/503', '/empty', '/invalid']) {
    const response = await get(path);
    seen.push(`${response.status} ${response.text}`);
  }
  expect(seen).toEqual([
    '401 GET / /401',
    '500 own',
    '503 own',
    '404 404 Not Found\n',
    '503 GET / /empty',
    '503 GET / /invalid',
  ]);
  expect((await get('/401')).headers['www-authenticate']).toBe('Basic');
});
