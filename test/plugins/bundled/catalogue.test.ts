import { existsSync, readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { fromFilterProblem } from '../../../src/controller/reconciler/plugins/filters.ts';
import { describeProblems } from '../../../src/controller/resources/problem.ts';
import { openPlugins } from '../../../src/plugins/manager/open-plugins.ts';
import { CLI, startProcess } from '../../support/serve.ts';

/** Routes are pinned to these. Add a line for each new version, and never remove or edit one. */
const RELEASED = {
  'api-key@1.0.0': { secret: { name: 'keys' } },
  'bandwidth-limit@1.0.0': { rate: '1Mi' },
  'basic-auth@1.0.0': { secret: { name: 'users' } },
  'basic-auth@1.1.0': { secret: { name: 'users' } },
  'body-limit@1.0.0': { maxSize: 1024 },
  'buffer@1.0.0': {},
  'claims@1.0.0': { require: [{ claim: 'groups', anyOf: ['staff'] }] },
  'compress@1.0.0': {},
  'concurrency-limit@1.0.0': { limit: 10 },
  'direct-response@1.0.0': {},
  'error-pages@1.0.0': { pages: [{ statuses: ['5xx'], body: 'Sorry' }] },
  'forward-auth@1.0.0': { url: 'http://auth.test/' },
  'ip-access@1.0.0': { allow: ['192.0.2.0/24'] },
  'jwt@1.0.0': { issuer: 'https://id.test', jwksUrl: 'https://id.test/keys' },
  'jwt@1.1.0': { issuer: 'https://id.test', jwksUrl: 'https://id.test/keys' },
  'oidc@1.0.0': { issuer: 'https://id.test', clientId: 'a', clientSecret: { name: 'a' }, cookieKeys: [{ name: 'a' }] },
  'rate-limit@1.0.0': { limit: 10 },
  'rate-limit@1.1.0': { limit: 10, keyBy: ['route'], store: { url: 'redis://store.test' } },
  'regex-rewrite@1.0.0': { pattern: '/a/(.*)', replacement: '/$1' },
};

const built = new URL('../../../dist/', import.meta.url);
const plugins = await openPlugins({ log: pino({ level: 'silent' }), built });

function problemOf(release: string, changes = {}) {
  const [plugin, version] = release.split('@');
  const { problems } = plugins.checkFilter({ plugin, version, config: { ...RELEASED[release], ...changes } });
  return problems && describeProblems(problems.map(fromFilterProblem));
}

test('the build ships every released version and no other, and each still takes its config', () => {
  const inside = (folder: string) => readdirSync(new URL(`plugins/${folder}`, built));
  const shipped = inside('').flatMap((name) => inside(name).map((version) => `${name}@${version}`));
  expect(shipped.sort()).toEqual(Object.keys(RELEASED));
  expect(shipped.flatMap((release) => problemOf(release) ?? [])).toEqual([]);
});

test('every released version has behaviour tests of its own', () => {
  const hasTests = (release: string) => existsSync(new URL(`${release.replace('@', '/')}.test.ts`, import.meta.url));
  expect(Object.keys(RELEASED).filter((release) => !hasTests(release))).toEqual([]);
});

test.each([
  ['basic-auth', { realm: 'a"b' }, 'realm: must be one line'],
  ['body-limit', { maxSize: '8m' }, 'maxSize: must be a number of bytes, or a size such as 512Ki or 8Mi'],
  ['buffer', { maxSize: '1Gi' }, 'maxSize: may be up to 256Mi'],
  ['compress', { encodings: ['zip'] }, 'encodings[0]: must be one of br, gzip'],
  ['direct-response', { headers: { a: 'b\r\nc: d' } }, 'headers.a: must be one line'],
  ['direct-response', { status: 204, body: 'x' }, 'body: a 204 response has no body'],
  ['error-pages', { pages: [{ statuses: [404] }] }, 'pages[0]: needs exactly one of body and url'],
  ['forward-auth', { url: 'file:///keys' }, 'url: must be a URL that starts with http'],
  ['forward-auth', { signInUrl: 'https://$host/start' }, 'signInUrl: must be a percent-encoded URL or path'],
  ['forward-auth', { identityHeaders: ['Host'] }, 'identityHeaders[0]: Host belongs to the proxy'],
  ['ip-access', { deny: ['10.0.0.0/40'] }, 'deny[0]: must be an IP address or a range'],
  ['jwt', { algorithms: ['HS256'] }, 'algorithms[0]: HS256 needs sharedKey'],
  ['jwt', { algorithms: ['none'] }, 'algorithms[0]: must be one of'],
  ['jwt', { sharedKey: { name: 'a' } }, 'needs exactly one of jwksUrl, publicKeys and sharedKey'],
  ['rate-limit', { period: 'hourly' }, 'period: must be a whole number of ms, s, m or h'],
  ['rate-limit', { brust: 5 }, 'brust: unknown field; did you mean burst?'],
  ['regex-rewrite', { pattern: '(?=a)' }, 'pattern: is not valid RE2 syntax'],
  ['regex-rewrite', { pattern: '(.*a.{900}.{0,900})' }, 'the limit is 2500'],
  ['regex-rewrite', { replacement: '/$2' }, 'replacement: the pattern has no group $2'],
])('%s says what is wrong with %j', (plugin, changes, message) => {
  expect(problemOf(`${plugin}@1.0.0`, changes)).toContain(message);
});

test('each plugin and ExternalAuth has an example that passes check', async () => {
  const cwd = fileURLToPath(new URL('../../../examples', import.meta.url));
  const plugins = Object.keys(RELEASED).map((release) => release.split('@')[0]);
  const names = new Set(['external-auth', 'shared-rate-limit', ...plugins]);
  const files = ['gateway.yaml', 'http-route.yaml', ...[...names].map((name) => `filters/${name}.yaml`)];
  const { exited, printed } = startProcess(process.execPath, [CLI, 'check', ...files], { cwd });
  expect(await exited, printed.stdout + printed.stderr).toBe(0);
});
