// What a program of steps comes to, once the scheme and the host are known.
import { isDeepStrictEqual } from 'node:util';
import { RE2JS } from 're2js';
import { literalOf } from '../../../controller/reconciler/ingress/syntax/variables.ts';
import { allSteps, type ReturnStep, type RewriteStep, type Step } from '../../../table/steps.ts';
import type { Condition } from '../../../table/template.ts';
import { isPatternOf, matchesEveryPath, tidyPattern, wholePattern } from './patterns.ts';
import { bundledFilter, flatten, type RouteFilter, type RuleScope, spell, unconvertible } from './scope.ts';

export const USE_A_SCRIPT = 'write it as a Script';

/** The step that ends the program for every request, if one does. */
export function finalStep(scope: RuleScope, steps: readonly Step[]): ReturnStep | RewriteStep | undefined {
  for (const [i, step] of steps.entries()) {
    if (step.do === 'return') return step;
    if (step.do === 'rewrite') return finalRewrite(scope, step, steps.slice(i + 1));
    if (!hasEffect(step) || refusesTrace(step)) continue;
    if (step.do === 'set') unconvertible(scope, `a snippet sets $${step.variable}; ${USE_A_SCRIPT}`);
    const last = holds(scope, step.condition) ? finalStep(scope, step.steps) : undefined;
    if (last?.do === 'rewrite' && i < steps.length - 1) unconvertible(scope, `a rewrite is in an if; ${USE_A_SCRIPT}`);
    if (last) return last;
  }
  return undefined;
}

/** A variable of a snippet's own does nothing until it is read, and that is refused where it happens. */
function hasEffect(step: Step): boolean {
  return allSteps([step]).some((it) => it.do !== 'if' && (it.do !== 'set' || it.variable === 'args'));
}

function refusesTrace(step: Step): boolean {
  const condition = step.do === 'if' && step.condition;
  if (!condition || condition.negated || condition.test !== 'equals') return false;
  return condition.variable === 'request_method' && literalOf(condition.text) === 'TRACE';
}

function holds(scope: RuleScope, condition: Condition): boolean {
  const known = new Map([
    ['pass_access_scheme', scope.scheme],
    ['host', /^[^*]/.test(scope.name) ? scope.name : undefined],
  ]);
  const value = known.get(condition.variable);
  const text = condition.test === 'equals' ? literalOf(condition.text) : undefined;
  if (value !== undefined && text !== undefined) return (value === text) !== (condition.negated === true);
  const cause = `a snippet or a block- key of the ConfigMap decides by $${condition.variable}`;
  return unconvertible(scope, `${cause}; ${USE_A_SCRIPT}`);
}

function isRewriteTarget({ settings }: RuleScope, { path }: RewriteStep): boolean {
  return isDeepStrictEqual(path, settings['rewrite-target']);
}

/** A snippet's pattern need not be anchored, so only that of `rewrite-target` is the rule's own. */
function ownPattern(scope: RuleScope, step: RewriteStep): string | undefined {
  const { path } = scope.match;
  const isOwn = path.type === 'regex' && isRewriteTarget(scope, step) && isPatternOf(path.value, step.pattern);
  return isOwn ? tidyPattern(path.value) : undefined;
}

function finalRewrite(scope: RuleScope, step: RewriteStep, later: readonly Step[]): ReturnStep | RewriteStep {
  const always = matchesEveryPath(step.pattern) || ownPattern(scope, step) !== undefined;
  if (typeof step.next === 'number' && always) return asReturn(step, step.next);
  if (step.next === 'break' && (always || !later.some(hasEffect))) return step;
  return unconvertible(scope, `a snippet's rewrite to ${spell(step.path)} has no equivalent; ${USE_A_SCRIPT}`);
}

/** For a rewrite that redirects. */
export function asReturn({ path, query, dropsQuery }: RewriteStep, status: number): ReturnStep {
  const own = query ? ['?', ...query] : [];
  const kept = dropsQuery ? [] : [{ variable: 'is_args' }, { variable: 'args' }];
  return { do: 'return', status, location: [...path, ...own, ...kept] };
}

/** A whole new path for URLRewrite, or else a filter. */
export function convertRewrite(scope: RuleScope, step: RewriteStep): string | RouteFilter {
  const own = ownPattern(scope, step);
  const always = own !== undefined || matchesEveryPath(step.pattern);
  const pattern = own ?? (step.pattern === '' ? '.*' : wholePattern(step.pattern));
  const groups = RE2JS.compile(pattern).groupCount();
  // As in nginx, a group that the pattern lacks is empty.
  const replacement = flatten(step.query ? [...step.path, '?', ...step.query] : step.path).replace(
    /\0([1-9])\0/g,
    (_, group) => (Number(group) > groups ? '' : `$${group}`),
  );
  if (replacement.includes('\0') || step.dropsQuery) {
    unconvertible(scope, `the rewrite to ${spell(step.path)} needs more than the path's groups; ${USE_A_SCRIPT}`);
  }
  if (always && /^\/[\w.~/:-]*$/.test(replacement)) return replacement;
  const notes = ['The groups keep their escapes and repeated slashes: %2F no longer becomes a slash.'];
  return bundledFilter(
    scope,
    { plugin: 'regex-rewrite', version: '1.0.0', config: { pattern, replacement } },
    { notes: replacement.includes('$') ? notes : [] },
  );
}
