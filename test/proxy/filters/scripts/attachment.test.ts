import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { conditionOf, read, World } from '../../../controller/reconciler/world.ts';
import { echoBackend } from '../../../support/backends.ts';
import { connectHttp2, fetchHttp2 } from '../../../support/http2.ts';
import { gateway, httpRoute, manifest, namespace, ref, route, singleRule, startProxy } from '../../../support/proxy.ts';
import { script, scriptRef, scriptSettings } from '../../../support/scripts.ts';
import { CLI } from '../../../support/serve.ts';

const on = (host) => ({ headers: { host } });
const mark = (name) => `ngx.req.set_header("x-ran", (ngx.var.http_x_ran or "") .. "${name};")`;
const message = ({ conditions }, type) => conditions.find((each) => each.type === type).message;
const parent = (proxy) => proxy.status('HTTPRoute', 'default/app').parents[0];

test("scripts run once each: the listener's, those of the host from the most specific, then the rule's", async () => {
  const proxy = await startProxy([
    singleRule(await echoBackend(), { filters: [scriptRef('named')] }),
    gateway([{ filters: { requests: [scriptRef('listener')] } }]),
    script('listener', mark('listener')),
    script('named', mark('named'), { hostnames: ['a.shop.example'] }),
    script('a-wide', mark('wide'), { hostnames: ['*.example'] }),
    script('b-narrow', mark('narrow'), { hostnames: ['*.shop.example', '*.example'] }),
    script('z', mark('z'), { hostnames: ['a.shop.example'] }),
    script('y', mark('y'), { hostnames: ['a.shop.example'] }),
  ]);
  const ran = async (host) => (await proxy.request('/', on(host))).echo.headers['x-ran'];
  expect(await ran('A.shop.example.:80')).toBe('listener;y;z;narrow;wide;named;');
  expect(await ran('example')).toBe('listener;named;');
  await proxy.remove(script('y', ''), script('b-narrow', ''));
  expect(await ran('a.shop.example')).toBe('listener;z;wide;named;');
});

test('a script sees only the requests, modules and settings of its own namespace', async () => {
  const backend = await echoBackend();
  const parentRefs = [{ name: 'web', namespace: 'default' }];
  const proxy = await startProxy([
    singleRule(backend),
    gateway([{ allowedRoutes: { namespaces: { from: 'All' } } }]),
    script('keys', 'return 1', { module: 'keys' }),
    scriptSettings('settings', { token: '"secret"' }),
    namespace('other'),
    httpRoute('other/spy', [{ matches: [{ path: { value: '/other' } }] }], { parentRefs }),
    script('other/spy', 'ngx.print(slardar.token, " ", (pcall(require, "modules.keys")))', {
      hostnames: ['a.example'],
    }),
  ]);
  expect((await proxy.request('/', on('a.example'))).echo.backend).toBe('app');
  expect((await proxy.request('/other', on('a.example'))).text).toBe('nil false');
});

test("a host's script runs when the backend is missing, and not when a filter is", async () => {
  const proxy = await startProxy([
    gateway(),
    httpRoute('app', [{ backendRefs: [ref('missing')] }]),
    script('guard', 'if ngx.req.get_method() == "DELETE" then return ngx.exit(403) end', { hostnames: ['a.example'] }),
  ]);
  const status = async (method) => (await proxy.request('/', { method, ...on('a.example') })).status;
  expect([await status('DELETE'), await status('GET')]).toEqual([403, 500]);
  await proxy.apply(httpRoute('app', [{ filters: [scriptRef('missing')] }]));
  expect(await status('DELETE')).toBe(500);
});

test("a GRPCRoute's script refuses a call with a gRPC status", async () => {
  const proxy = await startProxy([
    gateway(),
    route('GRPCRoute', 'app', [{ filters: [scriptRef('deny')] }]),
    script('deny', 'slardar.exit(errno.HTTP_FORBIDDEN)'),
  ]);
  const fields = { ':method': 'POST', ':path': '/shop.Cart/Get', 'content-type': 'application/grpc' };
  const { headers } = await fetchHttp2(connectHttp2(proxy.port()), fields, '');
  expect(headers).toMatchObject({ 'grpc-status': '7', 'content-type': 'application/grpc', 'x-error-code': '403' });
});

test('a rule whose Script cannot run gets 500, and both statuses say why', async () => {
  const proxy = await startProxy(singleRule(await echoBackend(), { filters: [scriptRef('main')] }));
  expect(conditionOf(parent(proxy), 'ResolvedRefs')).toBe('False ScriptNotFound');
  expect((await proxy.request()).status).toBe(500);
  for (const [object, accepted, cause] of [
    [script('main', 'local a = 1\n\nif a then then'), 'False SyntaxError', 'spec.source: line 3:'],
    [script('main', '\x1bLuaT'), 'False SyntaxError', 'binary chunk'],
    [script('main', undefined, { staged: 'return' }), 'False Staged', 'only staged'],
    [script('main', 'return 1', { module: 'main' }), 'True Accepted', 'is a module'],
  ]) {
    await proxy.apply(object);
    expect(conditionOf(proxy.status('Script', 'default/main'), 'Accepted')).toBe(accepted);
    expect(conditionOf(parent(proxy), 'ResolvedRefs')).toBe('False InvalidScript');
    expect(message(parent(proxy), 'ResolvedRefs')).toContain(cause);
    expect((await proxy.request()).status).toBe(500);
  }
  await proxy.apply(script('main', '', { staged: 'not Lua' }, { generation: 7 }));
  expect(proxy.status('Script', 'default/main').conditions[0]).toMatchObject({ status: 'True', observedGeneration: 7 });
  expect((await proxy.request()).status).toBe(200);
});

test("staged code runs nowhere, and a host's script with a syntax error is not skipped", async () => {
  const hostnames = ['a.example'];
  const proxy = await startProxy([
    singleRule(await echoBackend()),
    script('guard', undefined, { staged: 'ngx.exit(403)', hostnames }),
  ]);
  expect((await proxy.request('/', on('a.example'))).status).toBe(200);
  await proxy.apply(script('guard', 'if', { hostnames }));
  expect((await proxy.request('/', on('a.example'))).status).toBe(500);
  expect((await proxy.request('/', on('b.example'))).status).toBe(200);
});

test('where scripts are off, a Script says so and its requests get 500', async () => {
  const objects = [singleRule(await echoBackend()), script('main', 'ngx.say("ran")', { hostnames: ['a.example'] })];
  const proxy = await startProxy(objects, { scriptNamespaces: ['other'] });
  expect(conditionOf(proxy.status('Script', 'default/main'), 'Accepted')).toBe('False NotAllowed');
  expect((await proxy.request('/', on('a.example'))).status).toBe(500);
  expect((await proxy.request()).status).toBe(200);
  await proxy.apply(httpRoute('app', [{ filters: [scriptRef('main')], backendRefs: [ref('app')] }]));
  expect(message(parent(proxy), 'ResolvedRefs')).toContain('--script-namespaces');
  expect((await proxy.request()).status).toBe(500);
});

test('a module is found by its own name, runs once for each request, and is replaced live', async () => {
  const lib = (name, source, creationTimestamp) => script(name, source, { module: 'My_lib' }, { creationTimestamp });
  const proxy = await startProxy([
    singleRule([], { filters: [scriptRef('main')] }),
    script('main', 'require("modules.My_lib") ngx.print(require("modules.My_lib").version, runs)'),
    lib('old', 'runs = (runs or 0) + 1 return { version = "a" }', '2020-01-01T00:00:00Z'),
    lib('new', 'return { version = "b" }', '2021-01-01T00:00:00Z'),
  ]);
  expect([(await proxy.request()).text, (await proxy.request()).text]).toEqual(['a1', 'a1']);
  expect(conditionOf(proxy.status('Script', 'default/new'), 'Accepted')).toBe('False Conflicted');
  await proxy.remove(lib('old', ''));
  expect((await proxy.request()).text).toBe('bnil');
  await proxy.apply(lib('new', 'return {'));
  expect((await proxy.request()).status).toBe(500);
  expect(proxy.logs.at(-1).msg).toContain("module 'modules.My_lib' does not compile");
});

test('settings apply at once, and a bad value is reported while the last good one stays', async () => {
  const proxy = await startProxy([
    singleRule([], { filters: [scriptRef('main')] }),
    script('main', 'ngx.print(slardar.myargs and slardar.myargs.arg0)'),
    manifest('v1', 'ConfigMap', 'a-unlabelled', { data: { myargs: '{"arg0": "unlabelled"}' } }),
  ]);
  const value = async () => (await proxy.request()).text;
  const refs = () => proxy.status('Script', 'default/main').conditions.find(({ type }) => type === 'ResolvedRefs');
  expect(await value()).toBe('nil');
  await proxy.apply(scriptSettings('settings', { myargs: '{"arg0": 0}' }));
  expect(await value()).toBe('0');
  await proxy.apply(scriptSettings('settings', { myargs: '{"arg0": [1.5, true, "é\\"\\n\\\\1"], "b": null}' }));
  expect(await value()).toBe('1.5trueé"\n\\1');

  for (const myargs of ['{"arg0": hunter2', '['.repeat(50) + ']'.repeat(50)]) {
    await proxy.apply(scriptSettings('settings', { myargs }));
    expect(await value()).toBe('1.5trueé"\n\\1');
    expect(refs()).toMatchObject({ status: 'False', reason: 'InvalidSettings' });
    expect(refs().message).toContain('ConfigMap settings: data.myargs');
    expect(proxy.logs.at(-1).msg).toBe(refs().message);
  }
  expect(JSON.stringify(proxy.logs)).not.toContain('hunter2');

  await proxy.apply(scriptSettings('settings', { myargs: '{"arg0": 1}' }), scriptSettings('z', { myargs: '{}' }));
  expect([await value(), refs().message]).toEqual(['1', expect.stringContaining('is also in settings')]);
  await proxy.remove(scriptSettings('z', {}));
  await proxy.apply(manifest('v1', 'ConfigMap', 'settings', { data: { myargs: '{"arg0": 1}' } }));
  expect([await value(), refs().status]).toEqual(['nil', 'True']);
});

test('new code and new scripts recompile no route', () => {
  const world = new World();
  const put = (...objects) => world.apply(...objects.flatMap((object) => read(JSON.stringify(object))));
  put(gateway(), httpRoute('app', [{ filters: [scriptRef('main')] }]), script('main', ''));
  // The Script's own two stages.
  expect(world.measure(() => put(script('default/main', 'return')))).toEqual({
    transforms: 2,
    changed: ['scripts default/main'],
  });
  expect(world.measure(() => put(script('default/host', '', { hostnames: ['a.example'] }))).transforms).toBe(2);
});

test('the example does what it says', async () => {
  const example = readFileSync(new URL('../../../../examples/script.yaml', import.meta.url), 'utf8');
  const proxy = await startProxy([singleRule(await echoBackend()), example]);
  const host = on('script.localhost:8080');
  expect((await proxy.request('/greet?name=Ada', host)).text).toBe('Hello, Ada\n');
  expect((await proxy.request('/', { ...host, method: 'DELETE' })).status).toBe(403);
  await proxy.apply(example.replace('"read_only": true', '"read_only": false'));
  const { headers } = await proxy.request('/', { ...host, method: 'DELETE' });
  expect(headers).toMatchObject({ 'x-guarded': 'yes', 'x-backend': 'app' });
});

test('explain lists the scripts of a host in their order, and knows that a broken one fails the request', () => {
  const objects = [
    gateway(),
    httpRoute('app', [{}]),
    script('a-wide', '', { hostnames: ['*.example'] }),
    script('exact', 'if', { hostnames: ['a.example'] }),
  ];
  const input = objects.map((object) => JSON.stringify(object)).join('\n---\n');
  const explain = (url) => String(spawnSync(process.execPath, [CLI, 'explain', url, '-f', '-'], { input }).stdout);
  expect(explain('http://a.example/')).toMatch(
    /default\/exact, for this host.*default\/a-wide, for this host.*cannot run/s,
  );
  expect(explain('http://b.example/')).not.toContain('exact');
});
