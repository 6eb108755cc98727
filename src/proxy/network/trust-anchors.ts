import { X509Certificate } from 'node:crypto';
import type { DetailedPeerCertificate } from 'node:tls';

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;
/** OpenSSL's trust settings in DER, with the one purpose `clientAuth`. */
const TRUSTED_FOR_CLIENTS = Buffer.from('300c300a06082b06010505070302', 'hex');

/** The certificates of some PEM bundles, each of which ends a chain, whether or not it is a root. */
export class TrustAnchors {
  readonly #certificates: X509Certificate[];

  constructor(bundles: readonly string[]) {
    this.#certificates = bundles.flatMap((it) => it.match(CERTIFICATE) ?? []).map((pem) => new X509Certificate(pem));
  }

  /** A server's `ca`. A server ignores `allowPartialTrustChain`, and would trust only roots without these marks. */
  forClients(): string[] {
    return this.#certificates.map(({ raw }) => {
      const text = Buffer.concat([raw, TRUSTED_FOR_CLIENTS]).toString('base64');
      return `-----BEGIN TRUSTED CERTIFICATE-----\n${text.match(/.{1,64}/g)?.join('\n')}\n-----END TRUSTED CERTIFICATE-----\n`;
    });
  }

  /**
   * How many certificates lie between a verified peer's and an anchor. Node links a chain by names alone, so the
   * signatures are checked here, or a peer could add a forged shortcut. A chain with one counts as endless.
   */
  intermediatesOf(peer: DetailedPeerCertificate): number {
    let certificate = new X509Certificate(peer.raw);
    for (let link = peer, count = 0; ; count++) {
      if (this.#anchors(certificate)) return count;
      const next: DetailedPeerCertificate | undefined = link.issuerCertificate;
      const issuer = next && next !== link && new X509Certificate(next.raw);
      if (!issuer || !certificate.verify(issuer.publicKey)) return Number.POSITIVE_INFINITY;
      [link, certificate] = [next, issuer];
    }
  }

  #anchors(certificate: X509Certificate): boolean {
    return this.#certificates.some(
      (it) => it.raw.equals(certificate.raw) || (certificate.checkIssued(it) && certificate.verify(it.publicKey)),
    );
  }
}
