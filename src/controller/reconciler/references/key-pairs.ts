import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import type { KeyPair, SecretId } from '../../../table/listener.ts';
import type { Secret } from '../../resources/core.ts';
import type { Reference } from '../../resources/object.ts';
import { failure, kindName, type Problem } from '../../resources/problem.ts';
import type { CheckedKeyPair, Referrer } from '../inputs/inputs.ts';
import { permittedKey } from './grants.ts';

/** `source` comes with a problem only if the Secret exists and may be used, so that its content is at fault. */
type ResolvedKeyPair =
  | { value: KeyPair; source: SecretId; problem?: undefined }
  | { value?: undefined; source?: SecretId; problem: Problem };

/** A Secret's certificate and key, checked by loading them. `reason` is for every problem but a missing grant. */
export function resolveKeyPair(referrer: Referrer, ref: Reference, reason: string): ResolvedKeyPair {
  const { value: key, problem } = permittedKey(referrer, ref);
  if (problem) return { problem };
  if (ref.group !== '' || ref.kind !== 'Secret') {
    return failure(reason, `kind ${kindName(ref)} is not supported; name a Secret`);
  }
  const secret = referrer.fetch.get(referrer.inputs.store.Secret, key);
  const source = { secret: key, uid: secret?.metadata.uid };
  if (!secret && referrer.inputs.trustUnseen?.('Secret', key)) return { value: { certificate: '', key: '' }, source };
  if (!secret) return failure(reason, `Secret ${key} does not exist; create it or correct the name`);

  const { keyPairs } = referrer.inputs;
  const checked = keyPairs.get(secret) ?? checkKeyPair(secret);
  keyPairs.set(secret, checked);
  const { pair, fault } = checked;
  return fault ? { ...failure(reason, `Secret ${key} ${fault}`), source } : { value: pair, source };
}

function checkKeyPair({ data }: Secret): CheckedKeyPair {
  const pair = { certificate: decode(data?.['tls.crt']), key: decode(data?.['tls.key']) };
  return { pair, fault: keyPairFault(pair) };
}

function decode(base64 = ''): string {
  return Buffer.from(base64, 'base64').toString();
}

/** Expiry is left to clients, because a transform's result must not depend on the time. */
function keyPairFault({ certificate, key }: KeyPair): string | undefined {
  let leaf: X509Certificate;
  let privateKey: KeyObject;
  try {
    leaf = new X509Certificate(certificate);
  } catch {
    return 'has no PEM certificate in tls.crt; put the chain there, leaf first';
  }
  try {
    privateKey = createPrivateKey(key);
  } catch {
    return 'has no unencrypted PEM key in tls.key; put one there';
  }
  if (!leaf.checkPrivateKey(privateKey)) {
    return 'has a tls.key that does not match the first certificate in tls.crt; replace one, or put the leaf first';
  }
  try {
    createSecureContext({ cert: certificate, key });
    return undefined;
  } catch (error) {
    const code = error instanceof Error && 'code' in error ? error.code : 'no cause given';
    return `holds a chain or key that TLS refuses (${code}); issue the certificate again`;
  }
}
