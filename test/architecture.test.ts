import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

const SOURCE = fileURLToPath(new URL('../src', import.meta.url));

/** What each folder of src/ may import besides itself. `cli` wires everything together, so it is not limited. */
const MAY_IMPORT = {
  resources: [],
  collections: [],
  table: [],
  lua: [],
  'plugin-api': [],
  telemetry: [],
  auth: ['plugin-api'],
  kube: ['resources', 'collections', 'telemetry'],
  files: ['resources', 'collections', 'telemetry'],
  reconciler: ['lua', 'resources', 'collections', 'table', 'plugin-api'],
  status: ['resources', 'collections', 'kube', 'telemetry'],
  provision: ['resources', 'collections', 'kube', 'telemetry'],
  proxy: ['auth', 'lua', 'table', 'plugin-api', 'telemetry'],
  plugins: ['auth', 'plugin-api', 'telemetry'],
  explain: ['resources', 'collections', 'table', 'reconciler'],
  check: ['resources', 'collections', 'table', 'files', 'explain'],
  admin: ['explain', 'lua', 'resources', 'collections', 'table', 'reconciler', 'plugin-api', 'plugins', 'telemetry'],
  webhook: ['kube', 'lua', 'resources', 'collections', 'table', 'reconciler', 'plugin-api', 'plugins', 'telemetry'],
};

const folderOf = (file) => file.split(sep)[0];

/** Each source file's imports: a path within src/, or a package's name. */
const imports = new Map(
  readdirSync(SOURCE, { recursive: true })
    .filter((file) => file.endsWith('.ts'))
    .map((file) => {
      const statements = /^(?:import|export)( type)?(?: [^;']*? from)? '([^']+)'|\b(import)\('([^']+)'\)/gm;
      const found = [...readFileSync(join(SOURCE, file), 'utf8').matchAll(statements)].map((match) => {
        const name = match[2] ?? match[4];
        const local = name.startsWith('.');
        const target = local ? relative(SOURCE, join(SOURCE, dirname(file), name)) : name;
        return { target, local, eager: !match[1] && !match[3] };
      });
      return [file, found];
    }),
);

function loadedBy(...entries) {
  const loaded = new Set(entries);
  for (const file of loaded) for (const { target, eager } of imports.get(file) ?? []) if (eager) loaded.add(target);
  return [...loaded];
}

test('every folder has a place in the design', () => {
  const folders = new Set([...imports.keys()].map(folderOf));
  expect([...folders].filter((folder) => !(folder in MAY_IMPORT))).toEqual(['cli']);
});

test('imports point only in the allowed directions', () => {
  const violations = [...imports]
    .filter(([file]) => folderOf(file) !== 'cli')
    .flatMap(([file, targets]) => {
      const allowed = [folderOf(file), ...MAY_IMPORT[folderOf(file)]];
      const wrong = targets.filter(({ target, local }) => local && !allowed.includes(folderOf(target)));
      return wrong.map(({ target }) => `${file} imports ${target}`);
    });
  expect(violations).toEqual([]);
});

test.each([
  { name: 'serve', entries: ['cli/main.ts', 'cli/serve.ts'], needs: 'ajv', never: /^@kubernetes|^kube\// },
  { name: 'run', entries: ['cli/main.ts', 'cli/run.ts'], needs: 'prom-client', never: /^ajv|^files\/|\/schemas\// },
  {
    name: 'a proxy thread',
    entries: ['runtime/proxy-thread.ts'],
    needs: 'node:net',
    never: /^@kubernetes|^ajv|^prom-client/,
  },
])('$name loads only what it needs', ({ entries, needs, never }) => {
  const loaded = loadedBy(...entries);
  expect(loaded).toContain(needs);
  expect(loaded.filter((name) => never.test(name))).toEqual([]);
});
