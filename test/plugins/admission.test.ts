// The manager's side of admission. The webhook's own tests cover the protocol.
import { expect, test } from 'vitest';
import { createLogger } from '../../src/base/telemetry/logger.ts';
import { openPlugins } from '../../src/plugins/manager/open-plugins.ts';
import { httpRoute, manifest } from '../support/manifests.ts';
import { tempFolder } from '../support/serve.ts';
import { plugin } from './scene.ts';

const CREATE = { operation: 'CREATE' };
const filter = (spec) => manifest('headgate.dev/v1alpha1', 'Filter', 'a', { spec });

function open(...plugins) {
  const built = new URL('../../dist/', import.meta.url);
  return openPlugins({ folder: tempFolder(Object.assign({}, ...plugins)).path, log: createLogger('silent'), built });
}

const OWNER = `export default ({ version }) => {
  let mutated = 0;
  return {
    async mutate(object) { object.metadata.labels = { by: version }; mutated++; },
    validate: ({ metadata }) => (metadata.labels ? [] : [{ field: 'metadata.labels', message: 'none after ' + mutated }]),
  };
};`;
const owners = ['1.9.0', '1.10.0', '2.0.0-rc.1'].map((version) => plugin('owner', OWNER, version));

test("a plugin's mutator and validator see the same instance, and leave the original alone", async () => {
  const manager = await open(...owners);
  const route = httpRoute('a', []);
  const mutated = await manager.mutate(route, CREATE);

  expect(mutated.metadata.labels).toEqual({ by: '1.10.0' });
  expect(await manager.validate(mutated, CREATE)).toEqual([]);
  expect(await manager.validate(route, CREATE)).toEqual(['metadata.labels: none after 1 (plugin owner@1.10.0)']);
});

test('a Filter with no version is pinned to the newest stable one, keeps it, and is validated only by that version', async () => {
  const manager = await open(...owners);
  const update = { operation: 'UPDATE', oldObject: filter({ plugin: 'owner', version: '1.9.0' }) };

  expect((await manager.mutate(filter({ plugin: 'owner' }), CREATE)).spec.version).toBe('1.10.0');
  expect((await manager.mutate(filter({ plugin: 'owner', version: '^1' }), CREATE)).spec.version).toBe('^1');
  expect(await manager.mutate(filter({ plugin: 'owner' }), update)).toMatchObject({
    metadata: { labels: { by: '1.9.0' } },
    spec: { version: '1.9.0' },
  });
});

test('a mutator that throws or a validator that blocks refuses the object, by name', async () => {
  const manager = await open(
    plugin('bad', `export default () => ({ mutate() { throw new Error('oops'); }, validate() { for (;;); } });`),
  );
  await expect(manager.mutate(httpRoute('a', []), CREATE)).rejects.toThrow('plugin bad@1.0.0 failed: oops');
  expect(await manager.validate(httpRoute('a', []), CREATE)).toEqual([
    'plugin bad@1.0.0 failed: it blocked the main thread for 3000 ms',
  ]);
});
