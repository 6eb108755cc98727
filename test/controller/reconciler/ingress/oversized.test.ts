// Each of these once took from seconds to years, so the test's own time limit is one of its assertions.
import { expect, test } from 'vitest';
import { configMap, echoing, ingress, path, startIngress } from '../../../support/ingress.ts';

const times = (length, make) => Array.from({ length }, (_, i) => make(i));
const paths = (count) => ({ paths: times(count, (i) => path(`/${i}`)) });
const hosts = (count) => ({ rules: times(count, (i) => ({ host: `h${i}.test` })) });
const pattern = (text) => [{ 'use-regex': true }, { paths: [path(text, 'app', 'ImplementationSpecific')] }];
const snippet = (text, spec = {}) => [{ 'configuration-snippet': text }, spec];

/** The Ingress, the status of `/1`, and a part of its first problem. */
const CASES = [
  [pattern(`/1?[${'\\'.repeat(200)}`), 503, 'cannot be used as a pattern'],
  [pattern(`/1?${'\\p{'.repeat(150_000)}`), 503, 'too long to compile'],
  [[{ 'server-snippet': `location ~ "${'(?='.repeat(16_000)}" { }` }], 503, 'cannot be used as a pattern'],
  [snippet(`add_header a "b${' '.repeat(250_000)}c $none";`), 200, 'has no $none'],
  [snippet(times(400, (i) => `rewrite "^/${i}[a-z]{900}" /;`).join('')), 503, 'too long to compile'],
  [snippet(`more_set_headers ${'a:1 '.repeat(501)};`), 503, 'more than 500 directives'],
  [snippet(`set $a "${'b'.repeat(250_000)}";`, paths(100)), 503, 'too large'],
  [
    [{ 'use-regex': true }, { paths: times(30, (i) => path(`/${i}[a-\\x{100}]?`, 'app', 'ImplementationSpecific')) }],
    503,
    'too long to compile',
  ],
  [[{ 'server-snippet': 'location ~ "[a-z]{900}" { }'.repeat(50) }, hosts(1000)], 404, 'too large'],
  [[{ 'custom-headers': 'many' }], 503, 'more than 500 headers'],
  [[{ 'enable-cors': true, 'cors-allow-origin': times(40_000, String).join() }], 200, 'only the first 500 origins'],
  [[{}, { paths: times(4000, (i) => path('/1', 'app', i < 2000 ? 'Prefix' : 'Exact')) }], 200, 'comes first'],
  [[{}, { ...hosts(1001), tls: times(10_000, (i) => ({ secretName: `s${i}` })) }], 404, 'more than 1000 hosts'],
  [[{ 'server-alias': times(5000, (i) => `a${i}`).join() }, hosts(100)], 404, 'only the first 10 aliases'],
];

test('an Ingress that would stall the controller is cut short, and is told so', async () => {
  const many = configMap('many', Object.fromEntries(times(501, (i) => [`h${i}`, 1])));
  const proxy = await startIngress([await echoing('app'), many], { options: { snippets: true } });
  for (const [[annotations, spec], status, problem] of CASES) {
    await proxy.apply(ingress('large', annotations, spec));
    expect(proxy.problems('large')[0]).toContain(problem);
    expect(proxy.problems('large').length).toBeLessThan(200);
    expect((await proxy.http('/1')).status, problem).toBe(status);
  }
});

test('a request whose variables grow without bound gets 500, and a variable may have any name', async () => {
  const site = (name, annotations) => ingress(name, annotations, { host: `${name}.test` });
  const proxy = await startIngress(
    [
      await echoing('app'),
      site('set', { 'configuration-snippet': `set $a 1; ${'set $a $a$a;'.repeat(40)}` }),
      site('request', { 'upstream-vhost': '$cookie_none'.repeat(1000) }),
      site('response', { 'configuration-snippet': `add_header a ${'$http_cookie'.repeat(1000)} always;` }),
      site('name', { 'server-snippet': 'set $constructor 1; add_header a $constructor$namespace;' }),
    ],
    { options: { snippets: true } },
  );
  const ask = (name) => proxy.http('/', { host: `${name}.test`, headers: { cookie: 'a=1;'.repeat(1000) } });
  for (const name of ['set', 'request', 'response']) expect((await ask(name)).status, name).toBe(500);
  expect(await ask('name')).toMatchObject({ status: 200, headers: { a: '1default' } });
});
