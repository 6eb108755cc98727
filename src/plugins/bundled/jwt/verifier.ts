// Verifies tokens with jose, and takes two short cuts that need no promise. Both can only accept a token, so every
// refusal and its reason are jose's.
//
// - A token that was verified before needs only its times checked.
// - jose's checks of the header and its choice of a key depend only on the header's text and on the key set. So a token
//   with the header of one that was verified needs only its signature checked with the same key, and its claims.
import { hash, randomUUID } from 'node:crypto';
import {
  decodeJwt,
  errors,
  type JWTPayload,
  type JWTVerifyGetKey,
  type JWTVerifyOptions,
  type JWTVerifyResult,
  jwtVerify,
  type ResolvedKey,
  UnsecuredJWT,
} from 'jose';
import { RecentMap } from '../recent-map.ts';
import { type SignatureCheck, signatureCheck } from './signature.ts';

/** Each key that is tried costs a signature check, and a key set may hold thousands. */
const MAX_KEYS_TRIED = 32;
/** An issuer writes one header for each of its keys. */
const RECENT_HEADERS = 8;
/** Up to twice as many are kept, at about 150 bytes each, however long they are. */
const RECENT_TOKENS = 10_000;
const UNSECURED_HEADER = Buffer.from('{"alg":"none"}').toString('base64url');

export interface KeySource {
  readonly find: JWTVerifyGetKey;
  /** The keys that `find` would use now, if it has any. It is the same object only as long as they are the same. */
  current(): object | undefined;
}

/** There is no maximum age, so only `exp` and `nbf` make an answer depend on the time. */
export interface TokenRules extends Pick<JWTVerifyOptions, 'issuer' | 'audience' | 'algorithms' | 'requiredClaims'> {
  /** In seconds. */
  clockTolerance: number;
}

interface Lifetime {
  readonly nbf: number | undefined;
  readonly exp: number | undefined;
}

/** By digest, so that it holds no credential and no slice of a request. */
export type VerifiedTokens = RecentMap<Lifetime>;

/** One for all of a thread's Filters, so that their number does not multiply its size. */
export function verifiedTokens(): VerifiedTokens {
  return new RecentMap(RECENT_TOKENS);
}

/** What one Filter has learned with one set of keys. */
interface Scope {
  readonly keys: object;
  /** Goes into each token's digest, so that no other scope finds the token. */
  readonly salt: string;
  /** By the digest of a token's header. */
  readonly checks: RecentMap<SignatureCheck>;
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
    const id = digestOf(scope.salt + token);
    const lifetime = this.verified.get(id);
    if (lifetime && this.#isWithin(lifetime)) return decodeJwt(token);
    const headerId = digestOf(token.slice(0, token.indexOf('.')));
    const check = scope.checks.get(headerId);
    const claims = check && this.#verifyWith(check, token);
    if (claims) return this.#remember(id, claims);
    // If other keys arrive meanwhile, this scope is never used again.
    return this.#verifyFully(token).then(({ payload, protectedHeader, key }) => {
      const learned = signatureCheck(protectedHeader.alg, key);
      if (learned) scope.checks.set(headerId, learned);
      return this.#remember(id, payload);
    });
  }

  #currentScope(): Scope | undefined {
    const keys = this.keys.current();
    if (keys !== this.#scope?.keys) {
      this.#scope = keys && { keys, salt: randomUUID(), checks: new RecentMap(RECENT_HEADERS) };
    }
    return this.#scope;
  }

  #remember(id: string, claims: JWTPayload): JWTPayload {
    this.verified.set(id, { nbf: claims.nbf, exp: claims.exp });
    return claims;
  }

  /** Rounds and compares as jose does. */
  #isWithin({ nbf = -Infinity, exp = Infinity }: Lifetime): boolean {
    const now = Math.floor(Date.now() / 1000);
    const { clockTolerance } = this.rules;
    return nbf <= now + clockTolerance && exp > now - clockTolerance;
  }

  #verifyWith(check: SignatureCheck, token: string): JWTPayload | undefined {
    const signedEnd = token.lastIndexOf('.');
    const encoded = token.slice(signedEnd + 1);
    const signature = Buffer.from(encoded, 'base64url');
    // Buffer skips characters that jose refuses.
    if (signature.toString('base64url') !== encoded) return undefined;
    try {
      if (!check(Buffer.from(token.slice(0, signedEnd)), signature)) return undefined;
      // This is the only way to have jose check claims without a signature.
      return UnsecuredJWT.decode(UNSECURED_HEADER + token.slice(token.indexOf('.'), signedEnd + 1), this.rules).payload;
    } catch {
      return undefined;
    }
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

function digestOf(text: string): string {
  return hash('sha256', text, 'binary');
}
