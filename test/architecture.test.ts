import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

const SOURCE = fileURLToPath(new URL('../src', import.meta.url));
const TESTS = fileURLToPath(new URL('.', import.meta.url));

/** What each folder of src/ may import besides itself: other folders, or parts of them. */
const MAY_IMPORT = {
  base: [],
  table: ['base'],
  plugins: ['base'],
  proxy: ['base', 'table', 'plugins/api', 'plugins/auth'],
  controller: ['base', 'table', 'plugins/api', 'plugins/manager'],
  inspect: ['base', 'table', 'plugins/api', 'plugins/manager', 'controller'],
  admin: [
    'base',
    'table',
    'controller/engine',
    'controller/resources',
    'controller/schemas',
    'inspect/explain',
    'inspect/model',
  ],
  stream: ['base', 'table', 'controller/resources'],
  runtime: ['base', 'table', 'plugins', 'proxy', 'controller', 'admin', 'stream'],
  cli: ['base', 'plugins/manager', 'proxy/settings', 'controller', 'inspect', 'runtime'],
};

/** The folders of each half, from the bottom up. A folder imports only from the rows above its own in this list. */
const LAYERS = {
  proxy: [
    ['settings', 'memory'],
    ['network', 'observation'],
    ['http'],
    ['upstreams'],
    ['filters'],
    ['routing'],
    ['exchange', 'tcp-udp'],
    ['listeners'],
    ['worker'],
    ['main'],
  ],
  controller: [['engine', 'resources'], ['kube', 'schemas', 'reconciler'], ['sources', 'webhook'], ['writers']],
};

const texts = new Map(
  readdirSync(SOURCE, { recursive: true })
    .filter((file) => file.endsWith('.ts'))
    .map((file) => [file, readFileSync(posix.join(SOURCE, file), 'utf8')]),
);

/** Each source file's imports, types and dynamic ones included: a path within src/, or a package's name. */
const imports = new Map(
  [...texts].map(([file, text]) => {
    const statements = /^(?:import|export)( type)?(?: [^;']*? from)? '([^']+)'|\b(import)\('([^']+)'\)/gm;
    const found = [...text.matchAll(statements)].map((match) => {
      const name = match[2] ?? match[4];
      const target = name.startsWith('.') ? posix.join(posix.dirname(file), name) : name;
      return { target, eager: !match[1] && !match[3] };
    });
    return [file, found];
  }),
);

/** Every import of one source file by another. */
const edges = [...imports].flatMap(([file, all]) =>
  all.filter(({ target }) => texts.has(target)).map(({ target }) => [file, target]),
);

const isIn = (file, folder) => file.startsWith(`${folder}/`);
const topOf = (file) => file.split('/')[0];
const describeEdge = ([file, target]) => `${file} imports ${target}`;

/** Within any folder, each subfolder counts as one node, and the folder's own files as another. */
function circularEdges(all) {
  const links = all.flatMap((edge) => {
    const [from, to] = edge.map((file) => [...posix.dirname(file).split('/'), '*']);
    const depth = from.findIndex((name, i) => name !== to[i]) + 1;
    return depth === 0 ? [] : { edge, from: from.slice(0, depth).join('/'), to: to.slice(0, depth).join('/') };
  });
  const reachable = (start) => {
    const nodes = new Set([start]);
    for (const node of nodes) for (const { from, to } of links) if (from === node) nodes.add(to);
    return nodes;
  };
  return links.filter(({ from, to }) => reachable(to).has(from)).map(({ edge }) => describeEdge(edge));
}

function loadedBy(...entries) {
  const loaded = new Set(entries);
  for (const file of loaded) for (const { target, eager } of imports.get(file) ?? []) if (eager) loaded.add(target);
  return [...loaded];
}

test('every folder has a place in the design', () => {
  const files = [...texts.keys()];
  expect(new Set(files.map(topOf))).toEqual(new Set(Object.keys(MAY_IMPORT)));
  for (const [half, layers] of Object.entries(LAYERS)) {
    const folders = files.filter((file) => isIn(file, half)).map((file) => file.split('/')[1]);
    expect(new Set(folders), half).toEqual(new Set(layers.flat()));
  }
});

test('imports point only in the allowed directions', () => {
  const allowed = ([file, target]) => [topOf(file), ...MAY_IMPORT[topOf(file)]].some((folder) => isIn(target, folder));
  expect(edges.filter((edge) => !allowed(edge)).map(describeEdge)).toEqual([]);
});

test.each(Object.entries(LAYERS))('the folders of the %s import only from lower layers', (half, layers) => {
  const upward = edges.filter((edge) => {
    const [from, to] = edge.map((file) => isIn(file, half) && file.split('/')[1]);
    const layerOf = (folder) => layers.findIndex((layer) => layer.includes(folder));
    return from && to && from !== to && layerOf(to) >= layerOf(from);
  });
  expect(upward.map(describeEdge)).toEqual([]);
});

test('no folders import each other in a circle, at any depth', () => {
  expect(circularEdges(edges)).toEqual([]);
});

test('a circle is found between siblings, through a third folder, and between a folder and its subfolder', () => {
  const count = (...pairs) => circularEdges(pairs.map((pair) => pair.split(' '))).length;
  expect(count('a/x.ts b/y.ts', 'b/deep/z.ts a/w.ts')).toBe(2);
  expect(count('p/a/x.ts p/b/x.ts', 'p/b/x.ts p/c/x.ts', 'p/c/x.ts p/a/y.ts')).toBe(3);
  expect(count('a/x.ts a/b/y.ts', 'a/b/y.ts a/z.ts')).toBe(2);
  expect(count('a/x.ts b/y.ts', 'b/y.ts c/z.ts', 'a/x.ts c/z.ts')).toBe(0);
});

test('the reconciler imports no source, writer or API client', () => {
  const outside = /^controller\/(?!reconciler|engine|resources)/;
  const wrong = edges.filter(([file, target]) => isIn(file, 'controller/reconciler') && outside.test(target));
  expect(wrong.map(describeEdge)).toEqual([]);
});

test('only proxy/network/ and the stream name a socket, and only one file uses a private member', () => {
  const matching = (pattern) => [...texts].filter(([, text]) => pattern.test(text)).map(([file]) => file);
  const sockets = matching(/\b(TLS)?Socket\b/).filter((file) => !isIn(file, 'stream'));
  expect(new Set(sockets.map((file) => posix.dirname(file)))).toEqual(new Set(['proxy/network']));
  // After a dot, in brackets, or destructured.
  expect(matching(/(\.|\w\[')_[a-z]|\{[^{}()]*\b_[a-z]\w*: \w+[^{}()]*\} = /).sort()).toEqual([
    'proxy/network/undocumented.ts',
  ]);
});

test('the folders of test/ mirror those of src/', () => {
  const ownFolders = /^(cluster|compatibility|conformance|docs|faults|interop|support|upgrade)(\/|$)/;
  const folders = readdirSync(TESTS, { recursive: true })
    .filter((file) => file.endsWith('.test.ts'))
    .map((file) => posix.dirname(file))
    .filter((folder) => folder !== '.' && !ownFolders.test(folder));
  expect(folders.filter((folder) => ![...texts.keys()].some((file) => isIn(file, folder)))).toEqual([]);
});

test.each([
  {
    name: 'serve',
    entries: ['cli/main.ts', 'cli/serve.ts'],
    needs: 'ajv',
    never: /^@kubernetes|^controller\/(kube|sources\/cluster)\//,
  },
  {
    name: 'run',
    entries: ['cli/main.ts', 'runtime/run.ts'],
    needs: 'prom-client',
    never: /^ajv|^controller\/(sources\/files|schemas)\//,
  },
  {
    name: 'proxy',
    entries: ['cli/main.ts', 'runtime/proxy.ts', 'stream/client/plugin-download.ts'],
    needs: 'stream/client/client.ts',
    never: /^@kubernetes|^ajv|^controller\/(?!resources\/)|^stream\/server\/|^inspect\/|^admin\/(?!metrics-server)/,
  },
  {
    name: 'a proxy thread',
    entries: ['runtime/proxy-thread.ts'],
    needs: 'node:net',
    never: /^@kubernetes|^ajv|^prom-client|^controller\/|^proxy\/main\//,
  },
])('$name loads only what it needs', ({ entries, needs, never }) => {
  const loaded = loadedBy(...entries);
  expect(loaded).toContain(needs);
  expect(loaded.filter((name) => never.test(name))).toEqual([]);
});
