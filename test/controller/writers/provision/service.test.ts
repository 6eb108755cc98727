import { describe, expect, test } from 'vitest';
import { mergeService } from '../../../../src/controller/writers/provision/service.ts';
import { TargetPorts } from '../../../../src/controller/writers/provision/target-ports.ts';

const SELECTOR = { app: 'headgate' };
const tcp = (port) => ({ name: `tcp-${port}`, port, protocol: 'TCP' });

function desired(name, { labels, annotations, ...rest } = {}) {
  return {
    name,
    type: 'LoadBalancer',
    labels: { 'app.kubernetes.io/managed-by': 'headgate', ...labels },
    annotations: { 'headgate.dev/gateway': `web/${name}`, ...annotations },
    ports: [tcp(80)],
    ...rest,
  };
}

function live(name, targetPort, creationTimestamp = '2026-01-01T00:00:00Z') {
  return { metadata: { name, creationTimestamp }, spec: { ports: [{ ...tcp(80), targetPort }] } };
}

describe('a generated Service', () => {
  test('has no owner that could take it along, and needs no second write', () => {
    const service = mergeService(undefined, desired('a'), SELECTOR, [10_000]);
    expect(service.metadata.ownerReferences).toBeUndefined();
    expect(service.spec).toEqual({
      type: 'LoadBalancer',
      selector: SELECTOR,
      ports: [{ ...tcp(80), targetPort: 10_000 }],
    });
    expect(mergeService(service, desired('a'), SELECTOR, [10_000])).toEqual(service);
  });

  test("loses the labels and annotations that we no longer want, and keeps other tools'", () => {
    const first = desired('a', { labels: { tier: 'edge' }, annotations: { 'lb/size': 'large' } });
    const service = mergeService(undefined, first, SELECTOR, [10_000]);
    service.metadata.labels.team = 'theirs';
    service.metadata.annotations['dns/name'] = 'theirs';
    const { labels, annotations } = mergeService(service, desired('a'), SELECTOR, [10_000]).metadata;
    expect(labels).toEqual({ 'app.kubernetes.io/managed-by': 'headgate', team: 'theirs' });
    expect(annotations['dns/name']).toBe('theirs');
    expect(annotations).not.toHaveProperty(['lb/size']);
  });

  test('keeps the node port of a port that stays, unless its type has none', () => {
    const service = mergeService(undefined, desired('a'), SELECTOR, [10_000]);
    service.spec.ports[0].nodePort = 31_000;
    const nodePorts = (changes) =>
      mergeService(service, desired('a', changes), SELECTOR, [1, 2]).spec.ports.map((port) => port.nodePort);
    expect(nodePorts({ ports: [tcp(443), tcp(80)] })).toEqual([undefined, 31_000]);
    expect(nodePorts({ type: 'ClusterIP' })).toEqual([undefined]);
  });

  test('loses a GatewayClass as its owner, and keeps its other owners', () => {
    const service = mergeService(undefined, desired('a'), SELECTOR, [10_000]);
    service.metadata.ownerReferences = [
      { kind: 'GatewayClass', uid: 'class' },
      { kind: 'ConfigMap', uid: 'theirs' },
    ];
    const owners = mergeService(service, desired('a'), SELECTOR, [10_000]).metadata.ownerReferences;
    expect(owners.map(({ uid }) => uid)).toEqual(['theirs']);
  });

  test('loses the optional fields that we no longer want, and keeps those that another tool set', () => {
    const first = desired('a', { optional: { loadBalancerSourceRanges: ['10.0.0.0/8'] } });
    const service = mergeService(undefined, first, SELECTOR, [10_000]);
    service.spec.externalTrafficPolicy = 'Local';
    expect(mergeService(service, first, SELECTOR, [10_000])).toEqual(service);
    const { spec, metadata } = mergeService(service, desired('a'), SELECTOR, [10_000]);
    expect([spec.loadBalancerSourceRanges, spec.externalTrafficPolicy]).toEqual([undefined, 'Local']);
    expect(metadata.annotations).not.toHaveProperty(['headgate.dev/managed-fields']);
  });
});

describe('target ports', () => {
  test('stay as the Service records them when a listener is added', () => {
    const ports = new TargetPorts([]);
    const service = live('a', 12_345);
    ports.update('a', undefined, service);
    const [added, kept] = ports.assign(desired('a', { ports: [tcp(443), tcp(80)] }), service);
    expect(kept).toBe(12_345);
    expect(added).not.toBe(12_345);
  });

  test("are never given twice, even before the Services exist, and never the process's own", () => {
    const ports = new TargetPorts([101], { first: 100, last: 103 });
    const given = ['a', 'b', 'c'].flatMap((name) => ports.assign(desired(name), undefined));
    expect(given.sort()).toEqual([100, 102, 103]);
    expect(() => ports.assign(desired('d'), undefined)).toThrow('no target port is free in 100-103');
  });

  test('stay reserved for a while before another Gateway gets them', () => {
    let now = 0;
    const ports = new TargetPorts([], { first: 100, last: 100 }, () => now);
    ports.update('a', undefined, live('a', 100));
    ports.update('a', live('a', 100), undefined);
    expect(() => ports.assign(desired('b'), undefined)).toThrow('no target port is free');
    now += 11 * 60_000;
    expect(ports.assign(desired('b'), undefined)).toEqual([100]);
  });

  test('stay with the older of two Services that hold one', () => {
    const ports = new TargetPorts([]);
    const older = live('z', 12_345);
    const younger = live('a', 12_345, '2026-06-01T00:00:00Z');
    ports.update('a', undefined, younger);
    expect(ports.update('z', undefined, older)).toEqual(['a']);
    expect(ports.assign(desired('z'), older)).toEqual([12_345]);
    expect(ports.assign(desired('a'), younger)).not.toEqual([12_345]);
  });

  test.each([9090, 'metrics'])('are replaced when edited to %s', (targetPort) => {
    const [port] = new TargetPorts([]).assign(desired('a'), live('a', targetPort));
    expect(port).toBeGreaterThanOrEqual(10_000);
    expect(port).toBeLessThanOrEqual(29_999);
  });
});
