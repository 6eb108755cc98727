import { createPublicKey } from 'node:crypto';
import type { FilterContext, Headers, PluginFactory, Reply } from 'headgate/plugin';
import { errors, type JWTPayload, type JWTVerifyGetKey, type JWTVerifyOptions, jwtVerify } from 'jose';
import { fitsInField, IdentityHeaders, toFieldValue } from '../../../auth/identity.ts';
import { milliseconds } from '../../config.ts';
import { refusal } from '../../refusal.ts';
import { type Config, check, possibleAlgorithms, SCHEMA } from './config.ts';
import { KeysUnavailable, parseKeySet, RemoteKeys } from './remote-keys.ts';

/** RFC 7518, 3.2. */
const MIN_SHARED_KEY_BYTES = 32;
const NO_TOKEN = refusal(401, undefined, { 'www-authenticate': 'Bearer' });
const NO_KEYS = refusal(503, "the issuer's keys could not be fetched");

function keysOf({ jwksUrl, ca, refresh, publicKeys, sharedKey }: Config, context: FilterContext): JWTVerifyGetKey {
  if (sharedKey) {
    const key = context.secret(sharedKey);
    if (key.length < MIN_SHARED_KEY_BYTES) throw new Error(`sharedKey must have ${MIN_SHARED_KEY_BYTES} bytes or more`);
    return () => key;
  }
  if (publicKeys) {
    const text = context.secret(publicKeys).toString();
    const key = text.includes('-----BEGIN ') ? createPublicKey(text) : undefined;
    const keys = key ? () => key : parseKeySet(text);
    if (!keys) throw new Error('publicKeys must hold a JSON Web Key Set or a PEM public key');
    return keys;
  }
  const headers = [['accept', 'application/json'] as const, ['user-agent', 'headgate'] as const];
  const call = { url: jwksUrl ?? '', headers, ca: ca && context.secret(ca).toString() };
  return new RemoteKeys(() => context.call(call), milliseconds(refresh), context.log).find;
}

async function verify(token: string, keys: JWTVerifyGetKey, options: JWTVerifyOptions): Promise<JWTPayload> {
  try {
    return (await jwtVerify(token, keys, options)).payload;
  } catch (error) {
    if (!(error instanceof errors.JWKSMultipleMatchingKeys)) throw error;
    // The token has no key id and several keys match, as during a key rotation.
    for await (const key of error) {
      try {
        return (await jwtVerify(token, key, options)).payload;
      } catch (failure) {
        if (!(failure instanceof errors.JWSSignatureVerificationFailed)) throw failure;
      }
    }
    throw error;
  }
}

function tokenOf(headers: Headers, cookie: string | undefined): string | undefined {
  const authorization = headers.get('authorization');
  // Ignore the cookie if there is an Authorization header, because the backend would assume that the header was
  // verified.
  if (authorization !== undefined || !cookie) return /^Bearer +(\S+)$/i.exec(authorization ?? '')?.[1];
  const own = cookiesOf(headers).filter((pair) => pair.startsWith(`${cookie}=`));
  return own.length === 1 ? own[0]?.slice(cookie.length + 1) : undefined;
}

function cookiesOf(headers: Headers): string[] {
  return (headers.get('cookie')?.split(';') ?? []).map((pair) => pair.trim());
}

function dropToken(headers: Headers, cookie: string | undefined): void {
  headers.delete('authorization');
  if (!cookie) return;
  const others = cookiesOf(headers).filter((pair) => !pair.startsWith(`${cookie}=`));
  if (others.length > 0) headers.set('cookie', others.join('; '));
  else headers.delete('cookie');
}

/** RFC 6750, 3. The response never quotes the token. */
function invalid(error: unknown): Reply {
  let reason = 'the token could not be verified';
  if (error instanceof errors.JWTExpired) reason = 'the token has expired';
  else if (error instanceof errors.JWTClaimValidationFailed) reason = `the token's ${error.claim} is missing or wrong`;
  return refusal(401, reason, { 'www-authenticate': `Bearer error="invalid_token", error_description="${reason}"` });
}

export default (() => ({
  filter: {
    schema: SCHEMA,
    check,
    secrets: ({ ca, publicKeys, sharedKey }) => [ca, publicKeys, sharedKey].filter((key) => key !== undefined),
    create(config, context) {
      const keys = keysOf(config, context);
      const copies = Object.entries(config.claimHeaders);
      const identity = new IdentityHeaders(Object.keys(config.claimHeaders));
      const options: JWTVerifyOptions = {
        issuer: config.issuer,
        audience: config.audiences,
        algorithms: config.algorithms ?? possibleAlgorithms(config),
        clockTolerance: milliseconds(config.clockSkew) / 1000,
        requiredClaims: ['exp'],
      };
      return {
        timeoutMs: 10_000,
        async onRequest({ headers }) {
          const token = tokenOf(headers, config.cookie);
          if (!token) return NO_TOKEN;
          let claims: JWTPayload;
          try {
            claims = await verify(token, keys, options);
          } catch (error) {
            return error instanceof KeysUnavailable ? NO_KEYS : invalid(error);
          }
          identity.strip(headers);
          if (!config.forwardToken) dropToken(headers, config.cookie);
          for (const [header, name] of copies) {
            const value = asFieldValue(claimAt(claims, name));
            if (value !== undefined) headers.set(header, value);
          }
          return undefined;
        },
      };
    },
  },
})) satisfies PluginFactory<Config>;

/** Tries the whole name first, since many are URLs, and then as a path such as `realm_access.roles`. */
function claimAt(claims: unknown, name: string): unknown {
  return member(claims, name) ?? name.split('.').reduce(member, claims);
}

function member(value: unknown, name: string): unknown {
  return typeof value === 'object' && value !== null && Object.hasOwn(value, name)
    ? Reflect.get(value, name)
    : undefined;
}

/** Omits any value that a backend could misread, because users often choose their own names and groups. */
function asFieldValue(claim: unknown): string | undefined {
  if (claim === undefined || claim === null) return undefined;
  if (Array.isArray(claim)) {
    const items = claim.map(asFieldValue);
    return items.filter((item) => item !== undefined && !item.includes(',')).join(',');
  }
  const text = typeof claim === 'string' ? claim : JSON.stringify(claim);
  return fitsInField(text) ? toFieldValue(text) : undefined;
}
