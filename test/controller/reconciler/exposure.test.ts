import { expect, test } from 'vitest';
import { gateway, HTTP, provisioned } from './builders.ts';
import { conditionOf, SERVICE_EXPOSURE, World } from './world.ts';

const desiredFor = (world, key) =>
  Object.values(world.result().services).find(({ annotations }) => annotations['headgate.dev/gateway'] === key);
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

test.each([
  ['parameters', [HTTP], { infrastructure: { parametersRef: { group: 'example.com', kind: 'Tuning', name: 'x' } } }],
  ['protocol', [{ ...HTTP, protocol: 'HTPP' }], {}],
])('a mistake in its %s stops a Gateway but does not release its load balancer', (_field, listeners, spec) => {
  const world = exposed();
  const before = desiredFor(world, 'web/edge');
  world.apply(gateway('web/edge', listeners, spec));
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
])('addresses %j give %s and %s', (addresses, programmed, assigned, expected) => {
  const world = exposed({ addresses });
  expect([conditionOf(edge(world), 'Programmed'), conditionOf(edge(world), 'AddressesAssigned')]).toEqual([
    programmed,
    assigned,
  ]);
  expect((edge(world).addresses ?? []).map(({ value, routability }) => `${value} ${routability}`)).toEqual(expected);
  expect(Object.keys(bindPorts(world))).toHaveLength(expected.length > 0 ? 1 : 0);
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
