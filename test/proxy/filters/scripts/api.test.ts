import { expect, test } from 'vitest';
import { echoBackend } from '../../../support/backends.ts';
import { singleRule, startProxy } from '../../../support/proxy.ts';
import { script, scriptRef } from '../../../support/scripts.ts';

/** `run` makes the source live, and sends it one request. */
async function start() {
  const backend = await echoBackend('app', { headers: { 'set-cookie': 'session=1', server: 'app', etag: 'x' } });
  const proxy = await startProxy([singleRule(backend, { filters: [scriptRef('main')] })]);
  async function run(source, path = '/', options = {}) {
    await proxy.apply(script('main', source));
    return proxy.request(path, options);
  }
  return { backend, proxy, run };
}

test('a script reads the request', async () => {
  const { run } = await start();
  const headers = {
    host: 'Shop.example:80',
    'x-user': 'caf\xe9',
    x_user: 'forged',
    'x-tag': ['a', 'b'],
    cookie: 'a=1; id=7',
  };
  const { bytes } = await run(
    `local v, h, q = ngx.var, ngx.req.get_headers(), ngx.req.get_uri_args()
     ngx.say(ngx.req.get_method(), " ", ngx.get_method(), " ", v.scheme, " ", v.host, " ", v.server_port)
     ngx.say(v.uri, " ", v.request_uri, " ", v.args, " ", v.remote_addr, " ", v.server_protocol)
     ngx.say(h["X-User"], " ", h.x_user, " ", #h["x-tag"], " ", v.http_x_tag, " ", v.http_host, " ", v.cookie_id)
     ngx.say(q.a, " ", q.b[2], " ", q.flag, " ", v.arg_a, " ", v.arg_none, " ", v.http_none)`,
    '/a%20b?a=x+%26&b=1&b=2&flag',
    { method: 'PUT', headers },
  );
  expect(bytes.toString('latin1').split('\n')).toEqual([
    'PUT PUT http shop.example 80',
    '/a b /a%20b?a=x+%26&b=1&b=2&flag a=x+%26&b=1&b=2&flag 127.0.0.1 HTTP/1.1',
    'caf\xe9 caf\xe9 2 a, b Shop.example:80 7',
    'x & 2 true x+%26 nil nil',
    '',
  ]);
});

test('no encoding of a path bypasses a check of ngx.var.uri', async () => {
  const { run } = await start();
  for (const path of ['/%61dmin', '//admin', '/%2fadmin']) {
    expect((await run('ngx.print(ngx.var.uri)', path)).text).toBe('/admin');
  }
  for (const path of ['/x/..%2Fadmin', '/admin%2f%2e%2e%2fx']) {
    expect((await run('ngx.print(ngx.var.uri)', path)).status).toBe(400);
  }
  expect((await run('ngx.print(ngx.var.uri)', '/x/%252e%252e/y')).text).toBe('/x/%2e%2e/y');
});

test('a script edits the request, whose body goes on untouched', async () => {
  const { run } = await start();
  const body = 'x'.repeat(300_000);
  const { echo } = await run(
    `ngx.req.set_header("X-Set", 5) ngx.req.set_header("X-List", {"a", "b"}) ngx.req.clear_header("X-Gone")
     ngx.req.set_header("Host", "inner:81") ngx.req.set_header("X-Seen", ngx.var.http_x_set)
     ngx.req.set_uri("/v2" .. ngx.var.uri .. "?é") ngx.req.set_uri_args({ b = "1 &", a = { true, "2" } })`,
    '/a%20b?old',
    { method: 'POST', body, headers: { 'x-set': 'old', 'x-gone': '1' } },
  );
  expect(echo.url).toBe('/v2/a%20b%3F%C3%A9?a&a=2&b=1%20%26');
  expect(echo.headers).toMatchObject({ 'x-set': '5', 'x-list': 'a, b', host: 'inner:81', 'x-seen': '5' });
  expect(echo.headers).not.toHaveProperty('x-gone');
  expect(echo.body).toBe(body);
});

test("a script edits the backend's response headers, and adds to its cookies", async () => {
  const { run } = await start();
  const { headers } = await run(
    'ngx.header.server = "edge" ngx.header.etag = nil ngx.header["Set-Cookie"] = "b=2" ngx.header.x_a = ngx.header.server',
  );
  expect(headers).toMatchObject({ server: 'edge', 'x-a': 'edge', 'set-cookie': ['session=1', 'b=2'] });
  expect(headers).not.toHaveProperty('etag');
});

test('a script answers in place of the backend', async () => {
  const { run, backend } = await start();
  const cases = [
    ['return ngx.exit(403)', { status: 403, text: '403 Forbidden\n' }],
    ['pcall(ngx.exit, ngx.HTTP_GONE) ngx.say("never")', { status: 410, text: '410 Gone\n' }],
    ['ngx.say("é", 1, {"a", {true}}) ngx.print(nil)', { status: 200, text: 'é1atrue\nnil' }],
    ['ngx.status = 418 ngx.say("tea") ngx.exit(ngx.HTTP_OK)', { status: 418, text: 'tea\n' }],
    ['ngx.header.content_length = 99 ngx.say("no") ngx.exit(401)', { status: 401, text: 'no\n' }],
    ['ngx.say("dropped") ngx.exit(204)', { status: 204, text: '' }],
    ['ngx.redirect("/new")', { status: 302, headers: { location: '/new' } }],
    ['ngx.redirect("https://a.example/", 308)', { status: 308, headers: { location: 'https://a.example/' } }],
    [
      'return slardar.exit(errno.EXIT_TRY_CODE)',
      { status: 400, headers: { 'x-error-code': '40099999' }, text: '{"code":40099999,"msg":"exit try code"}\n' },
    ],
    [
      'ngx.print(ngx.md5("a"), ngx.encode_base64("é"), ngx.decode_base64("w6k="), ngx.decode_base64("*"), ngx.time() > 1e9)',
      { text: '0cc175b9c0f1b6a831c399e269772661w6k=éniltrue' },
    ],
  ];
  for (const [source, expected] of cases) expect(await run(source), source).toMatchObject(expected);
  expect(backend.requests).toEqual([]);
  expect((await run('ngx.exit(ngx.OK) ngx.exit(403)')).echo.backend).toBe('app');
});

test('text that would break a message fails the request, and the log names the line', async () => {
  const { run, proxy, backend } = await start();
  const cases = [
    ['ngx.req.set_header("a", "1\\r\\nb: 2")', 'line break'],
    ['ngx.header.a = "\\0"', 'control character'],
    ['ngx.header["a b"] = "1"', 'not a header name'],
    ['ngx.req.set_header(":path", "/")', 'not a header name'],
    ['ngx.req.set_header("Content-Length", 5)', 'belongs to the connection'],
    ['ngx.header.transfer_encoding = "chunked"', 'belongs to the connection'],
    ['ngx.req.set_header("Host", "a/b")', 'Host must be'],
    ['ngx.redirect("/\\nSet-Cookie: a=1")', 'line break'],
    ['ngx.req.set_uri("/ HTTP/1.1\\r\\n")', 'line break'],
    ['ngx.req.set_uri("/public/../admin")', '.. segment'],
    ['ngx.req.set_uri("http://elsewhere/")', 'must begin with /'],
    ['ngx.exit(101)', 'from 200 to 599'],
    ['ngx.exit()', 'from 200 to 599'],
    ['ngx.header.a = ("x"):rep(70000)', 'at most'],
    ['for i = 1, 999 do ngx.header["h" .. i] = "" end', 'at most'],
    ['ngx.print(("x"):rep(2^20 + 1))', 'at most'],
    ['error("the secret is 42")', 'the secret is 42'],
  ];
  for (const [source, cause] of cases) {
    expect(await run(`\n${source}`), source).toMatchObject({ status: 500, text: '500 Internal Server Error\n' });
    expect(proxy.logs.at(-1)).toMatchObject({ script: 'default/main', msg: expect.stringContaining(cause) });
    expect(proxy.logs.at(-1).msg).toContain('main:2:');
  }
  expect(backend.requests).toEqual([]);
  expect((await run('ngx.req.set_uri_args("a= #\\r\\n")')).echo.url).toBe('/?a=%20%23%0D%0A');
});

test('print and ngx.log go to the log, and a flood is cut short and counted', async () => {
  const { run, proxy } = await start();
  await run('print("é %s\\n", 1) ngx.log(ngx.ERR, "bad") ngx.log(ngx.DEBUG, "fine")');
  expect(proxy.logs.filter((line) => line.script).map(({ level, msg }) => [level, msg])).toEqual([
    [30, 'é %s\n1'],
    [40, 'bad'],
    [20, 'fine'],
  ]);
  await run('for i = 1, 500 do print("flood") end');
  expect(proxy.logs.filter(({ msg }) => msg === 'flood')).toHaveLength(20);
  await expect.poll(() => proxy.request().then(() => proxy.logs.find((line) => line.droppedLines >= 80))).toBeTruthy();
});
