import { readFileSync } from 'node:fs';
import { load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { effectivePolicy } from '../../../src/table/policy.ts';
import { listenerSet, marks, runs, setsResponseHeader, trafficPolicy } from '../../support/policies.ts';
import { gateway, HTTP, route, service, slice } from './builders.ts';
import { conditionOf, manifest, messageOf, read, World } from './world.ts';

const APP = { name: 'app', port: 80 };
const ALL = { namespaces: { from: 'All' } };
const AFFECTED = 'headgate.dev/TrafficPolicyAffected';
const IGNORED = 'headgate.dev/IgnoredFields';
const EDGE = { name: 'edge', namespace: 'infra' };
const [OLD, NEW] = ['2025-01-01T00:00:00Z', '2025-01-02T00:00:00Z'].map((creationTimestamp) => ({ creationTimestamp }));

const stored = (object) => read(JSON.stringify(object))[0];
const policy = (...args) => stored(trafficPolicy(...args));

function start(...manifests) {
  const tcp = { name: 'tcp', port: 9000, protocol: 'TCP' };
  const parentRefs = [EDGE, { ...EDGE, name: 'second' }, { kind: 'ListenerSet', name: 'extra' }];
  return new World().apply(
    gateway('infra/edge', [{ ...HTTP, allowedRoutes: ALL }, tcp], { allowedListeners: ALL }),
    gateway('infra/second', [{ ...HTTP, port: 81, allowedRoutes: ALL }]),
    gateway('infra/theirs', [HTTP], { gatewayClassName: 'other' }),
    stored(listenerSet('web/extra', [{ ...HTTP, hostname: 'set.test' }], EDGE)),
    service('web/app'),
    slice('web/app', [{ addresses: ['10.0.0.1'] }]),
    route('web/app', [], { parentRefs, rules: [{ name: 'main', backendRefs: [APP] }] }),
    ...manifests,
  );
}

/** By the name of each ancestor. */
function ancestors(world, key) {
  const all = world.status(`TrafficPolicy/${key}`)?.ancestors ?? [];
  return Object.fromEntries(all.map((it) => [`${it.ancestorRef.kind} ${it.ancestorRef.name}`, it]));
}

test('a policy has an entry for each Gateway that carries its targets, with its generation', () => {
  const world = start(policy('web/p', ['HTTPRoute/app#main', 'ListenerSet/extra'], {}, { generation: 7 }));
  const healthy = ['Accepted', 'ResolvedRefs'].map((type) => ({ type, status: 'True', observedGeneration: 7 }));
  expect(world.status('TrafficPolicy/web/p').ancestors).toMatchObject(
    ['edge', 'second'].map((name) => ({
      ancestorRef: { group: 'gateway.networking.k8s.io', kind: 'Gateway', namespace: 'infra', name },
      conditions: healthy,
    })),
  );
});

test("a policy on another controller's Gateway gets no status", () => {
  expect(start(policy('infra/p', 'Gateway/theirs')).status('TrafficPolicy/infra/p')).toBeUndefined();
});

test.each([
  ['infra/p', 'Gateway/typo', 'Gateway typo', 'Gateway infra/typo does not exist'],
  ['web/p', 'Gateway/edge', 'Gateway edge', 'Gateway web/edge does not exist'],
  ['infra/p', 'Gateway/edge#typo', 'Gateway edge', 'has no HTTP or HTTPS listener named "typo"'],
  ['infra/p', 'Gateway/edge#tcp', 'Gateway edge', 'has no HTTP or HTTPS listener named "tcp"'],
  ['web/p', 'HTTPRoute/app#typo', 'Gateway second', 'has no rule named "typo"'],
  ['web/p', 'GRPCRoute/app', 'GRPCRoute app', 'GRPCRoute web/app does not exist'],
])('%s on %s says that its target is not found, and applies to nothing', (key, target, ancestor, message) => {
  const world = start(policy(key, target, { filters: [marks('a')] }));
  const entry = ancestors(world, key)[ancestor];
  expect(conditionOf(entry, 'Accepted')).toBe('False TargetNotFound');
  expect(messageOf(entry, 'Accepted')).toContain(message);
  const { listeners, routes } = world.result();
  expect(JSON.stringify([listeners, routes])).not.toContain('x-chain');
});

test('two policies on one target merge, and the older wins what they clash on', () => {
  const world = start(
    policy('infra/z-old', 'Gateway/edge', { filters: [marks('a', 'old')], idleTimeout: '1s' }, OLD),
    policy('infra/a-new', 'Gateway/edge', { filters: [marks('b'), marks('a', 'new')], idleTimeout: '2s' }, NEW),
    policy('infra/apart', 'Gateway/edge', { filters: [marks('c')], idleTimeout: '1s' }, NEW),
  );
  const accepted = (name) => conditionOf(ancestors(world, `infra/${name}`)['Gateway edge'], 'Accepted');
  expect(['z-old', 'a-new', 'apart'].map(accepted)).toEqual(['True Accepted', 'False Conflicted', 'True Accepted']);
  expect(messageOf(ancestors(world, 'infra/a-new')['Gateway edge'], 'Accepted')).toMatch(
    /^filters\[1\]: the older TrafficPolicy infra\/z-old .*\. idleTimeout: the older TrafficPolicy infra\/z-old /,
  );
  const { chain, idleTimeoutFrom } = effectivePolicy(world.result().listeners['infra/edge/http'].policies);
  expect(chain.map(({ spec }) => spec.filter.add[0][1])).toEqual(['old', 'b', 'c']);
  expect(idleTimeoutFrom.idleTimeout).toBe(1000);

  world.remove(policy('infra/z-old', 'Gateway/edge'));
  expect(['a-new', 'apart'].map(accepted)).toEqual(['True Accepted', 'False Conflicted']);
});

test('overriding an enforced filter is reported, under the Gateway that enforces it', () => {
  const enforced = { enforced: true };
  const world = start(
    policy('infra/company', 'Gateway/edge', { filters: [marks('a', 'a', enforced), marks('b', 'b', enforced)] }),
    policy('infra/lax', 'Gateway/second', { filters: [marks('a'), marks('b')] }),
    policy('web/p', 'HTTPRoute/app', { disable: ['a'], filters: [marks('b')] }),
  );
  const { 'Gateway edge': edge, 'Gateway second': second } = ancestors(world, 'web/p');
  expect([conditionOf(edge, IGNORED), conditionOf(second, IGNORED)]).toEqual(['True Overridden', undefined]);
  expect(messageOf(edge, IGNORED).split('. ')).toEqual([
    expect.stringMatching(
      /^disable\[0\]: the filter "a" is enforced by TrafficPolicy infra\/company, so it cannot be disabled/,
    ),
    expect.stringMatching(
      /^filters\[0\]: the filter "b" is enforced by TrafficPolicy infra\/company, so it cannot be replaced/,
    ),
  ]);
});

test('a policy on a Gateway and on its listener does not override itself', () => {
  const filters = [marks('a', 'a', { enforced: true }), marks('b')];
  const world = start(policy('infra/p', ['Gateway/edge', 'Gateway/edge#http', 'Gateway/edge'], { filters }));
  expect(ancestors(world, 'infra/p')['Gateway edge'].conditions.map(({ status }) => status)).toEqual(['True', 'True']);
  const { chain } = effectivePolicy(world.result().listeners['infra/edge/http'].policies);
  expect(chain.map(({ spec }) => spec.name)).toEqual(['a', 'b']);
});

test('disabling a name that no higher policy has is reported', () => {
  const world = start(policy('web/p', 'HTTPRoute/app', { disable: ['logn'] }));
  expect(messageOf(ancestors(world, 'web/p')['Gateway edge'], IGNORED)).toContain('has a filter named "logn"');
});

test.each([
  [runs('login'), 'False FilterNotFound', 'fix what ResolvedRefs names'],
  [setsResponseHeader('a', 'Host', 'x'), 'True ResolvedRefs', 'filters[0].responseHeaderModifier.set[0]: Host can'],
  [marks('a', 'a', { exceptPaths: ['/a/../b'] }), 'True ResolvedRefs', 'filters[0].exceptPaths[0]: "/a/../b" is not'],
])('an invalid policy says why, and so do the routes that it fails', (filter, resolved, message) => {
  const world = start(policy('infra/p', 'Gateway/edge', { filters: [filter] }));
  const entry = ancestors(world, 'infra/p')['Gateway edge'];
  expect([conditionOf(entry, 'Accepted'), conditionOf(entry, 'ResolvedRefs')]).toEqual(['False Invalid', resolved]);
  expect(messageOf(entry, 'Accepted')).toContain(message);
  expect(conditionOf(world.status('HTTPRoute/web/app').parents[0], AFFECTED)).toBe('True InvalidPolicy');
});

test("a route's status names the policies that apply through each parent, until they go", () => {
  const [company, set, own] = [
    policy('infra/company', 'Gateway/edge'),
    policy('web/set', 'ListenerSet/extra'),
    policy('web/own', 'HTTPRoute/app#main'),
  ];
  const world = start();
  const named = () => world.status('HTTPRoute/web/app').parents.map((it) => messageOf(it, AFFECTED)?.split(': ')[1]);
  world.apply(set);
  expect(named()).toEqual([undefined, undefined, 'web/set on the ListenerSet']);
  world.apply(company, own);
  expect(named()).toEqual([
    'infra/company on the Gateway, web/own on the rule',
    'web/own on the rule',
    'infra/company on the Gateway, web/set on the ListenerSet, web/own on the rule',
  ]);
  world.remove(company, set);
  expect(named()).toEqual(Array(3).fill('web/own on the rule'));
  world.remove(own);
  expect(world.result()).toEqual(start().result());
});

describe.each([10, 5000])('over %i routes', (count) => {
  const company = (value, generation) =>
    policy('infra/company', 'Gateway/edge', { filters: [marks('a', value)] }, { generation });
  const LISTENERS = ['listeners infra/edge/web/extra/http', 'listeners infra/edge/http'];
  const world = start();
  const { object } = route('web/template', [APP], { parentRefs: [EDGE] });
  for (let index = 0; index < count; index++) {
    world.store.HTTPRoute.set(`web/r${index}`, { ...object, metadata: { ...object.metadata, name: `r${index}` } });
  }
  world.apply();

  test("a Gateway's new policy changes no route's table entry, and editing it runs nothing for any route", () => {
    const created = world.measure(() => world.apply(company('first', 1)));
    expect(created.changed.filter((it) => !it.startsWith('statuses '))).toEqual(LISTENERS);
    expect(world.measure(() => world.apply(company('second', 2)))).toEqual({
      // The policy, its target, the Gateway's and the ListenerSet's listeners, and the policy's status.
      transforms: 5,
      changed: [...LISTENERS, 'statuses TrafficPolicy/infra/company'],
    });
  });

  test("a route's policy recompiles that route alone", () => {
    const { transforms, changed } = world.measure(() => world.apply(policy('web/own', 'HTTPRoute/r1')));
    expect(transforms).toBe(5);
    expect(changed).toEqual(['routes HTTPRoute/web/r1', 'statuses HTTPRoute/web/r1', 'statuses TrafficPolicy/web/own']);
  });

  test('a route that no policy covers costs the two transforms that it always did', () => {
    const plain = route('web/plain', [APP], { parentRefs: [{ ...EDGE, name: 'second' }] });
    expect(world.measure(() => world.apply(plain)).transforms).toBe(2);
  });
});

test("the docs' example and recipes pass the CRD's schema, and compile", () => {
  const text = readFileSync(new URL('../../../docs/policies.md', import.meta.url), 'utf8');
  const [whole, ...recipes] = [...text.matchAll(/^```yaml\n(.*?)^```/gms)].map(([, yaml]) => yaml);
  const specs = [...read(whole), ...recipes.map((spec) => manifest('TrafficPolicy', 'infra/p', { spec: load(spec) }))];
  const messages = specs.map(({ object: { spec } }) => {
    const filters = spec.filters?.filter(({ type }) => type !== 'ExtensionRef');
    const world = start(policy('infra/p', 'Gateway/edge', { filters, idleTimeout: spec.idleTimeout }));
    return messageOf(ancestors(world, 'infra/p')['Gateway edge'], 'Accepted');
  });
  expect(messages).toEqual(Array(6).fill('The policy is in force'));
});
