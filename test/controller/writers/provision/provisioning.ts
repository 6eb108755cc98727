// The real reconciler and provisioners, over an API server in memory whose watches and Lease a test controls.
import { randomUUID } from 'node:crypto';
import jsonPatch from 'fast-json-patch';
import { onTestFinished, vi } from 'vitest';
import { KINDS } from '../../../../src/controller/resources/kinds.ts';
import { CONTROLLER_NAME } from '../../../../src/controller/resources/names.ts';
import { trim } from '../../../../src/controller/sources/cluster/trim.ts';
import { ProxyProvisioner } from '../../../../src/controller/writers/provision/proxy-provisioner.ts';
import { ServiceProvisioner } from '../../../../src/controller/writers/provision/service-provisioner.ts';
import { fakeApi } from '../../kube/fake-api.ts';
import { gateway } from '../../reconciler/builders.ts';
import { dedicatedOptions } from '../../reconciler/dedicated.ts';
import { World } from '../../reconciler/world.ts';

/** Objects are by `plural/namespace/name`. `objects` are what an earlier process left. */
export async function provisioning({ objects = new Map(), controllerName = CONTROLLER_NAME } = {}) {
  const api = await fakeApi();
  const options = { ...dedicatedOptions(), controllerName };
  const world = new World(options);
  const mirrors = [];
  const acquired = [];
  const scene = { world, objects, exposure: options.exposure, leading: true, healthy: true, unwatched: [], writes: [] };

  function put(id, object) {
    const [, plural, key] = /^(\w+)\/(.*)$/.exec(id);
    if (object) objects.set(id, object);
    else objects.delete(id);
    if (plural === 'services' && object) world.store.Service.set(key, trim('Service', object));
    else if (plural === 'services') world.store.Service.delete(key);
    for (const [, mirror] of mirrors.filter(([name]) => name === plural)) {
      if (object) mirror.put(key, object);
      else mirror.remove(key);
    }
  }

  function store(id, object) {
    const [, namespace, name] = id.split('/');
    const metadata = { uid: randomUUID(), ...object.metadata, namespace, name, resourceVersion: randomUUID() };
    put(id, { ...object, metadata });
    return objects.get(id);
  }

  api.answer = ({ method, path, body, reply }) => {
    const [, namespace, plural, name = body.metadata.name] = /namespaces\/([^/]+)\/(\w+)(?:\/([^/]+))?/.exec(path);
    const id = `${plural}/${namespace}/${name}`;
    const live = objects.get(id);
    if (method === 'GET') return reply(live ?? {}, live ? 200 : 404);
    const refusal = scene.refuse?.(method, id);
    if (refusal) return reply({ message: refusal }, 422);
    const version = body[0]?.value ?? (body.preconditions ?? body.metadata).resourceVersion;
    if (version !== live?.metadata.resourceVersion) return reply({}, live ? 409 : 404);
    scene.writes.push(`${method} ${id}`);
    if (method === 'DELETE') return reply(put(id, undefined) ?? {});
    reply(
      store(
        id,
        Array.isArray(body)
          ? jsonPatch.applyPatch(live, body, false, false).newDocument
          : { ...body, status: live?.status },
      ),
    );
  };

  const context = {
    client: api.client,
    cluster: {
      mirror: (kind, mirror) => mirrors.push([KINDS[kind].plural, mirror]),
      watch: ({ plural }, _selector, mirror) => mirrors.push([plural, mirror]),
      watches: (namespace) => !scene.unwatched.includes(namespace),
      healthy: () => scene.healthy,
      served: () => ({ version: 'v1' }),
    },
    leadership: { held: () => started && scene.leading, onAcquired: (listener) => acquired.push(listener) },
    graph: world.graph,
    controllerName,
    log: api.log,
  };
  const { services, proxies } = world.reconciler;
  const { refusals, dedicated } = options.exposure;
  const own = { services, refusals, namespace: 'headgate', selector: {}, ownPorts: [], dedicated: true };
  const writers = [
    new ServiceProvisioner({ ...context, ...own }),
    new ProxyProvisioner({ ...context, proxies, refusals: dedicated.refusals }),
  ];
  let started = false;
  let markers = 0;
  const stop = () => {
    world.graph.stop();
    return Promise.all(writers.map((writer) => writer.stop()));
  };
  onTestFinished(stop);

  return Object.assign(scene, {
    store,
    stop,
    remove: (id) => put(id, undefined),
    logs: api.logs,

    /** Lists what is there, and takes the Lease. */
    start(...manifests) {
      for (const [id, object] of objects) put(id, object);
      world.apply(...manifests).graph.start();
      started = true;
      for (const listener of acquired) listener();
      return scene;
    },

    /** As a load balancer does. */
    assign(id, ip) {
      store(id, { ...objects.get(id), status: { loadBalancer: { ingress: [{ ip }] } } });
    },

    /** The writes since the last call, once all work that was due has run: a new Gateway's Service is made after it. */
    async settled() {
      const name = `marker-${++markers}-${randomUUID().slice(0, 8)}`;
      const spec = { gatewayClassName: 'markers' };
      world.store.GatewayClass.set('markers', { metadata: { name: 'markers' }, spec: { controllerName } });
      world.apply(gateway(`markers/${name}`, undefined, spec));
      await vi.waitUntil(() => api.logs.some((line) => line.gateway === `markers/${name}`), {
        interval: 5,
        timeout: 20_000,
      });
      return scene.writes.splice(0).filter((write) => !write.includes('marker'));
    },
  });
}
