import { mkdirSync, readdirSync, readFileSync, readlinkSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { load } from 'js-yaml';
import { expect, test } from 'vitest';
import { ReceivedTable } from '../../src/stream/client/received-table.ts';
import { EntryEncoder } from '../../src/stream/format/entries.ts';
import { packPlugins, unpackPlugins } from '../../src/stream/format/plugin-archive.ts';
import { SECTIONS } from '../../src/table/table.ts';
import { read, World } from '../controller/reconciler/world.ts';
import { createAuthority, secretData } from '../support/certificates.ts';
import { tempFolder } from '../support/serve.ts';
import { log } from './scene.ts';

const GOLDEN = join(import.meta.dirname, '../controller/reconciler/golden');
const ca = await createAuthority();
const site = secretData(await ca.issue({ hosts: ['site.test'] }));

function roundTrip(changes) {
  const table = new ReceivedTable(log);
  for (const line of new EntryEncoder().lines(changes)) table.stage(JSON.parse(`${line}`), `${line}`);
  const received = table.commit(true);
  expect(table.unsupportedEntries).toBe(0);
  return received;
}

test.each(readdirSync(GOLDEN))("the table of the reconciler's scenario %s arrives as it was", (file) => {
  const [input] = readFileSync(join(GOLDEN, file), 'utf8').split('--- # Expected\n');
  const options = load(input.match(/^# options: (.*)$/m)?.[1] ?? '{}');
  const text = input.replace(/\$[A-Z]+/g, (name) => JSON.stringify(name === '$CA' ? ca.cert : site));
  const { table } = new World(options).apply(...read(text, options.lenient)).reconciler;
  const changes = Object.fromEntries(SECTIONS.map((section) => [section, [...table[section].entries()]]));
  expect(roundTrip(changes)).toEqual(changes);
});

test('any text arrives as it was', () => {
  const source = 'line\nbreaks\r\u2028 \0 \xff 😀 and half of one: \ud83d';
  const scripts = [['shop/"a\n', { namespace: 'shop', name: 'a', hostnames: [], code: { state: 'valid', source } }]];
  const scriptSettings = [['shop', [['requires', '["x"]']]]];
  expect(roundTrip({ scripts, scriptSettings })).toMatchObject({ scripts, scriptSettings });
});

test.each([
  { requires: ['a word of the user'], nested: JSON.parse('{"__proto__":{"a":null}}') },
  { limit: Number.POSITIVE_INFINITY, zero: -0, gap: [undefined] },
  { big: 1n, at: new Date(0), pattern: /a/i, names: new Map([['a', new Set([1])]]) },
])("a Filter's config arrives as its plugin left it, even where JSON would change it (%#)", (config) => {
  const filter = { namespace: 'shop', name: 'a', plugin: 'p', version: '1.0.0', config, secrets: {}, memoryBytes: 0 };
  expect(roundTrip({ filters: [['shop/a', filter]] }).filters).toStrictEqual([['shop/a', filter]]);
});

/** Laid out as the kubelet mounts a ConfigMap at this time. */
function mounted(time, code = 'one') {
  const { path } = tempFolder({ [`stamp/..${time}/index.js`]: code, 'store/lib/index.js': 'lib' });
  symlinkSync(`..${time}`, join(path, 'stamp/..data'));
  symlinkSync('..data/index.js', join(path, 'stamp/index.js'));
  mkdirSync(join(path, 'node_modules'));
  symlinkSync(join(path, 'store/lib'), join(path, 'node_modules/lib'));
  symlinkSync(join(tempFolder({ token: 'secret' }).path, 'token'), join(path, 'outside'));
  return path;
}

test('plugins have a digest of their contents alone, and arrive with their links but nothing from outside', async () => {
  const folders = [mounted('monday'), mounted('friday'), mounted('monday', 'two'), tempFolder().path];
  const [first, later, edited, empty] = await Promise.all(folders.map((folder) => packPlugins(folder, log)));
  expect([later.digest === first.digest, edited.digest === first.digest, empty]).toEqual([true, false, undefined]);

  const { path } = tempFolder();
  await unpackPlugins(first, path);
  expect(readdirSync(path)).toEqual(['node_modules', 'stamp', 'store']);
  expect(readFileSync(join(path, 'stamp/index.js'), 'utf8')).toBe('one');
  expect(readlinkSync(join(path, 'node_modules/lib'))).toBe('../store/lib');
  await expect(unpackPlugins({ ...edited, digest: first.digest }, tempFolder().path)).rejects.toThrow('do not match');
});

test.each([
  { path: '../escaped', data: '' },
  { path: 'link', link: '../escaped' },
])('an archive with %j is refused', async (item) => {
  const { path } = tempFolder();
  const archive = { digest: '', parts: [gzipSync(`${JSON.stringify(item)}\n`)] };
  await expect(unpackPlugins(archive, join(path, 'plugins'))).rejects.toThrow('leads out of the plugins folder');
});
