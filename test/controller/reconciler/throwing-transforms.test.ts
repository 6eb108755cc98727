// A getter that throws stands in for a bug in the code that reads the field.
import { describe, expect, test } from 'vitest';
import { Source } from '../../../src/controller/engine/collection.ts';
import { CONTROLLER_NAME } from '../../../src/controller/resources/names.ts';
import { explain } from '../../../src/inspect/explain/explain.ts';
import { gateway, HTTP, provisioned, route, service, slice } from './builders.ts';
import { conditionOf, manifest, SERVICE_EXPOSURE, World } from './world.ts';

/** Makes reading one field of a manifest throw. The getter is not enumerable, so the store's comparison skips it. */
function throwingAt(source, pick, field) {
  Object.defineProperty(pick(source.object), field, {
    enumerable: false,
    get() {
      throw new Error('a bug');
    },
  });
  return source;
}

function start(options?) {
  const world = new World(options);
  const failed = [];
  world.onError = (_error, stage) => failed.push(stage);
  return { world, failed };
}

/** The route that takes a URL, and the status if it fails. */
function answer({ store, reconciler }, url) {
  const [{ hit, miss }] = explain({ store, ...reconciler }, { url }).answers;
  return hit ? [hit.route.name, hit.rule.fault?.answer].filter(Boolean).join(' ') : miss.answer;
}

const toApp = [{ name: 'app', port: 80 }];
const app = [service('web/app'), slice('web/app', [{ addresses: ['10.0.0.1'] }])];
const wide = route('web/wide', toApp);

describe('a route', () => {
  const admin = (generation = 1) => {
    const rules = [{ matches: [{ path: { value: '/admin' } }], backendRefs: toApp }];
    const made = route('web/admin', [], { hostnames: ['shop.test'], rules });
    made.object.metadata.generation = generation;
    return made;
  };
  const broken = (field, generation?) => throwingAt(admin(generation), ({ spec }) => spec.rules[0], field);
  const answers = (world) => ['shop.test/admin', 'shop.test/', 'other.test/admin'].map((url) => answer(world, url));
  const accepted = (world) => conditionOf(world.status('HTTPRoute/web/admin').parents[0], 'Accepted');

  test('keeps serving its last good version, and is removed when it is deleted', () => {
    const { world, failed } = start();
    const before = world.apply(gateway('web/edge'), ...app, wide, admin()).result();
    expect(world.apply(broken('filters', 2)).result()).toEqual(before);
    expect(failed).toEqual(['HTTPRoutes']);
    expect(answers(world)).toEqual(['admin', 'wide', 'wide']);
    expect(answers(world.remove(admin()))).toEqual(['wide', 'wide', 'wide']);
  });

  test('with no last good version answers 500 for its own matches, says why, and recovers', () => {
    const { world } = start();
    world.apply(gateway('web/edge'), ...app, wide, broken('filters'));
    expect(answers(world)).toEqual(['admin 500', 'wide', 'wide']);
    expect(accepted(world)).toBe('False InternalError');
    expect(answers(world.apply(admin(2)))).toEqual(['admin', 'wide', 'wide']);
    expect(accepted(world)).toBe('True Accepted');
  });

  test('whose matches cannot be read answers 500 for its hostnames', () => {
    const { world } = start();
    world.apply(gateway('web/edge'), ...app, wide, broken('matches'));
    expect(answers(world)).toEqual(['admin 500', 'admin 500', 'wide']);
  });

  test.each([
    ['parentRefs', ['admin 500', 'wide', 'wide']],
    ['useDefaultGateways', ['admin 500', 'wide', 'wide']],
    ['hostnames', ['admin 500', 'wide', 'admin 500']],
  ])('whose %s cannot be read still fails its matches', (field, expected) => {
    const { world } = start();
    world.apply(
      gateway('web/edge'),
      ...app,
      wide,
      throwingAt(admin(), ({ spec }) => spec, field),
    );
    expect(answers(world)).toEqual(expected);
    expect(accepted(world)).toBe('False InternalError');
  });

  test('whose parents cannot be read gets no listener that refuses its namespace', () => {
    const { world, failed } = start();
    world.apply(
      gateway('web/edge'),
      ...app,
      wide,
      throwingAt(route('other/a', toApp), ({ spec }) => spec, 'parentRefs'),
    );
    expect([failed, Object.keys(world.result().routes)]).toEqual([['HTTPRoutes'], ['HTTPRoute/web/wide']]);
  });

  test('that failed from the start attaches when its Gateway appears', () => {
    const { world } = start();
    world.apply(...app, wide, broken('filters')).apply(gateway('web/edge'));
    expect(answer(world, 'shop.test/admin')).toBe('admin 500');
  });
});

test("a ListenerSet that fails from the start keeps its hostname from the Gateway's wider listener", () => {
  const { world } = start();
  const listeners = [{ ...HTTP, hostname: 'shop.test' }];
  const set = manifest('ListenerSet', 'web/extra', { spec: { parentRef: { name: 'edge' }, listeners } });
  world.apply(
    gateway('web/edge', [HTTP], { allowedListeners: { namespaces: { from: 'Same' } } }),
    throwingAt(set, ({ spec }) => spec.listeners[0], 'filters'),
    ...app,
    wide,
  );
  expect([answer(world, 'shop.test'), answer(world, 'other.test')]).toEqual(['404', 'wide']);
  expect(conditionOf(world.status('ListenerSet/web/extra').listeners[0], 'Accepted')).toBe('False InternalError');
});

test('a ListenerSet that cannot be admitted keeps its hostname, and serves nothing', () => {
  const { world, failed } = start();
  const listeners = [{ ...HTTP, hostname: 'shop.test' }];
  const edge = gateway('web/edge', [HTTP], { allowedListeners: { namespaces: { from: 'Same' } } });
  world.apply(
    throwingAt(edge, ({ spec }) => spec.allowedListeners, 'namespaces'),
    manifest('ListenerSet', 'web/extra', { spec: { parentRef: { name: 'edge' }, listeners } }),
    route('web/inner', toApp, { parentRefs: [{ kind: 'ListenerSet', name: 'extra' }] }),
    ...app,
    wide,
  );
  expect(failed).toEqual(['listener sets']);
  expect([answer(world, 'shop.test'), answer(world, 'other.test')]).toEqual(['404', 'wide']);
  expect(conditionOf(world.status('ListenerSet/web/extra').listeners[0], 'Accepted')).toBe('False InternalError');
});

test("a ReferenceGrant that cannot be indexed is reported, and other objects' traffic flows", () => {
  const { world, failed } = start();
  const grant = manifest('ReferenceGrant', 'web/grant', {
    spec: { from: [{ group: '', kind: 'HTTPRoute', namespace: 'other' }], to: [{ group: '', kind: 'Service' }] },
  });
  world.apply(
    throwingAt(grant, ({ spec }) => spec, 'from'),
    gateway('web/edge'),
    ...app,
    wide,
  );
  expect([failed, answer(world, 'shop.test')]).toEqual([['index'], 'wide']);
});

test('a Script that fails from the start fails the requests for its hostnames, and is not skipped', () => {
  const namespaces = ['web'];
  namespaces.includes = () => {
    throw new Error('a bug');
  };
  const { world } = start({ scripts: { namespaces, settings: new Source() } });
  const script = manifest('Script', 'web/guard', { spec: { source: 'ngx.exit(403)', hostnames: ['shop.test'] } });
  world.apply(gateway('web/edge'), ...app, wide, script);
  expect([answer(world, 'shop.test'), answer(world, 'other.test')]).toEqual(['wide 500', 'wide']);
  expect(conditionOf(world.status('Script/web/guard'), 'Accepted')).toBe('False InternalError');
});

describe("a Gateway's Service", () => {
  const services = (world) => Object.values(world.result().services);
  const [desired] = services(new World({ exposure: SERVICE_EXPOSURE }).apply(gateway('web/edge')));
  const existing = provisioned(desired, 10_000, '203.0.113.7');
  const retained = { retained: true };

  describe.each([
    ['gateways', ({ spec }) => spec, 'infrastructure', retained],
    ['gateway owners', ({ spec }) => spec, 'defaultScope', retained],
    ['gateway TLS', ({ spec }) => spec, 'tls', retained],
    ['listener drafts', ({ spec }) => spec.listeners[0], 'filters', desired],
    ['service plans', ({ spec }) => spec.infrastructure, 'labels', retained],
  ])('when the stage "%s" throws', (stage, pick, field, atStart) => {
    const broken = () =>
      throwingAt(gateway('web/edge', [HTTP], { infrastructure: {} }, { labels: { edited: 'yes' } }), pick, field);

    test('stays as it was', () => {
      const { world, failed } = start({ exposure: SERVICE_EXPOSURE });
      world.apply(gateway('web/edge'), existing).apply(broken());
      expect(failed).toContain(stage);
      expect(services(world)).toEqual([desired]);
    });

    test('is kept after a restart, until the Gateway is deleted', () => {
      const { world, failed } = start({ exposure: SERVICE_EXPOSURE });
      world.apply(broken(), existing);
      expect(failed).toContain(stage);
      expect(services(world)).toEqual([atStart]);
      expect(services(world.remove(broken()))).toEqual([]);
    });
  });

  test('is kept if its GatewayClass fails from the start, and released if the class is not ours', () => {
    const { world, failed } = start({ exposure: SERVICE_EXPOSURE });
    const gatewayClass = (controllerName) => manifest('GatewayClass', 'second', { spec: { controllerName } });
    const broken = throwingAt(gatewayClass(CONTROLLER_NAME), ({ spec }) => spec, 'parametersRef');
    world.apply(broken, gateway('web/edge', [HTTP], { gatewayClassName: 'second' }), existing);
    expect([failed, services(world)]).toEqual([['classes'], [retained]]);
    expect(services(world.apply(gatewayClass('example.com/other')))).toEqual([]);
  });
});
