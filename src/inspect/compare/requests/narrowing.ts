// What treats some requests of a rule otherwise than the rest, written as matches.
import { RE2JS } from 're2js';
import { literalOf } from '../../../controller/reconciler/ingress/syntax/variables.ts';
import { stepsOf } from '../../../table/guard-bypass.ts';
import type { Policy } from '../../../table/policy.ts';
import type { Match, PathMatch, Rule } from '../../../table/route.ts';
import type { Condition } from '../../../table/template.ts';

export type Narrowing = Match & { written?: string };

const ANY_PATH: PathMatch = { type: 'prefix', value: '/' };

export function exceptedPaths(policies: readonly Policy[] = []): Match[] {
  const paths = policies.flatMap(({ filters }) => filters.flatMap(({ exceptPaths }) => exceptPaths));
  return paths.map((value) => ({ path: { type: 'prefix', value: value || '/' } }));
}

/** Its policies' excepted paths, its canary's headers and cookies, and the paths that its steps name. */
export function narrowingMatches(rule: Rule): Narrowing[] {
  const conditions = [
    ...(rule.overrides ?? []).map(({ condition }) => condition),
    ...stepsOf(rule.filters).flatMap((step) =>
      step.do === 'if' && step.condition.variable === 'uri' ? step.condition : [],
    ),
  ];
  return [...exceptedPaths(rule.policies), ...conditions.flatMap((it) => asMatch(it) ?? [])];
}

/** The paths that its steps rewrite. */
export function rewrittenPaths(rule: Rule): PathMatch[] {
  return stepsOf(rule.filters).flatMap((it) =>
    it.do === 'rewrite' ? { type: 'regex', value: anywhere(it.pattern) } : [],
  );
}

/** Whether its requests may end at any other rule of the host. */
export function rematches(rule: Rule): boolean {
  return stepsOf(rule.filters).some((it) => it.do === 'rewrite' && (it.next === 'rematch' || it.next === 'continue'));
}

/** Such as `/old` for `^/old/(.*)`. A rewrite that strips it sends `/old/cart` to the rule for `/cart`. */
export function strippedPrefixes(rule: Rule): string[] {
  const patterns = rematches(rule)
    ? stepsOf(rule.filters).flatMap((it) => (it.do === 'rewrite' ? it.pattern : []))
    : [];
  return patterns.flatMap((pattern) => /^\^?((?:\/[\w-]+)+)/.exec(pattern)?.[1] ?? []);
}

function asMatch(condition: Condition): Narrowing | undefined {
  const text = condition.test === 'equals' ? literalOf(condition.text) : undefined;
  const value = condition.test === 'pattern' ? anywhere(condition.pattern) : text;
  if (value === undefined) return undefined;
  const type = text === undefined ? 'regex' : 'exact';
  const [, source, name = ''] = /^(http|cookie)_(.+)$/.exec(condition.variable) ?? [];
  if (!source) return type === 'regex' || value.startsWith('/') ? { path: { type, value } } : undefined;
  if (source === 'http') return { path: ANY_PATH, headers: [{ name: name.replaceAll('_', '-'), type, value }] };
  const cookie = `(?:.*; *)?${RE2JS.quote(`${name}=${value}`)}(?:;.*)?`;
  return { path: ANY_PATH, headers: [{ name: 'cookie', type: 'regex', value: cookie }], written: `${name}=${value}` };
}

function anywhere(pattern: string): string {
  return `.*(?:${pattern}).*`;
}
