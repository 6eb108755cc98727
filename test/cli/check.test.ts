import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import {
  backendPolicy,
  gateway,
  httpRoute,
  manifest,
  ref,
  route,
  service,
  xBackend,
  xBackendRef,
} from '../support/manifests.ts';
import { CLI, gatewayYaml, routeYaml, startProcess, tempFolder } from '../support/serve.ts';
import { backendTlsPolicy, caRef, https } from '../support/tls.ts';

const EXAMPLES = fileURLToPath(new URL('../../examples/', import.meta.url));
const SERVICE = 'apiVersion: v1\nkind: Service\nmetadata: { name: cart }\nspec: { ports: [{ port: 80 }] }\n';
const GOOD = { 'gateway.yaml': gatewayYaml(80), 'route.yaml': routeYaml('cart', 'cart'), 'service.yaml': SERVICE };

async function headgate(args, files = {}, input = '') {
  const options = { cwd: tempFolder(files).path, stdio: 'pipe' };
  const { child, exited, printed } = startProcess(process.execPath, [CLI, ...args], options);
  child.stdin.end(input);
  return { code: await exited, ...printed };
}

/** Checks objects as one List on standard input, and gives each finding as `level reason object: message`. */
async function findings(objects, ...flags) {
  const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects.flat() });
  const { code, stdout } = await headgate(['check', '-', '-o', 'json', ...flags], {}, list);
  const found = JSON.parse(stdout).findings.map((it) => `${it.level} ${it.reason} ${it.object ?? '-'}: ${it.message}`);
  return { code, found: found.sort() };
}

const like = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));
const toApp = [{ backendRefs: [ref('app')] }];

test('--controller-name decides which classes are checked', async () => {
  const named = ['--controller-name', 'example.com/internal'];
  const gatewayClass = `apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: { name: headgate }
spec: { controllerName: example.com/internal }
`;
  const files = { ...GOOD, 'class.yaml': gatewayClass };
  const [other, own, implied, routesOnly] = await Promise.all([
    headgate(['check', '.'], files),
    headgate(['check', '.', ...named], files),
    headgate(['explain', 'http://localhost/cart', '-f', '.', ...named], GOOD),
    headgate(['check', 'route.yaml', ...named], GOOD),
  ]);
  expect(other.stdout).toContain("class headgate is not Headgate's");
  expect(own.stdout).toContain('Checked 3 objects: no errors.');
  expect(implied.stdout).toContain('HTTPRoute default/cart');
  expect(routesOnly.stdout).toContain('Service default/cart does not exist');
});

test("a Gateway's GatewayParameters are read from the manifests", async () => {
  const parametersRef = { group: 'headgate.dev', kind: 'GatewayParameters', name: 'edge' };
  const tuned = gateway([{}], { infrastructure: { parametersRef } });
  const parameters = (spec) => manifest('headgate.dev/v1alpha1', 'GatewayParameters', 'edge', { spec });
  const [valid, missing, invalid] = await Promise.all([
    findings([tuned, parameters({ service: { type: 'NodePort' } })]),
    findings([tuned]),
    findings([tuned, parameters({ proxy: { mode: 'Own' } })]),
  ]);
  expect(valid).toEqual({ code: 0, found: [] });
  expect(missing.found).toContainEqual(expect.stringMatching(/^error InvalidParameters Gateway/));
  expect(invalid.found).toContainEqual(expect.stringMatching(/^error InvalidManifest GatewayParameters/));
});

test('a BackendPolicy that has no effect is a finding, and an XBackend is assumed to have Pods', async () => {
  const on = (name) => backendPolicy(name, { targetRefs: [{ kind: 'Service', name }], maxRequests: 4 });
  const { found } = await findings([
    gateway(),
    httpRoute('app', [{ backendRefs: [xBackendRef('pods')] }]),
    xBackend('pods', { app: 'cart' }, 8080),
    [...service('idle'), on('idle'), on('absent'), backendPolicy('queue', { maxQueued: 1 })],
  ]);
  expect(found).toEqual(
    like(
      /^error InvalidManifest BackendPolicy.*need maxRequests/,
      /^error TargetNotFound BackendPolicy default\/absent/,
      /^note NoTraffic BackendPolicy default\/idle/,
    ),
  );
});

test('correct manifests pass, and fail naming the Service once its document is removed', async () => {
  const passed = await headgate(['check', '.'], GOOD);
  expect(passed).toMatchObject({ code: 0, stderr: '' });
  expect(passed.stdout).toContain(`HTTPRoute default/cart  route.yaml:1
  Gateway default/web: Accepted=True ResolvedRefs=True
  rules[0]: 0% fails  100% default/cart:80

Checked 2 objects: no errors.\n`);

  const failed = await headgate(['check', 'gateway.yaml', 'route.yaml'], GOOD);
  expect(failed.code).toBe(1);
  expect(failed.stdout).toContain('rules[0]: 100% fails');
  expect(failed.stdout).toContain(
    'error: route.yaml:12: HTTPRoute default/cart: spec.rules[0].backendRefs[0]: Service default/cart does not exist',
  );
});

test('the examples give the same result as PowerShell would pipe them', async () => {
  const files = [...readdirSync(EXAMPLES).filter((name) => name.endsWith('.yaml')), 'plugins/routes.yaml'];
  const text = files.map((name) => readFileSync(EXAMPLES + name, 'utf8')).join('---\n# only a comment\n---\n');
  const flags = ['-o', 'json', '--plugins', `${EXAMPLES}plugins`];
  const codeAndReasons = ({ code, stdout }) => [code, JSON.parse(stdout).findings.map(({ reason }) => reason)];
  const piped = Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le');
  const original = codeAndReasons(await headgate(['check', ...files.map((name) => EXAMPLES + name), ...flags]));
  expect(codeAndReasons(await headgate(['check', '-', ...flags], {}, piped))).toEqual(original);
  expect(original[1].filter((reason) => !['NotInManifests', 'LocalAddress'].includes(reason))).toEqual([
    'BackendNotFound',
  ]);
});

test("a misspelled field is a finding that hides none of the file's other objects", async () => {
  const typo = routeYaml('typo', 'cart').replace('backendRefs', 'backendRef');
  const all = [typo, gatewayYaml('"80"'), routeYaml('cart', 'gone')].join('---\n');
  const { code, stdout } = await headgate(['check', '.'], { 'all.yaml': all });
  expect(code).toBe(1);
  expect(stdout.match(/^error: .*/gm)).toEqual(
    like(
      /all.yaml:11: .*did you mean backendRefs\?/,
      /all.yaml:20: .*remove the quotes/,
      /all.yaml:33: .*default\/gone/,
    ),
  );
});

test.each([
  ['broken YAML', ['.'], { 'a.yaml': 'a: [' }, 'a.yaml:1: not valid YAML'],
  ['a missing path', ['nowhere'], {}, 'nowhere: no such file'],
  ['a folder with no manifests', ['.'], {}, 'holds no .yaml'],
  ['an empty pipe', ['-'], {}, 'did the command before the pipe fail?'],
  ['a mistyped flag', ['.', '--stric'], {}, 'Did you mean --strict?'],
])('%s exits with 2', async (_name, args, files, cause) => {
  const { code, stdout, stderr } = await headgate(['check', ...args], files);
  expect([code, stdout + stderr]).toEqual([2, expect.stringContaining(cause)]);
});

test('what a cluster would supply is at most a note, unless --strict', async () => {
  const https = { protocol: 'HTTPS', port: 443, tls: { certificateRefs: [{ name: 'cert' }] } };
  const objects = [
    gateway([{}, https], { addresses: [{ value: '203.0.113.7' }] }),
    gateway([{}], {}, 'second'),
    gateway([{}], { gatewayClassName: 'istio' }, 'mesh'),
    httpRoute('theirs', [{ backendRefs: [ref('gone')] }], { parentRefs: [{ name: 'mesh' }] }),
    manifest('apps/v1', 'Deployment', 'app', { spec: {} }),
  ];
  expect(await findings(objects)).toEqual({
    code: 0,
    found: like(/^note NotInManifests -: Secret default\/cert/, /^note OtherClass Gateway default\/mesh/),
  });
  expect(await findings(objects, '--strict', '--class', 'istio')).toEqual({
    code: 1,
    found: like(/^error BackendNotFound HTTPRoute default\/theirs/, /^error NotInManifests/),
  });
});

test('routes with no Gateway beside them are still checked', async () => {
  const parents = (...refs) => ({ parentRefs: refs.map((more) => ({ name: 'edge', namespace: 'infra', ...more })) });
  const objects = [
    service('app'),
    httpRoute('a', toApp, parents({ sectionName: 'https', port: 443 }, { sectionName: 'http', port: 80 })),
    httpRoute('b', [{ backendRefs: [ref('gone')] }], parents({})),
    route('TCPRoute', 'c', toApp, parents({ kind: 'ListenerSet' })),
  ];
  expect(await findings(objects)).toEqual({
    code: 1,
    found: like(
      /^error BackendNotFound HTTPRoute default\/b/,
      /^note .*Gateway infra\/edge/,
      /^note .*ListenerSet infra\/edge/,
    ),
  });
});

test('mistakes that no condition would report are findings', async () => {
  const unready = service('down', [{ port: 1 }]);
  unready[1].endpoints[0].conditions = { ready: false };
  const at = (value, rule) => ({ matches: [{ path: { value } }], ...rule });
  const { found } = await findings(
    [
      ...[gateway(), gateway([{}], {}, 'infra/edge'), gateway([{}], { gatewayClassName: 'headgat' }, 'typo')],
      ...[service('app'), unready],
      httpRoute('misnamed', toApp, { parentRefs: [{ name: 'wbe' }, { name: 'edge' }] }),
      httpRoute('lonely', toApp, { parentRefs: undefined }),
      httpRoute('r', [at('/a', { backendRefs: [ref('app'), ref('down')] }), at('/a', toApp[0]), at('/b', {})]),
      manifest('headgate.dev/v1alpha1', 'Script', 'lua', { spec: { source: 'if', hostnames: [] } }, { namespace: 'x' }),
    ],
    '-n',
    'default',
  );
  expect(found).toEqual(
    like(
      /^error NeverMatches HTTPRoute default\/r: .*rules\[0\]/,
      /^error NoBackend HTTPRoute default\/r/,
      /^error NoEndpoints .*default\/down:80.*50%/,
      /^error NoParent HTTPRoute default\/lonely/,
      /^error OtherClass .*did you mean headgate\?/,
      /^error ParentNotFound .*set namespace: infra/,
      /^error ParentNotFound .*did you mean web\?/,
      /^error SyntaxError Script x\/lua/,
    ),
  );
});

test('explain reads files and standard input, and prints no control character', async () => {
  const { 'route.yaml': text, ...files } = GOOD;
  const hostile = text.replace('path: { value: / }', 'queryParams: [{ name: q, value: "\\e[2J" }]');
  expect(
    await headgate(['explain', 'shop.test/a/../b?q=%1b[2J', '-X', 'PUT', '-f', '.', '-f', '-'], files, hostile),
  ).toEqual({
    code: 0,
    stderr: '',
    stdout: `Request     PUT /b?q=%1b[2J, host shop.test, port 80

Gateway     default/web
Listener    http (HTTP, port 80)
Route       HTTPRoute default/cart
Rule        rules[0]  <stdin>:9
Match       prefix /, query q = \\x1b[2J
Backends     100%  default/cart:80  assumed healthy
`,
  });
});

test('explain tells apart the Gateways that share a port', async () => {
  const files = { ...GOOD, 'other.yaml': gatewayYaml(80).replace('web', 'other') };
  const ask = async (...flags) =>
    JSON.parse((await headgate(['explain', 'a.test', '-f', '.', '-o', 'json', ...flags], files)).stdout);
  expect((await ask()).answers).toMatchObject([{ gateway: 'default/web', hit: {} }]);
  expect((await ask('--gateway', 'other')).answers).toMatchObject([
    { gateway: 'default/other', miss: { answer: '404' } },
  ]);
});

async function jsonReport(objects) {
  const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [gateway(), service('app'), objects].flat() });
  return JSON.parse((await headgate(['check', '-', '-o', 'json'], {}, list)).stdout);
}

test.each(['(v1. note: x', '(v1. rules[1].backendRefs[0]: x', "(a (100% of the rule's requests get 500)"])(
  'the invalid header pattern %s gives one error, on its own field',
  async (value) => {
    const matches = [{ headers: [{ name: 'version', type: 'RegularExpression', value }] }];
    const rules = [
      { matches, backendRefs: [ref('app')] },
      { matches: [{ path: { value: '/other' } }], backendRefs: [ref('gone')] },
    ];
    const { findings, objects } = await jsonReport([httpRoute('app', rules)]);
    expect(findings.map(({ field, message }) => [field, message])).toEqual([
      ['spec.rules[1].backendRefs[0]', expect.stringMatching(/^Service default\/gone does not exist/)],
      ['spec.rules[0].matches[0].headers[0]', expect.stringContaining(`"${value}" cannot be used`)],
    ]);
    const [rule] = objects.find(({ kind }) => kind === 'HTTPRoute').rules;
    expect(rule.backends[0].fault.message).toBe('Service default/gone does not exist; create it or correct the name');
  },
);

test("a Filter's problems are on its own fields, and are one error on the route that uses it", async () => {
  const spec = { plugin: 'ip-access', version: '1.0.0', config: { allow: ['first', 'second'] } };
  const filters = [{ type: 'ExtensionRef', extensionRef: { group: 'headgate.dev', kind: 'Filter', name: 'office' } }];
  const { findings, objects } = await jsonReport([
    manifest('headgate.dev/v1alpha1', 'Filter', 'office', { spec }),
    httpRoute('app', [{ filters, backendRefs: [ref('app')] }]),
  ]);
  expect(findings.map(({ object, field }) => `${object} ${field}`).sort()).toEqual([
    'Filter default/office spec.config.allow[0]',
    'Filter default/office spec.config.allow[1]',
    'HTTPRoute default/app spec.rules[0].filters[0].extensionRef',
  ]);
  const conditions = objects.flatMap(({ status }) => status.conditions ?? status.parents[0].conditions);
  expect(new Set(conditions.flatMap(Object.keys))).toEqual(
    new Set(['type', 'status', 'reason', 'message', 'observedGeneration']),
  );
  expect(JSON.stringify(objects)).not.toMatch(/"(problems|cause|consequence)":/);
});

test("a CA's Secret that is not in the manifests, and another implementation's TLS option, are notes", async () => {
  const listener = https(undefined, 'site');
  listener.tls.options = { 'nginx.org/ssl-protocols': 'TLSv1.3' };
  const policy = backendTlsPolicy({ hostname: 'app.internal', caCertificateRefs: [caRef('ca', 'Secret')] });
  expect(await findings([gateway([listener]), service('app'), httpRoute('app', toApp), policy])).toEqual({
    code: 0,
    found: like(
      /^note NotInManifests .*Secret default\/ca /,
      /^note NotInManifests .*default\/site /,
      /^note UnsupportedOption .*ssl-protocols/,
    ),
  });
});

test("-o github prints one command for each finding, with a path from the repository's root and no other text", async () => {
  const typo = routeYaml('cart', 'cart').replace('backendRefs', '"100%\\n::stop-commands::x"');
  const { path } = tempFolder({ '.git/HEAD': '', 'deploy/a,b:c.yaml': typo });
  const args = [CLI, 'check', '.', '-', '-o', 'github', '-n', 'shop'];
  const { child, exited, printed } = startProcess(process.execPath, args, { cwd: `${path}/deploy`, stdio: 'pipe' });
  child.stdin.end(routeYaml('piped', 'cart'));
  expect([await exited, ...printed.stdout.trimEnd().split('\n')]).toEqual([
    1,
    ...like(
      /^::error file=deploy\/a%2Cb%3Ac.yaml,line=11,title=InvalidManifest::a,b:c.yaml:11: HTTPRoute shop\/cart: .*100%25\\n::/,
      /^::notice title=ParentNotFound::<stdin>:7: /,
      /^::notice title=BackendNotFound::/,
      /^Checked 1 object: 1 error, 2 notes.$/,
    ),
  ]);
});
