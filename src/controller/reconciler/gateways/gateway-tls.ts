import type { ClientValidation, Listener } from '../../../table/listener.ts';
import type { FieldPath } from '../../resources/field-path.ts';
import type { FrontendTls, Gateway } from '../../resources/gateway.ts';
import { at, type Problem, quote, resolveEach } from '../../resources/problem.ts';
import type { Referrer } from '../inputs/inputs.ts';
import type { DraftListener } from '../listeners/listener.ts';
import { resolveCaBundle } from '../references/ca-bundles.ts';
import { resolveKeyPair } from '../references/key-pairs.ts';

/** What a Gateway asks of the clients of its HTTPS listeners. */
interface Frontend {
  /** Absent for the default. */
  port?: number;
  validation?: ClientValidation;
  rejections: Problem[];
  unresolved: Problem[];
}

/** A Gateway's `spec.tls`, resolved. It covers the listeners of its ListenerSets too. */
export interface GatewayTls {
  /** The default comes last. */
  frontends: Frontend[];
  backendIdentity: Listener['backendIdentity'];
  backendProblem?: Problem;
}

export function resolveGatewayTls(referrer: Referrer, { frontend, backend }: Gateway['spec']['tls'] = {}): GatewayTls {
  const frontends = (frontend?.perPort ?? []).map(
    ({ port, tls }, index): Frontend => ({
      port,
      ...resolveFrontend(referrer, ['tls', 'frontend', 'perPort', index, 'tls', 'validation'], tls),
    }),
  );
  if (frontend)
    frontends.push(resolveFrontend(referrer, ['tls', 'frontend', 'default', 'validation'], frontend.default));

  const ref = backend?.clientCertificateRef;
  const identity = ref && resolveKeyPair(referrer, ref, 'InvalidClientCertificateRef');
  return {
    frontends,
    backendIdentity: identity && (identity.value ?? 'invalid'),
    backendProblem: identity?.problem && at(['tls', 'backend', 'clientCertificateRef'], identity.problem),
  };
}

export function withClientValidation(listener: DraftListener, { frontends }: GatewayTls): DraftListener {
  const frontend = frontends.find(({ port }) => port === undefined || port === listener.port);
  if (!frontend || listener.protocol?.name !== 'HTTPS') return listener;
  const { tls } = listener;
  return {
    ...listener,
    tls: tls?.mode === 'terminate' ? { ...tls, clientValidation: frontend.validation } : tls,
    rejections: [...listener.rejections, ...frontend.rejections],
    unresolved: [...listener.unresolved, ...frontend.unresolved],
  };
}

export function allowsUnverifiedClients({ frontends }: GatewayTls): boolean {
  return frontends.some(({ validation }) => validation?.required === false);
}

function resolveFrontend(referrer: Referrer, path: FieldPath, { validation }: FrontendTls): Frontend {
  if (!validation) return { rejections: [], unresolved: [] };
  const { caCertificateRefs, mode = 'AllowValidOnly' } = validation;
  const { values: authorities, problems } = resolveEach([...path, 'caCertificateRefs'], caCertificateRefs, (ref) =>
    resolveCaBundle(referrer, ref, 'InvalidCACertificateKind'),
  );
  const rejections: Problem[] = [];
  if (authorities.length === 0) {
    const cause = 'the Gateway has no usable CA certificate to verify clients; fix what ResolvedRefs names';
    rejections.push({ reason: 'NoValidCACertificate', field: path, cause });
  }
  if (mode !== 'AllowValidOnly' && mode !== 'AllowInsecureFallback') {
    const cause = `${quote(mode)} is not supported; use AllowValidOnly or AllowInsecureFallback`;
    rejections.push({ reason: 'UnsupportedValue', field: [...path, 'mode'], cause });
  }
  return { validation: { authorities, required: mode !== 'AllowInsecureFallback' }, rejections, unresolved: problems };
}
