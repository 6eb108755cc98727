import type { Filter } from '../../../table/filter.ts';
import type { InvalidSecret, ListenerTls, Termination } from '../../../table/listener.ts';
import type { RouteKind } from '../../../table/route.ts';
import type { FieldPath } from '../../resources/field-path.ts';
import type { ListenerSpec } from '../../resources/gateway.ts';
import { at, internalError, type Problem, quote } from '../../resources/problem.ts';
import type { Referrer } from '../inputs/inputs.ts';
import { resolveKeyPair } from '../references/key-pairs.ts';
import { namespaceRuleFault } from '../references/namespaces.ts';
import { checkTlsOptions } from '../references/tls-options.ts';
import { compileListenerFilters } from './listener-filters.ts';
import { hostnameOf, type Protocol, protocolOf, routeKindsOf } from './protocols.ts';

const LAST_GOOD_PAIR = 'running proxies keep its last good pair until that expires; new ones cannot';
/** Connections that were open before the listener turned invalid must not reach its routes unfiltered. */
const REJECTED_FILTERS: Filter[] = [{ type: 'invalid', reason: 'UnsupportedValue' }];

/** A listener before it is merged with the others of its Gateway. Later stages copy it and add their own problems. */
export interface DraftListener {
  key: string;
  name: string;
  port: number;
  hostname: string;
  /** Absent if it is not supported. */
  protocol?: Protocol;
  kinds: RouteKind[];
  /** Absent in cleartext, and where no Secret can be read. It has no key pairs if all are invalid. */
  tls?: ListenerTls;
  filters?: Filter[];
  /** Why it is not accepted. */
  rejections: Problem[];
  unresolved: Problem[];
  ignoredOptions?: Problem[];
}

/** Checks what can be known from a listener alone, and loads its certificates. */
export function draftListener(referrer: Referrer, key: string, spec: ListenerSpec): DraftListener {
  const protocol = protocolOf(spec);
  const { kinds, problems } = routeKindsOf(spec);
  const { tls, unresolved = [] } = protocol?.firstBytes === 'handshake' ? resolveTls(referrer, spec) : {};
  const filtering = compileListenerFilters(referrer, key, spec);
  const alternative = "verify clients with the Gateway's tls.frontend";
  const options = checkTlsOptions(spec.tls?.options, ['tls', 'options'], 'UnsupportedValue', alternative);
  return {
    key,
    name: spec.name,
    port: spec.port,
    hostname: hostnameOf(spec),
    protocol,
    kinds,
    tls,
    filters: filtering.rejections.length > 0 ? REJECTED_FILTERS : filtering.filters,
    rejections: protocol
      ? [...unsupportedValues(spec, protocol), ...options.rejections, ...filtering.rejections]
      : [unsupportedProtocol(spec)],
    unresolved: [...unresolved, ...problems, ...filtering.unresolved],
    ignoredOptions: options.ignored,
  };
}

/** Stands in for a listener whose owner could not be compiled. Like any invalid one, it keeps its port and hostname. */
export function failedListener(key: string, spec: ListenerSpec): DraftListener {
  const { name, port } = spec;
  const rejections = [internalError('the listener serves no route')];
  return {
    key,
    name,
    port,
    hostname: hostnameOf(spec),
    protocol: protocolOf(spec),
    kinds: [],
    // Not read, since reading them may be what failed.
    filters: 'filters' in spec ? REJECTED_FILTERS : undefined,
    rejections,
    unresolved: [],
  };
}

/** Whether the listener has all that it needs to carry traffic, given a socket. */
export function isServable(listener: DraftListener): boolean {
  const { tls } = listener;
  return isServableWithKeyPair(listener) && (tls?.mode !== 'terminate' || tls.keyPairs.length > 0);
}

/** The same for a proxy that has the last good pairs of the listener's invalid Secrets. */
export function isServableWithKeyPair({ rejections, kinds, protocol, tls }: DraftListener): boolean {
  return rejections.length === 0 && kinds.length > 0 && (protocol?.firstBytes !== 'handshake' || tls !== undefined);
}

function resolveTls(referrer: Referrer, { tls }: ListenerSpec): { tls?: ListenerTls; unresolved?: Problem[] } {
  if (tls?.mode === 'Passthrough') return { tls: { mode: 'passthrough' } };
  const reason = 'InvalidCertificateRef';
  const field = ['tls', 'certificateRefs'];
  if (!tls?.certificateRefs?.length) {
    return {
      unresolved: [{ reason, field, cause: 'terminating TLS needs a certificate; name a Secret' }],
    };
  }
  const keyPairs: Termination['keyPairs'] = [];
  const invalidSecrets: InvalidSecret[] = [];
  const unresolved: Problem[] = [];
  for (const [i, ref] of tls.certificateRefs.entries()) {
    const { value, source, problem } = resolveKeyPair(referrer, ref, reason);
    if (!problem) {
      keyPairs.push({ ...value, ...source });
      continue;
    }
    if (source) invalidSecrets.push({ ...source, index: keyPairs.length + invalidSecrets.length });
    unresolved.push(at([...field, i], source ? { ...problem, consequence: LAST_GOOD_PAIR } : problem));
  }
  if (invalidSecrets.length > 0) return { tls: { mode: 'terminate', keyPairs, invalidSecrets }, unresolved };
  return { tls: keyPairs.length > 0 ? { mode: 'terminate', keyPairs } : undefined, unresolved };
}

function unsupportedProtocol({ protocol }: ListenerSpec): Problem {
  const cause = `${quote(protocol)} is not supported; use HTTP, HTTPS, TLS, TCP or UDP`;
  return { reason: 'UnsupportedProtocol', field: ['protocol'], cause };
}

function unsupportedValues({ tls, allowedRoutes }: ListenerSpec, protocol: Protocol): Problem[] {
  const problems: Problem[] = [];
  const reject = (field: FieldPath, cause: string) => problems.push({ reason: 'UnsupportedValue', field, cause });
  const modes = protocol.name === 'TLS' ? ['Terminate', 'Passthrough'] : ['Terminate'];
  if (tls && protocol.firstBytes !== 'handshake') {
    reject(['tls'], `protocol ${protocol.name} has no TLS; remove the field, or use HTTPS or TLS`);
  } else if (tls?.mode && !modes.includes(tls.mode)) {
    reject(['tls', 'mode'], `${quote(tls.mode)} is not supported for ${protocol.name}; use ${modes.join(' or ')}`);
  }
  const fault = namespaceRuleFault(allowedRoutes?.namespaces ?? {});
  if (fault) reject(['allowedRoutes', 'namespaces'], fault);
  return problems;
}
