// Turns Ingresses into the table's routes, TLS hosts, Filters and upstream settings. Each stage reads only those above it.
import type { Listener } from '../../../table/listener.ts';
import type { ListenerSettings } from '../../../table/listener-settings.ts';
import type { PluginFilter } from '../../../table/plugin-filter.ts';
import type { TlsHost } from '../../../table/tls-host.ts';
import { type Collection, Merged, Projected, Source } from '../../engine/collection.ts';
import type { Fetch } from '../../engine/derived.ts';
import type { Graph } from '../../engine/graph.ts';
import { Pooled } from '../../engine/pooled.ts';
import { DEFAULT_ROUTE_NAME, type Ingress, type IngressOptions, isServed } from '../../resources/ingress.ts';
import { type NamespacedObject, objectKey, splitKey } from '../../resources/object.ts';
import { internalError } from '../../resources/problem.ts';
import { type DesiredStatus, type StatusAddress, statusKey } from '../../resources/status.ts';
import type { Inputs } from '../inputs/inputs.ts';
import type { ReconcilerOptions } from '../inputs/options.ts';
import type { ServedRoute } from '../routes/compile-route.ts';
import type { Parents } from '../routes/parents.ts';
import type { UpstreamVariant } from '../upstreams/variants.ts';
import { type CompileInputs, compileIngress, statusOf } from './compile-ingress.ts';
import { compileDefaultRoute } from './default-route.ts';
import { SharedBackends } from './model/backends.ts';
import { Claims, hostnameOfKey } from './model/claims.ts';
import { type Host, resolveHost } from './model/hosts.ts';
import { IngressListeners } from './model/listeners.ts';
import { type ParsedIngress, parseIngress } from './model/parse-ingress.ts';
import { Interner } from './rules/interner.ts';
import { type IngressConfig, readConfig } from './settings/config.ts';
import { gatewaySettings } from './settings/gateway-settings.ts';
import { PATHS_FAIL, Report } from './syntax/findings.ts';

/** Each of its collections has one item, under the Gateway's key. */
export interface IngressSettings {
  options: IngressOptions;
  config: Collection<IngressConfig>;
  /** For the Gateway's listeners. */
  ofGateway: Collection<ListenerSettings>;
  status: Collection<DesiredStatus>;
}

export interface Ingresses {
  /** These two are by `statusKey`. */
  routes: Collection<ServedRoute>;
  statuses: Collection<DesiredStatus>;
  tlsHosts: Collection<TlsHost>;
  filters: Collection<PluginFilter>;
  /** By upstream key. */
  variants: Collection<UpstreamVariant>;
  model: IngressModel;
}

/** What the table's entries were compiled from. */
export interface IngressModel {
  /** The key of the one that serves them. */
  gateway: string;
  parsed: Collection<ParsedIngress>;
  /** By `hostKey`. */
  hosts: Collection<Host>;
  /** Under the Gateway's key. */
  config: Collection<IngressConfig>;
}

/** What Ingresses need to know of Gateways. */
interface Gateways {
  parents: Parents;
  listeners: Collection<Listener>;
  /** By `statusKey`. */
  addresses: Collection<StatusAddress[]>;
}

export function deriveIngressSettings(graph: Graph, inputs: Inputs, options: IngressOptions): IngressSettings {
  const gateway = new Source<IngressOptions>();
  gateway.set(options.gateway, options);
  const read = graph.derive('Ingress settings', gateway, (_options, fetch) => {
    const { config, findings } = readConfig(options, inputs, fetch);
    const ofGateway = gatewaySettings(config.values, new Report(findings));
    const key = options.configMap;
    const metadata = key && (fetch.get(inputs.store.ConfigMap, key)?.metadata ?? splitKey(key));
    return { config, ofGateway, status: metadata ? statusOf('ConfigMap', { metadata }, findings) : undefined };
  });
  return {
    options,
    config: new Projected(read, ({ config }) => config),
    ofGateway: new Projected(read, ({ ofGateway }) => ofGateway),
    status: new Projected(read, ({ status }) => status),
  };
}

export function deriveIngresses(
  graph: Graph,
  inputs: Inputs,
  reconciler: ReconcilerOptions,
  settings: IngressSettings,
  gateways: Gateways,
): Ingresses {
  const { options } = settings;
  const ownerOf = ({ metadata }: NamespacedObject): string => metadata.namespace;
  function configIn(fetch: Fetch): IngressConfig {
    const config = fetch.get(settings.config, options.gateway);
    if (!config) throw new Error('the settings for all Ingresses were not compiled');
    return config;
  }

  const listeners = new IngressListeners(options.gateway, gateways.parents, inputs.store);
  const served = new Projected(inputs.store.Ingress, (ingress) => (isServed(ingress, options) ? ingress : undefined));
  const parse = (ingress: Ingress, fetch: Fetch) => parseIngress(ingress, configIn(fetch), listeners, fetch);
  const parsed = graph.derive('parsed Ingresses', served, parse, {
    ownerOf,
    fallback: ({ metadata, spec }, fetch) =>
      failed(parse({ metadata: { ...metadata, annotations: undefined }, spec }, fetch)),
  });

  const claims = new Claims(parsed, options.hostOwnership);
  const ofHosts = { inputs, options, claims, listeners: gateways.listeners };
  const results = graph.derive('Ingress hosts', claims.hosts, (key, fetch) =>
    resolveHost(ofHosts, configIn(fetch), hostnameOfKey(key), fetch),
  );
  const hosts = new Projected(results, ({ host }) => host);
  const from: CompileInputs = {
    inputs,
    options: { ...reconciler, ingress: options },
    listeners,
    claims,
    hosts,
    withTls: new Projected(hosts, ({ hasTls }) => hasTls || undefined),
    interner: new Interner(),
    shared: new SharedBackends(graph, parsed, claims, hosts),
  };

  const compile = (ingress: ParsedIngress, fetch: Fetch) =>
    [[statusKey('Ingress', ingress.key), compileIngress(from, configIn(fetch), ingress, fetch)]] as const;
  const defaultKey = statusKey('Ingress', objectKey({ ...splitKey(options.gateway), name: DEFAULT_ROUTE_NAME }));
  const compiled = new Merged([
    graph.deriveMany('Ingresses', parsed, compile, {
      ownerOf,
      fallback: (ingress, fetch) =>
        compile(failed({ ...ingress, annotations: { canary: ingress.annotations.canary }, snippets: {} }), fetch),
    }),
    graph.deriveMany('default Ingress', settings.config, (_config, fetch) => [
      [defaultKey, compileDefaultRoute(from, listeners, fetch)],
    ]),
  ]);

  const statuses = new Projected(compiled, ({ status }) => status);
  const ofConfigMap = new Pooled(settings.status, (status) => [[statusKey('ConfigMap', objectKey(status)), status]]);
  const withAddresses = (status: DesiredStatus, fetch: Fetch): DesiredStatus => {
    const isAttached = status.owned.shape === 'ingress' && fetch.get(parsed, objectKey(status))?.names.length;
    const addresses = isAttached ? fetch.get(gateways.addresses, statusKey('Gateway', options.gateway)) : undefined;
    return status.owned.shape === 'ingress' ? { ...status, owned: { ...status.owned, addresses } } : status;
  };
  return {
    routes: new Projected(compiled, ({ route }) => route),
    statuses: new Merged([
      options.publishStatus ? graph.derive('Ingress addresses', statuses, withAddresses) : statuses,
      ofConfigMap,
    ]),
    tlsHosts: graph.deriveMany(
      'TLS hosts',
      new Projected(results, ({ tls }) => (tls.length > 0 ? tls : undefined)),
      (all) => all.map((host) => [host.hostname, host] as const),
    ),
    filters: new Pooled(compiled, ({ plugins }) => plugins),
    variants: new Pooled(compiled, ({ variants }) => variants),
    model: { gateway: options.gateway, parsed, hosts, config: settings.config },
  };
}

/** Stands in for an Ingress that a transform threw on. It keeps its paths, so that no other gets their requests. */
function failed(ingress: ParsedIngress): ParsedIngress {
  const problem = internalError(PATHS_FAIL);
  return { ...ingress, findings: { refusals: [problem], unresolved: [], notes: [], failsAll: problem.reason } };
}
