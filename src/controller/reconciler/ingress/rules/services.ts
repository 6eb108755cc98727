// From an Ingress's reference to a Service, to an upstream of the table.
import { shortHash } from '../../../../base/short-hash.ts';
import { backendLabel, upstreamKey } from '../../../../table/keys.ts';
import type { Backend, Target } from '../../../../table/route.ts';
import type { Balancing, UpstreamTls } from '../../../../table/upstream.ts';
import type { Service } from '../../../resources/core.ts';
import { failure, type Result } from '../../../resources/problem.ts';
import { externalNameRefused } from '../../backends/service-backend.ts';
import { resolveCaBundle } from '../../references/ca-bundles.ts';
import { resolveKeyPair } from '../../references/key-pairs.ts';
import type { UpstreamVariant } from '../../upstreams/variants.ts';
import { foreignObject, ownObject, secretReference } from '../model/certificates.ts';
import type { ServiceRef } from '../model/parse-ingress.ts';
import type { Annotations } from '../settings/annotations.ts';
import { tlsVersions } from '../settings/gateway-settings.ts';
import type { Report } from '../syntax/findings.ts';
import type { BackendScope, IngressScope } from './scope.ts';

/** How to reach a Service. `secret` stands for the content of `tls`, so that a renewal changes no upstream's key. */
export interface Connection {
  protocol: Target['protocol'];
  variant: UpstreamVariant;
  secret?: string;
}

export const DEFAULT_CONNECT_TIMEOUT = 5000;
export const PLAIN: Connection = {
  protocol: 'http1',
  variant: { balancing: { type: 'round-robin' }, connectTimeout: DEFAULT_CONNECT_TIMEOUT },
};

const UNVERIFIED: UpstreamTls = {
  state: 'valid',
  hostname: '',
  authorities: [],
  subjectAltNames: [],
  clientCertificate: 'none',
  unverified: true,
  withoutSni: true,
};

/** One that cannot be resolved keeps its weight, and answers 503. */
export function serviceBackend(
  scope: BackendScope,
  namespace: string,
  ref: ServiceRef,
  connection: Connection,
  report: Report | undefined,
  consequence = 'its requests get 503',
): Backend {
  const object = `${namespace}/${ref.name}`;
  const { value: port, problem } = findPort(scope, object, ref);
  const name = backendLabel({
    namespace,
    name: ref.name,
    port: port ?? (typeof ref.port === 'number' ? ref.port : undefined),
  });
  if (problem) {
    if (problem.reason === 'RefNotPermitted') report?.refuse(problem.cause, consequence, problem.reason);
    else report?.missing(problem.reason, problem.cause, consequence);
    return { state: 'invalid', name, weight: 1, reason: problem.reason, status: 503 };
  }
  const upstream = upstreamKey({ kind: 'Service', object, port, transport: 'TCP', variant: variantName(connection) });
  scope.variants.set(upstream, connection.variant);
  return { state: 'resolved', name, weight: 1, target: { upstream, protocol: connection.protocol }, filters: [] };
}

function variantName({ variant, secret }: Connection): string {
  const text = JSON.stringify(variant, (field, value) =>
    field === 'authorities' || field === 'clientCertificate' ? secret : value,
  );
  return text === JSON.stringify(PLAIN.variant) ? 'ingress' : `ingress-${shortHash(text)}`;
}

/** The first port whose number, name or `targetPort` is the one asked for. */
function findPort({ inputs, fetch }: BackendScope, key: string, { port: wanted }: ServiceRef): Result<number> {
  const service: Service | undefined = fetch.get(inputs.store.Service, key);
  if (!service) return failure('BackendNotFound', `Service ${key} does not exist; create it or correct the name`);
  const external = service.spec.type === 'ExternalName';
  if (external && !inputs.allowExternalName) return externalNameRefused(key);
  const ports = (service.spec.ports ?? []).filter(({ protocol }) => protocol === 'TCP');
  const found = ports.find((it) => wanted === undefined || [it.port, it.name, it.targetPort].includes(wanted));
  const value = found?.port ?? (external && typeof wanted === 'number' ? wanted : undefined);
  if (value !== undefined) return { value };
  const fix = ports.length > 0 ? `use ${ports.map(({ port }) => port).join(' or ')}` : 'add it to the Service';
  return failure(
    'BackendNotFound',
    `Service ${key} has no TCP port${wanted === undefined ? '' : ` ${wanted}`}; ${fix}`,
  );
}

export function balancingOf(settings: Annotations): Balancing {
  const template = settings['upstream-hash-by'];
  const spread = settings['upstream-hash-by-subset'] ? (settings['upstream-hash-by-subset-size'] ?? 3) : undefined;
  if (template && !settings.affinity) return { type: 'hash', source: { type: 'template', template, spread } };
  return { type: settings['load-balance'] === 'ewma' ? 'least-request' : 'round-robin' };
}

/** Without `proxy-ssl-secret`, nothing is verified and no name is sent. `defaultName` is the Service's. */
export function backendTls(scope: IngressScope, defaultName: string): { tls: UpstreamTls; secret?: string } {
  const { settings, ingress, config, inputs, fetch } = scope;
  const ref = settings['proxy-ssl-secret'];
  if (!ref) {
    if (settings['proxy-ssl-verify'])
      scope.report
        .on('proxy-ssl-verify')
        .ignore('without proxy-ssl-secret, nothing is verified; name a Secret with ca.crt');
    return { tls: UNVERIFIED };
  }
  const report = scope.report.on('proxy-ssl-secret');
  const invalid = { tls: { state: 'invalid' } } as const;
  const secret = ownObject(ref, ingress.metadata.namespace, config);
  if (!secret) return report.refuse(foreignObject(ref), undefined, 'RefNotPermitted') ?? invalid;
  const verifies = settings['proxy-ssl-verify'] === true;
  const data = fetch.get(inputs.store.Secret, secret)?.data;
  const pair = data && !data['tls.crt'] ? undefined : resolveKeyPair(...secretReference(scope, secret));
  const authority = verifies ? resolveCaBundle(...secretReference(scope, secret)) : undefined;
  const problem = pair?.problem ?? authority?.problem;
  if (problem) return report.missing(problem.reason, problem.cause) ?? invalid;
  const protocols = settings['proxy-ssl-protocols'];
  const tls: UpstreamTls = {
    state: 'valid',
    hostname: settings['proxy-ssl-name'] ?? defaultName,
    authorities: authority?.value === undefined ? [] : [authority.value],
    subjectAltNames: [],
    clientCertificate: pair?.value ?? 'none',
    unverified: verifies ? undefined : true,
    withoutSni: settings['proxy-ssl-server-name'] ? undefined : true,
    depth: verifies ? (settings['proxy-ssl-verify-depth'] ?? 1) : undefined,
    ciphers: settings['proxy-ssl-ciphers'],
    ...(protocols && tlsVersions(protocols, scope.report.on('proxy-ssl-protocols'))),
  };
  return { tls, secret };
}
