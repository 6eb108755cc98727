// Checks the built dist/ against the manifests and the lockfile. test/cluster/package.test.ts installs a real package.
import { readdirSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join } from 'node:path';
import { expect, test } from 'vitest';

const ROOT = join(import.meta.dirname, '..');
const NAME = '(?:@[\\w.-]+/)?[\\w.-]+';

const read = (file) => readFileSync(join(ROOT, file), 'utf8');
const manifest = JSON.parse(read('package.json'));
const declared = Object.keys(JSON.parse(read('src/package.json')).dependencies);
const locked = JSON.parse(read('package-lock.json')).packages;

/** The text of each notice, by `name@version`. */
const notices = new Map(
  read('dist/THIRD-PARTY-NOTICES.txt')
    .split(/^={80}\n(?=\S+@\S+\nLicense: )/m)
    .slice(1)
    .map((section) => [section.slice(0, section.indexOf('\n')), section]),
);
const nameOf = (id) => id.slice(0, id.lastIndexOf('@'));
const idOf = (folder) => `${folder.split('node_modules/').at(-1)}@${locked[folder].version}`;

function matchesIn(folder, extension, pattern) {
  const files = readdirSync(join(ROOT, folder), { recursive: true }).filter((file) => file.endsWith(extension));
  return [...new Set(files.flatMap((file) => [...read(join(folder, file)).matchAll(pattern)].map(([, it]) => it)))];
}

test('every package with code in dist/ has a notice', () => {
  // esbuild writes each module's path in a comment, which is evidence apart from its metafile.
  const bundled = matchesIn('dist', '.js', new RegExp(`^// (\\S*node_modules/${NAME})/`, 'gm')).map(idOf);
  expect(bundled.map(nameOf)).toEqual(expect.arrayContaining(['pino', 'jose', 'bcryptjs', 'sonic-boom']));
  expect(bundled.filter((id) => !notices.has(id))).toEqual([]);
});

test('code that has no such comments has notices too: the minified client, inlined packages and Lua', () => {
  expect([...notices.keys()].map(nameOf)).toEqual(expect.arrayContaining(['tar-fs', 'jsep']));
  expect(notices.get(idOf('node_modules/wasmoon'))).toContain('Lua.org, PUC-Rio');
});

test('every notice holds the text of a licence', () => {
  const grant = /permission|redistribution|public domain/i;
  expect([...notices].filter(([, text]) => !grant.test(text)).map(([id]) => id)).toEqual([]);
});

test('every package that ships is a production dependency in the lockfile, which audits read', () => {
  const production = Object.keys(locked).filter((folder) => !locked[folder].dev && !locked[folder].devOptional);
  const audited = new Set(production.map(idOf));
  expect([...notices.keys()].filter((id) => !audited.has(id))).toEqual([]);
});

test('src/package.json lists every package that the source imports, and only packages that ship', () => {
  const imported = matchesIn('src', '.ts', new RegExp(`(?:\\bfrom |\\bimport[ (])'(?![.]|node:)(${NAME})['/]`, 'g'));
  const packages = imported.filter((name) => name !== manifest.name && !isBuiltin(name));
  expect(packages).toContain('commander');
  expect(packages.filter((name) => !declared.includes(name))).toEqual([]);

  const shipped = [...notices.keys()].map(nameOf);
  expect(declared.filter((name) => !shipped.includes(name))).toEqual([]);
});

test("an install of the package fetches only Node's types, which the plugin API's declarations use", () => {
  const { dependencies, optionalDependencies, peerDependencies, peerDependenciesMeta } = manifest;
  const peers = Object.keys(peerDependencies).filter((name) => !peerDependenciesMeta[name]?.optional);
  expect([...Object.keys({ ...dependencies, ...optionalDependencies }), ...peers]).toEqual(['@types/node']);
});
