// What the Ingresses of one host decide about its handshakes.
import { X509Certificate } from 'node:crypto';
import type { Filter } from '../../../../table/filter.ts';
import type { KeyPair, Listener } from '../../../../table/listener.ts';
import { splitKey } from '../../../resources/object.ts';
import type { Referrer } from '../../inputs/inputs.ts';
import { resolveCaBundle } from '../../references/ca-bundles.ts';
import { resolveKeyPair } from '../../references/key-pairs.ts';
import { type IngressConfig, qualify } from '../settings/config.ts';
import type { Report } from '../syntax/findings.ts';
import type { ParsedIngress } from './parse-ingress.ts';

const DEFAULT_SERVED = 'clients get the default certificate';
const HOST_FAILS = 'the whole host answers 403';
/** Each host that no entry lists reads so many of the Ingress's certificates. */
const MAX_SEARCHED = 100;

type Reader = Pick<Referrer, 'inputs' | 'fetch'>;

/** The key of an object that an annotation names, unless it is in another namespace and the operator forbids that. */
export function ownObject(ref: string, namespace: string, { values }: IngressConfig): string | undefined {
  const key = qualify(ref, namespace);
  return splitKey(key).namespace === namespace || values['allow-cross-namespace-resources'] ? key : undefined;
}

export function foreignObject(ref: string): string {
  return `${ref} is in another namespace; copy it into the Ingress's own`;
}

/** As if it were read from its own namespace, so that no ReferenceGrant is needed. */
export function secretReference({ inputs, fetch }: Reader, key: string): Parameters<typeof resolveKeyPair> {
  const { namespace = '', name } = splitKey(key);
  return [{ kind: 'Ingress', namespace, inputs, fetch }, { group: '', kind: 'Secret', name }, 'InvalidCertificateRef'];
}

/** By its subject alternative names, and then by its common name. One that was not seen is assumed to. */
export function covers({ certificate }: KeyPair, hostname: string): boolean {
  if (certificate === '') return true;
  const name = hostname.replace(/^\*/, 'any-label');
  return new X509Certificate(certificate).checkHost(name, { subject: 'always' }) !== undefined;
}

/** That of the entry which lists the host, or else any of the Ingress's that covers it. */
export function chooseKeyPair(
  reader: Reader,
  { metadata: { namespace }, tls }: ParsedIngress,
  hostname: string,
  report: Report,
): KeyPair | undefined {
  const resolve = (name: string) => resolveKeyPair(...secretReference(reader, `${namespace}/${name}`));
  const listed = tls.findIndex(({ hosts }) => hosts?.some((it) => it.toLowerCase() === hostname));
  if (listed < 0) {
    for (const name of new Set(tls.slice(0, MAX_SEARCHED).map(({ secretName }) => secretName))) {
      const pair = name ? resolve(name).value : undefined;
      if (pair && covers(pair, hostname)) return pair;
    }
    return undefined;
  }
  const name = tls[listed]?.secretName;
  if (!name) return undefined;
  const { value, problem } = resolve(name);
  if (value && covers(value, hostname)) return value;
  const cause =
    problem?.cause ?? `the certificate in Secret ${namespace}/${name} is not for ${hostname}; issue one that is`;
  return report.at(['spec', 'tls', listed, 'secretName']).missing('InvalidCertificateRef', cause, DEFAULT_SERVED);
}

export function validatesClients(listener: Listener | undefined): boolean {
  return listener?.tls?.mode === 'terminate' && listener.tls.clientValidation !== undefined;
}

export function asksForClientCertificates({ annotations, invalid }: ParsedIngress): boolean {
  return annotations['auth-tls-secret'] !== undefined || invalid.includes('auth-tls-secret');
}

/** The filter for every path of the host. */
export function clientCertificateFilter(
  reader: Reader,
  { metadata: { namespace }, annotations, invalid }: ParsedIngress,
  hostname: string,
  config: IngressConfig,
  ofIngress: Report,
): Filter | undefined {
  const report = ofIngress.on('auth-tls-secret');
  const closed: Filter = { type: 'invalid', reason: 'InvalidCACertificateRef', status: 403 };
  const ref = annotations['auth-tls-secret'];
  if (!ref || invalid.includes('auth-tls-match-cn')) return closed;
  const key = ownObject(ref, namespace, config);
  if (!key) return report.refuse(foreignObject(ref), HOST_FAILS, 'RefNotPermitted') ?? closed;
  const { value: authorities, problem } = resolveCaBundle(...secretReference(reader, key));
  if (problem) return report.missing(problem.reason, problem.cause, HOST_FAILS) ?? closed;
  if (reader.fetch.get(reader.inputs.store.Secret, key)?.data?.['ca.crl']) {
    return (
      report.refuse(
        `Headgate cannot check the revocations in ca.crl of Secret ${key}; use a CA that has issued no revoked certificate`,
        HOST_FAILS,
      ) ?? closed
    );
  }
  const verify = annotations['auth-tls-verify-client'] ?? 'on';
  const subject = annotations['auth-tls-match-cn'];
  if (verify === 'off') return subject === undefined ? undefined : closed;
  if (!hostname)
    return report.refuse('client certificates need a server name; give the rule a host', HOST_FAILS) ?? closed;
  return {
    type: 'clientCertificate',
    authorities,
    mode: ({ on: 'required', optional: 'optional', optional_no_ca: 'unverified' } as const)[verify],
    depth: annotations['auth-tls-verify-depth'] ?? 1,
    subject,
    errorPage: annotations['auth-tls-error-page'],
  };
}
