// A rule's backends with their sessions and retries. A canary's header or cookie takes a rule of its own.
import { escapePattern } from '../../../controller/reconciler/ingress/syntax/patterns.ts';
import type { Condition } from '../../../table/template.ts';
import { NOTES, type Noted } from '../model/yaml.ts';
import { type BackendRef, convertBackend } from './backends.ts';
import { wholePattern } from './patterns.ts';
import { flatten, type RuleScope, unconvertible } from './scope.ts';

export interface HeaderMatch {
  type?: 'RegularExpression';
  name: string;
  value: string;
}

export interface Destination {
  header?: HeaderMatch;
  fields: Noted & { backendRefs: BackendRef[]; sessionPersistence?: object; retry?: object };
}

const EXPERIMENTAL = "needs the Gateway API's experimental CRDs";

/** In the order in which they decide. */
export function convertDestinations(scope: RuleScope): Destination[] {
  const { backends, overrides = [] } = scope.rule;
  const hasCanary = backends[1]?.standIn === 0;
  const used = backends.slice(0, hasCanary ? 2 : 1);
  const fieldsFor = (chosen: typeof backends): Destination['fields'] => ({
    backendRefs: chosen.map((it) => ({ ...convertBackend(scope, it), weight: chosen[1] ? it.weight : undefined })),
    sessionPersistence: sessionPersistence(scope),
    retry: retry(scope),
    [NOTES]:
      hasCanary && chosen.some((it) => it === used[1])
        ? ['While the canary has no endpoint, its requests get 503 and no longer go to the main backend.']
        : [],
  });
  const usual = { fields: fieldsFor(used.filter(({ weight }) => weight > 0)) };
  const byHeader = overrides.map(({ condition, backend }) => ({
    header: headerMatch(scope, condition),
    fields: fieldsFor(used.slice(backend, backend + 1)),
  }));
  const differs = ({ fields }: Destination): boolean => JSON.stringify(fields) !== JSON.stringify(usual.fields);
  return [...byHeader.slice(0, byHeader.findLastIndex(differs) + 1), usual];
}

function headerMatch(scope: RuleScope, condition: Condition): HeaderMatch {
  const [, kind, name = ''] = /^(http|cookie)_(.+)/.exec(condition.variable) ?? [];
  const header = name.replaceAll('_', '-');
  const type = 'RegularExpression';
  if (kind === 'http' && condition.test === 'equals') return { name: header, value: flatten(condition.text) };
  if (kind === 'http' && condition.test === 'pattern') {
    return { type, name: header, value: wholePattern(condition.pattern) };
  }
  if (kind !== 'cookie' || condition.test !== 'equals') return unconvertible(scope, 'its canary has no equivalent');
  return { type, name: 'Cookie', value: `(.*; *)?${escapePattern(name)}=${flatten(condition.text)}(;.*)?` };
}

function sessionPersistence({ rule: { session, overrides }, match }: RuleScope): object | undefined {
  if (session?.carrier.type !== 'cookie') return undefined;
  const { name, path } = session.carrier;
  const seconds = session.keyed?.maxAge ?? session.keyed?.expires;
  // In regex mode the cookie's path was a pattern. With the path `/`, each rule needs a cookie of its own.
  const isPattern = match.path.type === 'regex' && path === match.decoded?.written;
  const cookie = {
    name: isPattern ? undefined : name,
    path: isPattern || path === '/' ? undefined : path,
    lifetimeType: seconds ? 'Permanent' : undefined,
  };
  const notes = [
    `sessionPersistence ${EXPERIMENTAL}. The cookie gets a new value, so each session may move once. It is SameSite=Lax, and Secure over HTTPS.`,
    ...(overrides ? ["The canary's header or cookie now goes before a session."] : []),
  ];
  return { cookie, absoluteTimeout: seconds ? formatSeconds(seconds) : undefined, [NOTES]: notes };
}

/** A route's `retry` repeats any request for a status, so it fits only where the Ingress asked for that. */
function retry({ rule, output }: RuleScope): object | undefined {
  const { attempts = 0, codes = [], only } = rule.retry ?? {};
  if (codes.length > 0 && only?.nonIdempotent) return { attempts, codes };
  if (codes.length > 0) {
    output.notes.add(`The statuses ${codes.join(', ')} are no longer retried, as retry would repeat a POST too.`);
  }
  return undefined;
}

/** A duration has at most five digits for each unit. */
export function formatSeconds(seconds: number): string {
  const parts = { h: Math.min(Math.floor(seconds / 3600), 99_999), m: Math.floor(seconds / 60) % 60, s: seconds % 60 };
  return Object.entries(parts).reduce((text, [unit, count]) => (count > 0 ? `${text}${count}${unit}` : text), '');
}
