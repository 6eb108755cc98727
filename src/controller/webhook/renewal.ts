import { decode, encode, readPair, type SecretData, storePair } from './key-pair.ts';

export interface RenewalOptions {
  host: string;
  lifetimeMs: number;
}

/**
 * What the Secret should hold next, or `undefined` if it is right. A renewal takes two steps, so that no replica ever
 * presents a certificate that its clients do not trust. `ca.crt` first gains the new certificate. Only once that
 * bundle is `trusted` does the new one take the old one's place. The old one stays in the bundle for slower replicas.
 */
export async function nextSecretData(
  data: SecretData,
  options: RenewalOptions,
  trusted: boolean,
): Promise<SecretData | undefined> {
  const { host, lifetimeMs } = options;
  const issue = async () => (await import('./self-signed.ts')).selfSigned(host, lifetimeMs);
  const { pair: current } = readPair(data, 'tls', host);
  const { pair: next } = readPair(data, 'next', host);
  const bundle = decode(data['ca.crt']);

  if (!current) {
    const pair = next ?? (await issue());
    return { ...storePair('tls', pair), 'ca.crt': encode(pair.cert) };
  }
  if (!bundle.includes(current.cert) || (next && !bundle.includes(next.cert))) {
    return { ...data, 'ca.crt': encode(current.cert + (next?.cert ?? '')) };
  }
  if (next) return trusted ? { ...storePair('tls', next), 'ca.crt': encode(bundle) } : undefined;
  if (current.expiresAt - Date.now() > lifetimeMs / 3) return undefined;
  const pair = await issue();
  return { ...data, ...storePair('next', pair), 'ca.crt': encode(current.cert + pair.cert) };
}
