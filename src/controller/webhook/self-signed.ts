// Imported only when a certificate is due, as the library is large.
import { KeyObject, randomBytes, webcrypto } from 'node:crypto';
import * as x509 from '@peculiar/x509';
import type { KeyPair } from './key-pair.ts';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
/** For an API server whose clock is behind ours. */
const BACKDATE_MS = 3_600_000;

/** The certificate is its own trust anchor but is not a CA, so its key cannot sign for another name. */
export async function selfSigned(host: string, lifetimeMs: number): Promise<KeyPair> {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const serialNumber = `01${randomBytes(15).toString('hex')}`;
  const certificate = await x509.X509CertificateGenerator.createSelfSigned(
    {
      serialNumber,
      // Two are trusted at once around a renewal, and verifiers look anchors up by name.
      name: `CN=Headgate ${serialNumber}`,
      notBefore: new Date(Date.now() - BACKDATE_MS),
      notAfter: new Date(Date.now() + lifetimeMs),
      keys,
      signingAlgorithm: ALGORITHM,
      extensions: [
        new x509.BasicConstraintsExtension(false, undefined, true),
        // Replicas also present theirs to each other as clients.
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth, x509.ExtendedKeyUsage.clientAuth]),
        new x509.SubjectAlternativeNameExtension([{ type: 'dns', value: host }]),
      ],
    },
    webcrypto,
  );
  const key = KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
  return { cert: `${certificate.toString('pem')}\n`, key };
}
