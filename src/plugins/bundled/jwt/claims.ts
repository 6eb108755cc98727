// Reads and checks the claims of an ordinary token, which is slow in jose. Whatever this does not accept goes to
// jose, so it may be stricter than jose, and must never be laxer.
import type { JWTPayload } from 'jose';
import type { Lifetime } from './verified-tokens.ts';

/** The options for jose. One that is added here needs its check below. */
export interface TokenRules {
  issuer: string;
  audience: string[] | undefined;
  algorithms: string[];
  requiredClaims: ['exp'];
  /** In seconds. */
  clockTolerance: number;
}

/** Only the canonical form, because Buffer skips characters that jose refuses. */
export function decodePart(encoded: string): Buffer | undefined {
  const bytes = Buffer.from(encoded, 'base64url');
  return bytes.toString('base64url') === encoded ? bytes : undefined;
}

/** The second dot. `lastIndexOf` is many times slower than this. */
export function payloadEnd(token: string): number {
  return token.indexOf('.', token.indexOf('.') + 1);
}

export function readClaims(token: string): JWTPayload | undefined {
  const text = decodePart(token.slice(token.indexOf('.') + 1, payloadEnd(token)))?.toString();
  // Bytes that are not UTF-8 decode to U+FFFD.
  if (!text?.startsWith('{') || text.includes('\ufffd')) return undefined;
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function meetsRules(claims: JWTPayload, rules: TokenRules): boolean {
  const { iss, aud, iat = 0, nbf = 0, exp } = claims;
  if (iss !== rules.issuer) return false;
  if (rules.audience && !rules.audience.some((it) => (Array.isArray(aud) ? aud.includes(it) : aud === it)))
    return false;
  return typeof iat === 'number' && typeof nbf === 'number' && typeof exp === 'number' && isCurrent(claims, rules);
}

/** Rounds and compares exactly as jose does. */
export function isCurrent({ nbf = -Infinity, exp = Infinity }: Lifetime, { clockTolerance }: TokenRules): boolean {
  const now = Math.floor(Date.now() / 1000);
  return nbf <= now + clockTolerance && exp > now - clockTolerance;
}
