// Packs a side's entries into HTTPRoutes and GRPCRoutes, and gives them their policies.
import type { ParsedIngress } from '../../../controller/reconciler/ingress/model/parse-ingress.ts';
import { nameOfHost } from '../model/output.ts';
import { NOTES, type Noted } from '../model/yaml.ts';
import type { HeaderMatch } from '../rules/destinations.ts';
import { HeaderEdits } from '../rules/headers.ts';
import type { Defaults } from '../rules/rule.ts';
import type { HostScope, RouteFilter } from '../rules/scope.ts';
import type { Entry, Side } from './entries.ts';
import { grpcEntries, methodMatch } from './grpc.ts';
import type { Parent, Parents } from './listeners.ts';
import type { PathMatch } from './paths.ts';

/** The CRD's limits. */
const MAX_RULES = 16;
const MAX_MATCHES_OF_RULE = 64;
const MAX_MATCHES = 128;

interface RouteMatch {
  path: PathMatch;
  headers?: HeaderMatch[];
}

interface RouteRule {
  matches: RouteMatch[];
  body: Noted;
}

type Kind = 'HTTPRoute' | 'GRPCRoute';

interface PackedRoute {
  kind: Kind;
  ingress: ParsedIngress;
  rules: RouteRule[];
  defaults?: Defaults;
}

export interface NameGroup {
  names: string[];
  sides: Side[];
  parents: Parents[];
}

export function addRoutes(scope: HostScope, { names, sides, parents }: NameGroup): void {
  const { output } = scope;
  const ingresses = new Set(sides.flatMap(({ entries }) => entries.map(({ ingress }) => ingress)));
  for (const { schemes, entries } of sides) {
    const refs = schemes.flatMap((scheme) => parents.flatMap((it) => it[scheme]));
    const hsts = entries.find(({ rule }) => rule.hsts)?.rule.hsts;
    if (hsts && schemes.length > 1) addHsts(scope, parents, hsts);
    if (refs.length === 0) continue;
    const others = entries.filter(({ rule }) => !rule.grpcPort);
    const packed = [...pack('GRPCRoute', grpcEntries(scope, names, entries)), ...pack('HTTPRoute', others)];
    for (const { kind, ingress, rules, defaults } of packed) {
      const { name: ingressName, namespace } = ingress.metadata;
      const isPlain = schemes.join() === 'http';
      const isShared = ingresses.size > 1 && entries.length > 1;
      const wanted = [
        nameOfHost(names[0] ?? ''),
        isShared && ingressName !== names[0] && ingressName,
        isPlain && 'http',
      ]
        .filter(Boolean)
        .join('-');
      const spec = {
        parentRefs: parentRefs(scope, refs, namespace),
        hostnames: names.includes('') ? undefined : names,
        rules: rules.map(({ matches, body }) => ({ matches: shortMatches(kind, matches), ...body })),
      };
      const name = output.add(kind, namespace, wanted, spec);
      addPolicy(scope, { kind, name, namespace }, defaults, schemes.join() === 'https' ? hsts : undefined);
    }
  }
}

/**
 * Each Ingress gets routes of its own. A pattern may take an Ingress's path that goes before it, and so may a GRPCRoute.
 * With those the routes follow the order of precedence, and applying only the first few changes nothing.
 */
function pack(kind: Kind, entries: readonly Entry[]): PackedRoute[] {
  const routes: PackedRoute[] = [];
  const isOrdered = kind === 'GRPCRoute' || entries.some(({ path }) => path.type === 'RegularExpression');
  // Those of one path are told apart by their order within a route, so they stay together.
  const byPath = new Map<PathMatch, Entry[]>();
  for (const entry of entries) byPath.set(entry.path, [...(byPath.get(entry.path) ?? []), entry]);
  for (const group of byPath.values()) {
    const ingress = group[0]?.ingress;
    if (!ingress) continue;
    const defaults = group.findLast(({ rule }) => rule.defaults)?.rule.defaults;
    const open = isOrdered ? routes.at(-1) : routes.findLast((it) => it.ingress === ingress);
    const agrees = !defaults || !open?.defaults || JSON.stringify(open.defaults) === JSON.stringify(defaults);
    const rules = open?.ingress === ingress && agrees ? withEntries(open.rules, group) : undefined;
    const matches = rules?.reduce((sum, rule) => sum + rule.matches.length, 0) ?? 0;
    if (open && rules && rules.length <= MAX_RULES && matches <= MAX_MATCHES) {
      open.rules = rules;
      open.defaults ??= defaults;
    } else {
      routes.push({ kind, ingress, rules: withEntries([], group), defaults });
    }
  }
  return routes;
}

function withEntries(earlier: readonly RouteRule[], group: readonly Entry[]): RouteRule[] {
  const rules = [...earlier];
  let from = 0;
  for (const { path, header, rule } of group) {
    const filters = rule.filters.length > 0 ? rule.filters : undefined;
    for (const destination of rule.destinations.length > 0 ? rule.destinations : [undefined]) {
      const headers = [header ?? [], destination?.header ?? []].flat();
      const match = { path, headers: headers.length > 0 ? headers : undefined };
      const body = { filters, ...destination?.fields };
      const text = JSON.stringify(body);
      const same = rules.findIndex(
        (it, i) => i >= from && it.matches.length < MAX_MATCHES_OF_RULE && JSON.stringify(it.body) === text,
      );
      from = same < 0 ? rules.length : same;
      rules[from] = { matches: [...(rules[from]?.matches ?? []), match], body };
    }
  }
  return rules;
}

/** A rule without matches takes every path. */
function shortMatches(kind: Kind, matches: readonly RouteMatch[]): object[] | undefined {
  const isRoot = ({ path }: RouteMatch): boolean => path.value === '/' && !path.type;
  if (matches.every((it) => isRoot(it) && !it.headers)) return undefined;
  if (kind === 'GRPCRoute') return matches.map(({ path, headers }) => ({ method: methodMatch(path), headers }));
  return matches.map((it) => (isRoot(it) && it.headers ? { headers: it.headers } : it));
}

/** A Gateway all of whose listeners are named is named once. */
function parentRefs({ input }: HostScope, refs: readonly Parent[], from: string): object[] {
  const named = refs.map(({ kind, name, namespace, sectionName }) => {
    const listeners = kind ? undefined : input.model.store.Gateway.peek(`${namespace}/${name}`)?.spec.listeners;
    const isWhole = listeners?.every((listener) => refs.some((it) => !it.kind && it.sectionName === listener.name));
    return {
      kind,
      name,
      namespace: namespace === from ? undefined : namespace,
      sectionName: isWhole ? undefined : sectionName,
    };
  });
  return [...new Map(named.map((ref) => [JSON.stringify(ref), ref])).values()];
}

function responseFilter(hidden: readonly string[], hsts: string | undefined): RouteFilter | undefined {
  const edits = new HeaderEdits('response');
  for (const name of hidden) edits.set(name, '');
  if (hsts) edits.set('Strict-Transport-Security', hsts);
  return edits.toFilters()[0];
}

function addPolicy(
  { output }: HostScope,
  route: { kind: Kind; name: string; namespace: string },
  defaults: Defaults | undefined,
  hsts: string | undefined,
): void {
  const named = {
    ...defaults?.filters,
    'ingress-response-headers': responseFilter(defaults?.hiddenHeaders ?? [], hsts),
  };
  const filters = Object.entries(named).flatMap(([name, filter]) => (filter ? { name, ...filter } : []));
  if (filters.length === 0) return;
  const idleTimeout = defaults?.idleTimeout;
  const spec = { targetRefs: [{ kind: route.kind, name: route.name }], filters, idleTimeout };
  const notes = ["idleTimeout is the longer of the read and send timeouts, and limits the client's pauses too."];
  output.add('TrafficPolicy', route.namespace, route.name, spec, idleTimeout ? notes : []);
}

/** On a route that serves HTTP too, it would reach browsers through a load balancer that ends TLS. */
function addHsts({ output }: HostScope, parents: readonly Parents[], hsts: string): void {
  for (const { listenerSet } of parents) {
    if (!listenerSet) {
      output.notes.add("On the Gateway's own HTTPS listener, responses no longer get Strict-Transport-Security.");
      continue;
    }
    const filters = [{ name: 'ingress-hsts', ...responseFilter([], hsts), [NOTES]: [] }];
    const spec = { targetRefs: [{ kind: 'ListenerSet', name: listenerSet.name }], filters };
    output.add('TrafficPolicy', listenerSet.namespace, `${listenerSet.name}-hsts`, spec);
  }
}
