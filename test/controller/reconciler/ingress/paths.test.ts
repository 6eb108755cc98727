// How an Ingress's paths match and are rewritten, and the order of the steps that follow.
import { describe, expect, test } from 'vitest';
import { echoBackend, httpBackend } from '../../../support/backends.ts';
import { echoing, expectAnswers, ingress, path, secret, startIngress } from '../../../support/ingress.ts';
import { service } from '../../../support/manifests.ts';

const CLOSED = { 'allowlist-source-range': '192.0.2.0/24' };
const LOGIN = { 'auth-type': 'basic', 'auth-secret': 'users' };
const USERS = secret('users', { auth: 'ann:{PLAIN}secret' });

const pattern = (value, name = 'app') => path(value, name, 'ImplementationSpecific');
const site = (name, annotations, ...paths) =>
  ingress(name, annotations, { host: `${name}.test`, paths: paths.length > 0 ? paths : undefined });

describe('in plain mode', () => {
  test('an exact path wins, then the longest prefix of whole segments, and ImplementationSpecific is Prefix', async () => {
    const paths = [pattern('', 'root'), pattern('/foo'), path('/foo/bar', 'long'), path('/foo/bar', 'exact', 'Exact')];
    const proxy = await startIngress([await echoing('root', 'app', 'long', 'exact'), ingress('app', {}, { paths })]);
    await expectAnswers(proxy, {
      '/foo': '200 app /foo',
      '/foo/': '200 app /foo/',
      '/foo/barn': '200 app /foo/barn',
      '/foo/bar?a': '200 exact /foo/bar?a',
      '/foo/bar/': '200 long /foo/bar/',
      '/foobar': '200 root /foobar',
      '/foo;x': '200 root /foo;x',
      '/FOO': '200 root /FOO',
    });
  });

  test('the decoded and merged path is matched, and the bytes are sent as they came', async () => {
    const paths = [path('/', 'root'), path('/foo')];
    const proxy = await startIngress([await echoing('root', 'app'), ingress('app', {}, { paths })]);
    const same = ['//foo//x', '/x/../foo/y', '/%66oo', '/foo%2Fx', '/x%2F%2e%2e/foo', '/./foo?%zz/../..'];
    const refused = ['/..', '/foo/../../foo', '/foo%00', '/foo%', '/foo%zz'];
    await expectAnswers(proxy, {
      ...Object.fromEntries([...same.map((it) => [it, `200 app ${it}`]), ...refused.map((it) => [it, '400'])]),
      '/foo/..': '200 root /foo/..',
      '/%2566oo': '200 root /%2566oo',
    });
  });

  test('a path that lacks only its final slash gets 301, to a URL that relative-redirects shortens', async () => {
    const paths = [path('/'), path('/a/'), path('/b/', 'app', 'Exact'), path('/c/'), path('/c', 'app', 'Exact')];
    const proxy = await startIngress([
      await echoing('app'),
      ingress('app', CLOSED, { paths }),
      site('relative', { 'relative-redirects': true }, ...paths),
      site('regex', { 'use-regex': true }, ...paths),
    ]);
    await expectAnswers(proxy, {
      'app.test:8080/a?q=1': '301 http://app.test/a/?q=1',
      '/b': '301 http://app.test/b/',
      '/c': '403',
      'relative.test/a?q=1': '301 /a/?q=1',
      'regex.test/a': '200 app /a',
    });
    expect((await proxy.https('/a')).headers.location).toBe('https://app.test/a/');
  });
});

describe('in regex mode', () => {
  test("one Ingress's use-regex makes every path of the host a pattern, until it goes", async () => {
    const regex = ingress('regex', { 'use-regex': true }, { paths: [pattern('/v[0-9]+$', 'regex')] });
    const proxy = await startIngress([
      await echoing('app', 'regex'),
      ingress('app', {}, { age: 1, paths: [path('/foo'), path('/bar', 'app', 'Exact'), path('/a.b')] }),
      regex,
    ]);
    await expectAnswers(proxy, {
      '/V12': '200 regex /V12',
      '/v12/': '404',
      '/v12%0A': '200 regex /v12%0A',
      '/FOOBAR': '200 app /FOOBAR',
      '/BARN': '200 app /BARN',
      '/axb': '200 app /axb',
      '/x/foo': '404',
    });
    await proxy.remove(regex);
    await expectAnswers(proxy, { '/FOOBAR': '404', '/BARN': '404', '/axb': '404', '/foo': '200 app /foo' });
  });

  test('the longer text goes first, then the greater, then the older, and a Prefix is split after that', async () => {
    const proxy = await startIngress([
      await echoing('app', 'other'),
      site('long', { 'use-regex': true }, pattern('/abc'), pattern('/(.*)', 'other')),
      site('great', { 'use-regex': true }, pattern('/.b'), pattern('/a.', 'other')),
      ingress('old', { 'use-regex': true }, { age: 1, paths: [path('/x', 'other', 'Exact'), pattern('/a.', 'other')] }),
      ingress('new', {}, { paths: [path('/x'), path('/a')] }),
    ]);
    await expectAnswers(proxy, {
      'long.test/abc': '200 other /abc',
      'great.test/ab': '200 other /ab',
      '/x/y': '200 other /x/y',
      '/a/y': '200 other /a/y',
      '/a': '200 app /a',
    });
  });

  test('a leading negative lookahead works, and what another pattern without an RE2 form might match gets 503', async () => {
    const unusable = ['/a/(?=x)', '/b/(.)\\1', '/c/.*(?<!\\.css)$', '/d/x++y', '/e/(', '/f/.*(?!x)y|/g'];
    const proxy = await startIngress([
      await echoing('app', 'root'),
      site('ahead', { 'use-regex': true }, pattern('/(?!api)'), path('/', 'root')),
      ingress('root', {}, { paths: [path('/', 'root')] }),
      ingress('odd', { 'use-regex': true }, { paths: [...unusable.map((it) => pattern(it)), pattern('/fine')] }),
    ]);
    await expectAnswers(proxy, {
      'ahead.test/page': '200 app /page',
      'ahead.test/API/x': '200 root /API/x',
      ...Object.fromEntries(['/a/x', '/A/x', '/b/yy', '/c/d', '/d/xxy', '/e/(', '/f/y', '/g'].map((it) => [it, '503'])),
      '/fine': '200 app /fine',
      '/z': '200 root /z',
    });
    expect(proxy.problems('odd')).toHaveLength(unusable.length);
  });
});

describe('rewrites', () => {
  test('rewrite-target replaces the whole path, with groups and variables, and escapes it afresh', async () => {
    const proxy = await startIngress([
      await echoing('app'),
      site('whole', { 'rewrite-target': '/' }, path('/app')),
      ingress('groups', { 'rewrite-target': '/$2' }, { paths: [pattern('/app(/|$)(.*)')] }),
      site('same', { 'rewrite-target': '/app' }, path('/app')),
      site('bare', { 'rewrite-target': '$1' }, pattern('/app/(.*)')),
      site('away', { 'rewrite-target': 'https://to.test/$1' }, pattern('/app/(.*)')),
      site('variable', { 'rewrite-target': '/$host/$1' }, pattern('/app/(.*)')),
      site('query', { 'rewrite-target': '/new?a=1' }, path('/app')),
    ]);
    await expectAnswers(proxy, {
      'whole.test/app/a/b?c=1': '200 app /?c=1',
      'whole.test/APPLE': '200 app /',
      '/app': '200 app /',
      '/APP/Keep?a=%2F': '200 app /Keep?a=%2F',
      '/app/a%2Fb//%2B%3A%40': '200 app /a/b/+:@',
      '/app/%20%3F%25%c3%a9%0D': '200 app /%20%3F%25%C3%A9%0D',
      'same.test/app//a': '200 app /app//a',
      'same.test/APP': '404',
      'bare.test/app/': '500',
      'bare.test/app/a': '200 app /a',
      'away.test/app/a?b': '302 https://to.test/a?b',
      'variable.test/app/a': '200 app /variable.test/a',
      'query.test/app/a': '200 app /app/a',
    });
  });

  test('x-forwarded-prefix is sent only with a rewrite', async () => {
    const prefix = { 'x-forwarded-prefix': '/app' };
    const proxy = await startIngress([
      await echoing('app'),
      site('with', { ...prefix, 'rewrite-target': '/' }, path('/app')),
      site('without', prefix, path('/app')),
      site('group', { 'x-forwarded-prefix': '/$1', 'rewrite-target': '/$2' }, pattern('/(app|api)(.*)')),
    ]);
    const sent = async (host) => (await proxy.http('/app', { host })).echo.headers['x-forwarded-prefix'];
    expect([await sent('with.test'), await sent('without.test'), await sent('group.test')]).toEqual([
      '/app',
      undefined,
      '/app',
    ]);
  });
});

test('the steps run in order: each answers while it is there, and leaves the request to the next once it is gone', async () => {
  const [app, copies] = [await echoBackend(), await echoBackend('mirror')];
  const outside = await httpBackend((_request, response) => response.writeHead(403).end());
  const steps = [
    [{ 'server-snippet': 'return 410;' }, '410'],
    [{ 'app-root': '/start' }, '302 http://app.test/start'],
    [{ 'proxy-body-size': '1' }, '413'],
    [{ 'enable-cors': true }, '204'],
    [{ 'configuration-snippet': 'return 418;' }, '418'],
    [{ 'permanent-redirect': 'https://moved.test' }, '301 https://moved.test'],
    [{ 'rewrite-target': 'https://rewritten.test' }, '302 https://rewritten.test'],
    [{ 'force-ssl-redirect': true }, '308 https://app.test'],
    [{ service: 'empty' }, '503'],
    [CLOSED, '403'],
    [LOGIN, '401'],
    [{ 'auth-url': `http://127.0.0.1:${outside.port}/` }, '403'],
    [{ 'mirror-target': `http://127.0.0.1:${copies.port}/copy` }, '200 app /'],
  ];
  const settings = { config: { 'limit-req-status-code': 429 }, options: { snippets: true } };
  const proxy = await startIngress([service('app', [app]), service('empty'), USERS], settings);
  const request = { method: 'OPTIONS', body: 'xx', headers: { 'content-length': 2 } };
  for (const [i, [step, answer]] of steps.entries()) {
    const { service: name, ...annotations } = Object.assign({}, ...steps.slice(i).map(([it]) => it));
    await proxy.apply(ingress('app', annotations, { paths: [path('/', name)] }));
    expect(await proxy.answer('/', request), JSON.stringify(step)).toBe(answer);
  }
  await expect.poll(() => copies.requests.length).toBe(1);

  const limited = { ...CLOSED, 'limit-rpm': 1, 'limit-burst-multiplier': 1 };
  await proxy.apply(site('limited', limited), site('down', limited, path('/', 'empty')));
  const thrice = async (host) => [1, 2, 3].map(() => proxy.answer('/', { host }));
  expect((await Promise.all(await thrice('limited.test'))).sort()).toEqual(['403', '403', '429']);
  expect(await Promise.all(await thrice('down.test'))).toEqual(['503', '503', '503']);
});

test('no spelling of a guarded path reaches a backend', async () => {
  const guards = {
    list: CLOSED,
    login: LOGIN,
    refused: { 'enable-modsecurity': true },
    regex: { ...CLOSED, 'use-regex': true },
  };
  const proxy = await startIngress([
    await echoing('app'),
    USERS,
    Object.entries(guards).map(([name, guard]) => [
      site(name, guard, path('/admin')),
      ingress(`${name}-open`, {}, { host: `${name}.test`, paths: [path('/'), path('/public')] }),
    ]),
    site('strip', CLOSED, path('/admin')),
    ingress('strip-open', { 'rewrite-target': '/public/$1' }, { host: 'strip.test', paths: [pattern('/files(.*)')] }),
  ]);
  const spellings = [
    ...['/admin', '/%61dmin', '//admin', '/./admin', '/admin%2F', '/%2Fadmin', '/admin;x', '/;x/admin', '/admin%5Cx'],
    ...['/admin\\x', '/public/../admin', '/public/%2e%2E/admin', '/public/..%2Fadmin', '/public/..;/admin'],
    ...['/public/..%5Cadmin', '/public//../admin', '/admin/..%2Fpublic', '/admin/../public', '/admin/%2e%2e/public'],
    ...['/admin//../public', '//public/admin', 'http://HOST/admin'],
  ];
  const passed = [];
  async function attempt(host, target) {
    const answer = await proxy.answer(target.replace('HOST', host), { host });
    if (!/^(400|401|403|503)$/.test(answer)) passed.push(`${host} ${target}: ${answer}`);
  }
  for (const name of Object.keys(guards)) for (const target of spellings) await attempt(`${name}.test`, target);
  for (const target of [
    '/files../admin',
    '/files%2e%2e/admin',
    '/files..;/admin',
    '/files/..%3B/admin',
    '/files/..%5Cadmin',
  ]) {
    await attempt('strip.test', target);
  }
  expect(passed).toEqual([]);
  await expectAnswers(proxy, { 'list.test/admin/..%2Fpublic': '400', 'list.test/public//a;b': '200 app /public//a;b' });
});

test("an annotation's line breaks, quotes and semicolons stay text", async () => {
  const breaking = ['/a\r\nX-Injected: 1', '/a\nX-Injected: 1', '/a";\nreturn 418; #', '/a; return 418;', '/a"; } #'];
  const carriers = {
    'app-root': '',
    'rewrite-target': '',
    'x-forwarded-prefix': '',
    'permanent-redirect': 'https://to.test',
    'upstream-vhost': 'to.test',
    'server-alias': 'to.test',
    'proxy-redirect-to': '',
    'proxy-cookie-path': '/ ',
  };
  const cases = Object.entries(carriers).flatMap(([name, start]) => breaking.map((text) => ({ [name]: start + text })));
  const base = { 'rewrite-target': '/new', 'proxy-redirect-from': '/' };
  const app = await echoBackend('app', { headers: { location: '/', 'set-cookie': 'a=b; Path=/' } });
  const proxy = await startIngress(
    [
      service('app', [app]),
      cases.map((annotations, i) => site(`h${i}`, { ...base, ...annotations })),
      ingress('app', { ...base, 'x-forwarded-prefix': '/a"; return 418; #' }),
    ],
    { options: { snippets: true } },
  );
  for (const [i, annotations] of cases.entries()) {
    const { status, headers } = await proxy.http('/', { host: `h${i}.test` });
    expect(status, JSON.stringify(annotations)).toBe('permanent-redirect' in annotations ? 503 : 200);
    expect(JSON.stringify(headers)).not.toMatch(/injected|418;/i);
  }
  expect(JSON.stringify(app.requests)).not.toMatch(/injected/i);
  expect((await proxy.http('/')).echo.headers['x-forwarded-prefix']).toBe('/a"; return 418; #');
});
