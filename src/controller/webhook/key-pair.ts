import { createPrivateKey, X509Certificate } from 'node:crypto';

/** Both are PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

export interface StoredPair extends KeyPair {
  expiresAt: number;
}

/** A Secret's `data`. */
export type SecretData = Record<string, string>;

/** `tls` is served. `next` waits until clients trust it. */
type Slot = 'tls' | 'next';

export const encode = (text: string): string => Buffer.from(text).toString('base64');
export const decode = (text = ''): string => Buffer.from(text, 'base64').toString();

export function storePair(slot: Slot, { cert, key }: KeyPair): SecretData {
  return { [`${slot}.crt`]: encode(cert), [`${slot}.key`]: encode(key) };
}

/** The pair in a slot, or why it cannot serve `host`. */
export function readPair(data: SecretData, slot: Slot, host: string): { pair?: StoredPair; problem?: string } {
  const [cert, key] = [decode(data[`${slot}.crt`]), decode(data[`${slot}.key`])];
  if (!cert || !key) return { problem: `it has no ${slot}.crt and ${slot}.key` };
  try {
    const leaf = new X509Certificate(cert);
    const expiresAt = Date.parse(leaf.validTo);
    if (!leaf.checkPrivateKey(createPrivateKey(key))) return { problem: `${slot}.key is not the key of ${slot}.crt` };
    if (!leaf.checkHost(host, { subject: 'never' })) return { problem: `${slot}.crt is not for ${host}` };
    if (expiresAt <= Date.now()) return { problem: `${slot}.crt expired on ${leaf.validTo}` };
    return { pair: { cert, key, expiresAt } };
  } catch {
    return { problem: `${slot}.crt or ${slot}.key is not PEM` };
  }
}
