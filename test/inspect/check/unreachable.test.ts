import { expect, test } from 'vitest';
import { findDeadMatches } from '../../../src/inspect/check/unreachable.ts';
import { gateway, httpRoute, ref, route, startProxy } from '../../support/proxy.ts';

const prefix = (value, more = {}) => ({ path: { value }, ...more });
const regex = (value) => ({ path: { type: 'RegularExpression', value } });
const header = (name, value, type = undefined) => ({ headers: [{ name, value, type }] });
const http = (name, matches, spec = {}) =>
  httpRoute(
    name,
    matches.map((match) => ({ matches: [match].flat() })),
    spec,
  );
const on = (sectionName, hostnames = undefined) => ({ parentRefs: [{ name: 'web', sectionName }], hostnames });
const LISTENERS = [
  { name: 'any' },
  { name: 'shop', hostname: 'shop.test' },
  { name: 'tcp', protocol: 'TCP', port: 81 },
];

async function deadRules(routes) {
  const { model } = await startProxy([gateway(LISTENERS), routes]);
  const whole = findDeadMatches(model).filter(({ whole }) => whole);
  return whole.map(({ route, rule, dead }) => `${route.name}[${rule.index}]: ${dead[0].cause}`);
}

test.each([
  [
    'an earlier rule with the same match',
    [http('a', [prefix('/x'), prefix('/x/')])],
    /^a\[1\]: rules\[0\] .*earlier rule/,
  ],
  ['another route', [http('a', [{}]), http('b', [{}])], /^b\[0\]: HTTPRoute default\/a rules\[0\]/],
  [
    'a wider regular expression',
    [http('a', [prefix('/api/v1'), regex('/api/.*')])],
    /^a\[0\]: .*expression before a prefix/,
  ],
  ['a wider header pattern', [http('a', [header('v', '\\d', 'RegularExpression'), header('V', '1')])], /^a\[1\]/],
  [
    "a route that names the listener's only host",
    [http('a', [prefix('/x')], on('shop')), http('b', [{}], on('shop', ['shop.test']))],
    /^a\[0\]: .*more specific hostname/,
  ],
  ['a listener that takes its host', [http('a', [{}], on('any', ['shop.test']))], /^a\[0\]: listener shop .*attach/],
  ['an older TCPRoute', ['a', 'b'].map((name) => route('TCPRoute', name, [{ backendRefs: [ref('x')] }])), /^b\[0\]/],
  ['a pattern without its slash', [http('a', [regex('^api/.*')])], /starts with "\/"/],
  ['a query in its pattern', [http('a', [regex('/find\\?q=.*')])], /queryParams/],
  ['a hop-by-hop header', [http('a', [header('Connection', 'close')])], /rules do not see it/],
  ['a Host that its route lacks', [http('a', [header('Host', 'b.test')], { hostnames: ['a.test'] })], /hostnames/],
  ['the method CONNECT', [http('a', [{ method: 'CONNECT' }])], /501/],
])('a rule is dead because of %s', async (_name, routes, cause) => {
  expect(await deadRules(routes)).toEqual([expect.stringMatching(cause)]);
});

test.each([
  ['a catch-all comes first', [http('a', [{}, prefix('/x'), prefix('/x', { method: 'GET' })])]],
  ['one of its matches is free', [http('a', [prefix('/x'), [prefix('/x'), prefix('/y')]])]],
  [
    'one of its hostnames is free',
    [http('a', [{}], { hostnames: ['a.test'] }), http('b', [{}], { hostnames: ['a.test', 'b.test'] })],
  ],
  ['one of its listeners is free', [http('a', [{}], on('shop')), http('b', [{}])]],
  ['a pattern leaves it its own path', [http('a', [prefix('/api'), regex('/api/.*')])]],
  ['a pattern only looks wrong', [http('a', [regex('a?/x'), regex('x|/y'), regex('/z\\??'), regex('/q(\\?.*)?')])]],
  ['a GRPCRoute takes only gRPC', [http('a', [{}]), route('GRPCRoute', 'g', [{}])]],
  ['it asks for a WebSocket', [http('a', [{}, header('Upgrade', 'websocket')])]],
])('no rule is dead when %s', async (_name, routes) => {
  expect(await deadRules(routes)).toEqual([]);
});
