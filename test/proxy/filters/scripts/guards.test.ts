// A script that guards a route sees what the backend will get.
import { once } from 'node:events';
import { expect, test } from 'vitest';
import { echoBackend } from '../../../support/backends.ts';
import { head } from '../../../support/clients.ts';
import { connectHttp2, fetchHttp2 } from '../../../support/http2.ts';
import { singleRule, startProxy } from '../../../support/proxy.ts';
import { script, scriptRef } from '../../../support/scripts.ts';

async function start(...sources: string[]) {
  const backend = await echoBackend();
  const filters = sources.map((_, index) => scriptRef(`s${index}`));
  const scripts = sources.map((source, index) => script(`s${index}`, source));
  return { backend, proxy: await startProxy([singleRule(backend, { filters }), scripts]) };
}

const UPGRADE = { connection: 'Upgrade', upgrade: 'websocket' };

test('a script sees the length, type and upgrade of a request, as variables and as headers', async () => {
  const { proxy } = await start(`local v, h = ngx.var, ngx.req.get_headers()
    ngx.header.x_seen = ("%s %s %s %s %s %s %s"):format(v.http_content_length, v.content_length, h["Content-Length"],
      v.content_type, v.http_transfer_encoding, v.http_upgrade, h.upgrade)`);
  const seen = async (headers, body) => (await proxy.request('/', { method: 'POST', headers, body })).headers['x-seen'];
  expect(await seen({ 'content-type': 'a/b' }, 'hello')).toBe('5 5 5 a/b nil nil nil');
  expect(await seen({ 'transfer-encoding': 'chunked' }, 'hello')).toBe('nil nil nil nil chunked nil nil');
  expect((await proxy.request('/', { headers: UPGRADE })).headers['x-seen']).toMatch(/ websocket websocket$/);

  const session = connectHttp2(proxy.port());
  const overHttp2 = async (fields) => (await fetchHttp2(session, { ':method': 'POST', ...fields }, 'hello')).headers;
  expect((await overHttp2({ 'content-length': 5 }))['x-seen']).toBe('5 5 5 nil nil nil nil');
  expect((await overHttp2({}))['x-seen']).toBe('nil nil nil nil chunked nil nil');
});

test('a script that clears Upgrade keeps it from the backend', async () => {
  const { proxy } = await start('ngx.req.clear_header("Upgrade")');
  expect((await proxy.request('/', { headers: UPGRADE })).echo.headers).not.toHaveProperty('upgrade');
});

test('a script that copies every header to the request and the response leaves the framing alone', async () => {
  const { proxy } = await start(`for name, value in pairs(ngx.req.get_headers()) do
    ngx.req.set_header(name, value) ngx.header[name] = value end`);
  for (const headers of [{}, { 'transfer-encoding': 'chunked' }]) {
    expect((await proxy.request('/', { method: 'POST', headers, body: 'hello' })).echo.body).toBe('hello');
  }
  expect((await proxy.request('/', { headers: UPGRADE })).echo.headers.upgrade).toBe('websocket');
});

test.each(['ngx.var.http_x_admin', 'ngx.req.get_headers()["X-Admin"]'])(
  'after a look at %s, the backend gets no alias or trailer of that header, and every other header',
  async (lookup) => {
    const { proxy, backend } = await start(`if ${lookup} == "yes" then return ngx.exit(403) end`);
    const custom = (headers) => Object.keys(headers).filter((name) => /admin|key/.test(name));
    const headers = { x_admin: 'yes', 'x.admin': 'yes', api_key: '1' };
    expect(custom((await proxy.request('/', { headers })).echo.headers)).toEqual(['api_key']);
    const both = await proxy.request('/', { headers: { ...headers, 'x-admin': 'no' } });
    expect(custom(both.echo.headers)).toEqual(['api_key', 'x-admin']);

    const wire = await proxy.connect();
    await wire.send(`${head('POST /', 'Transfer-Encoding: chunked')}0\r\nX-Admin: yes\r\nX-Key: 1\r\n\r\n`).message();
    expect(backend.requests.at(-1).trailers).toEqual({ 'x-key': '1' });
  },
);

test('a lookup finds a header by its whole name only, however its line is written and however many there are', async () => {
  const { proxy } = await start(`local v, h, count = ngx.var, ngx.req.get_headers(), 0
    for _ in pairs(h) do count = count + 1 end
    ngx.header.x_seen = ("%s|%s|%s|%s|%s|%s|%s|%s|%d"):format(v.http_x_a, h.x_a[2], v.http_x_empty, h.x_empty, v.http_x_200,
      v.http_x, v["http_y: z"], v.http_get, count)`);
  const many = Array.from({ length: 200 }, (_, n) => `X-${n + 1}: ${n + 1}`);
  const lines = ['x-A:1', 'X-Ab: no', 'X-a: \t 2:3 \t', 'X-Empty:', 'Y: z: no', ...many];
  const wire = await proxy.connect();
  // Those, Host, and the four forwarding headers.
  expect((await wire.send(head('GET /', ...lines)).message()).headers['x-seen']).toBe(
    '1, 2:3|2:3|||200|nil|nil|nil|209',
  );
});

test("a client's many long aliases do not use up a script's time, which would pause it for everyone", async () => {
  const route = singleRule(await echoBackend(), { filters: [scriptRef('main')] });
  const source = 'for _ = 1, 40 do ngx.req.get_headers() end';
  const proxy = await startProxy([route, script('main', source)], { limits: { scriptTime: 800 } });
  const names = Array.from({ length: 120 }, (_, n) => `${'a'.repeat(490)}-${100 + n}`);
  const aliases = names.map((name) => name.replace('-', '.'));
  const headers = Object.fromEntries([...names, ...aliases].map((name) => [name, '1']));
  const { status, echo } = await proxy.request('/', { headers });
  expect(status).toBe(200);
  expect(Object.keys(echo.headers).filter((name) => name.startsWith('aaa'))).toEqual(names);
});

test('a lookup of a name with a dot keeps its spelling with a hyphen from the backend', async () => {
  const { proxy } = await start('if ngx.req.get_headers()["X.Admin"] then return ngx.exit(403) end');
  expect((await proxy.request('/', { headers: { 'x-admin': 'yes' } })).echo.headers).not.toHaveProperty('x-admin');
});

test('a script that starts to read more of its requests sees all of it, even inside pcall, and acts once', async () => {
  const { proxy } =
    await start(`ngx.log(ngx.WARN, "ran") ngx.req.set_header("X-Runs", (ngx.var.http_x_runs or "") .. "1")
    ngx.header.x_seen = select(2, pcall(load("return " .. ngx.unescape_uri(ngx.var.args))))`);
  const headers = { host: 'a.example', 'x-role': 'user', x_role: 'admin', cookie: 'id=7', 'x-other-name': 'b' };
  const reads = {
    '1': '1',
    'ngx.var.host': 'a.example',
    'coroutine.wrap(function() return ngx.var.remote_addr .. ngx.var.uri end)()': '127.0.0.1/p',
    'ngx.var.http_x_role .. ngx.var.cookie_id': 'user7',
    'ngx.req.get_headers().x_other_name': 'b',
  };
  // Several at once, so that a batch is abandoned midway.
  for (const [source, value] of Object.entries(reads)) {
    const ask = () => proxy.request(`/p?${encodeURIComponent(source)}`, { headers });
    for (const { echo, headers: got } of await Promise.all([ask(), ask(), ask()])) {
      expect([got['x-seen'], echo.headers['x-runs']]).toEqual([value, '1']);
      if (source.includes('role')) expect(echo.headers).not.toHaveProperty('x_role');
    }
  }
  expect(proxy.logs.filter(({ msg }) => msg === 'ran')).toHaveLength(15);
});

test('a script that scans every header meets those with an underscore', async () => {
  const { proxy } = await start(
    'for _, value in pairs(ngx.req.get_headers()) do if value == "bad" then return ngx.exit(403) end end',
  );
  expect((await proxy.request('/', { headers: { x_note: 'bad' } })).status).toBe(403);
  expect((await proxy.request('/', { headers: { x_note: 'good' } })).echo.headers.x_note).toBe('good');
});

test("blanks around a cookie's name do not hide it", async () => {
  const { proxy } = await start('ngx.print(ngx.var.cookie_role)');
  for (const cookie of ['a=1;\trole=admin', 'role =admin']) {
    expect((await proxy.request('/', { headers: { cookie } })).text).toBe('admin');
  }
});

test.each([
  ['pcall(function() ngx.exit(ngx.ERROR) end)', 's0:1: it exited with ngx.ERROR'],
  ['if ngx.re.find(ngx.var.uri, "^/(?!public)") then ngx.exit(403) end', 's0:1: ngx.re has no lookaround'],
  ['ngx.req.discard_body()', 'the backend would get the body'],
  ['for i = 1, 99 do local _ = ngx.var["http_" .. ("a"):rep(1000) .. i] end', 'at most 65536 bytes'],
])('%s fails the request', async (source, cause) => {
  const { proxy, backend } = await start(source);
  expect((await proxy.request('/', { method: 'POST', body: 'a' })).status).toBe(500);
  expect(proxy.logs.at(-1).msg).toContain(cause);
  expect(backend.requests).toEqual([]);
});

test('ngx.exit(444) sends nothing, is recorded, and spares the other streams of an HTTP/2 connection', async () => {
  const { proxy, backend } = await start('if ngx.var.args then return ngx.exit(444) end');
  expect(await (await proxy.connect()).send(head('GET /?bad')).closed).toBe('');
  const session = connectHttp2(proxy.port());
  const stream = session.request({ ':path': '/?bad' }).on('error', () => {});
  let answered = false;
  stream.on('response', () => (answered = true));
  await once(stream, 'close').catch(() => {});
  expect(answered).toBe(false);
  expect(backend.requests).toEqual([]);
  expect((await fetchHttp2(session)).headers['x-backend']).toBe('app');
  expect(proxy.exchanges.slice(0, 2).map(({ status }) => status)).toEqual([444, 444]);
});

test('the scripts of one request share its request_id, which no client chooses', async () => {
  const { proxy } = await start('ngx.header.x_a = ngx.var.request_id', 'ngx.header.x_b = ngx.var.request_id');
  const ask = () => proxy.request('/', { headers: { 'x-request-id': 'mine' } });
  const [{ headers: first }, { headers: second }] = [await ask(), await ask()];
  expect(first['x-a']).toMatch(/^[\da-f]{32}$/);
  expect(first['x-b']).toBe(first['x-a']);
  expect(second['x-a']).not.toBe(first['x-a']);
});

test("a script's header names go out as it wrote them", async () => {
  const { proxy } = await start('ngx.req.set_header("X-Device-ID", 1) ngx.header["X-Trace-ID"] = 2');
  const text = await (await proxy.connect()).send(head('GET /', 'Connection: close')).closed;
  expect(text).toContain('\r\nX-Trace-ID: 2\r\n');
  expect(text).toContain('"X-Device-ID","1"');
});
