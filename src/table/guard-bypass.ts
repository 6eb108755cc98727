// `//admin` and `/public/..%2Fadmin` match a rule for `/`, and a backend may still serve them as `/admin`. They must not
// get around the filters that guard the rule for `/admin`. Where no guard is at stake, such a path passes unchanged.
import { isDeepStrictEqual } from 'node:util';
import { decodeSegments, isUndecodable } from '../base/http/decoded-path.ts';
import { isAmbiguousPath, otherReadings } from '../base/http/path-readings.ts';
import type { Candidate, RequestFacts } from './candidate.ts';
import type { Filter } from './filter.ts';
import { routeKey } from './keys.ts';
import { effectivePolicy, isExcepted, type Policy } from './policy.ts';
import type { Rule } from './route.ts';
import type { RouteIndex } from './route-index.ts';
import { redirects } from './rule-answers.ts';
import { allSteps, type Step } from './steps.ts';

/** The plugins that are known only to edit messages. Any other may be there to refuse some. */
const EDITING_PLUGINS: ReadonlySet<string | undefined> = new Set(['bandwidth-limit', 'compress', 'regex-rewrite']);
const GUARDS: ReadonlySet<Filter['type']> = new Set([
  'anyOf',
  'authRequest',
  'clientCertificate',
  'externalAuth',
  'invalid',
  'script',
]);
/** The statuses with which steps close a path. */
export const REFUSALS: ReadonlySet<number> = new Set([401, 403, 404, 410, 444]);
const ENCODED_SEMICOLON = /%3b/i;

/** What the decision needs from the table, beside the rules. */
export interface GuardLookup {
  /** The plugin that the Filter with this key configures. */
  pluginOf(key: string): string | undefined;
  /** The keys of the Scripts of `namespace` that name `hostname`. */
  hostScripts(namespace: string, hostname: string): readonly string[];
}

/** For the client, which must not learn which rule is guarded. */
export const AMBIGUOUS_PATH = 'the path is ambiguous; write it without //, ;, \\, %2F or %5C';

/**
 * Why `request`, which matches `matched` on a listener with `policies`, must get 400 instead. The text names a route, so
 * it is not for the client.
 */
export function findGuardBypass<T>(
  index: RouteIndex<T>,
  request: RequestFacts,
  matched: Candidate<T>,
  lookup: GuardLookup,
  policies: readonly Policy[] | undefined,
): string | undefined {
  const raw = request.rawPath ?? request.path;
  const { decoded } = matched.match;
  if (decoded && isUndecodable(raw)) return 'the path has a broken escape or %00, or climbs above the root';
  // A rewrite sends `%3B` as a semicolon.
  const unescaped = decoded && ENCODED_SEMICOLON.test(raw) && rewrites(matched.rule);
  if (!(unescaped || isAmbiguousPath(raw)) || !forwards(matched.rule)) return undefined;
  const path = forwardedPath(request, matched);
  const readings = otherReadings(unescaped ? path.replace(/%3b/gi, ';') : path);
  if (!readings) return 'a backend may read the path in more ways than can be checked';
  const { method, hostname, isGrpc } = request;
  // One object for all readings, because the budget for regular expressions counts matches by request.
  const reread = {
    method,
    hostname,
    isGrpc,
    path: '',
    decodedPath: '',
    header: (name: string) => request.header(name),
    queryParameter: (name: string) => request.queryParameter(name),
  };
  const chainsOf = (candidate: Candidate<T>): Filter[][] => filterChains(candidate, hostname, path, lookup, policies);
  const checked = new Set([matched.rule]);
  for (const reading of [path, ...readings]) {
    reread.path = reading;
    reread.decodedPath = decodeSegments(reading);
    const other = index.find(reread);
    if (!other || checked.has(other.rule)) continue;
    if (other.match.decoded?.lastResort && other.rule.backends.length === 0) continue;
    checked.add(other.rule);
    if (blocks(other.rule) || hasExtraGuard(chainsOf(other), chainsOf(matched), lookup)) {
      return `a backend may read the path as one that ${ruleName(other)} guards`;
    }
    const literal = decoded && reading === path && forwards(other.rule);
    if (literal && hasExtraGuard(chainsOf(matched), chainsOf(other), lookup)) {
      return `${ruleName(matched)} guards the path, but as it is written it belongs to ${ruleName(other)}`;
    }
  }
  return undefined;
}

/** What the backend gets unless a filter changes it. A policy's `exceptPaths` are compared with this. */
export function forwardedPath<T>({ path, rawPath = path }: RequestFacts, { match }: Candidate<T>): string {
  return match.decoded ? rawPath : path;
}

function ruleName<T>({ route, rule }: Candidate<T>): string {
  return `rules[${rule.index}] of ${routeKey(route)}`;
}

export function stepsOf(filters: readonly Filter[]): Step[] {
  return filters.flatMap((filter) => (filter.type === 'steps' ? allSteps(filter.steps) : []));
}

function rewrites({ filters }: Rule): boolean {
  return stepsOf(filters).some((step) => step.do === 'rewrite');
}

function refuses(filters: readonly Filter[]): boolean {
  return stepsOf(filters).some((step) => step.do === 'return' && REFUSALS.has(step.status));
}

function forwards(rule: Rule): boolean {
  return rule.backends.length > 0 && !redirects(rule.filters);
}

/** A rule without backends is the Gateway API's way to close a path. One that has steps may only be there to answer. */
function blocks(rule: Rule): boolean {
  if (rule.backends.length > 0 || redirects(rule.filters)) return false;
  return stepsOf(rule.filters).length === 0 || refuses(rule.filters);
}

/** Whether a guard that `other` has on any of its backends is missing on one of `matched`'s. */
function hasExtraGuard(other: Filter[][], matched: Filter[][], lookup: GuardLookup): boolean {
  return other
    .flat()
    .filter((filter) => isGuard(filter, lookup))
    .some((guard) => matched.some((chain) => !chain.some((filter) => isDeepStrictEqual(filter, guard))));
}

/** For each backend, every filter that a request passes on its way there. */
function filterChains<T>(
  { route, rule }: Candidate<T>,
  hostname: string,
  path: string,
  lookup: GuardLookup,
  policies: readonly Policy[] = [],
): Filter[][] {
  const { chain } = effectivePolicy([...policies, ...(rule.policies ?? [])]);
  const ofPolicies = chain.filter(({ spec }) => !isExcepted(spec, path)).map(({ spec }) => spec.filter);
  const scripts = lookup.hostScripts(route.namespace, hostname).map((key): Filter => ({ type: 'script', key }));
  const shared = [...ofPolicies, ...scripts, ...rule.filters];
  const chains = rule.backends.flatMap((it) => (it.state === 'resolved' ? [[...shared, ...it.filters]] : []));
  return chains.length > 0 ? chains : [shared];
}

export function isGuard(filter: Filter, lookup: Pick<GuardLookup, 'pluginOf'>): boolean {
  if (filter.type === 'plugin') return !EDITING_PLUGINS.has(lookup.pluginOf(filter.key));
  return GUARDS.has(filter.type) || refuses([filter]);
}
