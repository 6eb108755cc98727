import { createPublicKey } from 'node:crypto';
import type {
  Fault,
  Filter,
  FilterContext,
  Headers,
  PluginFactory,
  Reply,
  Request,
  SecretReader,
  Verdict,
} from 'headgate/plugin';
import { errors, type JWTPayload, type JWTVerifyGetKey } from 'jose';
import { ClaimHeaders } from '../../auth/claims.ts';
import { cookieName, cookiesOf, dropCookies } from '../../auth/cookies.ts';
import { checkCaSecret, describeSecret, faultIf, mapping, milliseconds } from '../config.ts';
import { refusal } from '../refusal.ts';
import type { TokenRules } from './claims.ts';
import { type Config, check, FIELDS, possibleAlgorithms } from './config.ts';
import { keyFinder, parseKeys } from './key-set.ts';
import { KeysUnavailable, RemoteKeys } from './remote-keys.ts';
import { VerifiedTokens } from './verified-tokens.ts';
import { type KeySource, TokenVerifier } from './verifier.ts';

/** RFC 7518, 3.2. */
const MIN_SHARED_KEY_BYTES = 32;
const NO_TOKEN = refusal(401, undefined, { 'www-authenticate': 'Bearer' });
const PUBLIC_KEYS_RULE = 'must hold a JSON Web Key Set with a key in it, or a PEM public key';
const NO_KEYS = refusal(503, "the issuer's keys could not be fetched");

function parsePublicKeys(text: string): JWTVerifyGetKey | undefined {
  const keys = parseKeys(text);
  if (keys) return keys.length > 0 ? keyFinder(keys) : undefined;
  try {
    const key = createPublicKey(text);
    return () => key;
  } catch {
    return undefined;
  }
}

function checkSecrets({ ca, publicKeys, sharedKey }: Config, read: SecretReader): Fault[] {
  if (sharedKey) {
    const message = `${describeSecret(sharedKey)} must have ${MIN_SHARED_KEY_BYTES} bytes or more`;
    return faultIf(read(sharedKey).length < MIN_SHARED_KEY_BYTES, 'sharedKey', message);
  }
  if (!publicKeys) return checkCaSecret(ca, read);
  const message = `${describeSecret(publicKeys)} ${PUBLIC_KEYS_RULE}`;
  return faultIf(!parsePublicKeys(read(publicKeys).toString()), 'publicKeys', message);
}

/** A changed Secret creates a new filter, so these keys never change. */
function fixedKeys(find: JWTVerifyGetKey): KeySource {
  return { find, current: () => find };
}

function keysOf({ jwksUrl, ca, refresh, publicKeys, sharedKey }: Config, context: FilterContext): KeySource {
  if (sharedKey) {
    const key = context.secret(sharedKey);
    return fixedKeys(() => key);
  }
  if (publicKeys) {
    const keys = parsePublicKeys(context.secret(publicKeys).toString());
    if (!keys) throw new Error(`publicKeys ${PUBLIC_KEYS_RULE}`);
    return fixedKeys(keys);
  }
  const headers = [['accept', 'application/json'] as const, ['user-agent', 'headgate'] as const];
  const call = { url: jwksUrl ?? '', headers, ca: ca && context.secret(ca).toString() };
  return new RemoteKeys(() => context.call(call), milliseconds(refresh), context.log);
}

function rulesOf(config: Config): TokenRules {
  return {
    issuer: config.issuer,
    audience: config.audiences,
    algorithms: config.algorithms ?? possibleAlgorithms(config),
    clockTolerance: milliseconds(config.clockSkew) / 1000,
    requiredClaims: ['exp'],
  };
}

/** A header can hold only these three kinds of white space. A pattern would take several times as long to find them. */
function bearerToken(authorization: string): string | undefined {
  const scheme = /^Bearer +/i.exec(authorization)?.[0];
  const token = scheme && authorization.slice(scheme.length);
  return token && !token.includes(' ') && !token.includes('\t') && !token.includes('\xa0') ? token : undefined;
}

function tokenOf(headers: Headers, cookie: string | undefined): string | undefined {
  const authorization = headers.get('authorization');
  // Ignore the cookie if there is an Authorization header, because the backend would assume that the header was
  // verified.
  if (authorization !== undefined || !cookie) return bearerToken(authorization ?? '');
  const own = cookiesOf(headers).filter((pair) => pair.startsWith(`${cookie}=`));
  return own.length === 1 ? own[0]?.slice(cookie.length + 1) : undefined;
}

/** Any cookie of that name but the verified token goes, because the backend would assume that it was verified too. */
function dropTokenCookies(headers: Headers, cookie: string, kept: string | undefined): void {
  dropCookies(headers, (pair) => cookieName(pair) === cookie && !(kept && pair === `${cookie}=${kept}`));
}

/** RFC 6750, 3. The response never quotes the token. */
function invalid(error: unknown): Reply {
  let reason = 'the token could not be verified';
  if (error instanceof errors.JWTExpired) reason = 'the token has expired';
  else if (error instanceof errors.JWTClaimValidationFailed) reason = `the token's ${error.claim} is missing or wrong`;
  return refusal(401, reason, { 'www-authenticate': `Bearer error="invalid_token", error_description="${reason}"` });
}

/** The step that follows a token's verification. */
type Authorize = (request: Request, claims: JWTPayload) => Verdict;

function tokenFilter(config: Config, verifier: TokenVerifier, authorize: Authorize | undefined): Filter {
  const claimHeaders = new ClaimHeaders(config.claimHeaders);

  function admit(request: Request, token: string, claims: JWTPayload): Verdict {
    const { headers } = request;
    if (!config.forwardToken) headers.delete('authorization');
    if (config.cookie) dropTokenCookies(headers, config.cookie, config.forwardToken ? token : undefined);
    claimHeaders.replace(headers, claims);
    return authorize?.(request, claims);
  }

  return {
    timeoutMs: 10_000,
    identityHeaders: Object.keys(config.claimHeaders),
    onRequest(request) {
      const token = tokenOf(request.headers, config.cookie);
      if (!token) return NO_TOKEN;
      const result = verifier.verify(token);
      if (!(result instanceof Promise)) return admit(request, token, result);
      return result.then(
        (claims) => admit(request, token, claims),
        (error: unknown) => (error instanceof KeysUnavailable ? NO_KEYS : invalid(error)),
      );
    },
  };
}

/** What a version adds to 1.0.0. */
interface Additions<C> {
  fields: Record<string, object>;
  authorizer(config: C): Authorize;
}

export function jwt<C extends Config>(additions?: Additions<C>): PluginFactory<C> {
  return () => {
    // One for all of a thread's Filters, so that their number does not multiply its size.
    let verified: VerifiedTokens | undefined;
    return {
      filter: {
        schema: mapping({ ...FIELDS, ...additions?.fields }, 'issuer'),
        check,
        secrets: ({ ca, publicKeys, sharedKey }) => [ca, publicKeys, sharedKey].filter((key) => key !== undefined),
        checkSecrets,
        create(config, context) {
          verified ??= new VerifiedTokens();
          const verifier = new TokenVerifier(keysOf(config, context), rulesOf(config), verified);
          return tokenFilter(config, verifier, additions?.authorizer(config));
        },
      },
    };
  };
}
