import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { transformSync } from 'esbuild';
import { expect, test } from 'vitest';
import { echoBackend } from '../support/backends.ts';
import { request } from '../support/clients.ts';
import { gateway, httpRoute, manifest, ref, service } from '../support/manifests.ts';
import { startProcess, startServe, tempFolder, unusedPort } from '../support/serve.ts';
import { INPUTS, RELEASES, ROOT, readText, recordedVersions } from './releases.ts';

const PLUGIN = readText(INPUTS, 'plugin.ts');

/** Headgate makes these and a plugin reads them, so they may gain members. A plugin makes all the others. */
const MADE_BY_HEADGATE = new Set([
  ...['Admission', 'Answer', 'ChangeEvent', 'FilterContext', 'Headers', 'Host', 'LogMethod', 'Logger', 'Message'],
  ...['Metric', 'Request', 'Response', 'Supply'],
]);

/** A module that compiles only if each type of a release still exists, has all its members, and is compatible. */
function typeAssertions(version: string): string {
  const folder = join(RELEASES, version, 'types');
  const declarations = readdirSync(folder).map((file) => readText(folder, file));
  const types = [...declarations.join('\n').matchAll(/^export (?:interface|type) (\w+)(<\w+>)?/gm)];
  expect(types).not.toEqual([]);
  const assertions = types.map(([, name, requiredParameter]) => {
    const [before, after] = ['Released', 'Current'].map((it) => `${it}.${name}${requiredParameter ? '<string>' : ''}`);
    const [given, expected] = MADE_BY_HEADGATE.has(name) ? [after, before] : [before, after];
    return `type ${name} = [
      Assignable<keyof ${before}, keyof ${after}>,
      Assignable<${given}, ${expected}>,
      Assignable<StrictGiven<${given}>, StrictExpected<${expected}>>,
    ];`.replace(/\s+/g, ' ');
  });
  return `import type * as Released from ${JSON.stringify(join(folder, 'index.js'))};
    import type * as Current from 'headgate/plugin';
    type Assignable<Given extends Expected, Expected> = Given;
    // TypeScript compares the parameters of methods loosely, and those of function properties strictly.
    type AsProperty<T> = T extends (...args: infer A) => infer R ? (...args: A) => R : T;
    // With one alias on both sides, it would compare only their type arguments.
    type StrictGiven<T> = { [K in keyof T]: AsProperty<T[K]> };
    type StrictExpected<T> = { [K in keyof T]: AsProperty<T[K]> };
    ${assertions.join('\n')}`;
}

test('every released type is compatible with this build, and a released plugin type-checks', async () => {
  const { exports } = JSON.parse(readText(ROOT, 'package.json'));
  const compilerOptions = {
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    module: 'nodenext',
    lib: ['es2023'],
    types: ['node'],
    typeRoots: [join(ROOT, 'node_modules/@types')],
    paths: { 'headgate/plugin': [join(ROOT, exports['./plugin'].types)] },
  };
  const files = {
    'package.json': '{"type":"module"}',
    'tsconfig.json': JSON.stringify({ compilerOptions }),
    'plugin.ts': PLUGIN,
    ...Object.fromEntries(recordedVersions().map((version) => [`${version}.ts`, typeAssertions(version)])),
  };
  const tsc = join(ROOT, 'node_modules/typescript/bin/tsc');
  const { exited, printed } = startProcess(process.execPath, [tsc], { cwd: tempFolder(files).path });
  const exitCode = await exited;
  // An error gives only a line's number, and the line names the type.
  const errors = printed.stdout.replace(/^(\S+)\((\d+),\d+\)/gm, (place, file, line) => {
    return files[file]?.split('\n')[line - 1].split('=')[0].trim() ?? place;
  });
  expect(exitCode, errors + printed.stderr).toBe(0);
});

test('a released plugin runs as a filter, a source, a listener and a reporter', async () => {
  const plugins = tempFolder({
    'released/1.0.0/package.json': JSON.stringify({ name: 'released', version: '1.0.0', type: 'module' }),
    'released/1.0.0/index.js': transformSync(PLUGIN, { loader: 'ts' }).code,
  });
  const [port, app] = [await unusedPort(), await echoBackend()];
  const config = { secret: 'keys', url: `http://127.0.0.1:${app.port}/` };
  const filters = [{ type: 'ExtensionRef', extensionRef: { group: 'headgate.dev', kind: 'Filter', name: 'old' } }];
  const objects = [
    gateway([{ port }]),
    ...service('app', [app]),
    manifest('v1', 'Secret', 'keys', { stringData: { key: 'sesame' } }),
    manifest('headgate.dev/v1alpha1', 'Filter', 'old', { spec: { plugin: 'released', version: '1.0.0', config } }),
    httpRoute('app', [{ filters, backendRefs: [ref('app')] }]),
  ];
  const flags = ['--plugins', plugins.path, '--drain-delay', '0s'];
  const serve = await startServe({ 'objects.json': JSON.stringify(objects) }, flags);

  const sent = { method: 'POST', body: 'body', headers: { host: 'app.test:80', 'x-old': '1' } };
  const { echo, headers } = await request(port, '/a%20b?c=d', sent);
  expect(echo).toMatchObject({ url: '/edited?by=plugin', body: 'BODY', headers: { 'x-new': 'a, b' } });
  expect(echo.headers['x-old']).toBeUndefined();
  expect(JSON.parse(headers['x-seen'])).toEqual({
    config: 'hello',
    host: { name: 'released', version: '1.0.0', thread: 'proxy' },
    log: { debug: 'function', info: 'function', warn: 'function', error: 'function' },
    context: { namespace: 'default', name: 'old', memory: 8 },
    secret: 'sesame',
    answer: [200, 'app', 'call'],
    request: {
      ...{ method: 'POST', scheme: 'http', httpVersion: '1.1', authority: 'app.test:80' },
      ...{ path: '/a%20b', query: '?c=d', clientAddress: '127.0.0.1' },
    },
    body: [true, 4, 'bo'],
    headers: ['1', '1'],
    control: { aborted: false, abort: 'function' },
    response: { status: 200, hasBody: true },
  });
  const refused = await request(port, '/', { method: 'DELETE' });
  expect(refused).toMatchObject({ status: 418, headers: { 'x-reply': 'a, b' }, text: 'refused' });

  const status = JSON.parse((await request(serve.adminPort, '/status?namespace=plugin')).text);
  expect(status['cls:supplied']).toMatchObject([
    [{ server: 'supplied:127.0.0.1:2', weight: 3, max_fails: 4, fail_timeout: 5 }],
  ]);

  await serve.stop();
  const logged = serve.printed.stderr.match(/^.*"from the plugin".*$/gm).map((line) => JSON.parse(line));
  for (const [type, key] of Object.entries({ resource: 'spec', status: 'conditions' })) {
    const event = { type, kind: 'Upstream', namespace: 'plugin', keys: expect.arrayContaining([key]) };
    expect(logged.map((line) => line.event)).toContainEqual(event);
  }
  const name = 'headgate_requests_total';
  const sample = { name, labels: expect.objectContaining({ route: 'app', code: '418' }), value: 1 };
  expect(logged.findLast((line) => line.metric).metric).toMatchObject({
    name,
    help: expect.any(String),
    type: 'counter',
    samples: expect.arrayContaining([sample]),
  });
});
