import { expect, test } from 'vitest';
import { Source } from '../../../src/controller/engine/collection.ts';
import { ManifestReader } from '../../../src/controller/sources/files/manifest-reader.ts';
import { formatProblem } from '../../../src/controller/sources/files/problem.ts';
import { read, World } from '../../controller/reconciler/world.ts';
import { gateway, httpRoute, upstream, upstreamRef } from '../../support/manifests.ts';
import { ACCEPTED_HOSTS, REFUSED_SPECS } from './specs.ts';

const reader = new ManifestReader();
const problemsOf = (object) => reader.read('u.yaml', JSON.stringify(object)).problems.map((it) => formatProblem(it));
const parse = (...objects) => objects.flatMap((object) => read(JSON.stringify(object)));

test.each(ACCEPTED_HOSTS)('%s is a host', (host) => {
  expect(problemsOf(upstream('node-dev.example.com', [{ host, port: 80 }]))).toEqual([]);
});

test.each(REFUSED_SPECS)('%j is refused', (spec, words) => {
  expect(problemsOf({ ...upstream('app', undefined), spec })).toEqual([expect.stringContaining(words)]);
});

test('a change of servers costs the same for one route as for fifty', () => {
  const costs = [1, 50].map((count) => {
    const routes = Array.from({ length: count }, (_, i) => httpRoute(`r${i}`, [{ backendRefs: [upstreamRef('app')] }]));
    const world = new World().apply(...parse(gateway(), upstream('app', [{ host: '10.0.0.1', port: 80 }]), ...routes));
    const before = world.graph.transforms;
    world.apply(...parse(upstream('app', [{ host: '10.0.0.2', port: 80 }])));
    expect(world.reconciler.table.upstreams.peek('Upstream/default/app').endpoints[0].host).toBe('10.0.0.2');
    return world.graph.transforms - before;
  });
  expect(costs[1]).toBe(costs[0]);
});

test('supplied servers take the place of the listed ones while there are any', () => {
  const suppliedServers = new Source();
  const world = new World({ suppliedServers }).apply(...parse(upstream('app', [{ host: '10.0.0.1', port: 80 }])));
  const hosts = () => {
    world.graph.flush();
    return world.reconciler.table.upstreams.peek('Upstream/default/app').endpoints.map(({ host }) => host);
  };
  const server = { host: '10.0.0.9', port: 80, weight: 1, maxFails: 3, failTimeout: '10s', backup: false };
  suppliedServers.set('default/app', [server]);
  expect(hosts()).toEqual(['10.0.0.9']);
  suppliedServers.delete('default/app');
  expect(hosts()).toEqual(['10.0.0.1']);
});
