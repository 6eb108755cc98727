// The settings of listeners, rules and backends, as effects. No single request shows them, except for the guards.
import { backendTls } from '../../../table/backend-faults.ts';
import { namespacedKey, parseUpstreamKey } from '../../../table/keys.ts';
import type { Listener } from '../../../table/listener.ts';
import { type ChainEntry, effectivePolicy } from '../../../table/policy.ts';
import type { Route, Rule, Target } from '../../../table/route.ts';
import { addressOf, type Upstream } from '../../../table/upstream.ts';
import { duration } from '../../model/chain-lines.ts';
import { ASSUMED_HOST, type Model } from '../../model/model.ts';
import { describeLimit } from '../../model/wording.ts';
import { type Effect, UNKNOWN_GUARD } from './effects.ts';

const MAX_ENDPOINTS_LISTED = 4;

export function listenerEffects({ table }: Model, listener: Listener, hostname: string): Effect[] {
  const { tls, settings, protocol } = listener;
  const validation = tls?.mode === 'terminate' ? tls.clientValidation : undefined;
  const ciphers = tls && table.tlsHosts.peek(hostname)?.ciphers;
  const required = validation?.required;
  return [
    ...setting(`${required ? 'required' : 'optional'} client certificates`, validation, '', required),
    ...setting('TLS termination', protocol === 'TLS' && tls?.mode === 'terminate' && {}),
    ...setting('TLS versions and ciphers', tls && (settings?.tls || ciphers) && { ...settings?.tls, ofHost: ciphers }),
    ...setting("the Gateway's trusted proxies", settings?.clients),
  ];
}

export function ruleEffects({ timeouts, pauses, retry, session, policies = [] }: Rule, listener: Listener): Effect[] {
  const idle = effectivePolicy([...(listener.policies ?? []), ...policies]).idleTimeoutFrom?.idleTimeout;
  const time = (kind: string, value: number | undefined): Effect[] =>
    value === undefined ? [] : setting(kind, { value }, duration(value));
  const paused = pauses?.byDefault && idle !== undefined ? undefined : pauses;
  return [
    ...time('request timeout', timeouts?.request),
    ...time('backend timeout', timeouts?.backendRequest),
    ...time('idleTimeout', idle),
    ...time('read timeout', paused?.read),
    ...time('send timeout', paused?.send),
    ...setting('retries', retry, retry && `(${retry.attempts})`),
    ...setting(
      'sessions',
      session && { ...session, salt: undefined },
      `by ${session?.carrier.type} ${session?.carrier.name}`,
    ),
  ];
}

/** `key` is the target's upstream, or the one that the host picks. */
export function backendEffects({ table }: Model, key: string, target: Target, listener: Listener): Effect[] {
  const upstream = table.upstreams.peek(key);
  if (!upstream) return [];
  const { balancing, connectTimeout, check, limit, slowStart, ejectOn, retryBudget, session } = upstream;
  const tls = backendTls(upstream, listener);
  const verified = tls?.state === 'valid' && !tls.unverified;
  return [
    ...setting(`${verified ? 'verified ' : ''}TLS to the backend`, tls, '', verified),
    ...setting('HTTP/2 to the backend', (upstream.protocol ?? target.protocol) === 'http2' && {}),
    ...setting('balancing', balancing?.type !== 'least-request' && balancing, `by ${balancing?.type}`),
    ...setting('connect timeout', connectTimeout !== undefined && { connectTimeout }, duration(connectTimeout ?? 0)),
    ...setting('health checks', (check || ejectOn) && { ...check, ejectOn }),
    ...setting('custom ejection settings', ejectionOf(key, upstream)),
    ...setting('request limit', limit, limit && `(${describeLimit(limit)})`),
    ...setting('slow start', slowStart),
    ...setting('retry budget', retryBudget),
    ...setting("the backend's sessions", session && { ...session, salt: undefined }),
  ].map((it) => ({ ...it, ofConnection: true }));
}

/** Of a Service, if a BackendPolicy or an Ingress changes the defaults. */
function ejectionOf(key: string, { endpoints: [first] }: Upstream): object | undefined {
  if (!first || parseUpstreamKey(key).kind !== 'Service') return undefined;
  const { maxFails, failTimeout } = first;
  return (maxFails ?? failTimeout) === undefined ? undefined : { maxFails, failTimeout };
}

/** Nothing if they are only assumed. */
export function endpointsEffect({ table }: Model, key: string): Effect | undefined {
  const { endpoints = [] } = table.upstreams.peek(key) ?? {};
  if (endpoints.some(({ host }) => host === ASSUMED_HOST)) return undefined;
  const listed = endpoints.slice(0, MAX_ENDPOINTS_LISTED).map(addressOf).join(', ');
  const kind = parseUpstreamKey(key).kind === 'Service' ? 'endpoints' : 'servers';
  // A Service's endpoints share their settings, which `backendEffects` compares.
  const byAddress = Object.fromEntries(endpoints.map((it) => [addressOf(it), kind === 'servers' ? it : true]));
  return setting(kind, byAddress, `${listed}${endpoints.length > MAX_ENDPOINTS_LISTED ? ', ...' : ''}`)[0];
}

/** An enforced removal keeps a client from forging the header. */
export function enforcedRemovals({ spec: { enforced, filter } }: ChainEntry): Effect[] {
  if (!enforced || filter.type !== 'requestHeaders') return [];
  const effects = filter.remove.flatMap((name) => setting(`the enforced removal of ${name}`, {}, '', true));
  // The comparison of header edits tells whether a request shows it.
  return effects.map((it) => ({ ...it, seen: '' }));
}

/** An invalid rule has no filters in the table. Those that it names were still meant to guard it. */
export function intendedGuards({ store }: Model, route: Route, { index }: Rule): Effect[] {
  if (route.kind !== 'HTTPRoute' && route.kind !== 'GRPCRoute') return [];
  const filters = store[route.kind].peek(namespacedKey(route))?.spec.rules?.[index]?.filters ?? [];
  return filters.flatMap(({ type, extensionRef: ref }) => {
    if (ref) return unknownGuard(`${ref.kind} ${route.namespace}/${ref.name}`);
    return type === 'ExternalAuth' ? unknownGuard(type) : [];
  });
}

export function unknownGuard(text: string): Effect {
  return { kind: UNKNOWN_GUARD, settings: { text }, text, guard: true, heldBack: true };
}

function setting(kind: string, settings: object | false | '' | undefined, value = '', guard = false): Effect[] {
  return settings ? [{ kind, settings, text: `${kind} ${value}`.trimEnd(), guard, isSetting: true }] : [];
}
