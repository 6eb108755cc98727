import { readFileSync } from 'node:fs';
import { load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { trim } from '../../../src/controller/sources/cluster/trim.ts';
import { parseGatewayDefaults } from '../../../src/runtime/gateway-defaults.ts';
import { classWithParameters, gateway, HTTP, parameters, provisioned, route, withParameters } from './builders.ts';
import { dedicatedOptions } from './dedicated.ts';
import { conditionOf, manifest, messageOf, read, SERVICE_EXPOSURE, World } from './world.ts';

const edge = gateway('web/edge', [HTTP], withParameters('own'));
const status = (world) => world.status('Gateway/web/edge');
const intent = (world) => Object.values(world.result().services)[0];
const listener = (world) => world.result().listeners['web/edge/http'];

/** A Gateway that is being served with `spec` as its parameters, and its Service. */
function running(spec, options = {}) {
  const world = new World({ exposure: SERVICE_EXPOSURE, ...options }).apply(edge, parameters('web/own', spec));
  const service = provisioned(intent(world), 10_000, '203.0.113.7');
  return { world: world.apply(service), service };
}

test("a Gateway's fields go over its class's, and those over the install's defaults", () => {
  const gatewayDefaults = {
    service: { type: 'NodePort', externalTrafficPolicy: 'Local', annotations: { a: 'chart', b: 'chart', c: 'chart' } },
    clients: { trustedProxies: ['10.0.0.0/8'], proxyProtocol: ['10.0.0.0/8'] },
  };
  const world = new World({ exposure: SERVICE_EXPOSURE, gatewayDefaults }).apply(
    classWithParameters('infra/class'),
    parameters('infra/class', {
      service: {
        type: 'LoadBalancer',
        loadBalancerSourceRanges: ['10.0.0.0/8'],
        annotations: { b: 'class', c: 'class' },
      },
      tls: { minVersion: '1.3' },
    }),
    parameters('web/own', {
      service: { loadBalancerSourceRanges: ['192.0.2.0/24'], annotations: { c: 'own', d: 'own' } },
      clients: { proxyProtocol: [] },
    }),
    gateway('web/edge', [HTTP], withParameters('own', { annotations: { d: 'infrastructure' } })),
  );
  expect(intent(world)).toMatchObject({
    type: 'LoadBalancer',
    optional: { externalTrafficPolicy: 'Local', loadBalancerSourceRanges: ['192.0.2.0/24'] },
    annotations: { a: 'chart', b: 'class', c: 'own', d: 'infrastructure' },
  });
  expect(listener(world.apply(provisioned(intent(world), 10_000, ''))).settings).toEqual({
    clients: { trustedProxies: ['10.0.0.0/8'], proxyProtocol: [] },
    tls: { minVersion: '1.3' },
  });
});

test("fields that the Service's type lacks are left out, and node ports go by port and protocol", () => {
  const ports = [
    { port: 80, nodePort: 30_080 },
    { port: 80, protocol: 'UDP', nodePort: 30_081 },
  ];
  const service = { loadBalancerClass: 'a.test/lb', externalTrafficPolicy: 'Local', ports };
  const of = (type) => intent(running({ service: { ...service, type } }).world);
  expect(of('NodePort')).toMatchObject({ ports: [{ port: 80, nodePort: 30_080 }] });
  expect(of('NodePort').optional).toEqual({ externalTrafficPolicy: 'Local' });
  expect([of('ClusterIP').optional, of('ClusterIP').ports[0].nodePort]).toEqual([undefined, undefined]);
});

describe('a field that cannot change', () => {
  test.each([
    [{ loadBalancerClass: 'a.test/lb' }, { loadBalancerClass: 'b.test/lb' }, 'from "a.test/lb" to "b.test/lb"'],
    [{ loadBalancerClass: 'a.test/lb' }, {}, 'from "a.test/lb" to none'],
    [{}, { loadBalancerClass: 'b.test/lb' }, 'from none to "b.test/lb"'],
    [{}, { ipFamilies: ['IPv6'] }, 'from "IPv4" to "IPv6"'],
  ])('is reported from %j to %j, while the other changes go through', (before, after, change) => {
    const { world } = running({ service: before });
    world.apply(parameters('web/own', { service: { ...after, externalTrafficPolicy: 'Local' } }));
    expect(intent(world).optional).toEqual({ ...before, externalTrafficPolicy: 'Local' });
    expect(conditionOf(status(world), 'Programmed')).toBe('False Invalid');
    expect(messageOf(status(world), 'Programmed')).toContain(`cannot change ${change}`);
    expect([status(world).addresses[0].value, listener(world).bindPort]).toEqual(['203.0.113.7', 10_000]);
  });

  test("is no fault if a cloud's webhook set it", () => {
    const { world, service } = running({});
    const spec = { ...service.object.spec, loadBalancerClass: 'service.k8s.aws/nlb' };
    world.apply({ ...service, object: { ...service.object, spec } });
    expect(conditionOf(status(world), 'Programmed')).toBe('True Programmed');
  });
});

test('the second family that a dual-stack cluster adds is kept', () => {
  const { world, service } = running({ service: { ipFamilies: ['IPv4'], ipFamilyPolicy: 'PreferDualStack' } });
  const ipFamilies = ['IPv4', 'IPv6'];
  world.apply({ ...service, object: { ...service.object, spec: { ...service.object.spec, ipFamilies } } });
  expect(intent(world).optional).toEqual({ ipFamilies, ipFamilyPolicy: 'PreferDualStack' });
});

const MISTAKES = [
  ['are missing', (world) => world.remove(parameters('web/own', {})), 'GatewayParameters web/own does not exist'],
  ...[
    [{ clients: { trustedProxies: ['ten'] } }, 'clients.trustedProxies[0]'],
    [{ proxy: { image: 'mine' } }, "proxy.image: only a GatewayClass's parameters may set it"],
    [{ proxy: { daemonSet: {} } }, "proxy.daemonSet: only a GatewayClass's parameters may set it"],
    [{ proxy: { mode: 'Dedicated' } }, 'dedicatedProxies.enabled'],
    [{ proxy: { autoscaling: { minReplicas: 3, maxReplicas: 2 } } }, 'minReplicas is above maxReplicas'],
    [{ proxy: { disruptionBudget: { minAvailable: 1, maxUnavailable: 1 } } }, 'has both'],
  ].map(([spec, text]) => [`are ${JSON.stringify(spec)}`, (world) => world.apply(parameters('web/own', spec)), text]),
  ['of the class are missing', (world) => world.apply(classWithParameters('infra/gone')), 'headgate is not accepted'],
];

describe.each(MISTAKES)('when the parameters %s', (_case, slip, text) => {
  const clients = { proxyProtocol: ['10.0.0.0/8'] };

  test('a new Gateway is refused, and gets no Service', () => {
    const world = slip(new World({ exposure: SERVICE_EXPOSURE }).apply(edge, parameters('web/own', {})));
    expect(conditionOf(status(world), 'Accepted')).toBe('False InvalidParameters');
    expect(messageOf(status(world), 'Accepted')).toContain(text);
    expect(world.result().services).toEqual({});
  });

  test('a running one keeps its Service and its settings, even in a replica that starts later', () => {
    const { world, service } = running({ clients });
    const later = new World({ exposure: SERVICE_EXPOSURE }).apply(edge, parameters('web/own', {}), service);
    for (const each of [slip(world), slip(later)]) {
      expect(conditionOf(status(each), 'Accepted')).toBe('False InvalidParameters');
      expect(messageOf(status(each), 'Accepted')).toContain('served with its last valid parameters');
      expect(intent(each)).toEqual({ retained: true });
      expect(listener(each)).toMatchObject({ bindPort: 10_000, settings: { clients } });
      expect(status(each).addresses).toMatchObject([{ value: '203.0.113.7' }]);
    }
  });
});

test('without Services, the process remembers the last valid settings until the Gateway goes', () => {
  const own = parameters('web/own', { tls: { minVersion: '1.3' } });
  const world = new World().apply(edge, own).remove(own);
  expect(listener(world).settings).toEqual({ tls: { minVersion: '1.3' } });
  expect(listener(world.remove(edge).apply(edge))).toBeUndefined();
});

test.each(['{', 'null', '{"clients":{"proxyProtocol":["ten"]}}'])(
  'stored settings of %s are not served with',
  (text) => {
    const { service } = running({});
    service.object.metadata.annotations['headgate.dev/listener-parameters'] = text;
    const world = new World({ exposure: SERVICE_EXPOSURE }).apply(edge, service);
    expect([listener(world), intent(world)]).toEqual([undefined, { retained: true }]);
  },
);

test.each([
  ['class', 'add the namespace'],
  ['infra/gone', 'GatewayParameters infra/gone does not exist'],
])('a class that names the parameters %s says what is wrong', (key, text) => {
  const classStatus = new World().apply(classWithParameters(key)).status('GatewayClass/headgate');
  expect(conditionOf(classStatus, 'Accepted')).toBe('False InvalidParameters');
  expect(messageOf(classStatus, 'Accepted')).toContain(text);
});

test('an affinity too deep to walk is refused like any other mistake', () => {
  const affinity = JSON.parse(`${'{"a":'.repeat(5000)}1${'}'.repeat(5000)}`);
  const own = manifest('GatewayParameters', 'web/own', { spec: {} });
  const object = trim('GatewayParameters', { ...own.object, spec: { proxy: { affinity } } });
  expect(messageOf(status(new World().apply(edge, { ...own, object })), 'Accepted')).toContain('nested more than 64');
});

test('a change of parameters compiles no route', () => {
  const cost = (routes) => {
    const { world } = running({});
    world.apply(...Array.from({ length: routes }, (_, i) => route(`web/r${i}`, [])));
    return world.measure(() => world.apply(parameters('web/own', { tls: { minVersion: '1.3' } }))).transforms;
  };
  expect(cost(50)).toBe(cost(1));
});

test.each([
  ['{"service":', /JSON/],
  ['{"servise":{}}', /servise/],
  ['{"proxy":{"replicas":"two"}}', /proxy\.replicas/],
  ['{"clients":{"trustedProxies":["ten"]}}', /clients\.trustedProxies\[0\]/],
  ['{"proxy":{"mode":"Dedicated"}}', /dedicatedProxies\.enabled/],
])('--gateway-defaults=%s is refused with its cause', (json, cause) => {
  expect(() => parseGatewayDefaults(json, SERVICE_EXPOSURE)).toThrow(cause);
});

describe("the docs' examples", () => {
  const text = readFileSync(new URL('../../../docs/gateway-parameters.md', import.meta.url), 'utf8');
  const [whole, ...specs] = [...text.matchAll(/^```yaml\n(.*?)^```/gms)].map(([, yaml]) => yaml);

  test('give a Gateway its own proxies', () => {
    const { proxies } = new World(dedicatedOptions()).apply(...read(whole)).reconciler;
    expect(proxies.peek('infra/public').Deployment.spec.replicas).toBe(3);
  });

  test('for each platform are valid for a class', () => {
    const accepted = specs.map((spec) => {
      const manifests = [classWithParameters('infra/class'), parameters('infra/class', load(spec))];
      return conditionOf(new World(dedicatedOptions()).apply(...manifests).status('GatewayClass/headgate'), 'Accepted');
    });
    expect(accepted).toEqual(Array(4).fill('True Accepted'));
  });
});
