import { expect, test } from 'vitest';
import { gateway, HTTP, parameters, withParameters } from '../../reconciler/builders.ts';
import { messageOf } from '../../reconciler/world.ts';
import { provisioning } from './provisioning.ts';

const id = (plural) => `${plural}/web/edge-headgate`;
const edge = gateway('web/edge', [HTTP], withParameters('own'));
const own = (proxy = {}) => parameters('web/own', { proxy: { mode: 'Dedicated', ...proxy } });
const plurals = ({ objects }) => [...objects.keys()].flatMap((key) => /^(\w+)\/web\//.exec(key)?.[1] ?? []).sort();
const programmed = ({ world }) => messageOf(world.status('Gateway/web/edge'), 'Programmed');
const ALL = ['configmaps', 'deployments', 'poddisruptionbudgets', 'serviceaccounts', 'services'];

async function running() {
  const scene = (await provisioning()).start(edge, own());
  await expect.poll(() => plurals(scene)).toEqual(ALL);
  return scene;
}

test('the objects come and go with the Gateway, but not while its watch is down', async () => {
  const scene = await running();
  scene.healthy = false;
  scene.world.remove(edge);
  await scene.settled();
  expect(plurals(scene)).toEqual(ALL);
  scene.healthy = true;
  await expect.poll(() => plurals(scene)).toEqual([]);
});

test('no Pod is made to run as a ServiceAccount that is not ours', async () => {
  const scene = await provisioning();
  const theirs = scene.store(id('serviceaccounts'), { metadata: {} });
  scene.start(edge, own());
  await expect.poll(() => programmed(scene)).toContain('ServiceAccount web/edge-headgate exists and is not ours');
  expect(scene.objects.has(id('deployments'))).toBe(false);
  expect(scene.objects.get(id('serviceaccounts'))).toBe(theirs);
  scene.remove(id('serviceaccounts'));
  await expect.poll(() => plurals(scene)).toEqual(ALL);
});

test('an edited or deleted object is put back', async () => {
  const scene = await running();
  const deployment = scene.objects.get(id('deployments'));
  scene.store(id('deployments'), { ...deployment, spec: { ...deployment.spec, replicas: 7 } });
  scene.remove(id('configmaps'));
  await expect.poll(() => scene.objects.get(id('deployments')).spec.replicas).toBe(2);
  expect(plurals(scene)).toEqual(ALL);
});

test('an edit that keeps coming back is not put back at once each time', async () => {
  const scene = await running();
  const began = performance.now();
  for (let edits = 0; edits < 2; edits++) {
    const deployment = scene.objects.get(id('deployments'));
    scene.store(id('deployments'), { ...deployment, spec: { ...deployment.spec, replicas: 7 } });
    await expect.poll(() => scene.objects.get(id('deployments')).spec.replicas).toBe(2);
  }
  expect(performance.now() - began).toBeGreaterThan(1900);
});

test('with an autoscaler, the number of replicas is left as it is', async () => {
  const scene = await running();
  const replicas = () => scene.objects.get(id('deployments')).spec.replicas;
  scene.world.apply(own({ replicas: 7 }));
  await expect.poll(replicas).toBe(7);
  scene.world.apply(own({ autoscaling: { maxReplicas: 9 } }));
  await expect.poll(() => plurals(scene)).toContain('horizontalpodautoscalers');
  expect(replicas()).toBe(7);
});

test('what stops a Deployment from making Pods is in status', async () => {
  const scene = await running();
  const message = 'pods "edge-headgate-abc" is forbidden: exceeded quota: small';
  const status = { conditions: [{ type: 'ReplicaFailure', status: 'True', message }] };
  const deployment = scene.objects.get(id('deployments'));
  scene.store(id('deployments'), { ...deployment, status });
  await expect.poll(() => programmed(scene)).toContain('cannot create Pods: forbidden: exceeded quota: small');
});
