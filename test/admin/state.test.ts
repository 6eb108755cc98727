import { readdirSync, readFileSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { echoBackend } from '../support/backends.ts';
import { manifest, upstream } from '../support/manifests.ts';
import { CATCH_ALL, serversOf, startScene } from './scene.ts';

const UPSTREAMS = 'upstreams.headgate.dev/default';
const whoAnswers = async (scene, host) => (await scene.visit('GET', host)).headers['x-backend'];

test('an object that a manifest file defines is refused, and a manifest that comes later wins', async () => {
  const [filed, posted] = [await echoBackend('filed'), await echoBackend('posted')];
  const library = manifest('headgate.dev/v1alpha1', 'Script', 'library', {
    spec: { module: 'lib', source: 'return 1' },
  });
  const scene = await startScene([CATCH_ALL, upstream('a.test', [filed]), library]);
  for (const call of [
    ['POST', '/upstream/a.test', serversOf(posted)],
    ['DELETE', '/upstream/a.test'],
    ['POST', '/lua/modules.lib', 'return 2'],
    ['DELETE', '/lua/modules.lib'],
  ]) {
    expect((await scene.admin(...call)).json).toEqual({ status: 409, error: expect.stringContaining('web.json:1') });
  }
  expect(await whoAnswers(scene, 'a.test')).toBe('filed');

  await scene.admin('POST', '/upstream/b.test', serversOf(posted));
  scene.folder.write('z.json', JSON.stringify(upstream('b.test', [filed])));
  await scene.serve.waitFor(/b\.test\.json:1: .* also defined at z\.json:1/);
  await expect.poll(() => whoAnswers(scene, 'b.test')).toBe('filed');
  expect((await scene.admin('POST', '/upstream/b.test', serversOf(posted))).status).toBe(409);
});

test('state inside a served folder is read once, and a damaged file harms only itself', async () => {
  const backend = await echoBackend('app');
  const long = `${'a'.repeat(60)}.`.repeat(4).concat('long.test');
  const scene = await startScene([CATCH_ALL], { flags: ['--state', 'state'] });
  const fileOf = (name) => join(scene.folder.path, 'state', UPSTREAMS, `${name}.json`);
  const hosts = ['whole.test', long, 'cut.test', 'empty.test'];
  await Promise.all(hosts.map((host) => scene.admin('POST', `/upstream/${host}`, serversOf(backend))));
  expect(readdirSync(join(scene.folder.path, 'state', UPSTREAMS))).toHaveLength(4);

  await scene.restart(() => {
    truncateSync(fileOf('cut.test'), 100);
    truncateSync(fileOf('empty.test'), 0);
  });
  await scene.serve.waitFor(/cut\.test\.json:\d+: not valid YAML or JSON/);
  await scene.serve.waitFor('empty.test.json: holds no object');
  expect(scene.serve.printed.stdout).not.toContain('also defined');
  expect(await Promise.all(hosts.map((host) => whoAnswers(scene, host)))).toEqual(['app', 'app', undefined, undefined]);

  expect((await scene.admin('POST', '/upstream/cut.test', serversOf(backend))).status).toBe(200);
  expect(await whoAnswers(scene, 'cut.test')).toBe('app');
  expect((await scene.admin('DELETE', '/upstream/empty.test')).status).toBe(200);
  await scene.serve.waitFor(/fixed: \S*cut\.test\.json.*fixed: \S*empty\.test\.json/s);
});

test('an update keeps the fields that it omits, concurrent writes agree, and a failed save changes nothing', async () => {
  const backends = await Promise.all(['a', 'b', 'c', 'd', 'e', 'f'].map((name) => echoBackend(name)));
  const file = `.headgate/${UPSTREAMS}/app.test.json`;
  const kept = { balancer: { type: 'WeightedRoundRobin' }, healthCheck: { enabled: false, interval: '7s' } };
  const earlier = upstream('app.test', undefined, { ...kept, service: { name: 'app', port: 80 } });
  earlier.metadata.labels = { team: 'shop' };
  const script = manifest('headgate.dev/v1alpha1', 'Script', 'app.test', { spec: { staged: 'if then' } });
  const files = {
    [file]: JSON.stringify(earlier),
    '.headgate/scripts.headgate.dev/default/app.test.json': JSON.stringify(script),
    '.headgate/upstreams.headgate.dev/blocked': 'not a folder',
  };
  const scene = await startScene([CATCH_ALL], { files });

  const replies = await Promise.all(backends.map((it) => scene.admin('POST', '/upstream/app.test', serversOf(it))));
  expect(replies.map(({ status }) => status)).toEqual(backends.map(() => 200));
  const stored = JSON.parse(readFileSync(join(scene.folder.path, file), 'utf8'));
  const live = backends['abcdef'.indexOf(await whoAnswers(scene, 'app.test'))];
  expect(stored).toEqual({
    apiVersion: 'headgate.dev/v1alpha1',
    kind: 'Upstream',
    metadata: { name: 'app.test', namespace: 'default', labels: { team: 'shop' } },
    spec: {
      ...serversOf(live),
      balancer: kept.balancer,
      healthCheck: expect.objectContaining({ enabled: true, interval: '7s' }),
    },
  });

  expect((await scene.admin('PUT', '/lua/script.app.test')).json.error).toMatch(/^line 1: /);
  const { json } = await scene.admin('POST', '/upstream/app.test?namespace=blocked', serversOf(live));
  expect(json).toEqual({ status: 500, error: expect.stringContaining('cannot save in --state .headgate') });
  expect((await scene.admin('GET', '/upstreams?namespace=blocked')).json).toEqual({});
});
