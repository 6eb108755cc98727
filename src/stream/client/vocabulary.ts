// The words of the table that this release understands. Each list is checked against its type, so it cannot fall behind.
import type { ClientCertificate, ExternalAuth, Filter, OutboundUrl, PathEdit } from '../../table/filter.ts';
import type { Listener, ListenerTls } from '../../table/listener.ts';
import { CIPHERS, TLS_VERSIONS, type TlsSettings } from '../../table/listener-tls-settings.ts';
import type { PluginFilter } from '../../table/plugin-filter.ts';
import { POLICY_FEATURE, type Policy, type PolicyLevel, policyFilters } from '../../table/policy.ts';
import type {
  Backend,
  KeyedCookie,
  Match,
  PathMatch,
  Route,
  Rule,
  StickySession,
  Target,
  TextMatch,
} from '../../table/route.ts';
import type { Script } from '../../table/script.ts';
import type { RewriteStep, Step } from '../../table/steps.ts';
import type { Condition } from '../../table/template.ts';
import type { TlsHost } from '../../table/tls-host.ts';
import {
  type Balancing,
  CLIENT_CERTIFICATE_FEATURE,
  type Upstream,
  type UpstreamFault,
  type UpstreamTls,
} from '../../table/upstream.ts';

/**
 * A proxy ignores a field that it does not know. Where that would be unsafe, the release that adds the field puts
 * `requires: ['its name']` on the object that has it, and adds the name here.
 */
const FEATURES: ReadonlySet<unknown> = new Set([POLICY_FEATURE, CLIENT_CERTIFICATE_FEATURE]);

/** Names the first thing that is not understood, if there is one. */
type Unknown = string | undefined;

function words<T extends string | number>(what: string, known: Record<T, 1>): (word: T | undefined) => Unknown {
  return (word) =>
    word === undefined || Object.hasOwn(known, word) ? undefined : `the ${what} ${JSON.stringify(word)}`;
}

const protocol = words<Listener['protocol']>('protocol', { HTTP: 1, HTTPS: 1, TLS: 1, TCP: 1, UDP: 1 });
const tlsMode = words<ListenerTls['mode']>('TLS mode', { terminate: 1, passthrough: 1, refuse: 1 });
const kind = words<Route['kind']>('kind', {
  HTTPRoute: 1,
  GRPCRoute: 1,
  TLSRoute: 1,
  TCPRoute: 1,
  UDPRoute: 1,
  Ingress: 1,
});
const textType = words<TextMatch['type']>('match type', { exact: 1, regex: 1 });
const pathType = words<PathMatch['type']>('match type', { exact: 1, regex: 1, prefix: 1, grpc: 1 });
const backendState = words<Backend['state']>('backend state', { resolved: 1, invalid: 1 });
const targetProtocol = words<Target['protocol']>('backend protocol', { http1: 1, http2: 1 });
const carrier = words<StickySession['carrier']['type']>('session type', { cookie: 1, header: 1 });
const cookieMode = words<KeyedCookie['mode']>('session mode', { balanced: 1, persistent: 1 });
const conditionTest = words<Condition['test']>('condition', { set: 1, equals: 1, pattern: 1 });
const stepType = words<Step['do']>('step', { if: 1, set: 1, return: 1, rewrite: 1 });
const afterRewrite = words<RewriteStep['next']>('end of a rewrite', {
  continue: 1,
  break: 1,
  rematch: 1,
  301: 1,
  302: 1,
});
const urlScheme = words<NonNullable<OutboundUrl['scheme']>>('scheme', { http: 1, https: 1 });
const certificateMode = words<ClientCertificate['mode']>('client certificate mode', {
  required: 1,
  optional: 1,
  unverified: 1,
});
const pathEdit = words<PathEdit['type']>('path modifier', { full: 1, prefix: 1 });
const authProtocol = words<ExternalAuth['protocol']>('authorization protocol', { http: 1, grpc: 1 });
const upstreamProtocol = words<NonNullable<Upstream['protocol']>>('backend protocol', { http2: 1, unsupported: 1 });
const upstreamTls = words<UpstreamTls['state']>('TLS state', { valid: 1, invalid: 1 });
const nameType = words<Extract<UpstreamTls, { state: 'valid' }>['subjectAltNames'][number]['type']>('type of name', {
  Hostname: 1,
  URI: 1,
});
const fault = words<UpstreamFault>('fault', { invalid: 1, resolving: 1, unresolved: 1, prohibited: 1 });
const balancing = words<Balancing['type']>('load balancing', { 'least-request': 1, 'round-robin': 1, hash: 1 });
const hashSource = words<Extract<Balancing, { type: 'hash' }>['source']['type']>('hash source', {
  header: 1,
  cookie: 1,
  path: 1,
  client: 1,
  template: 1,
});
const scriptState = words<Script['code']['state']>('script state', { valid: 1, invalid: 1 });
const policyLevel = words<PolicyLevel>('policy level', { Gateway: 1, ListenerSet: 1, listener: 1, route: 1, rule: 1 });
const filterType = words<Filter['type']>('filter type', {
  requestHeaders: 1,
  responseHeaders: 1,
  redirect: 1,
  rewrite: 1,
  mirror: 1,
  cors: 1,
  externalAuth: 1,
  steps: 1,
  requestTemplates: 1,
  responseTemplates: 1,
  backendUrls: 1,
  bodyLimit: 1,
  declareLength: 1,
  requireEndpoints: 1,
  anyOf: 1,
  authRequest: 1,
  clientCertificate: 1,
  mirrorUrl: 1,
  errorPages: 1,
  plugin: 1,
  script: 1,
  invalid: 1,
});

function first<T>(items: readonly T[] | undefined, check: (item: T) => Unknown): Unknown {
  for (const item of items ?? []) {
    const unknown = check(item);
    if (unknown) return unknown;
  }
  return undefined;
}

/** Looks at every depth, apart from the field `except`. */
function features(value: unknown, except?: string): Unknown {
  if (typeof value !== 'object' || value === null) return undefined;
  if (Array.isArray(value)) return first(value, features);
  return first(Object.entries(value), ([name, field]) => {
    if (name !== 'requires') return name === except ? undefined : features(field);
    return first([field].flat(), (it) => (FEATURES.has(it) ? undefined : `the feature ${JSON.stringify(it)}`));
  });
}

function tlsSettings({ minVersion, maxVersion, ciphers = [] }: TlsSettings = {}): Unknown {
  const known: readonly (string | undefined)[] = [undefined, ...TLS_VERSIONS, ...CIPHERS];
  return first([minVersion, maxVersion, ...ciphers], (it) =>
    known.includes(it) ? undefined : `the TLS setting ${it}`,
  );
}

function step(it: Step): Unknown {
  if (it.do === 'if') return conditionTest(it.condition.test) ?? first(it.steps, step);
  return it.do === 'rewrite' ? afterRewrite(it.next) : stepType(it.do);
}

function filter(it: Filter): Unknown {
  return (
    filterType(it.type) ??
    ('path' in it ? pathEdit(it.path?.type) : undefined) ??
    ('target' in it ? targetProtocol(it.target?.protocol) : undefined) ??
    ('condition' in it ? conditionTest(it.condition?.test) : undefined) ??
    ('url' in it ? urlScheme(it.url.scheme) : undefined) ??
    (it.type === 'externalAuth' ? authProtocol(it.protocol) : undefined) ??
    (it.type === 'clientCertificate' ? certificateMode(it.mode) : undefined) ??
    (it.type === 'steps' ? first(it.steps, step) : undefined) ??
    (it.type === 'anyOf' ? first(it.groups.flat(), filter) : undefined)
  );
}

const policy = (it: Policy): Unknown => policyLevel(it.level) ?? first(policyFilters([it]), filter);

const session = (it: StickySession | undefined): Unknown => carrier(it?.carrier.type) ?? cookieMode(it?.keyed?.mode);

function backendTls(it: UpstreamTls | undefined): Unknown {
  if (it?.state !== 'valid') return upstreamTls(it?.state);
  const { subjectAltNames, minVersion, maxVersion } = it;
  return first(subjectAltNames, ({ type }) => nameType(type)) ?? tlsSettings({ minVersion, maxVersion });
}

const text = (it: TextMatch): Unknown => textType(it.type) ?? features(it);

function path(it: PathMatch): Unknown {
  const parts = it.type === 'grpc' ? [it.service ?? [], it.method ?? []].flat() : [];
  return pathType(it.type) ?? first(parts, text) ?? features(it);
}

const match = (it: Match): Unknown => path(it.path) ?? first(it.headers, text) ?? first(it.query, text) ?? features(it);

export const isKnownProtocol = (word: Listener['protocol']): boolean => protocol(word) === undefined;

/** A route's check leaves out its rules, and a rule's its backends, since each of those can fail alone. */
export const unknownIn = {
  text,
  path,
  match,
  /** A match's own `requires`, which stands for a further condition. */
  features: (it: Match): Unknown => features({ ...it, path: undefined, headers: undefined, query: undefined }),
  listener: (it: Listener): Unknown =>
    protocol(it.protocol) ??
    tlsMode(it.tls?.mode) ??
    tlsSettings(it.settings?.tls) ??
    first(it.filters, filter) ??
    first(it.policies, policy) ??
    features(it),
  tlsHost: (it: TlsHost): Unknown => features(it),
  route: (it: Route): Unknown => kind(it.kind) ?? features(it, 'rules'),
  rule: (it: Rule): Unknown =>
    first(it.matches, match) ??
    first(it.filters, filter) ??
    first(it.policies, policy) ??
    first(it.overrides, ({ condition }) => conditionTest(condition.test)) ??
    session(it.session) ??
    features(it, 'backends'),
  backend: (it: Backend): Unknown =>
    backendState(it.state) ??
    (it.state === 'resolved' ? (targetProtocol(it.target.protocol) ?? first(it.filters, filter)) : undefined) ??
    features(it),
  upstream: (it: Upstream): Unknown =>
    upstreamProtocol(it.protocol) ??
    fault(it.fault) ??
    backendTls(it.tls) ??
    balancing(it.balancing?.type) ??
    (it.balancing?.type === 'hash' ? hashSource(it.balancing.source.type) : undefined) ??
    session(it.session) ??
    features(it),
  pluginFilter: (it: PluginFilter): Unknown => features(it, 'config'),
  script: (it: Script): Unknown => scriptState(it.code.state) ?? features(it),
};
