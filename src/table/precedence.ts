import type { DecodedMatch, Match, Route, Rule } from './route.ts';

interface Contender {
  route: Route;
  rule: Rule;
  match: Match;
}

/** The spec's tie-breakers among matches on one bucket of one hostname, in order. The lower score wins. */
export const CRITERIA: readonly { name: string; score(contender: Contender): number | string }[] = [
  { name: 'longer pattern', score: ({ match: { path } }) => (path.type === 'regex' ? -path.value.length : 0) },
  {
    name: 'longer service name',
    score: ({ match: { path } }) => (path.type === 'grpc' ? -(path.service?.value.length ?? 0) : 0),
  },
  {
    name: 'longer method name',
    score: ({ match: { path } }) => (path.type === 'grpc' ? -(path.method?.value.length ?? 0) : 0),
  },
  { name: 'method match', score: ({ match }) => (match.method === undefined ? 1 : 0) },
  { name: 'more header matches', score: ({ match }) => -(match.headers?.length ?? 0) },
  { name: 'more query matches', score: ({ match }) => -(match.query?.length ?? 0) },
  { name: 'older route', score: ({ route }) => route.createdAt },
  { name: 'route name that sorts first', score: ({ route }) => `${route.namespace}/${route.name}` },
  { name: 'route kind that sorts first', score: ({ route }) => route.kind },
  { name: 'earlier rule', score: ({ rule }) => rule.index },
];

export function comparePrecedence(a: Contender, b: Contender): number {
  const ranked = a.match.decoded && b.match.decoded ? compareDecoded(a.match.decoded, b.match.decoded) : 0;
  if (ranked !== 0) return ranked;
  for (const { score } of CRITERIA) {
    const left = score(a);
    const right = score(b);
    if (left !== right) return left < right ? -1 : 1;
  }
  return 0;
}

function compareDecoded(a: DecodedMatch, b: DecodedMatch): number {
  if (a.lastResort !== b.lastResort) return a.lastResort ? 1 : -1;
  if (a.first !== b.first) return a.first ? -1 : 1;
  if (a.first || a.written === b.written) return a.tie - b.tie;
  return b.written.length - a.written.length || (a.written > b.written ? -1 : 1);
}
