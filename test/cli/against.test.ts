// The command line of `check --against`. What it lists is tested in test/inspect/compare.
import { expect, test } from 'vitest';
import { CLI, gatewayYaml, routeYaml, serviceYaml, startProcess, tempFolder } from '../support/serve.ts';

const PLATFORM = [gatewayYaml(80), serviceYaml('cart', 8001), serviceYaml('next', 8002)].join('---\n');

function repository(files = {}) {
  const { path } = tempFolder({
    'base/platform.yaml': PLATFORM,
    'base/cart.yaml': routeYaml('cart', 'cart', '/cart'),
    'moved/all.yaml': `${routeYaml('basket', 'cart', '/cart')}---\n${PLATFORM}`,
    'next.yaml': routeYaml('cart', 'next', '/cart'),
    'gone.yaml': routeYaml('cart', 'gone', '/cart'),
    ...files,
  });
  return async (line: string, input = '') => {
    const args = [CLI, 'check', ...line.split(' ')];
    const { child, exited, printed } = startProcess(process.execPath, args, { cwd: path, stdio: 'pipe' });
    child.stdin.on('error', () => {}).end(input);
    const code = await exited;
    return `${printed.stdout}${printed.stderr}exit ${code}`;
  };
}

test('it prints changes as text, as JSON and as annotations, and nothing if there are none', async () => {
  const check = repository();
  const [same, text, json, github] = await Promise.all([
    check('moved --against base'),
    check('base/platform.yaml next.yaml --against base/platform.yaml --against -', routeYaml('cart', 'cart', '/cart')),
    check('base/platform.yaml next.yaml --against base -o json --strict'),
    check('base/platform.yaml gone.yaml --against base -o github'),
  ]);
  expect(same).toBe('exit 0');
  expect(text).toBe(`any host, prefix /cart  (default/web http:80)
  answer   default/cart:80 -> default/next:80
  rule     HTTPRoute default/cart rules[0]  (next.yaml:9)
  example  http://example.invalid/cart

1 change in traffic.
exit 0`);
  expect(json).toMatch(/exit 1$/);
  expect(JSON.parse(json.replace(/exit 1$/, ''))).toMatchObject({
    ok: false,
    changes: [{ level: 'note', after: { shares: [{ to: 'default/next:80', share: 1 }] }, file: 'next.yaml', line: 9 }],
    findings: [],
  });
  expect(github).toMatch(
    /^::error file=gone.yaml,line=9,title=NewFailure::.*100%25 fails \(500\): Service default\/gone.*\n.*1 fails requests.\nexit 1$/,
  );
});

test('an empty base makes all new, and a kustomization decides what is applied', async () => {
  const route = routeYaml('cart', 'cart', '/cart');
  const folder = (name, kustomization) => ({
    [`${name}/kustomization.yaml`]: kustomization,
    [`${name}/rest.yaml`]: [gatewayYaml(80), serviceYaml('next', 8002), route].join('---\n'),
    [`${name}/cart.yaml`]: serviceYaml('cart', 8001),
  });
  const listed = 'resources: [rest.yaml, cart.yaml]\n';
  const patch = "patches: [{ target: { kind: HTTPRoute }, patch: '[{ op: remove, path: /spec/rules/0/filters }]' }]";
  const check = repository({
    'empty/.gitkeep': '',
    ...folder('listed', listed),
    ...folder('unlisted', 'resources: [rest.yaml]'),
    ...folder('patched', listed + patch),
    ...folder('repatched', listed + patch.replace('remove,', 'add, value: [],')),
    ...folder('commented', listed + patch),
    'commented/cart.yaml': `# The cart.\n${serviceYaml('cart', 8001)}`,
  });
  const [first, unlisted, patched, repatched, commented] = await Promise.all(
    [
      'base --against empty',
      'unlisted --against listed',
      'patched --against listed',
      'repatched --against patched',
      'commented --against patched',
    ].map((it) => check(it)),
  );
  expect(repatched).toMatch(/^note: .*patches are not compared.*\nexit 0$/);
  expect(commented).toBe('exit 0');
  expect(first).toMatch(/no listener -> default\/cart:80.*the base is empty.*exit 0$/s);
  expect(unlisted).toMatch(/100% fails \(500\): Service default\/cart does not exist.*exit 1$/s);
  expect(patched).toMatch(/^warning: .*its patches change.*render both sides first\nexit 0$/);
});

test('it exits with 2 on input that it cannot use', async () => {
  const check = repository({ 'cluster/cart.yaml': routeYaml('cart', 'cart') });
  const cases = {
    'base --against cluster': /write \.\/cluster for the path, or cluster: for the cluster/,
    'base --against cluster: --against moved': /either the cluster or paths/,
    '- --against -': /only one side/,
    'base --context prod': /need --against cluster/,
    'base --against missing': /^error: missing: /,
  };
  await Promise.all(
    Object.entries(cases).map(async ([line, message]) => {
      expect(await check(line)).toMatch(new RegExp(`${message.source}.*exit 2$`, 's'));
    }),
  );
});
