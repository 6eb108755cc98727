import { X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import {
  type ConnectionOptions,
  createSecureContext,
  type DetailedPeerCertificate,
  type PeerCertificate,
  type SecureContext,
} from 'node:tls';
import type { KeyPair } from '../../table/listener.ts';
import type { UpstreamTls } from '../../table/upstream.ts';
import type { SystemTrust } from './system-trust.ts';
import { TrustAnchors } from './trust-anchors.ts';

type Policy = Extract<UpstreamTls, { state: 'valid' }>;

/** How to connect under a BackendTLSPolicy or an XBackend's `tls`. `ofGateway` is the Gateway's client certificate. */
export function backendTlsOptions(
  policy: Policy,
  ofGateway: KeyPair | undefined,
  system: SystemTrust,
): ConnectionOptions {
  const { hostname, withoutSni, unverified } = policy;
  return {
    servername: withoutSni || hostname === '' || isIP(hostname) ? undefined : hostname,
    // Stated, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn a policy off.
    rejectUnauthorized: !unverified,
    secureContext: contextOf(policy, ofGateway, system),
    checkServerIdentity: unverified ? () => undefined : peerCheck(policy, system),
  };
}

function contextOf(policy: Policy, ofGateway: KeyPair | undefined, system: SystemTrust): SecureContext {
  const { authorities, unverified, minVersion, maxVersion, ciphers, clientCertificate = ofGateway } = policy;
  const identity = clientCertificate === 'none' ? undefined : clientCertificate;
  if (authorities === 'system' && !(unverified || minVersion || maxVersion || ciphers)) {
    return identity && identity !== ofGateway ? system.unsharedContext(identity) : system.context(identity);
  }
  return createSecureContext({
    ca: unverified ? [] : bundlesOf(policy, system),
    allowPartialTrustChain: authorities !== 'system',
    cert: identity?.certificate,
    key: identity?.key,
    minVersion: minVersion && `TLSv${minVersion}`,
    maxVersion: maxVersion && `TLSv${maxVersion}`,
    ciphers,
  });
}

function bundlesOf({ authorities }: Policy, system: SystemTrust): string[] {
  return authorities === 'system' ? system.authorities : authorities;
}

/** What is left to check once OpenSSL has verified the chain. */
function peerCheck(policy: Policy, system: SystemTrust): ConnectionOptions['checkServerIdentity'] {
  const { hostname, subjectAltNames, depth } = policy;
  const expected = subjectAltNames.length > 0 ? subjectAltNames : [{ type: 'Hostname' as const, value: hostname }];
  if (depth === undefined) return (_host, peer) => checkNames(peer, expected);
  const anchors = new TrustAnchors(bundlesOf(policy, system));
  return (_host, peer) => {
    // Node passes the whole chain, though its types do not say so.
    if (anchors.intermediatesOf(peer as DetailedPeerCertificate) <= depth) return checkNames(peer, expected);
    const error = new Error(`the certificate's chain has more than ${depth} intermediates`);
    return Object.assign(error, { code: 'CERT_CHAIN_TOO_LONG' });
  };
}

function checkNames(peer: PeerCertificate, expected: Policy['subjectAltNames']): Error | undefined {
  const certificate = new X509Certificate(peer.raw);
  const names = altNames(certificate);
  const found = expected.some(({ type, value }) => {
    if (type === 'URI') return names.includes(`URI:${value}`);
    if (value.startsWith('*')) return names.some((name) => name.startsWith('DNS:') && name.endsWith(value.slice(1)));
    return value !== '' && certificate.checkHost(value, { subject: 'never' }) !== undefined;
  });
  if (found) return undefined;
  const error = new Error(`the certificate names none of: ${expected.map(({ value }) => value).join(', ')}`);
  return Object.assign(error, { code: 'ERR_TLS_CERT_ALTNAME_INVALID' });
}

/** Node writes a name with odd characters as a JSON string, its commas escaped, so splitting is safe. */
function altNames(certificate: X509Certificate): string[] {
  return (certificate.subjectAltName?.split(', ') ?? []).map((entry) => {
    const [, type, quoted] = /^(\w+):(".*")$/.exec(entry) ?? [];
    return quoted === undefined ? entry : `${type}:${JSON.parse(quoted)}`;
  });
}
