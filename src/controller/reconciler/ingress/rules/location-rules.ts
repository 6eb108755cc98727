// The `location` blocks of a server snippet. They have no backend, and none of the Ingress's annotations.

import { MAX_PATTERN_COST } from '../../../../base/regex/pattern-check.ts';
import { patternCost } from '../../../../base/regex/pattern-cost.ts';
import { patternProblem } from '../../../../table/pattern.ts';
import type { Match } from '../../../../table/route.ts';
import { quote } from '../../../resources/problem.ts';
import { asWireBytes } from '../../rules/wire-encoding.ts';
import type { SnippetLocation } from '../snippets/snippet.ts';
import { escapePattern, pathPattern } from '../syntax/patterns.ts';
import { withConstants } from '../syntax/variables.ts';
import { addressFilters, inherited } from './access.ts';
import { clientHeaders } from './headers.ts';
import { hostFilters, NOT_FOUND, type RuleBody } from './path-rule.ts';
import {
  constantsOf,
  failingRule,
  type HostScope,
  matchOn,
  refuseIfTooLarge,
  ruleWithinLimit,
  stepsFilter,
} from './scope.ts';

/** As nginx tries them. Among prefixes the longest goes first, and among patterns the earliest. */
const ORDER: Record<SnippetLocation['modifier'], number> = { '=': 0, '^~': 1, '~': 2, '~*': 2, '': 3 };
/** Stands in for the locations that are left once the Ingress is too large. */
const EVERY_PATH = { modifier: '~', path: '^' } as const;
/** Each host compiles the patterns anew. A unit of `patternCost` takes about as long as so many bytes of a rule. */
const BYTES_PER_COST = 64;

export function locationRules(scope: HostScope): RuleBody[] {
  const length = ({ modifier, path }: SnippetLocation): number => (modifier.startsWith('~') ? 0 : path.length);
  const ordered = scope.serverSnippet?.locations.toSorted(
    (a, b) => ORDER[a.modifier] - ORDER[b.modifier] || length(b) - length(a),
  );
  const rules: RuleBody[] = [];
  for (const [tie, location] of (ordered ?? []).entries()) {
    if (refuseIfTooLarge(scope)) {
      const { match } = locationMatch(scope, { ...location, ...EVERY_PATH }, tie);
      return [...rules, failingRule([match], 'UnsupportedValue')];
    }
    const { match, problem } = locationMatch(scope, location, tie);
    const patterns = [match.path.type === 'regex' ? match.path.value : '', match.decoded?.unless ?? ''];
    for (const pattern of patterns) scope.size.bytes += BYTES_PER_COST * patternCost(pattern);
    if (problem) {
      const cause = `the location ${quote(location.path)} cannot be used as a pattern: ${problem}`;
      scope.report.on('server-snippet').refuse(cause, 'the requests that it might match get 503');
      rules.push(failingRule([match], 'UnsupportedValue'));
    } else {
      rules.push(ruleWithinLimit(scope, [match], () => locationRule(scope, location, match)));
    }
  }
  return rules;
}

function locationRule(scope: HostScope, { body, path }: SnippetLocation, match: Match): RuleBody {
  const filters = [
    ...hostFilters(scope),
    ...stepsFilter(body.steps),
    ...addressFilters(scope, inherited(scope, body.addresses)),
    NOT_FOUND,
    ...clientHeaders(scope, body),
  ];
  const constants = constantsOf(scope.ingress, path, undefined);
  return {
    name: 'location',
    matches: [match],
    filters: withConstants(filters, constants),
    backends: [],
    unlogged: body.unlogged,
  };
}

function locationMatch(
  scope: HostScope,
  { modifier, path }: SnippetLocation,
  tie: number,
): { match: Match; problem?: string } {
  const rank = { written: asWireBytes(path), tie, first: true } as const;
  if (modifier === '=') return { match: matchOn(scope, { type: 'exact', value: rank.written }, rank) };
  const isPattern = modifier.startsWith('~');
  const { value, unless, problem } = pathPattern(isPattern ? path : `^${escapePattern(path)}`, modifier === '~*');
  return {
    match: matchOn(scope, { type: 'regex', value }, { ...rank, unless: isPattern ? unless : longerPaths(scope, path) }),
    problem,
  };
}

/** A pattern for the host's paths that nginx would prefer to a prefix. If they are too many, the location takes them. */
function longerPaths({ host }: HostScope, prefix: string): string | undefined {
  const longer = host.pathsInLocations.filter(({ path }) => path !== prefix && path.startsWith(prefix));
  if (longer.reduce((sum, { path }) => sum + path.length, 0) > MAX_PATTERN_COST) return undefined;
  const patterns = longer.map(
    ({ path, exact }) => escapePattern(asWireBytes(path)) + (exact ? '' : path.endsWith('/') ? '.*' : '(?:/.*)?'),
  );
  const pattern = `(?s)${patterns.join('|')}`;
  return patterns.length === 0 || patternProblem(pattern) ? undefined : pattern;
}
