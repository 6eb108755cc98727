import { shortHash } from '../../../../base/short-hash.ts';
import type { FilterSpec } from '../../../../plugins/api/checked.ts';
import type { Filter } from '../../../../table/filter.ts';
import type { PluginFilter } from '../../../../table/plugin-filter.ts';
import type { DecodedMatch, Match, PathMatch, Rule } from '../../../../table/route.ts';
import type { Step } from '../../../../table/steps.ts';
import type { Fetch } from '../../../engine/derived.ts';
import type { Secret } from '../../../resources/core.ts';
import type { FieldPath } from '../../../resources/field-path.ts';
import type { IngressOptions } from '../../../resources/ingress.ts';
import type { Inputs } from '../../inputs/inputs.ts';
import type { ReconcilerOptions } from '../../inputs/options.ts';
import { resolveFilter } from '../../plugins/filters.ts';
import type { UpstreamVariant } from '../../upstreams/variants.ts';
import type { SharedBackends } from '../model/backends.ts';
import type { Host } from '../model/hosts.ts';
import type { ParsedIngress, ServiceRef } from '../model/parse-ingress.ts';
import type { Annotations } from '../settings/annotations.ts';
import type { IngressConfig } from '../settings/config.ts';
import type { Snippet } from '../snippets/snippet.ts';
import type { Report } from '../syntax/findings.ts';
import type { Constants } from '../syntax/variables.ts';

const MAX_RULES_BYTES = 16 * 1024 * 1024;
/** A template may repeat it thousands of times. */
const MAX_LOCATION_PATH = 1024;

/** What it takes to name a Service's upstream. `variants` collects the settings of those that were named. */
export interface BackendScope {
  inputs: Inputs;
  fetch: Fetch;
  variants: Map<string, UpstreamVariant>;
}

/** One Ingress while it is compiled. */
export interface IngressScope extends BackendScope {
  options: ReconcilerOptions & { ingress: IngressOptions };
  config: IngressConfig;
  shared: SharedBackends;
  ingress: ParsedIngress;
  /** Its annotations, over the ConfigMap's defaults. */
  settings: Annotations;
  report: Report;
  /** The Filters that its rules name, by key. */
  plugins: Map<string, PluginFilter>;
  /** Of the rules that it has so far. */
  size: { bytes: number };
}

export interface HostScope extends IngressScope {
  hostname: string;
  host: Host;
  /** The ConfigMap's, followed by the host's. */
  serverSnippet: Snippet | undefined;
  /** Whether the host, or the wildcard host that covers it, was given a certificate. */
  hasTls: boolean;
}

export interface PathScope extends HostScope {
  path: string;
  exact: boolean;
  /** Absent where the requests get 404. */
  backend: { namespace: string; service: ServiceRef; field: FieldPath } | undefined;
  /** For `rewrite-target`. Absent where that does not apply. */
  rewritePattern: string | undefined;
  /** In regex mode, the path as a pattern. */
  pattern?: string;
  /** The ConfigMap's, followed by the Ingress's. */
  snippet: Snippet | undefined;
  constants: Constants;
}

export function stepsFilter(steps: Step[], once?: true): Filter[] {
  return steps.length > 0 ? [{ type: 'steps', steps, once }] : [];
}

/** Whether the Ingress's path, and not the request's, starts with one of `prefixes`. */
export function isExempt(path: string, prefixes: readonly string[] = ['/.well-known/acme-challenge']): boolean {
  return prefixes.some((prefix) => path.startsWith(prefix));
}

/**
 * A filter of a bundled plugin, as if a Filter resource had asked for it. Those with the same spec and `identity` in one
 * namespace are one, and share their state. The name is one that no resource can have.
 */
export function pluginFilter(
  { options, ingress, plugins }: IngressScope,
  report: Report,
  spec: FilterSpec,
  { identity = '', secret }: { identity?: string; secret?: Secret | 'unseen' } = {},
): Filter {
  const { namespace } = ingress.metadata;
  const name = `ingress:${spec.plugin}:${shortHash(JSON.stringify([spec, identity]))}`;
  const key = `${namespace}/${name}`;
  if (plugins.has(key)) return { type: 'plugin', key };
  const { entry, problems } = resolveFilter(spec, { namespace, name }, () => secret, options);
  if (entry) plugins.set(key, entry);
  for (const { reason, cause } of problems) report.refuse(cause, undefined, reason);
  return { type: 'plugin', key };
}

export function constantsOf({ metadata }: ParsedIngress, path: string, service: ServiceRef | undefined): Constants {
  return {
    namespace: metadata.namespace,
    ingress_name: metadata.name,
    service_name: service?.name ?? '',
    service_port: String(service?.port ?? ''),
    location_path: path.slice(0, MAX_LOCATION_PATH),
    proxy_upstream_name: service ? `${metadata.namespace}-${service.name}-${service.port}` : '',
  };
}

export function matchOn({ hostname, host }: HostScope, path: PathMatch, decoded: DecodedMatch): Match {
  return { path, hostnames: [hostname, ...host.aliases], decoded };
}

/** Each rule repeats the annotations and the host's snippet, so a small Ingress could make a huge route. */
export function ruleWithinLimit(
  scope: IngressScope,
  matches: Match[],
  build: () => Omit<Rule, 'index'>,
): Omit<Rule, 'index'> {
  if (refuseIfTooLarge(scope)) return failingRule(matches, 'UnsupportedValue');
  const rule = build();
  scope.size.bytes += JSON.stringify(rule).length + scope.ingress.annotationBytes;
  return rule;
}

export function refuseIfTooLarge({ size, report }: IngressScope): boolean {
  if (size.bytes <= MAX_RULES_BYTES) return false;
  report.refuse('its paths, each with its annotations and snippets, are too large; split the Ingress');
  return true;
}

/** It keeps its matches, so that no less guarded path gets its requests. */
export function failingRule(matches: Match[], reason: string): Omit<Rule, 'index'> {
  return { matches, filters: [{ type: 'invalid', reason, status: 503 }], backends: [] };
}
