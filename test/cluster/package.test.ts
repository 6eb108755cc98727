import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { gatewayYaml, routeYaml, serviceYaml, startServe, tempFolder, unusedPort } from '../support/serve.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

// Each test installs every development dependency, in order to build.
vi.setConfig({ testTimeout: 900_000 });

// The lock file holds no URLs, so npm would ask the registry again about each of the packages that it has cached.
const env = { ...process.env, npm_config_prefer_offline: 'true' };
const run = async (cwd, program, ...args) => (await promisify(execFile)(program, args, { cwd, env })).stdout;

/** A repository of the working tree as it is now, with nothing built or installed. */
async function freshRepository() {
  const { path } = tempFolder();
  const files = await run(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0').filter((name) => name && existsSync(join(ROOT, name)))) {
    cpSync(join(ROOT, file), join(path, file));
  }
  await run(path, 'git', 'init');
  await run(path, 'git', 'add', '.');
  await run(
    path,
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.com',
    'commit',
    '--no-gpg-sign',
    '-m',
    'Test',
  );
  return path;
}

const packages = mkdtempSync(join(tmpdir(), 'headgate-packed-'));
afterAll(() => rmSync(packages, { recursive: true }));

async function pack() {
  const repository = await freshRepository();
  await run(repository, 'npm', 'ci', '--ignore-scripts', '--no-audit');
  return join(packages, (await run(repository, 'npm', 'pack', '--silent', '--pack-destination', packages)).trim());
}

let packed: Promise<string> | undefined;
function tarball() {
  packed ??= pack();
  return packed;
}

test.each([
  ['npm pack', tarball],
  ['a git URL', async () => `git+file://${await freshRepository()}`],
])('installed from %s in an empty folder, `headgate serve` proxies a request', async (_name, source) => {
  const { path } = tempFolder();
  await run(path, 'npm', 'install', '--no-audit', '--prefix', path, await source());
  const { packages: installed } = JSON.parse(readFileSync(join(path, 'node_modules/.package-lock.json'), 'utf8'));
  const names = Object.keys(installed).map((folder) => folder.split('node_modules/').at(-1));
  expect(names).toEqual(['@types/node', 'headgate', 'undici-types']);
  expect(readFileSync(join(path, 'node_modules/headgate/dist/THIRD-PARTY-NOTICES.txt'), 'utf8')).toMatch(/^jose@/m);

  const backend = createServer((_request, response) => response.end('installed')).listen(0, '127.0.0.1');
  onTestFinished(() => void backend.close());
  await once(backend, 'listening');
  const port = await unusedPort();
  const manifests = [gatewayYaml(port), routeYaml('app', 'app'), serviceYaml('app', backend.address().port)];
  const serve = await startServe(
    { 'all.yaml': manifests.join('---\n') },
    [],
    [join(path, 'node_modules/.bin/headgate')],
  );

  expect(await (await fetch(`http://127.0.0.1:${port}`)).text()).toBe('installed');
  expect(await serve.stop()).toBe(0);
});

test('the packed package holds the bundled plugins, and types that check a plugin', async () => {
  const source = (status) => `import { definePlugin } from 'headgate/plugin';
    export default definePlugin(() => ({ filter: { create: () => ({ onRequest: () => ({ status: ${status} }) }) } }));`;
  const { path } = tempFolder({ 'good.mts': source('200'), 'bad.mts': source('"200"') });
  await run(path, 'npm', 'install', '--no-audit', '--prefix', path, await tarball());
  const tsc = fileURLToPath(new URL('../../node_modules/.bin/tsc', import.meta.url));
  const check = (file) => run(path, tsc, '--strict', '--noEmit', '--module', 'nodenext', file);

  await check('good.mts');
  await expect(check('bad.mts')).rejects.toThrow();
  expect(await run(path, 'node_modules/.bin/headgate', 'plugins')).toMatch(/^rate-limit +1\.0\.0 +bundled +filter/m);
});
