import { expect, test } from 'vitest';
import { echoBackend } from '../support/backends.ts';
import { filter, filterPlugin, PROTOCOLS, plugin, routed, startScene, through } from './scene.ts';

test('a hook that misbehaves costs its request a 500 and a log line, and nothing else', async () => {
  const faults = {
    throws: `onRequest() { throw new Error('oops'); }`,
    rejects: `async onRequest() { throw new Error('oops'); }`,
    hangs: `timeoutMs: 50, onRequest: () => new Promise(() => {})`,
    'false-reply': `onRequest: () => false`,
    'interim-reply': `onRequest: () => ({ status: 101 })`,
    'line-in-value': String.raw`onRequest: ({ headers }) => headers.set('x-a', '1\r\nx-forged: 1')`,
    'line-in-name': String.raw`onRequest: ({ headers }) => headers.append('x-a: 1\r\nx-forged', '1')`,
    'wide-value': String.raw`onRequest: ({ headers }) => headers.set('x-a', '1\u010d\u010ax-forged: 1')`,
    'line-in-reply': String.raw`onRequest: () => ({ status: 200, headers: { 'x-a': '1\nx-forged: 1' } })`,
    'space-in-path': `onRequest(request) { request.path = '/ HTTP/1.0'; }`,
    'bare-query': `onRequest(request) { request.query = 'a=1'; }`,
    'path-in-host': `onRequest: ({ headers }) => headers.set('host', 'a/b')`,
    'response-throws': `onResponse() { throw new Error('oops'); }`,
    'response-hangs': `timeoutMs: 50, onResponse: () => new Promise(() => {})`,
    'response-reads': `onResponse: async (_, request) => void (await request.readBody(1))`,
  };
  const names = Object.keys(faults);
  const plugins = names.map((name) => filterPlugin(name, faults[name]));
  const backend = await echoBackend();
  const scene = await startScene({ plugins, objects: [routed(...names), through('plain')], backend });

  for (const protocol of PROTOCOLS) {
    for (const name of names) {
      const { status, text } = await scene.send(`/${name}`, { protocol });
      expect([name, status, text]).toEqual([name, 500, '500 Internal Server Error\n']);
    }
  }
  expect(backend.requests.filter(({ url }) => !url.startsWith('/response-'))).toEqual([]);
  await expect
    .poll(() => scene.logged('a plugin failed a request').map((it) => it.plugin))
    .toEqual([...names, ...names]);
  expect((await scene.send('/plain')).status).toBe(200);
  expect(scene.logged('replacing a proxy thread')).toEqual([]);
});

test('a plugin that fails to load, or leaves an error uncaught, takes nothing else down', async () => {
  const plugins = [
    plugin('syntax', 'export default ('),
    plugin('start', `export default () => { throw new Error('no licence'); };`),
    plugin('schema', `export default () => ({ filter: { schema: { type: 'nonsense' }, create: () => ({}) } });`),
    plugin('create', `export default () => ({ filter: { create() { throw new Error('oops'); } } });`),
    filterPlugin('check', '', `check() { throw new Error('oops'); }`),
    plugin(
      'stray',
      `export default ({ thread }) => {
        setTimeout(() => { throw new Error(thread + ' timer'); });
        Promise.reject(new Error(thread + ' promise'));
        return { filter: { create: () => ({}) } };
      };`,
    ),
  ];
  const broken = ['syntax', 'start', 'schema', 'create', 'check'];
  const scene = await startScene({ plugins, objects: routed(...broken, 'stray'), backend: await echoBackend() });

  await scene.waitFor('PluginFailed: spec.plugin: start@1.0.0 failed to load (no licence)');
  await scene.waitFor('PluginFailed: spec.config: check@1.0.0 failed while checking it (oops)');
  expect(scene.logged('plugin failed to load').map((it) => it.plugin)).toEqual(['schema', 'start', 'syntax']);
  for (const name of broken) expect((await scene.send(`/${name}`)).status).toBe(500);
  const strays = () => scene.logged('an error was left uncaught').map(({ plugin, err }) => `${plugin} ${err.message}`);
  // A set, because on a worker thread Node 24 reports a timer's error twice.
  await expect
    .poll(() => new Set(strays()))
    .toEqual(new Set(['stray main timer', 'stray main promise', 'stray proxy timer', 'stray proxy promise']));
  expect((await scene.send('/stray')).status).toBe(200);
  expect(scene.logged('replacing a proxy thread')).toEqual([]);
});

test('a filter that blocks is named and its thread replaced, and the second time it is suspended', async () => {
  const plugins = [
    filterPlugin(
      'block',
      `async onRequest({ query }) {
        if (query === '?later') await new Promise(setImmediate);
        while (query);
      }`,
    ),
    filterPlugin(
      'count',
      'onRequest: () => ({ status: 200, body: String(Atomics.add(new Int32Array(context.memory), 0, 1)) })',
      'memory: () => 4',
    ),
  ];
  const others = [
    routed('count'),
    through('block', 'block'),
    filter('innocent', 'block'),
    through('innocent', 'innocent'),
  ];
  const objects = [others, filter('block')];
  const scene = await startScene({ plugins, objects, backend: await echoBackend(), flags: ['--threads', '2'] });
  const status = (path) => scene.send(path).then((response) => response.status, String);
  let counted = 0;
  /** On new connections, which the kernel spreads over the threads if Node can run several. */
  async function expectExactCount() {
    for (let i = 0; i < 10; i++) expect((await scene.send('/count')).text).toBe(String(counted++));
  }

  await expectExactCount();
  await expect(scene.send('/block?now')).rejects.toThrow();
  await expect.poll(() => status('/block')).toBe(200);
  await expectExactCount();

  await expect(scene.send('/block?later')).rejects.toThrow();
  await scene.waitFor('block@1.0.0 blocked a proxy thread 2 times, so it is suspended for 60 s');
  const named = { plugin: 'block', version: '1.0.0', filter: 'default/block' };
  expect(scene.logged('a plugin blocked a proxy thread')).toMatchObject([named, named]);
  await expect.poll(() => status('/block')).toBe(500);
  expect([await status('/block?now'), await status('/innocent')]).toEqual([500, 200]);

  scene.apply(others, filter('block', 'block', { fixed: true }));
  await expect.poll(() => status('/block')).toBe(200);
  await expectExactCount();
});
