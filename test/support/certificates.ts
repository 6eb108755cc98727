import { generateKeyPairSync, randomBytes, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';

export interface CertificateOptions {
  commonName?: string;
  /** DNS names and IP addresses. */
  hosts?: string[];
  uris?: string[];
  /** P-256 unless given, as it is much quicker to make. */
  algorithm?: 'rsa' | 'p256';
  /** `pkcs1` is for RSA and `sec1` for P-256. */
  keyForm?: 'pkcs1' | 'sec1' | 'pkcs8';
  usage?: 'server' | 'client';
  notAfter?: Date;
}

/** PEM, named as `node:tls` names it. `cert` holds the leaf and then any intermediates. */
export interface KeyPair {
  cert: string;
  key: string;
}

export interface Authority {
  /** The authority's own certificate, as PEM. */
  cert: string;
  issue(options?: CertificateOptions): Promise<KeyPair>;
  intermediate(commonName?: string): Promise<Authority>;
}

const DAY_MS = 86_400_000;
const ALGORITHMS = {
  rsa: { name: 'RSASSA-PKCS1-v1_5', hash: 'SHA-256' },
  p256: { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' },
};

/** A new root authority. Everything is made in memory, so no key is ever committed. */
export function createAuthority(commonName = 'Test root'): Promise<Authority> {
  return authority(commonName);
}

/** The `data` of a `kubernetes.io/tls` Secret. */
export function secretData({ cert, key }: KeyPair) {
  return { 'tls.crt': Buffer.from(cert).toString('base64'), 'tls.key': Buffer.from(key).toString('base64') };
}

async function authority(commonName, parent?): Promise<Authority> {
  const keys = await generateKeys('p256');
  const signer = { name: `CN=${commonName}`, keys, chain: '' };
  const cert = await sign(parent ?? signer, signer.name, keys, undefined, [
    new x509.BasicConstraintsExtension(true, undefined, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
  ]);
  if (parent) signer.chain = cert + parent.chain;
  return {
    cert,
    issue: (options = {}) => issue(signer, options),
    intermediate: (name = 'Test intermediate') => authority(name, signer),
  };
}

async function issue(signer, options: CertificateOptions): Promise<KeyPair> {
  const { hosts = [], uris = [], algorithm = 'p256', keyForm = 'pkcs8', usage = 'server' } = options;
  const keys = await generateKeys(algorithm);
  const names = [
    ...hosts.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value })),
    ...uris.map((value) => ({ type: 'url', value })),
  ];
  const purpose = usage === 'server' ? x509.ExtendedKeyUsage.serverAuth : x509.ExtendedKeyUsage.clientAuth;
  const cert = await sign(signer, `CN=${options.commonName ?? hosts[0] ?? usage}`, keys, options.notAfter, [
    new x509.BasicConstraintsExtension(false, undefined, true),
    new x509.ExtendedKeyUsageExtension([purpose]),
    ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
  ]);
  return { cert: cert + signer.chain, key: keys.privateKey.export({ type: keyForm, format: 'pem' }) };
}

async function generateKeys(algorithm) {
  const { publicKey, privateKey } =
    algorithm === 'rsa'
      ? generateKeyPairSync('rsa', { modulusLength: 2048 })
      : generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const load = (format, key, use) =>
    webcrypto.subtle.importKey(format, key.export({ type: format, format: 'der' }), ALGORITHMS[algorithm], true, [use]);
  return {
    privateKey,
    signing: await load('pkcs8', privateKey, 'sign'),
    verifying: await load('spki', publicKey, 'verify'),
  };
}

async function sign(signer, subject, keys, notAfter = new Date(Date.now() + 30 * DAY_MS), extensions = []) {
  const certificate = await x509.X509CertificateGenerator.create(
    {
      serialNumber: `01${randomBytes(8).toString('hex')}`,
      subject,
      issuer: signer.name,
      notBefore: new Date(Math.min(Date.now(), notAfter.getTime()) - DAY_MS),
      notAfter,
      publicKey: keys.verifying,
      signingKey: signer.keys.signing,
      signingAlgorithm: ALGORITHMS.p256,
      extensions: [
        ...extensions,
        await x509.SubjectKeyIdentifierExtension.create(keys.verifying, false, webcrypto),
        await x509.AuthorityKeyIdentifierExtension.create(signer.keys.verifying, false, webcrypto),
      ],
    },
    webcrypto,
  );
  return `${certificate.toString('pem')}\n`;
}
