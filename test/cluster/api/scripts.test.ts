import { expect, onTestFinished, test } from 'vitest';
import { script, scriptRef, scriptSettings } from '../../support/scripts.ts';
import { startApiServer } from '../support/api-server.ts';
import { condition, createClass, createScene, grantRights, statusCode } from '../support/run.ts';

test('scripts run only where they are allowed, and follow the ConfigMaps that have the label', async () => {
  const api = await startApiServer();
  onTestFinished(api.stop);
  await api.installCrds();
  await grantRights(api);
  await createClass(api);
  const scene = await createScene(api);
  const scripts = `/apis/headgate.dev/v1alpha1/namespaces/${scene.namespace}/scripts`;
  const settings = `${scene.core}/configmaps/settings`;
  const shown = (type) => async () => condition((await api.get(`${scripts}/main`)).status, type);
  const port = await scene.gateway('edge');
  const text = async () => (await fetch(`http://127.0.0.1:${port}/`)).text();
  await scene.route('web', 'edge', { filters: [scriptRef('main')] });
  await api.create(scripts, script('main', 'ngx.print(slardar.word)'));
  await api.create(`${scene.core}/configmaps`, scriptSettings('settings', { word: '"one"' }));

  const off = await scene.start();
  await expect.poll(shown('Accepted')).toMatchObject({ status: 'False', reason: 'NotAllowed' });
  await expect.poll(() => statusCode(port)).toBe(500);
  expect(off.relay.urls().filter((url) => url.includes('/configmaps/'))).toEqual([]);
  await off.stop();

  const on = await scene.start({ flags: ['--script-namespaces', `other,${scene.namespace}`] });
  await expect.poll(on.ready).toBe(true);
  expect(await text()).toBe('one');
  await api.patch(settings, { data: { word: '"two"' } });
  await expect.poll(text).toBe('two');

  await api.patch(settings, { data: { word: 'three' } });
  await expect.poll(shown('ResolvedRefs')).toMatchObject({ status: 'False', reason: 'InvalidSettings' });
  await on.logged('data.word is not valid JSON');
  expect(await text()).toBe('two');

  await api.patch(settings, { metadata: { labels: null } });
  await expect.poll(text).toBe('nil');
  await api.patch(settings, scriptSettings('settings', { word: '4' }));
  await expect.poll(text).toBe('4');
  await api.delete(settings);
  await expect.poll(text).toBe('nil');

  await api.patch(`${scripts}/main`, { spec: { source: '\n\nend' } });
  await expect
    .poll(shown('Accepted'))
    .toMatchObject({ reason: 'SyntaxError', observedGeneration: 2, message: expect.stringContaining('line 3') });
  await expect.poll(() => statusCode(port)).toBe(500);
});
