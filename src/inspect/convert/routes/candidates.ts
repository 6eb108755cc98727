// The compiled rules that serve one name, in the order in which they are tried.
import { trimPrefix } from '../../../base/http/path.ts';

import { pathPattern } from '../../../controller/reconciler/ingress/syntax/patterns.ts';
import { literalOf } from '../../../controller/reconciler/ingress/syntax/variables.ts';
import { DEFAULT_ROUTE_NAME } from '../../../controller/resources/ingress.ts';
import type { Filter } from '../../../table/filter.ts';
import { parseNamespacedKey, routeKey } from '../../../table/keys.ts';
import { compilePattern } from '../../../table/pattern.ts';
import { comparePrecedence } from '../../../table/precedence.ts';
import type { Match, Rule } from '../../../table/route.ts';
import type { RewriteStep, Step } from '../../../table/steps.ts';
import { type Candidate, type HostScope, spell, unconvertible } from '../rules/scope.ts';
import { asReturn, USE_A_SCRIPT } from '../rules/steps.ts';

/** Those that an earlier one hides are left out. */
export function candidatesOf(scope: HostScope, name: string): Candidate[] {
  const compiled = compiledCandidates(scope, name);
  const hostSteps = compiled[0]?.rule.filters.flatMap((it) => (isOfHost(it) ? it.steps : [])) ?? [];
  const byPath = hostSteps.flatMap((step) => pathCandidate(compiled, step, step === hostSteps.at(-1)));
  const all = [...byPath, ...compiled.map((it) => ({ ...it, rule: withHostStep(it.rule) }))];
  const taken = new Set<string>();
  return all.filter(({ match }, i) => {
    const { path, headers } = match;
    const value = 'value' in path ? path.value : '';
    const key = JSON.stringify([path.type, path.type === 'prefix' ? trimPrefix(value) : value, headers]);
    const isHidden = taken.has(key) || (path.type === 'exact' && lookup(byPath.slice(0, i), value));
    taken.add(key);
    return !isHidden;
  });
}

export function lookup(candidates: readonly Candidate[], path: string): Candidate | undefined {
  return candidates.find(({ match: { path: wanted } }) => {
    if (wanted.type === 'regex') return compilePattern(wanted.value).test(path);
    if (wanted.type === 'prefix') return `${path}/`.startsWith(`${trimPrefix(wanted.value)}/`);
    return wanted.type === 'exact' && wanted.value === path;
  });
}

function compiledCandidates({ input, hostname }: HostScope, name: string): Candidate[] {
  const members = input.ingressesOf(hostname);
  // A solver keeps its path. If it is the host's first Ingress, it also has the rules of the whole host.
  const sources = members.map((ingress) => ({
    ingress,
    metadata: ingress.metadata,
    only: input.isSolver(ingress) ? ['location', 'default'] : undefined,
  }));
  // A route without hostnames would take the load balancer's probes.
  const ofGateway = { ...parseNamespacedKey(input.options.gateway), name: DEFAULT_ROUTE_NAME };
  if (name === '' && members[0]) sources.push({ ingress: members[0], metadata: ofGateway, only: ['healthz'] });
  const all = sources.flatMap(({ ingress, metadata, only }) => {
    const route = input.model.table.routes.peek(routeKey({ kind: 'Ingress', ...metadata }));
    if (!route) return [];
    const rules = route.rules.filter((rule) => !only || only.includes(rule.name ?? ''));
    return rules.flatMap((rule) =>
      rule.matches.flatMap((match) =>
        (match.hostnames ?? ['']).includes(name) ? { ingress, route, rule, match } : [],
      ),
    );
  });
  return all.sort(
    (a, b) => bucketOf(a.match) - bucketOf(b.match) || prefixOf(b.match) - prefixOf(a.match) || comparePrecedence(a, b),
  );
}

function bucketOf({ path }: Match): number {
  return ['exact', 'regex', 'prefix'].indexOf(path.type);
}

function prefixOf({ path }: Match): number {
  return path.type === 'prefix' ? trimPrefix(path.value).length : 0;
}

function isOfHost(filter: Filter): filter is Extract<Filter, { type: 'steps' }> {
  return filter.type === 'steps' && filter.once === true;
}

/** The one path for which a step of the host answers, as that of `app-root` does. */
function exactPathOf(step: Step): string | undefined {
  if (step.do !== 'if' || step.steps.at(-1)?.do !== 'return') return undefined;
  const { condition } = step;
  const isExact = condition.variable === 'uri' && condition.test === 'equals' && !condition.negated;
  return isExact ? literalOf(condition.text) : undefined;
}

/** Takes out the host's steps that depend on the path, which become rules, and puts `applied` in the place of `chosen`. */
function withHostStep(rule: Rule, chosen?: Step, applied: Step[] = []): Rule {
  const replace = (step: Step): Step[] => {
    if (JSON.stringify(step) === JSON.stringify(chosen)) return applied;
    return step.do === 'rewrite' || exactPathOf(step) !== undefined ? [] : [step];
  };
  return {
    ...rule,
    filters: rule.filters.map((it) => (isOfHost(it) ? { ...it, steps: it.steps.flatMap(replace) } : it)),
  };
}

function pathCandidate(compiled: readonly Candidate[], step: Step, isLast: boolean): Candidate | [] {
  const exact = exactPathOf(step);
  const base = lookup(compiled, exact ?? '/') ?? compiled[0];
  if (!base) return [];
  const answering = (match: Match, steps: Step[]): Candidate => {
    return { ingress: base.ingress, match, rule: { ...withHostStep(base.rule, step, steps), name: undefined } };
  };
  if (step.do === 'if' && exact !== undefined) return answering({ path: { type: 'exact', value: exact } }, step.steps);
  if (step.do !== 'rewrite') return [];
  const ignoresCase = step.pattern.startsWith('(?i)');
  const source = Buffer.from(step.pattern.slice(ignoresCase ? '(?i)'.length : 0), 'latin1').toString();
  const match: Match = { path: { type: 'regex', value: pathPattern(source, ignoresCase).value } };
  if (typeof step.next === 'number') return answering(match, [asReturn(step, step.next)]);
  const target = step.next === 'rematch' || isLast ? rewriteTarget(compiled, step) : undefined;
  if (target) return { ...target, match };
  return unconvertible(base, `the server snippet's rewrite to ${spell(step.path)} has no equivalent; ${USE_A_SCRIPT}`);
}

/** A rewrite to a fixed path always leads to the same rule. */
function rewriteTarget(compiled: readonly Candidate[], step: RewriteStep): Candidate | undefined {
  const path = literalOf(step.path);
  const target = path === undefined ? undefined : lookup(compiled, path);
  if (!target || target.rule.backends.length === 0) return undefined;
  const rule = withHostStep(target.rule);
  const rewrite: Filter = { type: 'steps', steps: [{ ...step, pattern: '', next: 'break' }] };
  return { ...target, rule: { ...rule, name: undefined, filters: [...rule.filters, rewrite] } };
}
