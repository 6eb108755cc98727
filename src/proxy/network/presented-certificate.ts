import { X509Certificate } from 'node:crypto';
import type { TLSSocket } from 'node:tls';
import type { CertificateVariable } from '../../table/variables.ts';
import type { TrustAnchors } from './trust-anchors.ts';

/** By Node's code, OpenSSL's words for a chain that leads to no authority. */
const UNKNOWN_ISSUER: Readonly<Record<string, string>> = {
  DEPTH_ZERO_SELF_SIGNED_CERT: 'self-signed certificate',
  SELF_SIGNED_CERT_IN_CHAIN: 'self-signed certificate in certificate chain',
  UNABLE_TO_GET_ISSUER_CERT_LOCALLY: 'unable to get local issuer certificate',
  UNABLE_TO_VERIFY_LEAF_SIGNATURE: 'unable to verify the first certificate',
  CERT_UNTRUSTED: 'certificate not trusted',
};

/** What a client sent when the handshake asked for a certificate, which may be nothing. */
export class PresentedCertificate {
  readonly state: 'none' | 'verified' | 'unknown issuer' | 'invalid' = 'none';
  /** Why it is not verified. */
  readonly failure: string = '';
  readonly intermediates: number = 0;
  readonly #leaf: X509Certificate | undefined;
  #values: Record<CertificateVariable, string> | undefined;

  /** `authorities` is the bundle that `anchors` were read from. Gives nothing for a chain that cannot be parsed. */
  static read(socket: TLSSocket, authorities: string, anchors: TrustAnchors): PresentedCertificate | undefined {
    try {
      return new PresentedCertificate(socket, authorities, anchors);
    } catch {
      return undefined;
    }
  }

  private constructor(
    socket: TLSSocket,
    readonly authorities: string,
    anchors: TrustAnchors,
  ) {
    const peer = socket.getPeerCertificate(true);
    // Node reports a resumed session as authorized even if it had no certificate.
    if (!peer?.raw || socket.isSessionReused()) return;
    this.#leaf = new X509Certificate(peer.raw);
    if (socket.authorized) {
      this.state = 'verified';
      this.intermediates = anchors.intermediatesOf(peer);
      return;
    }
    const code = String(socket.authorizationError);
    this.state = code in UNKNOWN_ISSUER ? 'unknown issuer' : 'invalid';
    this.failure = UNKNOWN_ISSUER[code] ?? code.replace('CERT_', 'certificate ').replaceAll('_', ' ').toLowerCase();
  }

  variable(name: CertificateVariable): string {
    const leaf = this.#leaf;
    if (!leaf) return name === 'ssl_client_verify' ? 'NONE' : '';
    this.#values ??= {
      ssl_client_verify: this.state === 'verified' ? 'SUCCESS' : `FAILED:${this.failure}`,
      ssl_client_s_dn: toRfc2253(leaf.subject),
      ssl_client_i_dn: toRfc2253(leaf.issuer),
      ssl_client_serial: leaf.serialNumber,
      ssl_client_fingerprint: leaf.fingerprint.replaceAll(':', '').toLowerCase(),
      ssl_client_escaped_cert: encodeURIComponent(leaf.toString()),
    };
    return this.#values[name];
  }
}

/** Node gives one part to a line, in the opposite order. It has escaped all but what is not ASCII. */
function toRfc2253(name = ''): string {
  const parts = name.split('\n').map((part) => part.split(' + ').reverse().join('+'));
  const escapeBytes = (text: string): string => Buffer.from(text).toString('hex').toUpperCase().replace(/../g, '\\$&');
  return parts
    .reverse()
    .join(',')
    .replace(/[^ -~]+/g, escapeBytes);
}
