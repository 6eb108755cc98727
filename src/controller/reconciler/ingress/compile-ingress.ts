import { parseListenerKey } from '../../../table/keys.ts';
import type { PluginFilter } from '../../../table/plugin-filter.ts';
import type { Attachment, Route, Rule } from '../../../table/route.ts';
import type { Collection } from '../../engine/collection.ts';
import type { Fetch } from '../../engine/derived.ts';
import type { NamespacedObject } from '../../resources/object.ts';
import type { DesiredStatus } from '../../resources/status.ts';
import type { Inputs } from '../inputs/inputs.ts';
import type { ServedRoute } from '../routes/compile-route.ts';
import { conditionFor, desiredStatus, ignoredFields, resolvedRefs } from '../status/conditions.ts';
import type { UpstreamVariant } from '../upstreams/variants.ts';
import type { SharedBackends } from './model/backends.ts';
import { type Claims, hostKey } from './model/claims.ts';
import type { Host } from './model/hosts.ts';
import { type IngressListeners, wildcardOver } from './model/listeners.ts';
import type { ParsedIngress, ServedName } from './model/parse-ingress.ts';
import { type HostRule, hostRules } from './rules/host-rules.ts';
import type { Interner } from './rules/interner.ts';
import { failingRule, type IngressScope } from './rules/scope.ts';
import { PLAIN, serviceBackend } from './rules/services.ts';
import { guardsAmong } from './settings/annotations.ts';
import type { IngressConfig } from './settings/config.ts';
import { joinSnippets } from './snippets/snippet.ts';
import { copyFindings, type Findings, Report } from './syntax/findings.ts';

export interface CompiledIngress {
  route: ServedRoute;
  status?: DesiredStatus;
  /** What its rules name in the table's other sections. Several Ingresses may name the same. */
  plugins: [key: string, filter: PluginFilter][];
  variants: [upstream: string, variant: UpstreamVariant][];
}

export interface CompileInputs extends Pick<IngressScope, 'options'> {
  inputs: Inputs;
  listeners: IngressListeners;
  claims: Claims;
  shared: SharedBackends;
  interner: Interner;
  /** Both by `hostKey`. The second has only the hosts that were given a certificate. */
  hosts: Collection<Host>;
  withTls: Collection<true>;
}

export function compileIngress(
  from: CompileInputs,
  config: IngressConfig,
  ingress: ParsedIngress,
  fetch: Fetch,
): CompiledIngress {
  const { inputs, options, shared, interner } = from;
  const findings = copyFindings(ingress.findings);
  const scope: IngressScope = {
    inputs,
    options,
    shared,
    fetch,
    config,
    ingress,
    settings: { ...config.defaults, ...ingress.annotations },
    report: new Report(findings),
    plugins: new Map(),
    size: { bytes: 0 },
    variants: new Map(),
  };
  if (ingress.annotations.canary) {
    checkCanary(scope);
    return {
      route: servedRoute(ingress, [], []),
      status: statusOf('Ingress', ingress, findings),
      plugins: [],
      variants: [],
    };
  }
  let next = ingress.pathCount;
  const rules = rulesOf(from, scope).map(({ index = next++, ...rule }): Rule => {
    const { name, matches } = rule;
    if (findings.failsAll) return { index, name, ...failingRule(matches, findings.failsAll) };
    const filters = rule.filters.map((filter) => interner.intern(filter));
    return { index, ...rule, filters, retry: interner.intern(rule.retry), pauses: interner.intern(rule.pauses) };
  });
  return {
    route: servedRoute(
      ingress,
      [...ingress.names, ...aliasesOfHosts(from, scope)],
      rules.sort((a, b) => a.index - b.index),
    ),
    status: statusOf('Ingress', ingress, findings),
    plugins: findings.failsAll ? [] : [...scope.plugins],
    variants: findings.failsAll ? [] : [...scope.variants],
  };
}

function rulesOf({ claims, hosts, withTls }: CompileInputs, scope: IngressScope): HostRule[] {
  const { ingress, config, report, fetch } = scope;
  const patterns = { cost: 0 };
  return ingress.names.flatMap(({ role, name: hostname }) => {
    const host = role === 'host' ? fetch.get(hosts, hostKey(hostname)) : undefined;
    if (!host) return [];
    if (host.owner !== undefined && host.owner !== ingress.metadata.namespace) {
      const cause = `${hostname || 'the rules without a host'} belongs to the namespace ${host.owner}, which has its oldest Ingress; use another host`;
      return report.at(['spec', 'rules']).refuse(cause, 'its paths there are not served', 'HostConflict') ?? [];
    }
    for (const [key, findings] of host.findings) if (key === ingress.key) report.include(findings);
    const wildcard = wildcardOver(hostname);
    const hasTls = host.hasTls || (wildcard !== undefined && fetch.get(withTls, hostKey(wildcard)) === true);
    const serverSnippet = joinSnippets(config.snippets.server, host.snippet?.snippet);
    return hostRules({ ...scope, hostname, host, hasTls, serverSnippet }, claims, patterns);
  });
}

/** An alias may have a listener to itself. All of the host's paths must be there, or a wider one would take a guarded one's requests. */
function aliasesOfHosts(
  { hosts, listeners }: CompileInputs,
  { ingress, fetch }: IngressScope,
): Pick<ServedName, 'name' | 'listeners'>[] {
  const aliases = ingress.names.flatMap(
    ({ role, name }) => (role === 'host' && fetch.get(hosts, hostKey(name))?.aliases) || [],
  );
  return aliases.flatMap((name) => {
    const selected = listeners.select(fetch, ingress.metadata.namespace, name);
    return typeof selected === 'string' ? [] : { name, listeners: selected };
  });
}

/** Its backends are in the rules of the Ingresses that it joins. */
function checkCanary(scope: IngressScope): void {
  const { ingress, shared, fetch, report } = scope;
  for (const name of guardsAmong(ingress.annotations))
    report.on(name).ignore("a canary has the main Ingress's guards, and not its own");
  if (ingress.isCatchAll)
    report
      .at(['spec', 'defaultBackend'])
      .differs('a canary of a default backend is skipped; give both Ingresses a rule');
  for (const entry of ingress.findings.failsAll ? [] : ingress.paths) {
    const { namespace } = ingress.metadata;
    serviceBackend(
      scope,
      namespace,
      entry.service,
      PLAIN,
      report.at([...entry.field, 'backend']),
      'the main backend gets its share',
    );
    if (shared.joined(fetch, ingress, entry)) continue;
    report
      .at(entry.field)
      .ignore('no other Ingress has this host, path and pathType with another backend, so the canary gets nothing');
  }
}

export function servedRoute(
  { metadata }: NamespacedObject,
  names: readonly Pick<ServedName, 'name' | 'listeners'>[],
  rules: Rule[],
): ServedRoute {
  const byListener = new Map<string, Set<string>>();
  for (const { name, listeners } of names) {
    for (const { key } of listeners) byListener.set(key, (byListener.get(key) ?? new Set<string>()).add(name));
  }
  const attachments = [...byListener].map(
    ([listener, all]): Attachment => ({ listener, hostnames: all.has('') ? [] : [...all] }),
  );
  const [first] = attachments;
  if (!first || rules.length === 0) return { senders: [] };
  const { namespace, name, creationTimestamp: createdAt = '' } = metadata;
  const entry: Route = { kind: 'Ingress', namespace, name, createdAt, attachments, rules };
  return { entry, senders: [{ gateway: parseListenerKey(first.listener).gateway, payload: 'plaintext' }] };
}

export function statusOf(
  kind: 'Ingress' | 'ConfigMap',
  { metadata }: { metadata: Parameters<typeof desiredStatus>[1] },
  findings: Findings,
): DesiredStatus {
  const { refusals, unresolved, notes } = findings;
  const conditions = [
    conditionFor('Accepted', refusals, `The ${kind} is accepted`),
    resolvedRefs(unresolved),
    ...ignoredFields(notes),
  ];
  return desiredStatus(kind, metadata, { shape: 'ingress', conditions });
}
