import { describe, expect, test, vi } from 'vitest';
import { gateway, HTTP, parameters, withParameters } from '../../reconciler/builders.ts';
import { readyPod } from '../../reconciler/dedicated.ts';
import { manifest, messageOf } from '../../reconciler/world.ts';
import { provisioning } from './provisioning.ts';

const SHARED = 'services/headgate/headgate-web-edge-93a7371510503702';
const OWN = 'services/web/edge-headgate';
const GATEWAY = 'gateways/web/edge';
const edge = gateway('web/edge');

/** A Gateway with its Service, whose address is in the Gateway's status. */
async function running(...manifests) {
  const scene = (await provisioning()).start(edge, ...manifests);
  await expect.poll(() => scene.objects.has(SHARED)).toBe(true);
  scene.assign(SHARED, '203.0.113.7');
  scene.store(GATEWAY, { status: { addresses: [{ value: '203.0.113.7' }] } });
  await scene.settled();
  return scene;
}

async function restarted(scene, options = {}) {
  await scene.stop();
  return provisioning({ objects: scene.objects, ...options });
}

const deletion = (scene, id = SHARED) => expect.poll(() => scene.objects.has(id)).toBe(false);

test('a restart writes nothing', async () => {
  const scene = (await restarted(await running())).start(edge);
  expect(await scene.settled()).toEqual([]);
});

test('a Service goes with its Gateway, even one that was deleted while nobody watched', async () => {
  await deletion((await restarted(await running())).start());
});

describe('a Service stays', () => {
  const broken = gateway('web/edge');
  Object.defineProperty(broken.object.spec, 'tls', { get: () => JSON.parse('a bug') });

  test.each([
    ['its class is deleted', ({ world }) => world.remove({ kind: 'GatewayClass', key: 'headgate' }), edge],
    ['its class is mistyped', () => {}, gateway('web/edge', [HTTP], { gatewayClassName: 'hedgate' })],
    ['its parameters are missing', () => {}, gateway('web/edge', [HTTP], withParameters('gone'))],
    ['its only listener is mistyped', () => {}, gateway('web/edge', [{ ...HTTP, protocol: 'HTPP' }])],
    [
      'its routability is unknown',
      () => {},
      gateway('web/edge', [HTTP], { addresses: [{ routability: 'a.test/wan' }] }),
    ],
    ['compiling its Gateway throws', ({ world }) => Object.assign(world, { onError() {} }), broken],
  ])('when %s, and after a restart', async (_case, slip, changed) => {
    const before = await running();
    slip(before);
    before.world.apply(changed);
    expect(await before.settled()).toEqual([]);
    const after = await restarted(before);
    slip(after);
    expect(await after.start(changed).settled()).toEqual([]);
  });

  test('when it is restored after a Gateway whose class is missing', async () => {
    const before = await running();
    const service = before.objects.get(SHARED);
    const scene = (await provisioning()).start(gateway('web/edge', [HTTP], { gatewayClassName: 'hedgate' }));
    scene.store(SHARED, service);
    expect(await scene.settled()).toEqual([]);
  });

  test('while the watch of Gateways is down, and goes when it is back', async () => {
    const scene = await running();
    scene.healthy = false;
    scene.world.remove(edge);
    expect(await scene.settled()).toEqual([]);
    scene.healthy = true;
    await deletion(scene);
  });

  test('when its Gateway is listed late, and the table waits for a Secret', async () => {
    const scene = await restarted(await running());
    scene.healthy = false;
    await scene.start().settled();
    const release = scene.world.graph.hold();
    scene.world.apply(edge);
    const asked = vi.fn(() => true);
    Object.defineProperty(scene, 'healthy', { get: asked });
    await expect.poll(() => asked).toHaveBeenCalled();
    release();
    expect(await scene.settled()).toEqual([]);
  });

  test("when its Gateway's namespace is no longer watched", async () => {
    const scene = await restarted(await running());
    scene.unwatched = ['web'];
    expect(await scene.start().settled()).toEqual([]);
  });

  test('when another install shares its namespace', async () => {
    const scene = await restarted(await running(), { controllerName: 'example.com/second' });
    expect(await scene.start(edge).settled()).toEqual([]);
  });

  test('when the Lease is lost just before the deletion', async () => {
    const scene = await running();
    scene.refuse = () => void Object.assign(scene, { leading: false });
    scene.world.remove(edge);
    await expect.poll(() => scene.writes).toEqual([`PATCH ${GATEWAY}`]);
    await scene.stop();
    expect(scene.objects.has(SHARED)).toBe(true);
  });

  test('that has our marks in a place where we would not have put it', async () => {
    const scene = await running();
    scene.store('services/tenant/copy', scene.objects.get(SHARED));
    expect(await scene.settled()).toEqual([]);
  });
});

test("when another controller's class takes a Gateway, its address leaves its status before the Service goes", async () => {
  const scene = await running();
  scene.store(GATEWAY, { status: { addresses: [{ value: '198.51.100.1' }, { value: '203.0.113.7' }] } });
  scene.world.apply(manifest('GatewayClass', 'theirs', { spec: { controllerName: 'example.com/other' } }));
  scene.world.apply(gateway('web/edge', [HTTP], { gatewayClassName: 'theirs' }));
  await deletion(scene);
  expect(scene.writes).toEqual([`PATCH ${GATEWAY}`, `DELETE ${SHARED}`]);
  expect(scene.objects.get(GATEWAY).status.addresses).toEqual([{ value: '198.51.100.1' }]);
});

test('a Gateway with no class loses its address from status when somebody deletes its Service', async () => {
  const scene = await running();
  scene.world.remove({ kind: 'GatewayClass', key: 'headgate' });
  scene.remove(SHARED);
  await expect.poll(() => scene.objects.get(GATEWAY).status.addresses).toEqual([]);
});

test('under a new controller name, status says how to keep the Service', async () => {
  const controllerName = 'example.com/second';
  const scene = (await restarted(await running(), { controllerName })).start(edge);
  scene.world.store.GatewayClass.set('headgate', { metadata: { name: 'headgate' }, spec: { controllerName } });
  const programmed = () => messageOf(scene.world.status('Gateway/web/edge'), 'Programmed');
  await expect.poll(programmed).toContain(`annotate it with headgate.dev/controller=${controllerName}`);
  const service = structuredClone(scene.objects.get(SHARED));
  service.metadata.annotations['headgate.dev/controller'] = controllerName;
  scene.store(SHARED, service);
  await expect.poll(programmed).toBe('The Gateway is being served');
  expect(scene.objects.get(SHARED).metadata.uid).toBe(service.metadata.uid);
});

test('a refused update is in status until it is undone', async () => {
  const scene = await running();
  const programmed = () => messageOf(scene.world.status('Gateway/web/edge'), 'Programmed');
  scene.refuse = () => 'not a CIDR';
  const service = { loadBalancerSourceRanges: ['ten'] };
  scene.world.apply(gateway('web/edge', [HTTP], withParameters('own')), parameters('web/own', { service }));
  await expect.poll(programmed).toMatch(/cannot be written: patch services: 422 not a CIDR/);
  scene.world.apply(edge);
  await expect.poll(programmed).toBe('The Gateway is being served');
});

describe('after a change of mode', () => {
  const dedicated = (addressOverlap) => [
    gateway('web/edge', [HTTP], withParameters('own')),
    parameters('web/own', { proxy: { mode: 'Dedicated', addressOverlap } }),
  ];
  const deadline = (scene, id = SHARED) => scene.objects.get(id).metadata.annotations['headgate.dev/retire-after'];
  const ready = (scene) => scene.exposure.dedicated.pods.set('web/a', readyPod('a'));

  async function moved(overlap) {
    const scene = await running();
    scene.world.apply(...dedicated(overlap));
    await expect.poll(() => scene.objects.has(OWN)).toBe(true);
    scene.assign(OWN, '203.0.113.8');
    await scene.settled();
    expect(deadline(scene)).toBeUndefined();
    ready(scene);
    return scene;
  }

  test('the old Service goes once the new one has been ready for the overlap', async () => {
    const scene = await moved('200ms');
    const since = Date.now();
    await deletion(scene);
    expect(Date.now() - since).toBeGreaterThanOrEqual(200);
    expect(scene.objects.has(OWN)).toBe(true);
  });

  test('a new leader keeps the deadline, and an outage of the new proxies cancels it', async () => {
    const before = await moved('1h');
    await expect.poll(() => deadline(before)).toBeDefined();
    const first = deadline(before);
    const scene = await restarted(before);
    ready(scene);
    await scene.start(...dedicated('1h')).settled();
    expect(deadline(scene)).toBe(first);
    scene.exposure.dedicated.pods.delete('web/a');
    await expect.poll(() => deadline(scene)).toBeUndefined();
  });

  test('going back keeps the old Service, and retires the new one', async () => {
    const scene = await moved('1h');
    await expect.poll(() => deadline(scene)).toBeDefined();
    const { uid } = scene.objects.get(SHARED).metadata;
    scene.world.apply(edge);
    await expect.poll(() => [deadline(scene), deadline(scene, OWN)]).toEqual([undefined, expect.any(String)]);
    expect(scene.objects.get(SHARED).metadata.uid).toBe(uid);
  });
});
