import { describe, expect, test } from 'vitest';
import { createAuthority } from '../../support/certificates.ts';
import { gateway, grant, HTTP, https, route, secret, service, slice } from './builders.ts';
import { conditionOf, manifest, World } from './world.ts';

const ca = await createAuthority();
const pair = await ca.issue({ hosts: ['site.test'] });
const APP = { name: 'app', port: 80 };

const parents = (world) => world.status('HTTPRoute/web/shop')?.parents;
const backend = (world) => world.result().routes['HTTPRoute/web/shop'].rules[0].backends[0];
const listenerStatus = (world) => world.status('Gateway/web/edge').listeners[0];
const listenerTls = (world) => world.result().listeners['web/edge/https'].tls;

describe('routes', () => {
  test('our status entry follows the parentRef, and goes when that names no Gateway of ours', () => {
    const world = new World().apply(gateway('web/a'), gateway('web/b', [{ ...HTTP, port: 81 }]));
    const namesAfterMoveTo = (name) => {
      world.apply(route('web/shop', [], { parentRefs: [{ name }] }));
      return parents(world)?.map(({ parentRef }) => parentRef.name);
    };
    expect(namesAfterMoveTo('a')).toEqual(['a']);
    expect(namesAfterMoveTo('b')).toEqual(['b']);
    expect(world.status('Gateway/web/a').listeners[0].attachedRoutes).toBe(0);
    expect(namesAfterMoveTo('absent')).toBeUndefined();
    expect(world.result().routes).toEqual({});
  });

  test("a change of weight moves every condition's observedGeneration and nothing else in status", () => {
    const world = new World().apply(gateway('web/edge'), service('web/app'), route('web/shop', [APP]));
    const before = parents(world)[0].conditions;
    world.apply(route('web/shop', [{ ...APP, weight: 5 }], {}, { generation: 2 }));
    expect(parents(world)[0].conditions).toEqual(before.map((each) => ({ ...each, observedGeneration: 2 })));
  });

  test('a refused route is accepted once its namespace gets the label that the listener selects', () => {
    const allowedRoutes = { namespaces: { from: 'Selector', selector: { matchLabels: { edge: 'allowed' } } } };
    const world = new World().apply(gateway('web/edge', [{ ...HTTP, allowedRoutes }]), route('web/shop', []));
    expect(conditionOf(parents(world)[0], 'Accepted')).toBe('False NotAllowedByListeners');
    world.apply(manifest('Namespace', 'web', {}, { labels: { edge: 'allowed' } }));
    expect(conditionOf(parents(world)[0], 'Accepted')).toBe('True Accepted');
  });

  test('a backend fails while its ReferenceGrant is gone, and serves again when it is back', () => {
    const permit = grant('api/permit', 'HTTPRoute', 'web', 'Service');
    const world = new World().apply(gateway('web/edge'), service('api/app'), permit);
    const healthy = world.apply(route('web/shop', [{ ...APP, namespace: 'api' }])).result();
    expect(backend(world).state).toBe('resolved');

    world.remove(permit);
    expect(backend(world)).toMatchObject({ state: 'invalid', reason: 'RefNotPermitted' });
    expect(conditionOf(parents(world)[0], 'ResolvedRefs')).toBe('False RefNotPermitted');
    expect(world.result().upstreams).toEqual({});
    expect(world.apply(permit).result()).toEqual(healthy);
  });

  test('a grant for another kind, namespace or target permits nothing', () => {
    const world = new World().apply(
      gateway('web/edge'),
      service('api/app'),
      route('web/shop', [{ ...APP, namespace: 'api' }]),
      grant('api/kind', 'GRPCRoute', 'web', 'Service'),
      grant('api/source', 'HTTPRoute', 'blog', 'Service'),
      grant('api/target', 'HTTPRoute', 'web', 'Secret'),
      grant('web/place', 'HTTPRoute', 'web', 'Service'),
    );
    expect(backend(world).reason).toBe('RefNotPermitted');
  });

  test('a terminating endpoint is used only until a ready one appears', () => {
    const leaving = { addresses: ['10.0.0.1'], conditions: { ready: false, serving: true, terminating: true } };
    const world = new World().apply(gateway('web/edge'), service('web/app'), route('web/shop', [APP]));
    const hostsWith = (endpoints) =>
      world
        .apply(slice('web/app', endpoints))
        .result()
        .upstreams[backend(world).target.upstream].endpoints.map(({ host }) => host);
    expect(hostsWith([leaving])).toEqual(['10.0.0.1']);
    expect(hostsWith([leaving, { addresses: ['10.0.0.2'] }])).toEqual(['10.0.0.2']);
    expect(hostsWith([])).toEqual([]);
    expect(conditionOf(parents(world)[0], 'ResolvedRefs')).toBe('True ResolvedRefs');
  });

  test('a message about more bad refs than fit counts the rest', () => {
    const backendRefs = Array.from({ length: 16 }, (_, index) => ({ name: `${'x'.repeat(200)}${index}`, port: 80 }));
    const world = new World().apply(
      gateway('web/edge'),
      route('web/shop', [], { rules: Array(16).fill({ backendRefs }) }),
    );
    const { message } = parents(world)[0].conditions.find(({ type }) => type === 'ResolvedRefs');
    expect(message.length).toBeLessThan(32_768);
    expect(message.match(/does not exist/g).length + Number(message.match(/and (\d+) more$/)[1])).toBe(256);
  });
});

describe('certificates', () => {
  test('a Secret that arrives late or is rotated changes its listener and no route', async () => {
    const world = new World().apply(gateway('web/edge', [https('https', { name: 'site' })]), route('web/shop', []));
    expect(conditionOf(listenerStatus(world), 'ResolvedRefs')).toBe('False InvalidCertificateRef');
    expect(listenerStatus(world).attachedRoutes).toBe(1);
    expect(listenerTls(world)).toEqual({ mode: 'refuse' });

    world.apply(secret('web/site', pair));
    expect(conditionOf(listenerStatus(world), 'Programmed')).toBe('True Programmed');

    const renewed = await ca.issue({ hosts: ['site.test'] });
    expect(world.measure(() => world.apply(secret('web/site', renewed))).changed).toEqual(['listeners web/edge/https']);
    expect(listenerTls(world).keyPairs).toEqual([{ certificate: renewed.cert, key: renewed.key, secret: 'web/site' }]);
  });

  test('a Secret in another namespace is read only while a grant allows it', () => {
    const permit = grant('vault/permit', 'Gateway', 'web', 'Secret');
    const world = new World();
    const wanted = new Set();
    world.store.Secret.onDemand({ wanted: (key) => wanted.add(key), released: (key) => wanted.delete(key) });
    world.apply(
      secret('vault/site', pair),
      gateway('web/edge', [https('https', { name: 'site', namespace: 'vault' })]),
    );
    const state = () => [conditionOf(listenerStatus(world), 'ResolvedRefs'), listenerTls(world).mode, [...wanted]];

    expect(state()).toEqual(['False RefNotPermitted', 'refuse', []]);
    world.apply(permit);
    expect(state()).toEqual(['True ResolvedRefs', 'terminate', ['vault/site']]);
    world.remove(permit);
    expect(state()).toEqual(['False RefNotPermitted', 'refuse', []]);
  });

  test.each([
    ['rsa', 'pkcs1'],
    ['rsa', 'pkcs8'],
    ['p256', 'sec1'],
    ['p256', 'pkcs8'],
  ])('a chain with an intermediate and a %s key in %s reaches the table as given', async (algorithm, keyForm) => {
    const chain = await (await ca.intermediate()).issue({ hosts: ['site.test'], algorithm, keyForm });
    const world = new World().apply(gateway('web/edge', [https('https', { name: 'site' })]), secret('web/site', chain));
    expect(listenerTls(world).keyPairs).toEqual([{ certificate: chain.cert, key: chain.key, secret: 'web/site' }]);
  });

  test('a chain whose intermediate is corrupt is refused before the proxy sees it', () => {
    const cert = `${pair.cert}-----BEGIN CERTIFICATE-----\naGk=\n-----END CERTIFICATE-----\n`;
    const world = new World().apply(gateway('web/edge', [https('https', { name: 'site' })]));
    world.apply(secret('web/site', { ...pair, cert }));
    expect(conditionOf(listenerStatus(world), 'ResolvedRefs')).toBe('False InvalidCertificateRef');
  });
});

describe('GatewayClass', () => {
  test.each([
    ['v1.2.0', 'True SupportedVersion'],
    ['v1.7.0-rc.1', 'True SupportedVersion'],
    ['v1.7.9', 'True SupportedVersion'],
    ['v1.1.1', 'False UnsupportedVersion'],
    ['v1.8.0-rc.1', 'False UnsupportedVersion'],
    ['latest', 'False UnsupportedVersion'],
    [undefined, 'False UnsupportedVersion'],
  ])('bundle version %s gives %s, and the class stays accepted', (version, expected) => {
    const annotations = version && { 'gateway.networking.k8s.io/bundle-version': version };
    const name = 'httproutes.gateway.networking.k8s.io';
    const share = new World()
      .apply(manifest('CustomResourceDefinition', name, {}, { annotations }))
      .status('GatewayClass/headgate');
    expect([conditionOf(share, 'SupportedVersion'), conditionOf(share, 'Accepted')]).toEqual([
      expected,
      'True Accepted',
    ]);
  });

  test('supportedFeatures is sorted, and fits the 64 entries that the CRD allows', () => {
    const names = new World().status('GatewayClass/headgate').supportedFeatures.map(({ name }) => name);
    expect(names).toEqual([...new Set(names)].sort());
    expect(names).toContain('HTTPRoute');
    expect(names.length).toBeLessThanOrEqual(64);
  });
});
