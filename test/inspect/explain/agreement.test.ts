// Random routes and requests, put both to a running proxy and to the code that claims to know what it does.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { findDeadMatches } from '../../../src/inspect/check/unreachable.ts';
import { explain } from '../../../src/inspect/explain/explain.ts';
import { gateway, route, startProxy } from '../../support/proxy.ts';

const one = fc.constantFrom;
const maybe = (arbitrary) => fc.oneof(fc.constant(undefined), arbitrary);
const rarely = (arbitrary) => fc.oneof({ arbitrary: fc.constant(undefined), weight: 3 }, { arbitrary, weight: 1 });
const named = (...choices) =>
  fc.uniqueArray(one(...choices), { selector: ({ name }) => name, minLength: 1, maxLength: 2 });
const REGEX = 'RegularExpression';

const match = fc.record({
  path: fc.oneof(
    fc.record({ type: one('PathPrefix', 'PathPrefix', 'Exact'), value: one('/', '/a', '/a/', '/a/b', '/ab', '/%61') }),
    rarely(fc.record({ type: one(REGEX), value: one('/.*', '/a.*', '/a/.*', '/[ab]+', 'a.*', '/a\\?q=1') })),
  ),
  method: rarely(one('GET', 'POST')),
  headers: rarely(
    named(
      { name: 'X-A', value: '1' },
      { name: 'X-A', value: '1, 2' },
      { name: 'X-A', type: REGEX, value: '\\d' },
      { name: 'X-B', value: 'é' },
      { name: 'Upgrade', value: 'websocket' },
      { name: 'TE', value: 'trailers' },
      { name: 'Host', value: 'a.test' },
      { name: 'X-Forwarded-Proto', value: 'http' },
      { name: 'X-Forwarded-For', value: '127.0.0.1' },
      { name: 'X-Real-IP', value: '10.0.0.1' },
    ),
  ),
  queryParams: rarely(
    named({ name: 'q', value: '1' }, { name: 'q', value: 'a b' }, { name: 'r', type: REGEX, value: '.*' }),
  ),
});

const routeSpec = fc.record({
  hostnames: maybe(
    fc.subarray(['a.test', 'b.test', '*.test', 'x.sub.test', '*.sub.test'], { minLength: 1, maxLength: 2 }),
  ),
  sectionName: maybe(one('any', 'wild', 'exact')),
  creationTimestamp: one('2024-01-01T00:00:00Z', '2025-01-01T00:00:00Z'),
  rules: fc.array(fc.array(match, { minLength: 1, maxLength: 2 }), { minLength: 1, maxLength: 3 }),
});

const request = fc.record({
  method: one('GET', 'POST'),
  host: one('a.test', 'A.Test.', 'a.test:8080', 'b.test', 'c.test', 'x.sub.test', 'y.sub.test', 'other'),
  path: one('/', '/a', '/a/', '/a/b', '/a/b/c', '/ab', '/b', '/%61', '/x/../a', '/a/%2e%2e/ab', '/a%2Fb', '//a'),
  query: one('', '', '?q=1', '?q=a+b&r=', '?q=2&q=1', '?%71=1'),
  headers: fc.subarray([
    ...['x-a: 1', 'X-A:  2 ', 'X-B: é', 'TE: trailers', 'X-Forwarded-Proto: https'],
    ...['X-Real-IP: 10.0.0.1', 'X-Forwarded-For: 10.0.0.1'],
    ...['Connection: x-b', 'Connection: upgrade', 'Upgrade: websocket'],
  ]),
});

/** Each rule redirects to a host that names it, so that the client can tell which one the proxy used. */
function manifestOf({ hostnames, sectionName, creationTimestamp, rules }, place) {
  const redirecting = rules.map((matches, index) => ({
    matches,
    filters: [{ type: 'RequestRedirect', requestRedirect: { hostname: `r${place}.${index}.test` } }],
  }));
  const spec = { hostnames, parentRefs: [{ name: 'web', sectionName }] };
  return route('HTTPRoute', `r${place}`, redirecting, spec, { creationTimestamp });
}

test('explain names the rule that the running proxy uses, and check never calls that rule dead', async () => {
  const listeners = [{ name: 'any' }, { name: 'wild', hostname: '*.sub.test' }, { name: 'exact', hostname: 'b.test' }];
  // Only the standard channel's CRDs let a header's value be other than ASCII.
  const proxy = await startProxy([gateway(listeners)], { lenient: true });
  const seen = { hits: 0, misses: 0, contested: 0, dead: 0 };
  const scene = [
    fc.array(routeSpec, { minLength: 5, maxLength: 5 }),
    fc.array(request, { minLength: 30, maxLength: 30 }),
  ];
  const property = fc.asyncProperty(...scene, async (routes, requests) => {
    await proxy.apply(routes.map(manifestOf));
    const dead = findDeadMatches(proxy.model).filter(({ whole }) => whole);
    seen.dead += dead.length;
    const wire = await proxy.connect();
    for (const { method, host, path, query, headers } of requests) {
      const lines = [`Host: ${host}`, ...headers];
      const text = `${method} ${path}${query} HTTP/1.1\r\n${lines.join('\r\n')}\r\n\r\n`;
      const head = await wire.send(Buffer.from(text).toString('latin1')).read('\r\n\r\n');
      await wire.read(Number(/content-length: (\d+)/i.exec(head)?.[1] ?? 0));
      const location = /location: (\S+)/i.exec(head)?.[1];

      const { answers } = explain(proxy.model, { url: `http://127.0.0.1${path}${query}`, method, headers: lines });
      const [{ hit, miss, losers }] = answers;
      expect(hit?.redirect.location ?? miss.answer).toBe(location ?? head.slice(9, 12));
      seen[hit ? 'hits' : 'misses']++;
      if (!hit) continue;
      if (losers.length > 0) seen.contested++;
      expect(location).toContain(`//${hit.route.name}.${hit.rule.index}.test/`);
      expect(dead.map(({ route, rule }) => `${route.name}.${rule.index}`)).not.toContain(
        `${hit.route.name}.${hit.rule.index}`,
      );
    }
    wire.socket.destroy();
  });
  await fc.assert(property, { seed: Number(process.env.FUZZ_SEED ?? 7), numRuns: Number(process.env.FUZZ_RUNS ?? 60) });
  for (const [what, count] of Object.entries(seen)) expect(count, what).toBeGreaterThan(50);
});
