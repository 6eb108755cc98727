import { expect, test } from 'vitest';
import { trafficPolicy } from '../../support/policies.ts';
import { httpRoute, ref } from '../../support/proxy.ts';
import { at, startTable, steps, text } from '../filters/table-scene.ts';

const lastResort = (hostnames?) => at('/', [], { to: '', lastResort: true, hostnames });
const guard = steps({
  do: 'if',
  condition: { variable: 'http_x_bad', test: 'set' },
  steps: [{ do: 'return', status: 403 }],
});
const rewrite = (pattern, path, next, more = {}) => ({ do: 'rewrite', pattern, path: text(path), next, ...more });

test('a path is matched decoded and merged, and sent as it came', async () => {
  const { outcomes, outcome } = await startTable([
    at('/foo'),
    at('/foo/exact', [], { type: 'exact', to: 'other' }),
    at('/caf\xc3\xa9'),
    at('(?i)/re(?s:.*)', [], { type: 'regex', written: '/re', unless: '/re/no.*' }),
    at('(?i)/re/x(?s:.*)', [], { type: 'regex', written: '/re/x', to: 'other' }),
    at('/', [steps({ do: 'return', status: 404 })], { to: '', lastResort: true }),
    at('/', [], { hostnames: ['*.test'], to: 'other' }),
  ]);
  const expected = {
    '//foo//x': 'app //foo//x',
    '/x/../foo/y?a=/../': 'app /x/../foo/y?a=/../',
    '/%66oo%2Fexact': 'other /%66oo%2Fexact',
    '/caf%c3%A9': 'app /caf%c3%A9',
    '/REST': 'app /REST',
    '/re/xy': 'other /re/xy',
    '/re/no': '404',
    '/foobar': '404',
    '/../foo': '400',
    '/foo/%00': '400',
    '/foo/%zz': '400',
  };
  expect(await outcomes(expected)).toEqual(expected);
  expect(await outcome('/', { host: 'a.test' })).toBe('other /');
  expect(await outcome('/', { host: 'a.b.test' })).toBe('404');
});

test('the narrower of a decoded match and another route wins, and no spelling gets around a guard', async () => {
  const matches = ['/', '/equal', '/admin/moved'].map((value) => ({ path: { value } }));
  const manifests = [httpRoute('new', [{ matches, backendRefs: [ref('other')] }], { hostnames: ['app.test'] })];
  const closed = at('/closed', [steps({ do: 'return', status: 403 })], { to: '' });
  const answers = at('/ok', [steps({ do: 'return', status: 200 })], { to: '' });
  const rules = [at('/admin', [guard]), at('/equal'), at('/open'), closed, answers, lastResort()];
  const { outcomes } = await startTable(rules, { manifests });
  const expected = {
    '/admin/a%2Fb': 'app /admin/a%2Fb',
    '/admin/moved': 'other /admin/moved',
    '/equal': 'other /equal',
    '/else': 'other /else',
    '//open': 'app //open',
    '/ok;x': 'other /ok;x',
    '//admin': '400',
    '/admin;x': '400',
    '/closed;x': '400',
    '/admin/../open': '400',
    '/admin/..%2Fopen': '400',
    '/admin/..%2Felse': '400',
    '/admin//../else': '400',
    '/open/../admin': '400',
  };
  expect(await outcomes(expected)).toEqual(expected);
});

test('steps rewrite, redirect and answer, and keep variables in their place', async () => {
  const when = (variable, pattern, ...list) => ({
    do: 'if',
    condition: { variable, test: 'pattern', pattern },
    steps: list,
  });
  const { outcomes, get } = await startTable([
    at('/app', [steps(rewrite('^/app(/|$)(.*)', '/$2', 'break'))]),
    at('/twice', [steps(rewrite('^/twice(.*)', '/$1', 'continue'), rewrite('^//(.*)', '/b/$1', 'break'))]),
    at('/query', [steps(rewrite('^/query/(.*)', '/q', 'break', { query: text('v=$1') }))]),
    at('/cut', [steps(rewrite('^/cut/x(.*)', '$1', 'break'))]),
    at('/away', [steps(rewrite('(?s)^/away/(.*)', 'https://b.test/$1', 301))]),
    at('/raw', [steps(when('request_uri', '^/raw(.*)', { do: 'return', status: 308, location: text('$1') }))]),
    at('/again', [steps(rewrite('^/again(.*)', '$1', 'rematch'))]),
    at('/loop', [steps(rewrite('^', '/loop', 'continue'))]),
    at('/once', [{ ...steps({ do: 'return', status: 410 }), once: true }], { to: 'other' }),
    at('/say', [
      steps(
        { do: 'set', variable: 'v', value: text('$arg_a$none') },
        { do: 'return', status: 200, body: text('[$v]') },
      ),
    ]),
    at('/close', [steps({ do: 'return', status: 444 })]),
  ]);
  const expected = {
    '/app/a%2Fb%2B%3A%20%3F%25%c3%a9?c=1': 'app /a/b+:%20%3F%25%C3%A9?c=1',
    '/twice/x': 'app /b/x',
    '/query/a&b=%23?c=1': 'app /q?v=a%26b=%23&c=1',
    '/cut/x': '500',
    '/cut/x../a': '400',
    '/away/a%0D%0A%3F?c=1': '301 https://b.test/a%0D%0A%3F?c=1',
    '/raw/a%20b?c=1': '308 http://app.test/a%20b?c=1',
    '/again/again/app/x': 'app /x',
    '/again/once': 'other /once',
    '/once': '410',
    '/loop': '500',
  };
  expect(await outcomes(expected)).toEqual(expected);
  expect((await get('/say?A=1')).text).toBe('[1]');
  await expect(get('/close')).rejects.toThrow();
});

test("a policy's filter runs once, and its exceptions hold for neither a dot segment nor a rewrite", async () => {
  const requestHeaderModifier = { add: [{ name: 'x-mark', value: 'a' }] };
  const filters = [{ name: 'mark', type: 'RequestHeaderModifier', requestHeaderModifier, exceptPaths: ['/free'] }];
  const manifests = [trafficPolicy('mark', 'Gateway/web', { filters })];
  const { get } = await startTable([at('/', [steps(rewrite('/again(/.*)', '$1', 'rematch'))])], { manifests });
  const marks = [];
  for (const path of ['/free/a', '/admin/../free', '/free/../admin', '/again/a', '/free/again/a']) {
    marks.push((await get(path)).echo.headers['x-mark']);
  }
  expect(marks).toEqual([undefined, 'a', 'a', 'a', 'a']);
});
