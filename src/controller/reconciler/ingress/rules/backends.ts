// Where a path's requests go: its Service, a canary and a stand-in, with their sessions and retries.
import type { Backend, Retry, Rule, StickySession } from '../../../../table/route.ts';
import type { Condition } from '../../../../table/template.ts';
import { splitKey } from '../../../resources/object.ts';
import { asWireBytes, encodePath } from '../../rules/wire-encoding.ts';
import type { Canary } from '../model/backends.ts';
import type { ServiceRef } from '../model/parse-ingress.ts';
import type { Annotations } from '../settings/annotations.ts';
import { withConstants } from '../syntax/variables.ts';
import type { IngressScope, PathScope } from './scope.ts';
import {
  backendTls,
  balancingOf,
  type Connection,
  DEFAULT_CONNECT_TIMEOUT,
  PLAIN,
  serviceBackend,
} from './services.ts';

export type Destination = Pick<Rule, 'backends' | 'overrides' | 'session' | 'retry' | 'pauses'>;

const DEFAULT_PAUSE = 60_000;
const MAX_TRIES = 20;

/** `secure` is whether the backend speaks TLS. */
export function destinationOf(scope: PathScope, secure: boolean): Destination {
  const { backend: wanted, shared, fetch, hostname: host, path, exact, report } = scope;
  if (!wanted) return { backends: [] };
  const { namespace, service, field } = wanted;
  const isOwn = namespace === scope.ingress.metadata.namespace && service.port !== undefined;
  // The default backend for all Ingresses is not theirs to configure.
  if (!isOwn) return { backends: [serviceBackend(scope, namespace, service, PLAIN, undefined)] };

  const canary = shared.canaryOf(fetch, namespace, { host, path, exact, service });
  const main = serviceBackend(
    scope,
    namespace,
    service,
    connectionTo(scope, namespace, service, secure),
    report.at(field),
  );
  const backends = [main];
  if (canary) {
    const { metadata, annotations, entry } = canary;
    const total = Math.max(annotations['canary-weight-total'] ?? 100, 100);
    const weight = Math.min(annotations['canary-weight'] ?? 0, total);
    const connection = connectionTo(scope, metadata.namespace, entry.service, secure);
    main.weight = total - weight;
    backends.push({
      ...serviceBackend(scope, metadata.namespace, entry.service, connection, undefined),
      weight,
      standIn: 0,
    });
  }
  const standIn = ownDefaultBackend(scope);
  if (standIn) main.standIn = backends.push({ ...standIn, weight: 0 }) - 1;
  return {
    backends,
    overrides: canary && canaryOverrides(canary.annotations),
    session: sessionOf(scope, namespace, service, canary),
    retry: retryOf(scope),
    pauses: pausesOf(scope.settings),
  };
}

export function ownDefaultBackend(scope: IngressScope): Extract<Backend, { state: 'resolved' }> | undefined {
  const { settings, ingress, report } = scope;
  const name = settings['default-backend'];
  const backend = name
    ? serviceBackend(scope, ingress.metadata.namespace, { name }, PLAIN, report.on('default-backend'), 'it is not used')
    : undefined;
  return backend?.state === 'resolved' ? backend : undefined;
}

/** The Service of `--ingress-default-backend`. */
export function globalDefault({ options }: Pick<IngressScope, 'options'>): PathScope['backend'] {
  const { namespace, name } = splitKey(options.ingress.defaultBackend ?? '');
  return namespace === undefined ? undefined : { namespace, service: { name }, field: [] };
}

function connectionTo(scope: PathScope, namespace: string, service: ServiceRef, secure: boolean): Connection {
  const { settings, config, shared, fetch } = scope;
  const { 'load-balance': balance, 'service-upstream': viaService } = config.defaults;
  const own = {
    'load-balance': balance,
    'service-upstream': viaService,
    ...shared.settingsOf(fetch, namespace, service),
  };
  const { tls, secret } = secure ? backendTls(scope, `${service.name}.${namespace}.svc`) : {};
  const balancing = balancingOf(own);
  const variant = {
    balancing: balancing.type === 'hash' ? withConstants(balancing, scope.constants) : balancing,
    connectTimeout: settings['proxy-connect-timeout'] ?? DEFAULT_CONNECT_TIMEOUT,
    tls,
    viaClusterIp: own['service-upstream'] || undefined,
  };
  return { protocol: settings['backend-protocol']?.startsWith('GRPC') ? 'http2' : 'http1', variant, secret };
}

/** The main backend is the first, and the canary the second. */
function canaryOverrides(annotations: Annotations): Rule['overrides'] {
  const { 'canary-by-header': header, 'canary-by-cookie': cookie } = annotations;
  const { 'canary-by-header-value': value, 'canary-by-header-pattern': pattern } = annotations;
  const equals = (variable: string, text: string): Condition => ({
    variable,
    test: 'equals',
    text: [asWireBytes(text)],
  });
  const alwaysOrNever = (variable: string) => [
    { condition: equals(variable, 'always'), backend: 1 },
    { condition: equals(variable, 'never'), backend: 0 },
  ];
  const byHeader = (variable: string): NonNullable<Rule['overrides']> => {
    if (value !== undefined) return [{ condition: equals(variable, value), backend: 1 }];
    return pattern ? [{ condition: { variable, test: 'pattern', pattern }, backend: 1 }] : alwaysOrNever(variable);
  };
  const overrides = [
    ...(header ? byHeader(`http_${header.toLowerCase().replaceAll('-', '_')}`) : []),
    ...(cookie ? alwaysOrNever(`cookie_${cookie}`) : []),
  ];
  return overrides.length > 0 ? overrides : undefined;
}

function sessionOf(
  { shared, fetch, path }: PathScope,
  namespace: string,
  service: ServiceRef,
  canary: Canary | undefined,
): StickySession | undefined {
  const settings = shared.settingsOf(fetch, namespace, service);
  if (!settings.affinity) return undefined;
  const names = [`${namespace}-${service.name}-${service.port}`];
  if (canary && canary.annotations['affinity-canary-behavior'] !== 'legacy') {
    names.push(`${canary.metadata.namespace}-${canary.entry.service.name}-${canary.entry.service.port}`);
  }
  const cookiePath =
    settings['session-cookie-path'] ?? path.replace(/[^!-:<-~]+/g, (text) => encodePath(text).replaceAll(';', '%3B'));
  return {
    carrier: {
      type: 'cookie',
      name: settings['session-cookie-name'] ?? 'INGRESSCOOKIE',
      path: cookiePath,
      permanent: false,
    },
    salt: '',
    keyed: {
      mode: settings['affinity-mode'] ?? 'balanced',
      names,
      changeOnFailure: settings['session-cookie-change-on-failure'] ?? false,
      secure: settings['session-cookie-secure'] ?? false,
      domain: settings['session-cookie-domain'],
      sameSite: settings['session-cookie-samesite'],
      conditionalSameSite: settings['session-cookie-conditional-samesite-none'] || undefined,
      expires: settings['session-cookie-expires'],
      maxAge: settings['session-cookie-max-age'],
    },
  };
}

function retryOf({ settings, config, ingress, report }: IngressScope): Retry {
  if (ingress.annotations['proxy-next-upstream']?.includes('invalid_header'))
    report.on('proxy-next-upstream').differs('invalid_header is skipped; a response that cannot be read gets 502');
  const tries = Math.min(settings['proxy-next-upstream-tries'] ?? 3, MAX_TRIES) || MAX_TRIES;
  const listed = settings['proxy-next-upstream'] ?? ['error', 'timeout'];
  const conditions = listed.includes('off') ? [] : listed;
  return {
    attempts: tries - 1,
    codes: conditions.flatMap((it) => (it.startsWith('http_') ? Number(it.slice('http_'.length)) : [])),
    backoff: 0,
    only: {
      errors: conditions.includes('error'),
      timeouts: conditions.includes('timeout'),
      nonIdempotent: conditions.includes('non_idempotent') || config.values['retry-non-idempotent'] === true,
      within: (settings['proxy-next-upstream-timeout'] ?? 0) * 1000 || undefined,
    },
  };
}

function pausesOf({ 'proxy-read-timeout': read, 'proxy-send-timeout': send }: Annotations): Rule['pauses'] {
  return { read: read ?? DEFAULT_PAUSE, send: send ?? DEFAULT_PAUSE, byDefault: (read ?? send) ? undefined : true };
}
