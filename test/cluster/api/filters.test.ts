import { expect, onTestFinished, test } from 'vitest';
import { filter, plugin, uses } from '../../plugins/scene.ts';
import { tempFolder } from '../../support/serve.ts';
import { startApiServer } from '../support/api-server.ts';
import { condition, createClass, createScene, grantRights, statusCode } from '../support/run.ts';

const SOURCE = `import { CoreV1Api, KubeConfig } from '@kubernetes/client-node';
  export default ({ kubeConfig, log }) => ({
    filter: {
      secrets: () => [{ name: 'word', key: 'word' }],
      create: (_, context) => ({
        onRequest: () => ({ status: 200, body: kubeConfig ? 'leaked' : context.secret({ name: 'word', key: 'word' }) }),
      }),
    },
    async source() {
      const { items } = await kubeConfig.makeApiClient(CoreV1Api).listNamespace();
      log.info({ hosts: kubeConfig instanceof KubeConfig, found: items.length > 0 }, 'listed');
    },
  });`;

test("Filters get their status and their Secrets from the API server, and plugins get the host's client", async () => {
  const api = await startApiServer();
  onTestFinished(api.stop);
  await api.installCrds();
  await grantRights(api);
  await createClass(api);
  const scene = await createScene(api);
  const filters = `/apis/headgate.dev/v1alpha1/namespaces/${scene.namespace}/filters`;
  const resolved = async (name) => condition((await api.get(`${filters}/${name}`)).status, 'ResolvedRefs');
  const port = await scene.gateway('edge');
  await scene.route('web', 'edge', { filters: [uses('good')] });
  await api.create(filters, filter('good', 'word', { kept: { nested: true } }));
  await api.create(filters, filter('absent', 'word', undefined, '1.5.0'));

  const replica = await scene.start({ direct: true, flags: ['--plugins', tempFolder(plugin('word', SOURCE)).path] });
  await replica.logged('"hosts":true,"found":true');
  await expect.poll(() => resolved('absent')).toMatchObject({ status: 'False', reason: 'VersionNotInstalled' });
  await expect.poll(() => resolved('good')).toMatchObject({ status: 'False', reason: 'InvalidSecretRef' });
  await expect.poll(replica.ready).toBe(true);
  expect(await statusCode(port)).toBe(500);

  await api.create(`${scene.core}/secrets`, { metadata: { name: 'word' }, stringData: { word: 'sesame' } });
  await expect.poll(async () => (await fetch(`http://127.0.0.1:${port}`)).text()).toBe('sesame');
  await expect.poll(() => resolved('good')).toMatchObject({ status: 'True', observedGeneration: 1 });
});
