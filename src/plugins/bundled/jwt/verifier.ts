// Verifies tokens with jose, and takes two short cuts that need no promise. Both can only accept a token, so every
// refusal and its reason are jose's.
//
// - A token that was verified before needs only its times checked.
// - jose's checks of the header and its choice of a key depend only on the header's text and on the key set. So a token
//   with the header of one that was verified needs only its signature checked with the same key, and its claims.
import { randomUUID } from 'node:crypto';
import {
  decodeJwt,
  errors,
  type JWTPayload,
  type JWTVerifyGetKey,
  type JWTVerifyResult,
  jwtVerify,
  type ResolvedKey,
} from 'jose';
import { decodePart, isCurrent, meetsRules, payloadEnd, readClaims, type TokenRules } from './claims.ts';
import { type SignatureCheck, signatureCheck } from './signature.ts';
import { tokenDigest, type VerifiedTokens } from './verified-tokens.ts';

/** Each key that is tried costs a signature check, and a key set may hold thousands. */
const MAX_KEYS_TRIED = 32;
/** An issuer writes one header for each of its keys. */
const MAX_KNOWN_HEADERS = 8;
const MAX_HEADER_LENGTH = 512;

export interface KeySource {
  readonly find: JWTVerifyGetKey;
  /** The keys that `find` would use now, if it has any. It is the same object only as long as they are the same. */
  current(): object | undefined;
}

/** What one Filter has learned with one set of keys. */
interface Scope {
  readonly keys: object;
  /** Keeps every other scope from finding this one's tokens. */
  readonly salt: string;
  /** By a token's header, as it is encoded. */
  readonly checks: Map<string, SignatureCheck>;
}

export class TokenVerifier {
  #scope: Scope | undefined;

  constructor(
    private readonly keys: KeySource,
    private readonly rules: TokenRules,
    private readonly verified: VerifiedTokens,
  ) {}

  /** A refusal is a rejection, and never thrown. Each call gets claims of its own, since later filters can edit them. */
  verify(token: string): JWTPayload | Promise<JWTPayload> {
    const scope = this.#currentScope();
    if (!scope) return this.#verifyFully(token).then(({ payload }) => payload);
    const digest = tokenDigest(scope.salt, token);
    const lifetime = this.verified.get(digest);
    if (lifetime && isCurrent(lifetime, this.rules)) return readClaims(token) ?? decodeJwt(token);
    const header = token.slice(0, token.indexOf('.'));
    const check = scope.checks.get(header);
    const claims = check && isSigned(token, check) && readClaims(token);
    if (claims && meetsRules(claims, this.rules)) {
      this.verified.add(digest, claims);
      return claims;
    }
    // If other keys arrive meanwhile, this scope is never used again.
    return this.#verifyFully(token).then(({ payload, protectedHeader, key }) => {
      learnHeader(scope, header, signatureCheck(protectedHeader.alg, key));
      this.verified.add(digest, payload);
      return payload;
    });
  }

  #currentScope(): Scope | undefined {
    const keys = this.keys.current();
    if (keys !== this.#scope?.keys) this.#scope = keys && { keys, salt: randomUUID(), checks: new Map() };
    return this.#scope;
  }

  async #verifyFully(token: string): Promise<JWTVerifyResult & ResolvedKey> {
    try {
      return await jwtVerify(token, this.keys.find, this.rules);
    } catch (error) {
      if (!(error instanceof errors.JWKSMultipleMatchingKeys)) throw error;
      // The token has no key id and several keys match, as during a key rotation.
      let tried = 0;
      for await (const key of error) {
        if (++tried > MAX_KEYS_TRIED) break;
        try {
          return await jwtVerify(token, () => key, this.rules);
        } catch (failure) {
          if (!(failure instanceof errors.JWSSignatureVerificationFailed)) throw failure;
        }
      }
      throw error;
    }
  }
}

function isSigned(token: string, check: SignatureCheck): boolean {
  const signedEnd = payloadEnd(token);
  const signature = decodePart(token.slice(signedEnd + 1));
  try {
    return signature !== undefined && check(Buffer.from(token.slice(0, signedEnd)), signature);
  } catch {
    // Such as for an ECDSA signature of the wrong length.
    return false;
  }
}

function learnHeader({ checks }: Scope, header: string, check: SignatureCheck | undefined): void {
  if (!check || header.length > MAX_HEADER_LENGTH) return;
  if (checks.size >= MAX_KNOWN_HEADERS) checks.clear();
  // A slice would keep all of its request's headers alive.
  checks.set(Buffer.from(header).toString(), check);
}
