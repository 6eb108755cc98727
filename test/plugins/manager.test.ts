import { expect, test } from 'vitest';
import { echoBackend } from '../support/backends.ts';
import { httpRoute, manifest, ref } from '../support/manifests.ts';
import { filter, plugin, routed, startScene, through } from './scene.ts';

test('a plugin that serves every point is found once, logged once, and initialised once on each thread', async () => {
  const source = `export default ({ log, thread }) => {
    log.info({ thread }, 'initialised');
    const served = new Set();
    return {
      filter: {
        check: () => void served.add('filter'),
        create: () => ({ onRequest: ({ query }) => (query ? process.exit(1) : undefined) }),
      },
      listen: () => void served.add('listen'),
      source: () => void served.add('source'),
      reporter: { intervalMs: 50, report: () => log.info({ served: [...served].sort() }, 'report') },
    };
  };`;
  const objects = [routed('all'), filter('again', 'all')];
  const scene = await startScene({ plugins: [plugin('all', source)], objects, backend: await echoBackend() });

  await expect.poll(() => scene.logged('report').at(-1)?.served).toEqual(['filter', 'listen', 'source']);
  expect((await scene.send('/all')).status).toBe(200);
  await expect.poll(() => scene.logged('initialised').map(({ thread }) => thread)).toEqual(['main', 'proxy']);

  // A second scan, by the main thread or by a new proxy thread, would see these two changes.
  for (const [name, text] of Object.entries(plugin('late', source))) scene.plugins.write(name, text);
  scene.plugins.write('all/1.0.0/package.json', JSON.stringify({ name: 'renamed', version: '9.0.0', type: 'module' }));
  await expect(scene.send('/all?exit')).rejects.toThrow();
  scene.apply(objects, routed('late'));
  await scene.waitFor('spec.plugin: "late" is not installed');
  expect((await scene.send('/all')).status).toBe(200);

  const lines = scene.logged('plugin installed');
  expect(lines.filter(({ bundled }) => !bundled)).toMatchObject([
    { plugin: 'all', version: '1.0.0', points: ['filter', 'listen', 'reporter', 'source'] },
  ]);
  expect(new Set(lines.map(({ plugin, version }) => plugin + version)).size).toBe(lines.length);
});

test("the host's API, logger and client win over a plugin's own copies, and its other libraries stay its own", async () => {
  const copies = (name) =>
    Object.fromEntries(
      ['headgate/plugin', 'pino', '@kubernetes/client-node', 'library'].map((module) => [
        `${name}/1.0.0/node_modules/${module}/index.js`,
        `exports.copyOf = '${name}';`,
      ]),
    );
  const body = `api.definePlugin(({ log, thread, kubeConfig }) => {
    const first = (globalThis.first ??= [api.definePlugin, pino, client.KubeConfig]);
    log.info({
      thread,
      library: library.copyOf,
      hostLogger: pino.symbols.streamSym in log && typeof pino({ enabled: false }).info === 'function',
      client: typeof client.CoreV1Api,
      connected: kubeConfig !== undefined,
      shared: [api.definePlugin, pino, client.KubeConfig].every((it, i) => it === first[i]),
    }, 'loaded');
    return { filter: { create: () => ({}) } };
  });`;
  const esm = `import * as api from 'headgate/plugin'; import pino from 'pino';
    import * as client from '@kubernetes/client-node'; import library from 'library/index.js';
    export default ${body}`;
  const cjs = `const api = require('headgate/plugin'), pino = require('pino');
    const client = require('@kubernetes/client-node'), library = require('library');
    module.exports = ${body}`;
  const plugins = [plugin('esm', esm), copies('esm'), plugin('cjs', cjs, '1.0.0', { type: 'commonjs' }), copies('cjs')];
  const scene = await startScene({ plugins, objects: routed('esm', 'cjs'), backend: await echoBackend() });

  await expect.poll(() => scene.logged('loaded').length).toBe(4);
  for (const line of scene.logged('loaded')) {
    expect(line).toMatchObject({
      library: line.plugin,
      hostLogger: true,
      client: 'function',
      shared: true,
      connected: false,
    });
  }
  expect([(await scene.send('/esm')).status, (await scene.send('/cjs')).status]).toEqual([200, 200]);
});

test('only the newest stable version listens and reports; it receives every kind but Secrets, even after it throws', async () => {
  const source = `export default ({ log }) => ({
    listen(event) {
      log.info(event, 'heard');
      if (event.value?.spec) event.value.spec.rules = [];
      if (event.kind === 'Gateway') throw new Error('oops');
    },
    reporter: { intervalMs: 3_600_000, report: (metrics) => log.info(metrics.find((it) => it.name === 'process_cpu_seconds_total'), 'report') },
  });`;
  const plugins = ['1.0.0', '1.1.0', '2.0.0-rc.1'].map((version) => plugin('ear', source, version));
  const secret = manifest('v1', 'Secret', 'password', { stringData: { key: 'value' } });
  const flags = ['--drain-delay', '0s'];
  const scene = await startScene({ plugins, objects: [through('shop'), secret], backend: await echoBackend(), flags });
  const ofRoute = () => scene.logged('heard').filter(({ kind }) => kind === 'HTTPRoute');

  await expect.poll(ofRoute).toMatchObject([
    { type: 'resource', namespace: 'default', name: 'shop', value: { spec: { parentRefs: [{ name: 'web' }] } } },
    { type: 'status', name: 'shop', value: { parents: [{ conditions: [{ status: 'True' }, { status: 'True' }] }] } },
  ]);
  expect((await scene.send('/shop')).status).toBe(200);
  scene.apply(secret);
  await expect.poll(() => ofRoute().map(({ value }) => value === undefined)).toEqual([false, false, true, true]);
  expect(scene.logged('heard').filter(({ kind, version }) => kind === 'Secret' || version !== '1.1.0')).toEqual([]);

  expect(await scene.stop()).toBe(0);
  expect(scene.logged('report')).toMatchObject([
    { version: '1.1.0', type: 'counter', samples: [{ value: expect.any(Number) }] },
  ]);
});

test("a source supplies routes and an Upstream's servers, checked like any other, under the files' objects", async () => {
  const [app, found] = [await echoBackend('app'), await echoBackend('found')];
  const upstream = manifest('headgate.dev/v1alpha1', 'Upstream', 'pool', {
    spec: { servers: [{ host: '127.0.0.1', port: app.port }] },
  });
  const backendRefs = [{ group: 'headgate.dev', kind: 'Upstream', name: 'pool' }];
  const supplied = httpRoute('supplied', [{ backendRefs }]);
  const source = `export default ({ log }) => ({
    async source(supply, signal) {
      const pool = { namespace: 'default', name: 'pool' };
      await new Promise((resolve) => setTimeout(resolve, 200));
      await supply.manifests(${JSON.stringify([supplied])});
      await supply.servers(pool, [{ host: '127.0.0.1', port: ${found.port} }]);
      const refused = (error) => log.info({ why: error.message }, 'refused');
      await supply.manifests(${JSON.stringify([httpRoute('bad', [{ backendRef: {} }])])}).catch(refused);
      await supply.servers(pool, [{ host: '127.0.0.1', port: 0 }]).catch(refused);
      process.once('SIGHUP', () => {
        supply.servers(pool, undefined);
        process.once('SIGHUP', () => supply.manifests([]));
      });
      signal.onabort = () => log.info('aborted');
    },
  });`;
  const flags = ['--drain-delay', '0s'];
  const scene = await startScene({ plugins: [plugin('registry', source)], objects: [upstream], backend: app, flags });
  const answer = () => scene.send('/').then(({ headers, status }) => headers['x-backend'] ?? status);

  expect(await answer()).toBe('found');
  expect(scene.logged('refused').map(({ why }) => why)).toEqual([
    expect.stringContaining('HTTPRoute default/bad: spec.rules[0].backendRef: unknown field'),
    expect.stringContaining('spec.servers[0].port'),
  ]);

  scene.apply(upstream, httpRoute('supplied', [{ backendRefs: [ref('app')] }]));
  await expect.poll(answer).toBe('app');
  scene.apply(upstream);
  await expect.poll(answer).toBe('found');
  scene.child.kill('SIGHUP');
  await expect.poll(answer).toBe('app');
  scene.child.kill('SIGHUP');
  await expect.poll(answer).toBe(404);
  await scene.stop();
  expect(scene.logged('aborted')).toHaveLength(1);
});
