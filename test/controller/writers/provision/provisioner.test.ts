import { expect, onTestFinished, test } from 'vitest';
import { Source } from '../../../../src/controller/engine/collection.ts';
import { Provisioner } from '../../../../src/controller/writers/provision/provisioner.ts';
import { fakeApi } from '../../kube/fake-api.ts';
import { gateway, provisioned } from '../../reconciler/builders.ts';
import { SERVICE_EXPOSURE, World } from '../../reconciler/world.ts';

test("after a restart, a Gateway's Service is left alone if compiling it throws, and deleted once it is gone", async () => {
  const before = new World({ exposure: SERVICE_EXPOSURE }).apply(gateway('web/edge'), gateway('web/gone'));
  const [edge, gone] = Object.values(before.result().services).map((desired, i) =>
    provisioned(desired, 10_000 + i, ''),
  );
  const broken = gateway('web/edge');
  Object.defineProperty(broken.object.spec, 'tls', { get: () => JSON.parse('a bug') });

  const api = await fakeApi();
  const world = new World({ exposure: SERVICE_EXPOSURE });
  world.onError = () => {};
  const mirror = {};
  const provisioner = new Provisioner({
    client: api.client,
    cluster: { mirror: (_kind, given) => Object.assign(mirror, given), healthy: () => true },
    leadership: { held: () => true, onAcquired() {} },
    graph: world.graph,
    services: world.reconciler.services,
    refusals: new Source(),
    namespace: 'headgate',
    selector: {},
    ownPorts: [],
    log: api.log,
  });
  onTestFinished(() => provisioner.stop());
  const expectDeletion = async ({ object }) => {
    const call = await api.next();
    call.reply({});
    expect([call.method, call.path.split('/').at(-1)]).toEqual(['DELETE', object.metadata.name]);
  };

  world.apply(broken, edge, gone);
  for (const { key, object } of [edge, gone]) mirror.put(key, object);
  await expectDeletion(gone);
  await expect.poll(() => api.logs.map(({ msg }) => msg)).toEqual(['deleted a Service']);
  expect(api.calls).toHaveLength(1);

  world.remove(broken);
  await expectDeletion(edge);
});
