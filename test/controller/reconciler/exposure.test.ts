import { describe, expect, test } from 'vitest';
import { Source } from '../../../src/controller/engine/collection.ts';
import { gateway, HTTP, provisioned } from './builders.ts';
import { conditionOf, manifest, messageOf, SERVICE_EXPOSURE, World } from './world.ts';

const desiredFor = (world, key) =>
  Object.values(world.result().services).find(({ annotations }) => annotations?.['headgate.dev/gateway'] === key);
const bindPorts = (world) =>
  Object.fromEntries(Object.entries(world.result().listeners).map(([key, { bindPort }]) => [key, bindPort]));
const edge = (world) => world.status('Gateway/web/edge');

/** A Gateway whose Service has been made, with 203.0.113.7 from its load balancer. */
function exposed(spec = {}, exposure = {}) {
  const world = new World({ exposure: { ...SERVICE_EXPOSURE, ...exposure } }).apply(gateway('web/edge', [HTTP], spec));
  return world.apply(provisioned(desiredFor(world, 'web/edge'), 10_000, '203.0.113.7'));
}

test("a listener binds its Service's target port, and the Gateway takes the load balancer's address", () => {
  const world = exposed();
  expect(world.result().listeners['web/edge/http']).toMatchObject({ port: 80, bindPort: 10_000 });
  expect(edge(world).addresses).toEqual([{ type: 'IPAddress', value: '203.0.113.7', routability: '' }]);
  expect(conditionOf(edge(world), 'Programmed')).toBe('True Programmed');
});

test('without a load balancer the Gateway reports its cluster address', () => {
  const { addresses } = edge(exposed({}, { serviceType: 'NodePort' }));
  expect(addresses).toEqual([{ type: 'IPAddress', value: '10.96.0.10', routability: 'Cluster' }]);
});

test('a new port waits for the Service while the old one keeps serving', () => {
  const world = exposed().apply(gateway('web/edge', [HTTP, { ...HTTP, name: 'alt', port: 81 }]));
  expect(bindPorts(world)).toEqual({ 'web/edge/http': 10_000 });
  expect(conditionOf(edge(world), 'Programmed')).toBe('False Pending');
  expect(desiredFor(world, 'web/edge').ports.map(({ port }) => port)).toEqual([80, 81]);
});

test('of two Services with one target port, the older keeps it', () => {
  const world = new World({ exposure: SERVICE_EXPOSURE }).apply(gateway('web/a'), gateway('web/b'));
  const made = (key, creationTimestamp) => provisioned(desiredFor(world, key), 10_000, '', { creationTimestamp });
  const older = made('web/b', '2025-01-01T00:00:00Z');
  expect(bindPorts(world.apply(made('web/a', '2025-01-02T00:00:00Z'), older))).toEqual({ 'web/b/http': 10_000 });
  expect(bindPorts(world.remove(older))).toEqual({ 'web/a/http': 10_000 });
});

test("a Service with the right name but without Headgate's label is not trusted", () => {
  const world = new World({ exposure: SERVICE_EXPOSURE }).apply(gateway('web/edge'));
  world.apply(provisioned(desiredFor(world, 'web/edge'), 10_000, '203.0.113.7', { labels: {} }));
  expect(bindPorts(world)).toEqual({});
});

test('long and look-alike Gateway names give valid, distinct Service names and labels', () => {
  const keys = [`web/${'a'.repeat(252)}b`, `web/${'a'.repeat(252)}c`, 'a-b/c', 'a/b-c', 'a/b.c'];
  const world = new World({ exposure: SERVICE_EXPOSURE }).apply(...keys.map((key) => gateway(key)));
  const services = Object.values(world.result().services);
  expect(services).toHaveLength(keys.length);
  for (const { name, labels } of services) {
    expect(name).toMatch(/^[a-z][a-z0-9-]{0,61}[a-z0-9]$/);
    for (const value of Object.values(labels)) expect(value).toMatch(/^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$/);
  }
});

test('a mistake in its protocol stops a Gateway but does not release its load balancer', () => {
  const world = exposed();
  const before = desiredFor(world, 'web/edge');
  world.apply(gateway('web/edge', [{ ...HTTP, protocol: 'HTPP' }]));
  expect(bindPorts(world)).toEqual({});
  expect(desiredFor(world, 'web/edge')).toEqual(before);
});

test.each([
  [[{ value: '203.0.113.7' }], 'True Programmed', 'True AddressesAssigned', ['203.0.113.7 ']],
  [[{ type: 'IPAddress' }], 'True Programmed', 'True AddressesAssigned', ['203.0.113.7 ']],
  [[{ value: '203.0.113.8' }], 'False AddressNotUsable', 'False NotAssigned', []],
  [
    [{ value: '203.0.113.8' }, { value: '203.0.113.7' }],
    'False AddressNotUsable',
    'False PartiallyAssigned',
    ['203.0.113.7 '],
  ],
  [[{ type: 'Hostname' }], 'False AddressNotAssigned', 'False NotAssigned', []],
  [[{ routability: 'Cluster' }], 'True Programmed', 'True AddressesAssigned', ['10.96.0.10 Cluster']],
  [
    [{ routability: 'Cluster' }, { routability: 'example.com/wan' }],
    'True Programmed',
    'False PartiallyAssigned',
    ['10.96.0.10 Cluster'],
  ],
  [
    [{ routability: 'testing.x-k8s.io/sentinel' }, {}],
    'True Programmed',
    'True AddressesAssigned',
    ['10.96.0.10 testing.x-k8s.io/sentinel', '203.0.113.7 '],
  ],
])('addresses %j give %s and %s, and close no port', (addresses, programmed, assigned, expected) => {
  const world = exposed({ addresses });
  expect([conditionOf(edge(world), 'Programmed'), conditionOf(edge(world), 'AddressesAssigned')]).toEqual([
    programmed,
    assigned,
  ]);
  expect((edge(world).addresses ?? []).map(({ value, routability }) => `${value} ${routability}`)).toEqual(expected);
  expect(bindPorts(world)).toEqual({ 'web/edge/http': 10_000 });
});

test.each([
  ['is blank', []],
  ['has a hostname instead', [{ hostname: 'lb.example.com' }]],
])("while the load balancer's status %s, a Gateway that asks for an IP keeps serving", (_case, ingress) => {
  const world = exposed({ addresses: [{ value: '203.0.113.7' }] });
  const service = provisioned(desiredFor(world, 'web/edge'), 10_000, '');
  service.object.status.loadBalancer.ingress = ingress;
  expect(conditionOf(edge(world.apply(service)), 'Programmed')).toBe('False AddressNotUsable');
  expect(bindPorts(world)).toEqual({ 'web/edge/http': 10_000 });
});

test('a Gateway that asks only for a routability that we lack is not served on the address that it had', () => {
  const world = exposed().apply(gateway('web/edge', [HTTP], { addresses: [{ routability: 'example.com/wan' }] }));
  expect(bindPorts(world)).toEqual({});
});

test('a Service that the API server refuses is reported, while its ports keep serving', () => {
  const refusals = new Source();
  const world = exposed({}, { refusals });
  refusals.set(Object.keys(world.result().services)[0], 'patch services: 422 "10.0.0/8" is not a CIDR');
  expect(conditionOf(edge(world.apply()), 'Programmed')).toBe('False Invalid');
  expect(messageOf(edge(world), 'Programmed')).toMatch(/cannot be written: .*is not a CIDR/);
  expect(bindPorts(world)).toEqual({ 'web/edge/http': 10_000 });
});

test("a load balancer's error for one port is reported on that listener alone", () => {
  const world = exposed().apply(gateway('web/edge', [HTTP, { name: 'dns', port: 80, protocol: 'UDP' }]));
  const service = provisioned(desiredFor(world, 'web/edge'), 10_000, '203.0.113.7');
  service.object.status.loadBalancer.ingress[0].ports = [
    { port: 80, protocol: 'TCP' },
    { port: 80, protocol: 'UDP', error: 'MixedProtocolNotSupported' },
  ];
  const { listeners } = edge(world.apply(service));
  expect(listeners.map((it) => conditionOf(it, 'Accepted'))).toEqual(['True Accepted', 'False PortUnavailable']);
  expect(messageOf(listeners[1], 'Accepted')).toContain('MixedProtocolNotSupported');
  expect(Object.keys(bindPorts(world))).toHaveLength(2);
});

test.each([
  [['2001:db8::1'], { ipFamilies: ['IPv6'], ipFamilyPolicy: 'SingleStack' }],
  [['2001:db8::1', '203.0.113.7'], { ipFamilies: ['IPv6', 'IPv4'], ipFamilyPolicy: 'RequireDualStack' }],
])('a new Service for %j has those families', (values, fields) => {
  const addresses = values.map((value) => ({ value }));
  const world = new World({ exposure: SERVICE_EXPOSURE }).apply(gateway('web/edge', [HTTP], { addresses }));
  expect(desiredFor(world, 'web/edge').optional).toEqual(fields);
});

test('an IPv4 Service gains IPv6 when that is asked for, and keeps its first family', () => {
  const world = exposed().apply(gateway('web/edge', [HTTP], { addresses: [{ value: '2001:db8::1' }] }));
  expect(desiredFor(world, 'web/edge').optional).toEqual({ ipFamilyPolicy: 'PreferDualStack' });
});

test('another cluster address is reported, since it would cost a load balancer its address', () => {
  const addresses = [{}, { routability: 'Cluster', value: '10.96.0.99' }];
  const world = exposed().apply(gateway('web/edge', [HTTP], { addresses }));
  expect(desiredFor(world, 'web/edge').clusterIP).toBeUndefined();
  expect(messageOf(edge(world), 'Programmed')).toContain('cannot change from "10.96.0.10" to "10.96.0.99"');
});

test("a Gateway's annotations cannot set those that Headgate reads back", () => {
  const annotations = { 'headgate.dev/retire-after': '2020-01-01', 'headgate.dev/controller': 'a.test/b', kept: 'yes' };
  const { annotations: written } = desiredFor(exposed({ infrastructure: { annotations } }), 'web/edge');
  expect(written).toEqual({ 'headgate.dev/gateway': 'web/edge', kept: 'yes' });
});

describe.each([
  ['is deleted', (world) => world.remove({ kind: 'GatewayClass', key: 'headgate' }), 'headgate'],
  ['is mistyped', (world) => world.apply(gateway('web/edge', [HTTP], { gatewayClassName: 'hedgate' })), 'hedgate'],
])('a running Gateway whose class %s', (_case, slip, name) => {
  test('keeps its Service, address and ports, and says what is wrong', () => {
    const world = slip(exposed());
    expect(Object.values(world.result().services)).toEqual([{ retained: true }]);
    expect(bindPorts(world)).toEqual({ 'web/edge/http': 10_000 });
    expect(edge(world).addresses).toMatchObject([{ value: '203.0.113.7' }]);
    expect(conditionOf(edge(world), 'Accepted')).toBe('False Invalid');
    expect(messageOf(edge(world), 'Accepted')).toContain(`GatewayClass ${name} does not exist`);
  });

  test("is given up once another controller's class has that name", () => {
    const theirs = manifest('GatewayClass', name, { spec: { controllerName: 'example.com/other' } });
    const world = slip(exposed()).apply(theirs);
    expect([world.result().services, bindPorts(world), edge(world)]).toEqual([{}, {}, undefined]);
  });
});

test('a Gateway with an unknown class that never had a Service is left alone', () => {
  const world = new World({ exposure: SERVICE_EXPOSURE }).apply(gateway('web/edge', [HTTP], { gatewayClassName: 'x' }));
  expect([world.result().services, edge(world)]).toEqual([{}, undefined]);
});

test('a socket that the proxy cannot open is reported, and stays in the table for it to try again', () => {
  const world = new World().apply(gateway('web/edge'));
  world.unavailableSockets.set('tcp/80', 'EADDRINUSE');
  const [listener] = edge(world.apply()).listeners;
  expect(conditionOf(listener, 'Accepted')).toBe('False PortUnavailable');
  expect(listener.conditions[0].message).toContain('EADDRINUSE');
  expect(bindPorts(world)).toEqual({ 'web/edge/http': 80 });

  world.unavailableSockets.delete('tcp/80');
  expect(conditionOf(edge(world.apply()), 'Programmed')).toBe('True Programmed');
});
