import { describe, expect, test } from 'vitest';
import { createAuthority } from '../../support/certificates.ts';
import { backendPolicy, backendTrafficPolicy, xBackend, xBackendRef } from '../../support/manifests.ts';
import { gateway, HTTP, https, provisioned, route, secret, service, slice } from './builders.ts';
import { manifest, read, SERVICE_EXPOSURE, World } from './world.ts';

const ca = await createAuthority();
const [pair, renewed] = [await ca.issue(), await ca.issue()];
const APP = { name: 'app', port: 80 };
const stored = (object) => read(JSON.stringify(object))[0];

/** The worst case: all routes share one Gateway, one Service and its policies, and one XBackend. */
function worldOf(routes) {
  const targetRefs = [{ group: '', kind: 'Service', name: 'app' }];
  const validation = { wellKnownCACertificates: 'System', hostname: 'app.test' };
  const world = new World({ exposure: SERVICE_EXPOSURE, allowExternalName: true }).apply(
    gateway('web/edge', [HTTP, https('https', { name: 'site' })]),
    secret('web/site', pair),
    service('web/app'),
    slice('web/app', [{ addresses: ['10.0.0.9'] }]),
    manifest('BackendTLSPolicy', 'web/app', { spec: { targetRefs, validation } }),
    stored(backendPolicy('web/app', { maxRequests: 4 })),
    stored(xBackend('web/api', 'api.test', 443)),
  );
  const { object } = route('web/template', [APP, xBackendRef('api')]);
  for (let index = 0; index < routes; index++) {
    const metadata = { ...object.metadata, name: `r${index}` };
    world.store.HTTPRoute.set(`web/r${index}`, { ...object, metadata });
  }
  world.apply(generatedService(world, '203.0.113.7'));
  expect(world.status('Gateway/web/edge').listeners[0].attachedRoutes).toBe(routes);
  return world;
}

function generatedService(world, ip) {
  const [[, desired]] = world.reconciler.services.entries();
  return provisioned(desired, 10_000, ip);
}

describe('at 10 routes and at 5,000 alike', () => {
  const worlds = [worldOf(10), worldOf(5000)];

  // Each case touches objects of its own, so their order does not matter.
  test.each([
    {
      change: 'a new route',
      act: (world) => world.apply(route('web/new', [APP])),
      transforms: 2,
      changed: ['routes HTTPRoute/web/new', 'statuses HTTPRoute/web/new', 'statuses Gateway/web/edge'],
    },
    {
      change: 'an edited route',
      act: (world) => world.apply(route('web/r1', [{ ...APP, weight: 2 }], {}, { generation: 2 })),
      transforms: 1,
      changed: ['routes HTTPRoute/web/r1', 'statuses HTTPRoute/web/r1'],
    },
    {
      change: 'a deleted route',
      act: (world) => world.remove({ kind: 'HTTPRoute', key: 'web/r2' }),
      transforms: 1,
      changed: ['routes HTTPRoute/web/r2', 'statuses HTTPRoute/web/r2', 'statuses Gateway/web/edge'],
    },
    {
      change: "another controller's route",
      act: (world) => world.apply(route('web/foreign', [APP], { parentRefs: [{ name: 'theirs' }] })),
      transforms: 1,
      changed: [],
    },
    {
      change: 'a new Pod',
      act: (world) => world.apply(slice('web/app', [{ addresses: ['10.0.0.1'] }])),
      transforms: 1,
      changed: ['upstreams Service/web/app/80/TCP'],
    },
    {
      change: 'a hint on an endpoint',
      act: (world) =>
        world.apply(slice('web/app', [{ addresses: ['10.0.0.1'], hints: { forZones: [{ name: 'a' }] } }])),
      transforms: 1,
      changed: ['upstreams Service/web/app/80/TCP'],
    },
    {
      change: 'an edited BackendPolicy',
      act: (world) => world.apply(stored(backendPolicy('web/app', { maxRequests: 8 }))),
      transforms: 3,
      changed: ['upstreams Service/web/app/80/TCP'],
    },
    {
      change: 'a new XBackendTrafficPolicy',
      act: (world) => world.apply(stored(backendTrafficPolicy('web/app', { sessionPersistence: { cookie: {} } }))),
      transforms: 3,
      changed: ['upstreams Service/web/app/80/TCP', 'statuses XBackendTrafficPolicy/web/app'],
    },
    {
      change: "an XBackend's new hostname",
      act: (world) => world.apply(stored(xBackend('web/api', 'new.test', 443))),
      transforms: 3,
      changed: ['upstreams XBackend/web/api'],
    },
    {
      change: 'an unrelated Service, slice, Secret and namespace',
      act: (world) =>
        world.apply(
          service('web/other'),
          slice('web/other', [{ addresses: ['10.0.0.2'] }]),
          secret('web/other', pair),
          manifest('Namespace', 'web', {}, { labels: { team: 'web' } }),
        ),
      transforms: 0,
      changed: [],
    },
    {
      change: 'a renewed certificate',
      act: (world) => world.apply(secret('web/site', renewed)),
      transforms: 7,
      changed: ['listeners web/edge/https'],
    },
    {
      change: 'a new address',
      act: (world) => world.apply(generatedService(world, '203.0.113.8')),
      transforms: 5,
      changed: ['statuses Gateway/web/edge'],
    },
  ])('$change costs $transforms transforms', ({ act, transforms, changed }) => {
    for (const world of worlds) expect(world.measure(() => act(world))).toEqual({ transforms, changed });
  });
});
