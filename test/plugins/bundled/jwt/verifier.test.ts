import { constants, createHmac, generateKeyPairSync, sign } from 'node:crypto';
import { jwtVerify } from 'jose';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { keyFinder } from '../../../../src/plugins/bundled/jwt/key-set.ts';
import { KeysUnavailable, RemoteKeys } from '../../../../src/plugins/bundled/jwt/remote-keys.ts';
import { signatureCheck } from '../../../../src/plugins/bundled/jwt/signature.ts';
import { tokenDigest, VerifiedTokens } from '../../../../src/plugins/bundled/jwt/verified-tokens.ts';
import { TokenVerifier } from '../../../../src/plugins/bundled/jwt/verifier.ts';

afterEach(() => void vi.useRealTimers());

const RULES = { issuer: 'id', audience: ['shop'], clockTolerance: 1.5, requiredClaims: ['exp'] };
const CLAIMS = { iss: 'id', aud: 'shop', sub: 'Zoë', exp: 4e9 };
const SHARED = Buffer.alloc(32, 'k');
const rsa = generateKeyPairSync('rsa', { modulusLength: 2048 });
const edwards = generateKeyPairSync('ed25519');
const [p256, other, p384] = ['P-256', 'P-256', 'P-384'].map((namedCurve) => generateKeyPairSync('ec', { namedCurve }));
const PAIRS = { RS: rsa, PS: rsa, ES: p256, Ed: edwards };

const jwk = ({ publicKey }, kid = undefined) => ({ ...publicKey.export({ format: 'jwk' }), kid });
const encode = (value) =>
  Buffer.from(value?.constructor === Object ? JSON.stringify(value) : value).toString('base64url');
const verifierOf = (find, rules = RULES, verified = new VerifiedTokens()) =>
  new TokenVerifier({ find, current: () => find }, rules, verified);

/** Signs any text, well-formed or not. */
function signText(alg, text, { privateKey } = PAIRS[alg.slice(0, 2)] ?? {}, options = {}) {
  const digest = alg.startsWith('Ed') ? undefined : `sha${alg.slice(2)}`;
  if (alg.startsWith('HS')) return `${text}.${createHmac(digest, SHARED).update(text).digest('base64url')}`;
  const pss = alg.startsWith('PS') && { padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: alg.slice(2) / 8 };
  const key = { key: privateKey, dsaEncoding: 'ieee-p1363', ...pss, ...options };
  return `${text}.${encode(sign(digest, Buffer.from(text), key))}`;
}
const es256 = (claims = {}, pair = p256, kid = undefined) =>
  signText('ES256', `${encode({ alg: 'ES256', kid })}.${encode({ ...CLAIMS, ...claims })}`, pair);

const answerOf = (result) => Promise.resolve(result).catch((error) => `${error.code} ${error.message}`);
/** The first answer's `sub` or error code, and whether it came without a promise. */
async function outcome(verifier, token) {
  const result = verifier.verify(token);
  const { sub, code } = await Promise.resolve(result).catch((error) => error);
  return `${result instanceof Promise ? 'later' : 'at once'} ${sub ?? code}`;
}

function variants(alg) {
  const header = encode({ alg, kid: alg.slice(0, 2) });
  const payload = encode(CLAIMS);
  const good = signText(alg, `${header}.${payload}`);
  const signature = good.split('.')[2];
  const bytes = Buffer.from(signature, 'base64url');
  const headers = [
    ...[{ kid: 'unknown' }, { kid: 7 }, { alg: 'none' }, { alg: 'RS512' }, { alg: 'HS256' }, { alg: undefined }],
    ...[{ crit: ['x'], x: 1 }, { crit: [] }, { crit: ['b64'], b64: false }, { crit: ['b64'], b64: true }],
  ].map((edit) => encode({ alg, kid: alg.slice(0, 2), ...edit }));
  const payloads = [
    ...['iss', 'aud', 'exp', 'nbf', 'iat'].flatMap((name) =>
      [undefined, null, 1, 4e9, '1', '4000000000', ['id'], ['shop'], 'a shop', { shop: 1 }].map((value) =>
        encode({ ...CLAIMS, [name]: value }),
      ),
    ),
    ...[
      '',
      '[]',
      'null',
      '{',
      ` ${JSON.stringify(CLAIMS)}`,
      `{"__proto__":${JSON.stringify(CLAIMS)}}`,
      { ...CLAIMS, sub: '\ufffd' },
      `\ufeff${JSON.stringify(CLAIMS)}`,
      '{"iss":"id","aud":"shop","exp":1e999}',
    ].map(encode),
    encode(Buffer.from(JSON.stringify(CLAIMS), 'latin1')),
    ...[`${payload}=`, `${payload}==`, ` ${payload}`, `${payload}é`, `${payload}.`, `.${payload}`],
  ];
  const signatures = [
    ...['', `${signature}=`, `${signature}==`, `${signature}.`, `!${signature}`, ` ${signature}`, `é${signature}`],
    bytes.toString('base64'),
    // Differs only in bits that decode to nothing.
    signature.slice(0, -1) + String.fromCharCode(signature.charCodeAt(signature.length - 1) + 1),
    ...[bytes.subarray(1), bytes.subarray(0, -1), Buffer.concat([Buffer.of(0), bytes])].map(encode),
    ...[bytes.map((byte, i) => (i === 9 ? byte ^ 1 : byte)), Buffer.alloc(bytes.length)].map(encode),
  ];
  return [
    good,
    ...[...headers, '', `${header}=`].map((it) => signText(alg, `${it}.${payload}`)),
    ...payloads.map((it) => signText(alg, `${header}.${it}`)),
    ...signatures.map((it) => `${header}.${payload}.${it}`),
    ...[{ saltLength: 20 }, { dsaEncoding: 'der' }].map((it) => signText(alg, `${header}.${payload}`, undefined, it)),
    `${header}.${encode({ ...CLAIMS, sub: 'admin' })}.${signature}`,
    ...[signText(alg, header), header, `${header}A`, `${header}.`],
  ];
}

describe('every token gets the answer that jose gives, the first time and again', () => {
  const set = keyFinder(Object.entries(PAIRS).map(([kid, pair]) => jwk(pair, kid)));
  test.each([
    ...['RS256', 'PS384', 'ES256', 'EdDSA'].map((alg) => [alg, set]),
    ['RS512', () => rsa.publicKey],
    ['HS256', () => SHARED],
  ])('%s', async (alg, find) => {
    const verifier = verifierOf(find);
    const tokens = variants(alg);
    for (const token of tokens) {
      // Whatever came before, the usual header is known.
      await verifier.verify(signText(alg, `${tokens[0].split('.')[0]}.${encode({ ...CLAIMS, jti: token })}`));
      const expected = await answerOf(jwtVerify(token, find, RULES).then(({ payload }) => payload));
      expect(await answerOf(verifier.verify(token)), token).toEqual(expected);
      expect(await answerOf(verifier.verify(token)), token).toEqual(expected);
    }
  });
});

test('after its first token, a cheap algorithm needs no promise, and a costly one only for a new token', async () => {
  const sized = ['RS', 'PS', 'HS'].flatMap((family) => [256, 384, 512].map((bits) => family + bits));
  for (const alg of [...sized, 'ES256', 'EdDSA', 'Ed25519', 'ES384']) {
    const pair = alg === 'ES384' ? p384 : PAIRS[alg.slice(0, 2)];
    const verifier = verifierOf(() => pair?.publicKey ?? SHARED);
    const [a, b] = ['a', 'b'].map((sub) => signText(alg, `${encode({ alg })}.${encode({ ...CLAIMS, sub })}`, pair));
    const outcomes = [await outcome(verifier, a), await outcome(verifier, a), await outcome(verifier, b)];
    expect(outcomes, alg).toEqual(['later a', 'at once a', alg === 'ES384' ? 'later b' : 'at once b']);
  }
});

test.each([
  [4096, 'AQAB', true],
  [4104, 'AQAB', false],
  [2048, 'AQAD', false],
])('an RSA key of %i bits with the exponent %s is used on the thread: %s', async (bits, e, expected) => {
  const key = await keyFinder([{ kty: 'RSA', n: encode(Buffer.alloc(bits / 8, 255)), e }])({ alg: 'RS256' });
  expect(signatureCheck('RS256', key) !== undefined).toBe(expected);
});

test('both short cuts pass a token at exactly the times at which jose does', async () => {
  const find = () => p256.publicKey;
  const token = es256({ nbf: 1000.5, exp: 1003.5 });
  for (const clockTolerance of [0, 0.5, 2]) {
    const rules = { ...RULES, clockTolerance };
    const verifier = verifierOf(find, rules);
    vi.setSystemTime(1_002_000);
    await verifier.verify(token);
    for (let now = 997_000; now <= 1_007_000; now += 500) {
      vi.setSystemTime(now);
      const expected = await answerOf(jwtVerify(token, find, rules).then(({ payload }) => payload));
      // An ECDSA signature differs each time, so the second token is new.
      for (const it of [token, es256({ nbf: 1000.5, exp: 1003.5 })]) {
        const result = verifier.verify(it);
        expect([await answerOf(result), result instanceof Promise]).toEqual([expected, typeof expected === 'string']);
      }
    }
  }
});

test('a token is remembered only for its own Filter, and no request sees what another did to its claims', async () => {
  const [verified, token, find] = [new VerifiedTokens(), es256(), () => p256.publicKey];
  const verifier = verifierOf(find, RULES, verified);
  for (let i = 0; i < 2; i++) (await verifier.verify(token)).sub = 'admin';
  expect(verifier.verify(token)).toEqual(CLAIMS);
  await expect(verifierOf(find, { ...RULES, audience: ['bank'] }, verified).verify(token)).rejects.toThrow('"aud"');
  await expect(verifierOf(() => other.publicKey, RULES, verified).verify(token)).rejects.toThrow('signature');
});

test('tokens without a key id pass with either key of a rotation', async () => {
  const verifier = verifierOf(keyFinder([jwk(p256), jwk(other)]));
  const outcomes = [];
  for (const pair of [other, other, p256, p256]) outcomes.push(await outcome(verifier, es256({ sub: 'a' }, pair)));
  expect(outcomes).toEqual(['later a', 'at once a', 'later a', 'at once a']);
});

test('remembered tokens keep a key set fresh, and are forgotten when it changes or goes stale', async () => {
  let now = 0;
  let published = p256;
  const fetch = vi.fn(async () => ({
    status: 200,
    body: Buffer.from(JSON.stringify({ keys: [jwk(published, 'k')] })),
  }));
  const verifier = new TokenVerifier(new RemoteKeys(fetch, 1000, undefined, () => now), RULES, new VerifiedTokens());
  const [token, next] = [p256, other].map((pair) => es256({ sub: 'a' }, pair, 'k'));
  const refreshWith = async (it) => {
    now += 1001;
    const result = await outcome(verifier, it);
    await new Promise(setImmediate);
    return result;
  };
  await verifier.verify(token);
  await verifier.verify(token);
  expect([await refreshWith(token), await outcome(verifier, token)]).toEqual(['at once a', 'at once a']);
  expect(fetch).toHaveBeenCalledTimes(2);

  // This one is still being verified with the old key when the new one arrives.
  published = other;
  const straddling = signText('ES256', `${encode({ kid: 'k', alg: 'ES256' })}.${encode(CLAIMS)}`);
  expect(await refreshWith(straddling)).toBe('later Zoë');
  for (const old of [token, straddling, es256({}, p256, 'k')]) {
    expect(await outcome(verifier, old)).toBe('later ERR_JWS_SIGNATURE_VERIFICATION_FAILED');
  }

  expect([await outcome(verifier, next), await outcome(verifier, next)]).toEqual(['later a', 'at once a']);
  fetch.mockRejectedValue(new Error('down'));
  now += 3_602_000;
  await expect(verifier.verify(next)).rejects.toThrow(KeysUnavailable);
});

test('a row keeps its last four tokens, each with its own times, and tells apart digests that differ in any byte', () => {
  const verified = new VerifiedTokens();
  const digests = [...'abcde'].map((last) => '\xff'.repeat(31) + last);
  for (const [exp, digest] of digests.entries())
    for (let i = 0; i < 2; i++) verified.add(digest, { nbf: exp - 0.5, exp });
  expect(digests.map((it) => verified.get(it))).toEqual([
    undefined,
    ...[1, 2, 3, 4].map((exp) => ({ nbf: exp - 0.5, exp })),
  ]);
  for (let i = 0; i < 32; i++)
    expect(verified.get(`${digests[4].slice(0, i)}x${digests[4].slice(i + 1)}`)).toBeUndefined();
});

test('tokens spread over the rows', () => {
  const verified = new VerifiedTokens();
  const digests = Array.from({ length: 10_000 }, (_, i) => tokenDigest('salt', `${i}`));
  for (const digest of digests) verified.add(digest, {});
  expect(digests.filter((it) => verified.get(it)).length).toBeGreaterThan(9_800);
});

test('neither many headers nor a long one are kept', async () => {
  const verifier = verifierOf(() => p256.publicKey);
  const outcomeWith = (kid) => outcome(verifier, es256({ sub: 'a' }, p256, kid));
  const long = 'k'.repeat(400);
  expect([await outcomeWith(long), await outcomeWith(long)]).toEqual(['later a', 'later a']);
  for (const kid of '012345678') await outcomeWith(kid);
  expect([await outcomeWith('8'), await outcomeWith('0')]).toEqual(['at once a', 'later a']);
});
