// What one name does over each scheme, as a list of matches in their order of precedence.
import type { ParsedIngress } from '../../../controller/reconciler/ingress/model/parse-ingress.ts';
import { isListenerOf } from '../../../table/keys.ts';
import type { Route } from '../../../table/route.ts';
import { Unconvertible } from '../model/output.ts';
import { NOTES } from '../model/yaml.ts';
import type { HeaderMatch } from '../rules/destinations.ts';
import { type ConvertedRule, convertRule } from '../rules/rule.ts';
import type { HostScope, Scheme } from '../rules/scope.ts';
import { candidatesOf, lookup } from './candidates.ts';
import type { Parents } from './listeners.ts';
import { convertPaths, type PathMatch, requireOneSpelling } from './paths.ts';

export interface Entry {
  ingress: ParsedIngress;
  path: PathMatch;
  header?: HeaderMatch;
  rule: ConvertedRule;
}

/** The entries of the listeners of one scheme, or of both. */
export interface Side {
  schemes: Scheme[];
  entries: Entry[];
}

const PLAIN_HTTP: HeaderMatch = { name: 'X-Forwarded-Proto', value: 'http' };

export function sidesOf(scope: HostScope, name: string, parents: Parents): Side[] {
  const candidates = candidatesOf(scope, name);
  const paths = convertPaths(candidates);
  if (paths.some(({ type }) => type === 'RegularExpression')) requireNoOtherRoute(scope, name);
  const entriesFor = (scheme: Scheme): (Entry | undefined)[] =>
    candidates.map((candidate, i) => {
      const { ingress, rule: compiled } = candidate;
      const path = paths[i];
      const isHidden = path?.value === '/' && !path.type && paths.findIndex((it) => it.value === '/' && !it.type) < i;
      if (!path || isHidden) return undefined;
      const settings = { ...scope.input.config.defaults, ...ingress.annotations };
      const rule = convertRule({
        ...scope,
        ...candidate,
        name,
        scheme,
        settings,
        lookup: (it) => lookup(candidates, it),
      });
      if (rule.guards && compiled.name !== 'default') requireOneSpelling(candidate, path);
      return { ingress, path, rule };
    });
  const [http, https] = [entriesFor('http'), entriesFor('https')];
  // The proxy answers 404 by itself.
  const stray = candidates.findIndex(({ rule }) => rule.name === 'default');
  if (https[stray]?.rule.isPlain404 && !fallsThrough(scope, name))
    for (const side of [http, https]) side[stray] = undefined;
  const present = (entries: (Entry | undefined)[]): Entry[] => entries.flatMap((it) => it ?? []);
  const differs = (i: number): boolean => JSON.stringify(http[i]?.rule) !== JSON.stringify(https[i]?.rule);
  if (!candidates.some((_, i) => differs(i))) return [{ schemes: ['http', 'https'], entries: present(https) }];

  // Where a load balancer ends TLS, its requests arrive on the HTTP listener, and a redirect there would loop.
  if (parents.trustsProxies || !(parents.listenerSet || scope.input.host(scope.hostname)?.hasTls)) {
    scope.output.notes.add(
      'The redirect goes by X-Forwarded-Proto, which Headgate sets itself or takes from a trusted proxy.',
    );
    const entries = https.flatMap((entry, i) => {
      const plain = http[i];
      return present([plain && differs(i) ? { ...plain, header: PLAIN_HTTP } : undefined, entry]);
    });
    return [{ schemes: ['http', 'https'], entries }];
  }
  return [
    { schemes: ['https'], entries: present(https) },
    { schemes: ['http'], entries: asOneRedirect(present(http)) },
  ];
}

/** Whether something else would get the requests that no rule of the name takes. */
function fallsThrough({ input }: HostScope, name: string): boolean {
  return input.broadHostnames.some((it) => it !== name && name.endsWith(it.slice(1)));
}

/** A route of the input that serves the name already. */
export function otherRoute({ input }: HostScope, name: string): Route | undefined {
  return input.routes.find(({ attachments }) =>
    attachments.some(
      ({ listener, hostnames }) =>
        isListenerOf(listener, input.options.gateway) &&
        (hostnames.includes(name) || (hostnames.length === 0 && name === '')),
    ),
  );
}

/** Beside an Ingress, a route's longer prefix goes first. Among routes, any pattern does. */
function requireNoOtherRoute(scope: HostScope, name: string): void {
  const route = otherRoute(scope, name);
  if (!route) return;
  throw new Unconvertible(
    `its patterns would go before the prefixes of ${route.kind} ${route.namespace}/${route.name}`,
  );
}

/** A side that only redirects needs no paths. */
function asOneRedirect(entries: Entry[]): Entry[] {
  const toHttps = entries.filter(({ rule }) => rule.outcome === 'redirectsToHttps');
  const others = entries.filter(({ rule }) => rule.outcome !== 'redirectsToHttps');
  const [first] = toHttps;
  const isUniform = new Set(toHttps.map(({ rule }) => JSON.stringify(rule.filters))).size === 1;
  if (!first || !isUniform || others.some(({ rule }) => rule.outcome !== 'redirects')) return entries;
  const note = 'Over HTTP, every path now goes to HTTPS first, even one that has another redirect.';
  const filters = first.rule.filters.map((it) =>
    others.length > 0 && it.type === 'RequestRedirect' ? { ...it, [NOTES]: [...(it[NOTES] ?? []), note] } : it,
  );
  return [{ ingress: first.ingress, path: { value: '/' }, rule: { ...first.rule, filters } }];
}
