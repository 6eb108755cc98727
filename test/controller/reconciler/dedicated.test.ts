import { describe, expect, test } from 'vitest';
import { LAUNCH_KEY } from '../../../src/controller/resources/dedicated-proxy.ts';
import { dedicatedName } from '../../../src/controller/resources/generated.ts';
import { classWithParameters, gateway, HTTP, parameters, provisioned, withParameters } from './builders.ts';
import { dedicatedOptions, LAUNCH, readyPod } from './dedicated.ts';
import { conditionOf, messageOf, World } from './world.ts';

const OWN = 'web/edge-headgate';
const SHARED = 'headgate/headgate-web-edge-93a7371510503702';
const edge = (listeners = [HTTP], infrastructure = {}) =>
  gateway('web/edge', listeners, withParameters('own', infrastructure));

class Scene extends World {
  constructor(proxy = { mode: 'Dedicated' }, classSpec = {}) {
    const options = dedicatedOptions();
    super(options);
    this.sources = options.exposure.dedicated;
    this.apply(classWithParameters('infra/class'), parameters('infra/class', classSpec), edge());
    this.set(proxy);
  }

  set(proxy) {
    return this.apply(parameters('web/own', { proxy }));
  }

  /** Makes the Service that is asked for at `key`. */
  provide(key, ip, metadata) {
    return this.apply(provisioned(this.intent(key), 10_000, ip, metadata));
  }

  pods(...pods) {
    for (const [key] of this.sources.pods.entries()) this.sources.pods.delete(key);
    for (const pod of pods) this.sources.pods.set(`web/${pod.name}`, pod);
    return this.apply();
  }

  intent = (key) => this.reconciler.services.peek(key);
  proxies = () => this.reconciler.proxies.peek('web/edge');
  pod = (kind = 'Deployment') => this.proxies()[kind].spec.template;
  gateway = () => this.status('Gateway/web/edge');
  programmed = () => `${conditionOf(this.gateway(), 'Programmed')}: ${messageOf(this.gateway(), 'Programmed')}`;
  addresses = () => this.gateway().addresses?.map(({ value }) => value);
  dedicated = () => this.reconciler.dedicated.peek('web/edge');
}

describe('the objects of a dedicated Gateway', () => {
  test("are in its namespace, with GEP-1762's labels and its infrastructure's", () => {
    const scene = new Scene().apply(edge([HTTP], { labels: { team: 'web' }, annotations: { size: 'large' } }));
    const { ServiceAccount, ConfigMap, Deployment, PodDisruptionBudget } = scene.proxies();
    const marks = {
      labels: {
        team: 'web',
        'gateway.networking.k8s.io/gateway-name': 'edge',
        'gateway.networking.k8s.io/gateway-class-name': 'headgate',
      },
      annotations: { size: 'large' },
    };
    const objects = [ServiceAccount, ConfigMap, Deployment, PodDisruptionBudget].map(({ metadata }) => metadata);
    for (const metadata of [...objects, scene.intent(OWN)]) {
      expect(metadata).toMatchObject({ namespace: 'web', name: 'edge-headgate', ...marks });
    }
    expect(scene.pod().metadata).toMatchObject(marks);
    expect(scene.intent(SHARED)).toBeUndefined();
  });

  test("give its author no way to change the Pod's identity or security", () => {
    const labels = { 'app.kubernetes.io/name': 'headgate', 'gateway.networking.k8s.io/gateway-name': 'other' };
    const annotations = {
      'container.apparmor.security.beta.kubernetes.io/proxy': 'unconfined',
      'headgate.dev/ports': '{}',
    };
    const { metadata, spec } = new Scene().apply(edge([HTTP], { labels, annotations })).pod();
    expect(metadata).toEqual(new Scene().pod().metadata);
    expect(spec).toMatchObject({ serviceAccountName: 'edge-headgate', automountServiceAccountToken: false });
    expect(spec.volumes[0].projected.sources[0].serviceAccountToken.audience).toBe('headgate.dev/gateway-controller');
  });

  test('leave out the annotations that Kubernetes keeps on a workload', () => {
    const scene = new Scene().apply(edge([HTTP], { annotations: { 'deployment.kubernetes.io/revision': '7' } }));
    expect(scene.proxies().Deployment.metadata).toEqual(new Scene().proxies().Deployment.metadata);
  });

  test('take host ports only on the nodes that the class chose', () => {
    const scene = new Scene({ mode: 'Dedicated', tolerations: [{ operator: 'Exists' }] }, { proxy: { daemonSet: {} } });
    expect(messageOf(scene.gateway(), 'Accepted')).toContain("proxy.tolerations: only a GatewayClass's parameters");
  });

  test("keep the class's last word on default routes' Secrets while its parameters are invalid", () => {
    const proxy = { allowDefaultRouteSecrets: true };
    const scene = new Scene(undefined, { proxy }).provide(OWN, '203.0.113.7');
    const allowed = (spec) => scene.apply(parameters('infra/class', spec)).dedicated().allowDefaultRouteSecrets;
    const tls = { ciphers: ['TYPO'] };
    expect([{ proxy, tls }, {}, { proxy, tls }].map(allowed)).toEqual([true, false, false]);
  });

  test('follow the parameters', () => {
    const proxy = { mode: 'Dedicated', replicas: 5, threads: 4, nodeSelector: { pool: 'edge' } };
    const scene = new Scene(proxy, { proxy: { image: 'mirror/headgate', nodeSelector: { os: 'linux' } } });
    expect(scene.proxies().Deployment.spec.replicas).toBe(5);
    expect(scene.pod().spec).toMatchObject({
      nodeSelector: { pool: 'edge', os: 'linux' },
      containers: [{ image: 'mirror/headgate', args: [...LAUNCH.args, '--threads=4'] }],
    });
    expect(scene.set({ ...proxy, disruptionBudget: { enabled: false } }).proxies().PodDisruptionBudget).toBeUndefined();
  });

  test('have an autoscaler if the class has, unless the Gateway sets replicas', () => {
    const scene = new Scene({ mode: 'Dedicated' }, { proxy: { autoscaling: { maxReplicas: 9 } } });
    expect(scene.proxies().HorizontalPodAutoscaler.spec).toMatchObject({ minReplicas: 2, maxReplicas: 9 });
    expect(scene.set({ mode: 'Dedicated', replicas: 1 }).proxies().HorizontalPodAutoscaler).toBeUndefined();
  });

  test('do not change with its listeners or the CA, so no Pod restarts', () => {
    const scene = new Scene();
    const before = scene.proxies().Deployment;
    scene.sources.launch.set(LAUNCH_KEY, { ...LAUNCH, caBundle: 'the next CA' });
    scene.apply(edge([HTTP, { ...HTTP, name: 'alt', port: 8080 }]));
    expect(scene.proxies()).toMatchObject({ Deployment: before, ConfigMap: { data: { 'ca.crt': 'the next CA' } } });
  });

  test('stay as they are while its parameters are invalid, but for the CA', () => {
    const scene = new Scene().provide(OWN, '203.0.113.7').pods(readyPod('a')).set({ mode: 'Dedicated', image: 'mine' });
    expect(scene.proxies()).toMatchObject({ Deployment: 'retained', ConfigMap: { data: { 'ca.crt': 'the CA' } } });
    expect([scene.intent(OWN), scene.addresses()]).toEqual([{ retained: true }, ['203.0.113.7']]);
    expect(scene.dedicated().serviceAccount).toBe(OWN);
  });

  test('have valid, distinct names whatever the Gateway is called', () => {
    const names = ['a.b', 'a-b', '1st', `${'a'.repeat(252)}b`, `${'a'.repeat(252)}c`].map(dedicatedName);
    expect(new Set(names).size).toBe(5);
    for (const name of names) expect(name).toMatch(/^[a-z][a-z0-9-]{0,61}[a-z0-9]$/);
  });
});

describe("a dedicated Gateway's status", () => {
  const listeners = (scene) => scene.gateway().listeners.map((it) => conditionOf(it, 'Programmed'));

  test('says why no proxy is ready, and is Programmed once one has opened its ports', () => {
    const scene = new Scene().provide(OWN, '203.0.113.7');
    expect(scene.result().listeners['web/edge/http'].bindPort).toBe(80);
    expect(scene.programmed()).toMatch(/^False Pending: No proxy has a Pod yet.*Deployment web\/edge-headgate/);
    scene.pods(readyPod('a', { ready: false, cause: 'ImagePullBackOff' }));
    expect(scene.programmed()).toMatch(/^False Pending: .*Pod a, which reports ImagePullBackOff/);
    expect(scene.pods(readyPod('a', { ports: undefined })).programmed()).toMatch(/^False Pending/);
    expect(scene.pods(readyPod('a')).programmed()).toMatch(/^True/);
    expect(scene.pods(readyPod('a'), readyPod('b', { ports: undefined })).programmed()).toMatch(/^True/);
  });

  test('waits for every proxy to open a new port, and names one that cannot', () => {
    const scene = new Scene().apply(edge([HTTP, { ...HTTP, name: 'alt', port: 81 }])).provide(OWN, '203.0.113.7');
    const open = readyPod('a', { ports: { open: ['tcp/80', 'tcp/81'], failed: {} } });
    expect(listeners(scene.pods(open, readyPod('b')))).toEqual(['True Programmed', 'False Pending']);
    scene.pods(open, readyPod('b', { ports: { open: ['tcp/80'], failed: { 'tcp/81': 'EADDRINUSE' } } }));
    expect(listeners(scene)).toEqual(['True Programmed', 'False PortUnavailable']);
    expect(messageOf(scene.gateway().listeners[1], 'Accepted')).toContain('Pod b cannot open tcp/81 ("EADDRINUSE")');
    expect(Object.keys(scene.result().listeners)).toHaveLength(2);
  });

  test("refuses a listener on the proxies' metrics port, which its Service never leads to", () => {
    const scene = new Scene().apply(edge([HTTP, { ...HTTP, name: 'alt', port: 19_090 }]));
    expect(listeners(scene)[1]).toBe('False PortUnavailable');
    expect(scene.intent(OWN).ports).toMatchObject([{ port: 80 }]);
  });

  test("has the nodes' addresses for a DaemonSet, whose Deployment serves until it is ready", () => {
    const scene = new Scene({ mode: 'Dedicated' }, { proxy: { daemonSet: {} }, service: { type: 'ClusterIP' } });
    const hostPorts = scene.pod('DaemonSet').spec.containers[0].ports.flatMap(({ hostPort }) => hostPort ?? []);
    expect(hostPorts).toEqual([80, 443]);
    expect(scene.provide(OWN, '').pods(readyPod('old')).proxies().Deployment).toBe('retained');
    const on = (name, ip, ready = true) => readyPod(name, { workload: 'DaemonSet', hostAddresses: [ip], ready });
    scene.pods(on('a', '192.0.2.2'), on('b', '192.0.2.1'), on('c', '192.0.2.3', false));
    expect([scene.proxies().Deployment, scene.addresses()]).toEqual([undefined, ['192.0.2.1', '192.0.2.2']]);
  });

  test('never gives a DaemonSet the cluster address, and names a port that its nodes do not open', () => {
    const scene = new Scene({ mode: 'Dedicated' }, { proxy: { daemonSet: {} }, service: { type: 'ClusterIP' } });
    const spec = { ...withParameters('own'), addresses: [{ value: '192.0.2.1' }] };
    expect(scene.provide(OWN, '').addresses()).toBeUndefined();
    scene.apply(gateway('web/edge', [HTTP, { ...HTTP, name: 'alt', port: 81 }], spec)).provide(OWN, '');
    expect(scene.intent(OWN).clusterIP).toBeUndefined();
    const pod = {
      workload: 'DaemonSet',
      hostAddresses: ['192.0.2.1'],
      ports: { open: ['tcp/80', 'tcp/81'], failed: {} },
    };
    expect(scene.pods(readyPod('a', { ...pod, ready: false })).addresses()).toEqual(['192.0.2.1']);
    expect(listeners(scene.pods(readyPod('a', pod)))).toEqual(['True Programmed', 'False PortUnavailable']);
    expect(messageOf(scene.gateway().listeners[1], 'Accepted')).toContain('add it to proxy.daemonSet.hostPorts');
  });

  test('GatewayInfrastructure is claimed only by a class whose Gateways are dedicated', () => {
    const claims = (proxy) =>
      new Scene({}, { proxy }).status('GatewayClass/headgate').supportedFeatures.map(({ name }) => name);
    expect(claims({})).not.toContain('GatewayInfrastructure');
    expect(claims({ mode: 'Dedicated' })).toEqual([...claims({}), 'GatewayInfrastructure'].sort());
  });
});

describe('a change of mode', () => {
  const OLD = { creationTimestamp: '2026-01-01T00:00:00Z' };
  const NEW = { creationTimestamp: '2026-06-01T00:00:00Z' };
  const retiring = (scene, key) => {
    const service = scene.store.Service.peek(key);
    const annotations = { ...service.metadata.annotations, 'headgate.dev/retire-after': '2026-06-01T01:00:00Z' };
    scene.store.Service.set(key, { ...service, metadata: { ...service.metadata, annotations } });
    return scene.apply();
  };
  const toDedicated = () =>
    new Scene({}).provide(SHARED, '203.0.113.1', OLD).set({ mode: 'Dedicated', addressOverlap: '5m' });

  test('keeps the old address in status and in service until the new one is ready', () => {
    const scene = toDedicated();
    for (const step of [() => {}, () => scene.provide(OWN, '', NEW), () => scene.pods(readyPod('a'))]) {
      step();
      expect(scene.addresses()).toEqual(['203.0.113.1']);
      expect(scene.programmed()).toMatch(/^False Pending: The change to Dedicated proxies is not complete/);
      expect(scene.intent(SHARED)).toEqual({ retained: true, replacement: { ready: false, overlapMs: 300_000 } });
    }
    scene.provide(OWN, '203.0.113.2', NEW);
    expect([scene.addresses(), scene.intent(SHARED).replacement.ready]).toEqual([['203.0.113.2'], true]);
    expect(scene.programmed()).toMatch(/^True/);
    expect(scene.dedicated().sharedPorts).toEqual({ 'TCP/80': 10_000 });
    expect(scene.remove({ kind: 'Service', key: SHARED }).dedicated().sharedPorts).toEqual({});
  });

  test('goes back to the old address if the new proxies fail, but not for a listener that is being added', () => {
    const scene = retiring(toDedicated().provide(OWN, '203.0.113.2', NEW).pods(readyPod('a')), SHARED);
    expect(scene.apply(edge([HTTP, { ...HTTP, name: 'alt', port: 81 }])).addresses()).toEqual(['203.0.113.2']);
    expect([scene.pods().addresses(), scene.intent(SHARED).replacement.ready]).toEqual([['203.0.113.1'], false]);
  });

  test('pauses while the parameters are invalid', () => {
    const scene = retiring(toDedicated().provide(OWN, '203.0.113.2', NEW).pods(readyPod('a')), SHARED);
    scene.remove(parameters('web/own', {}));
    expect([scene.intent(SHARED), scene.intent(OWN)]).toEqual([{ retained: true }, { retained: true }]);
    expect(scene.addresses()).toEqual(['203.0.113.2']);
  });

  test('back to Shared keeps the proxies for as long as their Service', () => {
    const scene = new Scene().provide(OWN, '203.0.113.2', OLD).pods(readyPod('a')).set({ mode: 'Shared' });
    expect([scene.addresses(), scene.result().listeners['web/edge/http'].bindPort]).toEqual([['203.0.113.2'], 80]);
    scene.provide(SHARED, '203.0.113.1', NEW);
    expect([scene.addresses(), scene.intent(OWN).replacement.ready]).toEqual([['203.0.113.1'], true]);
    expect([scene.proxies().Deployment, scene.dedicated().sharedPorts]).toEqual(['retained', { 'TCP/80': 10_000 }]);
    scene.remove({ kind: 'Service', key: OWN });
    expect([scene.proxies(), scene.dedicated()]).toEqual([undefined, undefined]);
    expect(scene.result().listeners['web/edge/http'].bindPort).toBe(10_000);
  });
});
