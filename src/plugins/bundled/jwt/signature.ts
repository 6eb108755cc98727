// Signature checks that run on the proxy's own thread. WebCrypto's trip to the thread pool costs more than they do.
import { constants, createHmac, KeyObject, timingSafeEqual, type VerifyKeyObjectInput, verify } from 'node:crypto';
import type { CryptoKey } from 'jose';

export type SignatureCheck = (signed: Buffer, signature: Buffer) => boolean;

const MAX_MODULUS_BITS = 4096;
const MAX_EXPONENT = 65_537n;

/**
 * `key` must have verified a token of this algorithm. There is no check for one that takes much over 0.1 ms, since other
 * tenants share the thread: P-384 takes 0.8 ms, P-521 twice that, and RSA grows with its modulus and its exponent.
 */
export function signatureCheck(alg: string, key: CryptoKey | Uint8Array): SignatureCheck | undefined {
  const bits = Number(alg.slice(2));
  if (key instanceof Uint8Array) return hmacCheck(`sha${bits}`, key);
  const publicKey = KeyObject.from(key);
  switch (alg) {
    case 'RS256':
    case 'RS384':
    case 'RS512':
      return rsaCheck(bits, { key: publicKey });
    case 'PS256':
    case 'PS384':
    case 'PS512':
      // RFC 7518, 3.5: the salt is as long as the hash.
      return rsaCheck(bits, { key: publicKey, padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: bits / 8 });
    case 'ES256':
      return publicKeyCheck('sha256', { key: publicKey, dsaEncoding: 'ieee-p1363' });
    case 'EdDSA':
    case 'Ed25519':
      return publicKeyCheck(undefined, { key: publicKey });
    default:
      return undefined;
  }
}

function rsaCheck(bits: number, input: VerifyKeyObjectInput): SignatureCheck | undefined {
  const { modulusLength = Infinity, publicExponent = Infinity } = input.key.asymmetricKeyDetails ?? {};
  const isCheap = modulusLength <= MAX_MODULUS_BITS && publicExponent <= MAX_EXPONENT;
  return isCheap ? publicKeyCheck(`sha${bits}`, input) : undefined;
}

function publicKeyCheck(digest: string | undefined, input: VerifyKeyObjectInput): SignatureCheck {
  return (signed, signature) => verify(digest, signed, input, signature);
}

function hmacCheck(digest: string, key: Uint8Array): SignatureCheck {
  return (signed, signature) => {
    const expected = createHmac(digest, key).update(signed).digest();
    return expected.length === signature.length && timingSafeEqual(expected, signature);
  };
}
