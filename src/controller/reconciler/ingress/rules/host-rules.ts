// One Ingress's rules for one host: those of its paths, and those that it has on the host's behalf.

import { patternCost } from '../../../../base/regex/pattern-cost.ts';
import { MAX_ROUTE_PATTERN_COST } from '../../../../table/pattern.ts';
import type { DecodedMatch, Match, PathMatch } from '../../../../table/route.ts';
import type { Step } from '../../../../table/steps.ts';
import { quote } from '../../../resources/problem.ts';
import { asWireBytes, encodePath } from '../../rules/wire-encoding.ts';
import type { Claims } from '../model/claims.ts';
import { rewrites, usesRegex } from '../model/hosts.ts';
import type { PathEntry } from '../model/parse-ingress.ts';
import { joinSnippets } from '../snippets/snippet.ts';
import { pathPattern } from '../syntax/patterns.ts';
import { template } from '../syntax/variables.ts';
import { globalDefault } from './backends.ts';
import { clientHeaders } from './headers.ts';
import { locationRules } from './location-rules.ts';
import { hostFilters, pathRules, type RuleBody } from './path-rule.ts';
import { redirectStatus } from './redirects.ts';
import {
  constantsOf,
  failingRule,
  type HostScope,
  matchOn,
  type PathScope,
  ruleWithinLimit,
  stepsFilter,
} from './scope.ts';

/** A rule that no path stands for has no `index` yet. */
export type HostRule = RuleBody & { index?: number };

const ROOT: PathMatch = { type: 'prefix', value: '/' };

export function hostRules(scope: HostScope, claims: Claims, patterns: { cost: number }): HostRule[] {
  const { ingress, host, hostname, fetch } = scope;
  const winners = (path: string): PathEntry[] =>
    claims.ofPath(fetch, hostname, path, host.owner).map(({ entry }) => entry);
  const rules: HostRule[] = [];
  for (const entry of ingress.paths.filter((it) => it.host === hostname)) {
    const rivals = claims.ofPath(fetch, hostname, entry.path, host.owner);
    const tie = rivals.findIndex((it) => it.ingress.key === ingress.key && it.entry.index === entry.index);
    if (tie < 0) {
      const winner = rivals.find((it) => it.entry.exact === entry.exact)?.ingress.key;
      scope.report
        .at(entry.field)
        .ignore(`Ingress ${winner} has the same host and path, and comes first; remove one of the two`);
      continue;
    }
    const rank = { written: asWireBytes(entry.path), tie };
    const [own, ...implied] = host.regexMode
      ? patternRules(scope, entry, rank, winners, patterns)
      : plainRules(scope, entry, rank, winners);
    if (own) rules.push({ ...own, index: entry.index }, ...implied);
  }
  if ((host.snippet?.ingress ?? host.first) === ingress.key) rules.push(...locationRules(scope));
  if (host.twin?.ingress === ingress.key) rules.push(twinRule(scope, host.twin.name));
  if (host.fallback === ingress.key && winners('/').every(({ exact }) => exact)) rules.push(...fallbackRules(scope));
  if (!host.fallback && host.appRoot && host.first === ingress.key) rules.push(appRootRule(scope));
  return rules;
}

function plainRules(
  scope: HostScope,
  entry: PathEntry,
  rank: DecodedMatch,
  winners: (path: string) => PathEntry[],
): RuleBody[] {
  const { path, exact } = entry;
  const match = (type: 'exact' | 'prefix', value: string): Match =>
    matchOn(scope, { type, value: asWireBytes(value) }, rank);
  const matches = [match(exact ? 'exact' : 'prefix', path)];
  const endsInSlash = path.endsWith('/');
  // The table's prefix `/a/` takes `/a` too, and would go first.
  const isShadowed = !exact && !endsInSlash && winners(`${path}/`).some((it) => !it.exact);
  if (isShadowed && !winners(path).some((it) => it.exact)) matches.push(match('exact', path));
  const rules = pathRules(entryScope(scope, entry, undefined), matches);
  const bare = path.slice(0, -1);
  if (!endsInSlash || !bare || rank.tie > 0 || winners(bare).length > 0) return rules;
  const location = [encodePath(path), ...template('$is_args$args')];
  const redirect: Step = {
    do: 'return',
    status: 301,
    location,
    relative: scope.settings['relative-redirects'] || undefined,
  };
  const ofBare = [match('exact', bare)];
  const toSlash = ruleWithinLimit(scope, ofBare, () => {
    const filters = [...hostFilters(scope), ...stepsFilter([redirect]), ...clientHeaders(scope, undefined)];
    return { name: 'trailing-slash', matches: ofBare, filters, backends: [] };
  });
  return [...rules, toSlash];
}

function patternRules(
  scope: HostScope,
  entry: PathEntry,
  rank: DecodedMatch,
  winners: (path: string) => PathEntry[],
  patterns: { cost: number },
): RuleBody[] {
  const { path, exact, field } = entry;
  const { annotations } = scope.ingress;
  // A plain Prefix `/a` is `/a/` and `/a`, less the second where an Exact path has that.
  const onlyBelow =
    !exact && !usesRegex(annotations, path) && !path.endsWith('/') && winners(path).some((it) => it.exact);
  patterns.cost += patternCost(`(?i)${path}`);
  if (patterns.cost > MAX_ROUTE_PATTERN_COST)
    scope.report.refuse('its patterns would take too long to compile; split the Ingress');
  const source = patterns.cost > MAX_ROUTE_PATTERN_COST ? path.replace(/[^\w/-].*/s, '').slice(0, -1) : path;
  const { value, unless, search, problem } = pathPattern(`^${source}${onlyBelow ? '/' : ''}`, true);
  const matches = [matchOn(scope, { type: 'regex', value }, { ...rank, unless })];
  if (!problem)
    return pathRules(
      { ...entryScope(scope, entry, rewrites(annotations, path) ? search : undefined), pattern: search },
      matches,
    );
  const cause = `the host is in regex mode, and ${quote(path)} cannot be used as a pattern: ${problem}`;
  scope.report.at([...field, 'path']).refuse(cause, 'the requests that it might match get 503');
  return [failingRule(matches, 'UnsupportedValue')];
}

function entryScope(
  scope: HostScope,
  { path, exact, service, field }: PathEntry,
  rewritePattern: string | undefined,
): PathScope {
  const backend = { namespace: scope.ingress.metadata.namespace, service, field: [...field, 'backend'] };
  return pathScope(scope, { path, exact, backend, rewritePattern });
}

function pathScope(scope: HostScope, own: Pick<PathScope, 'path' | 'exact' | 'backend' | 'rewritePattern'>): PathScope {
  const { config, ingress } = scope;
  const snippet = joinSnippets(config.snippets.location, ingress.snippets.location);
  return { ...scope, ...own, snippet, constants: constantsOf(ingress, own.path, own.backend?.service) };
}

/** It has the Ingress's annotations, so a stray path gets its redirect or its 401 before any 404. */
function fallbackRules(scope: HostScope): RuleBody[] {
  const { defaultBackend: service, metadata, annotations, isCatchAll } = scope.ingress;
  const backend = service
    ? { namespace: metadata.namespace, service, field: ['spec', 'defaultBackend'] }
    : globalDefault(scope);
  const rewritePattern = !isCatchAll && rewrites(annotations, '/') ? '/' : undefined;
  const matches = [matchOn(scope, ROOT, { written: '', tie: 0, lastResort: true })];
  const rules = pathRules(pathScope(scope, { path: '/', exact: false, backend, rewritePattern }), matches);
  return rules.map((rule) => ({ name: 'default', ...rule }));
}

/** The rules without a host may have no fallback, and then nothing else would take `/`. */
function appRootRule(scope: HostScope): RuleBody {
  const matches = [matchOn(scope, { type: 'exact', value: '/' }, { written: '', tie: 0, lastResort: true })];
  return {
    name: 'app-root',
    matches,
    filters: [...hostFilters(scope), ...clientHeaders(scope, undefined)],
    backends: [],
  };
}

function twinRule(scope: HostScope, name: string): RuleBody {
  const location = template(`$pass_access_scheme://${scope.hostname}:$pass_port$request_uri_without_slash`);
  const match: Match = { path: ROOT, hostnames: [name], decoded: { written: '', tie: 0, lastResort: true } };
  const filters = stepsFilter([{ do: 'return', status: redirectStatus(scope), location }]);
  return { name: 'www-redirect', matches: [match], filters, backends: [] };
}
