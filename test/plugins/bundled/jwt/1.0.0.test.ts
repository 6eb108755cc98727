import { createPrivateKey, generateKeyPairSync, X509Certificate } from 'node:crypto';
import { createServer } from 'node:https';
import { exportJWK, exportSPKI, generateKeyPair, jwtVerify, SignJWT, UnsecuredJWT } from 'jose';
import { describe, expect, test, vi } from 'vitest';
import { KeysUnavailable, RemoteKeys } from '../../../../src/plugins/bundled/jwt/remote-keys.ts';
import { deadBackend, httpBackend, listen } from '../../../support/backends.ts';
import { createAuthority } from '../../../support/certificates.ts';
import {
  builtPlugin,
  expectConfigErrors,
  FORGED,
  identityIn,
  local,
  PROTOCOLS,
  secretFindings,
  shareServe,
} from '../scene.ts';

const scene = shareServe('jwt@1.0.0');

const issuer = 'https://id.test';
const [first, second] = await Promise.all([generateKeyPair('ES256'), generateKeyPair('ES256')]);
const published = async ({ publicKey }, kid?: string) => ({ ...(await exportJWK(publicKey)), kid });
const valid = () => ({ iss: issuer, aud: 'shop', sub: 'ada', exp: Math.floor(Date.now() / 1000) + 600 });
const sign = (claims = {}, key = first.privateKey, header = {}) =>
  new SignJWT({ ...valid(), ...claims }).setProtectedHeader({ alg: 'ES256', ...header }).sign(key);
const bearer = (token: string) => ({ headers: { authorization: `Bearer ${token}`, ...FORGED } });

describe.each(PROTOCOLS)('on %s', (protocol) => {
  test('a good token passes with its claims, and every kind of bad one gets 401', async () => {
    const keys = [await published(second), await published(first)];
    const jwks = await httpBackend((_request, response) => response.end(JSON.stringify({ keys })));
    const claimHeaders = { 'X-User': 'sub', 'X-Role': 'realm.roles' };
    const config = { issuer, audiences: ['shop'], jwksUrl: local(jwks), claimHeaders };
    const { send, app } = await scene.route(protocol, config);
    const identityFor = async (claims) => identityIn((await send('/', bearer(await sign(claims)))).echo);

    expect(await identityFor({})).toEqual([['x-user', 'ada']]);
    expect(await identityFor({ sub: 'a\r\nx-role: admin', realm: { roles: ['a', 'b,admin', ' admin', 'c'] } })).toEqual(
      [['x-role', 'a,c']],
    );
    expect(await send()).toMatchObject({ status: 401, headers: { 'www-authenticate': 'Bearer' } });
    const publicAsSecret = Buffer.from(await exportSPKI(first.publicKey));
    const bad = {
      expired: await sign({ exp: 1000 }),
      endless: await sign({ exp: undefined }),
      early: await sign({ nbf: valid().exp }),
      issuer: await sign({ iss: 'https://other.test' }),
      audience: await sign({ aud: 'other' }),
      stranger: await sign({}, (await generateKeyPair('ES256')).privateKey),
      confused: await sign({}, publicAsSecret, { alg: 'HS256' }),
      unsigned: new UnsecuredJWT(valid()).encode(),
      garbage: 'a.b.c',
    };
    for (const [name, token] of Object.entries(bad)) {
      const { status, headers } = await send('/', bearer(token));
      expect([status, headers['www-authenticate']], name).toEqual([401, expect.stringContaining('invalid_token')]);
    }
    expect(app.requests).toHaveLength(2);
  });

  test('keys come from a Secret as PEM, as a key set or as a shared key', async () => {
    const shared = 'a shared key of at least 32 bytes';
    const [signed, hashed] = [await sign(), await sign({}, Buffer.from(shared), { alg: 'HS256' })];
    const cases = [
      ['publicKeys', { keys: await exportSPKI(first.publicKey) }, signed, hashed],
      ['publicKeys', { keys: JSON.stringify({ keys: [await published(first)] }) }, signed, hashed],
      ['sharedKey', { key: shared }, hashed, signed],
    ];
    const check = async ([field, secret, good, bad]) => {
      const config = (name) => ({ issuer, [field]: { name }, cookie: 'id', forwardToken: false });
      const { send, status } = await scene.route(protocol, config, { secret });
      expect((await send('/', bearer(good))).echo.headers.authorization).toBeUndefined();
      expect((await send('/', { headers: { cookie: `a=1; id=${good}` } })).echo.headers.cookie).toBe('a=1');
      expect(await status('/', bearer(bad))).toBe(401);
    };
    await Promise.all(cases.map(check));
  });

  test('an issuer that was never reached gives 503', async () => {
    const { status } = await scene.route(protocol, { issuer, jwksUrl: local(await deadBackend()) });
    expect(await status('/', bearer(await sign()))).toBe(503);
  });
});

const keys = await exportSPKI(first.publicKey);
const start = (config = {}) =>
  scene.route('HTTP/1.1', (name) => ({ issuer, publicKeys: { name }, ...config }), { secret: { keys } });
const secondsFromNow = (seconds: number) => Math.floor(Date.now() / 1000) + seconds;

test('by default any audience passes, the token is forwarded, and no cookie is read', async () => {
  const { send } = await start();
  const token = await sign({ aud: 'other' });
  const authorization = `bearer  ${token}`;
  expect((await send('/', { headers: { authorization } })).echo.headers.authorization).toBe(authorization);
  expect(await send('/', { headers: { cookie: `id=${token}` } })).toMatchObject({
    status: 401,
    headers: { 'content-type': 'text/plain; charset=utf-8' },
    text: '401 Unauthorized\n',
  });
});

test('a token with white space in it counts as none', async () => {
  const { send } = await start();
  for (const token of ['', 'a b', 'a\tb', 'a\xa0b']) {
    expect((await send('/', bearer(token))).headers['www-authenticate'], token).toBe('Bearer');
  }
});

test('a 401 gives the reason in its challenge and its body', async () => {
  const { send, status } = await start({ audiences: ['admin', 'shop'] });
  expect(await status('/', bearer(await sign({ aud: ['other', 'shop'] })))).toBe(200);
  const reasons = {
    'the token has expired': await sign({ exp: 1000 }),
    "the token's exp is missing or wrong": await sign({ exp: undefined }),
    "the token's iss is missing or wrong": await sign({ iss: `${issuer}/` }),
    "the token's aud is missing or wrong": await sign({ aud: undefined }),
    'the token could not be verified': await sign({}, second.privateKey),
  };
  for (const [reason, token] of Object.entries(reasons)) {
    expect(await send('/', bearer(token))).toMatchObject({
      status: 401,
      headers: { 'www-authenticate': `Bearer error="invalid_token", error_description="${reason}"` },
      text: `401 Unauthorized: ${reason}\n`,
    });
  }
});

test('a token that has passed is refused once its key leaves the Secret', async () => {
  const { status, setSecret } = await start();
  const request = bearer(await sign());
  const statuses = () => Promise.all(Array.from({ length: 6 }, () => status('/', request)));
  expect(await statuses()).toEqual(Array(6).fill(200));
  setSecret({ keys: await exportSPKI(second.publicKey) });
  await expect.poll(statuses, { timeout: 10_000 }).toEqual(Array(6).fill(401));
});

test('clockSkew applies to exp and nbf', async () => {
  const { status } = await start({ clockSkew: '5m' });
  const statuses = [];
  for (const claims of [
    { exp: secondsFromNow(-200) },
    { nbf: secondsFromNow(200) },
    { exp: secondsFromNow(-400) },
    { nbf: secondsFromNow(400) },
  ]) {
    statuses.push(await status('/', bearer(await sign(claims))));
  }
  expect(statuses).toEqual([200, 200, 401, 401]);
});

test('the defaults of clockSkew and refresh are 30s and 5m', async () => {
  const { properties } = (await builtPlugin('jwt@1.0.0')).filter.schema;
  expect(properties).toMatchObject({ clockSkew: { default: '30s' }, refresh: { default: '5m' } });
});

test('a cookie counts only if it is the only one of its name and there is no Authorization', async () => {
  const { send, status } = await start({ cookie: 'id', forwardToken: false });
  const cookie = `id=${await sign()}`;
  expect((await send('/', { headers: { cookie } })).echo.headers.cookie).toBeUndefined();
  for (const headers of [
    { cookie: `${cookie}; ${cookie}` },
    { cookie: `x${cookie}` },
    { cookie, authorization: 'Basic YTpi' },
  ]) {
    expect(await status('/', { headers })).toBe(401);
  }
});

test('each type of claim becomes a header value', async () => {
  const claims = {
    text: 'Zoë',
    number: 7,
    flag: false,
    object: { a: 1 },
    list: [1, null, 'a'],
    empty: [],
    none: null,
    'a.b': 'whole',
    a: { b: 'path' },
  };
  const claimHeaders = Object.fromEntries([...Object.keys(claims), 'constructor'].map((name) => [`c-${name}`, name]));
  const { send } = await start({ claimHeaders });
  const { headers } = (await send('/', bearer(await sign(claims)))).echo;
  expect(Object.fromEntries(Object.entries(headers).filter(([name]) => name.startsWith('c-')))).toEqual({
    'c-text': 'Zo\xc3\xab',
    'c-number': '7',
    'c-flag': 'false',
    'c-object': '{"a":1}',
    'c-list': '1,a',
    'c-empty': '',
    'c-a.b': 'whole',
    'c-a': '{"b":"path"}',
  });
});

test('every algorithm is accepted by default, and `algorithms` narrows them', async () => {
  const rsa = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const edwards = generateKeyPairSync('ed25519');
  const [ES384, ES512] = ['P-384', 'P-521'].map((namedCurve) => generateKeyPairSync('ec', { namedCurve }));
  const pairs = {
    RS256: rsa,
    RS384: rsa,
    RS512: rsa,
    PS256: rsa,
    PS384: rsa,
    PS512: rsa,
    ES256: first,
    ES384,
    ES512,
    EdDSA: edwards,
    Ed25519: edwards,
  };
  const set = await Promise.all([...new Set(Object.values(pairs))].map((pair) => published(pair)));
  const secret = { keys: JSON.stringify({ keys: set }), key: 'k'.repeat(32) };
  const routeWith = (field: string, algorithms = undefined) =>
    scene.route('HTTP/1.1', (name) => ({ issuer, [field]: { name }, algorithms }), { secret });
  const [all, narrow, shared] = await Promise.all([
    routeWith('publicKeys'),
    routeWith('publicKeys', ['PS384']),
    routeWith('sharedKey'),
  ]);
  for (const [alg, { privateKey }] of Object.entries(pairs)) {
    const request = bearer(await sign({}, privateKey, { alg }));
    expect([await all.status('/', request), await narrow.status('/', request)], alg).toEqual([
      200,
      alg === 'PS384' ? 200 : 401,
    ]);
  }
  for (const alg of ['HS256', 'HS384', 'HS512']) {
    expect(await shared.status('/', bearer(await sign({}, Buffer.from(secret.key), { alg }))), alg).toBe(200);
  }
});

test.each([
  ['sharedKey', { key: 'k'.repeat(31) }],
  ['publicKeys', { keys: 'not a key' }],
])('a %s Secret with no usable key gives 500', async (field, secret) => {
  const { status } = await scene.route('HTTP/1.1', (name) => ({ issuer, [field]: { name } }), { secret });
  expect(await status('/', bearer(await sign()))).toBe(500);
});

test('an https issuer is trusted only through its CA', async () => {
  const authority = await createAuthority();
  const set = JSON.stringify({ keys: [await published(first)] });
  const seen = [];
  const server = createServer(await authority.issue({ hosts: ['localhost'] }), ({ headers }, response) => {
    seen.push(headers);
    response.end(set);
  });
  const config = { issuer, jwksUrl: `https://localhost:${(await listen(server)).port}/` };
  const trusting = await scene.route('HTTP/1.1', (name) => ({ ...config, ca: { name } }), {
    secret: { 'ca.crt': authority.cert },
  });
  const doubting = await scene.route('HTTP/1.1', config);
  const request = bearer(await sign());
  expect(await trusting.status('/', request)).toBe(200);
  expect(await doubting.send('/', request)).toMatchObject({
    status: 503,
    text: "503 Service Unavailable: the issuer's keys could not be fetched\n",
  });
  expect(seen).toMatchObject([{ accept: 'application/json', 'user-agent': 'headgate' }]);
});

const remote = { issuer, jwksUrl: 'https://id.test/keys' };

test('check accepts valid configs and names the field of each invalid one', () =>
  expectConfigErrors('jwt@1.0.0', [
    [{ ...remote, refresh: '1s', clockSkew: '0s' }],
    [{ ...remote, refresh: '24h', clockSkew: '10m' }],
    [{ jwksUrl: remote.jwksUrl }, 'issuer'],
    [{ issuer }, ''],
    [{ ...remote, publicKeys: { name: 'a' } }, ''],
    [{ ...remote, sharedKey: { name: 'a' } }, ''],
    ...['/keys', 'https://a:b@id.test/'].map((jwksUrl) => [{ issuer, jwksUrl }, 'jwksUrl']),
    [{ issuer, jwksUrl: 'http://id.test/', ca: { name: 'a' } }, 'ca'],
    ...['999ms', '25h', '1h30m'].map((refresh) => [{ ...remote, refresh }, 'refresh']),
    ...['601s', '0', '-1s'].map((clockSkew) => [{ ...remote, clockSkew }, 'clockSkew']),
    ...['none', 'HS256', 'rs256'].map((name) => [{ ...remote, algorithms: [name] }, 'algorithms[0]']),
    [{ issuer, sharedKey: { name: 'a' }, algorithms: ['HS512', 'RS256'] }, 'algorithms[1]'],
    [{ ...remote, audiences: [] }, 'audiences'],
    [{ ...remote, cookie: '' }, 'cookie'],
    [{ ...remote, forwardToken: 'no' }, 'forwardToken'],
    [{ ...remote, claimHeaders: { Host: 'sub' } }, 'claimHeaders.Host'],
    [{ ...remote, claimHeaders: { a: '' } }, 'claimHeaders.a'],
    [{ ...remote, audience: 'shop' }, 'audience'],
  ]));

test('it fetches keys once, follows a rotation without being flooded, and outlasts an outage for an hour', async () => {
  const key = await exportJWK((await generateKeyPair('ES256')).publicKey);
  let now = 0;
  let kid: string | undefined = 'old';
  const fetch = vi.fn(async () => ({
    status: kid ? 200 : 500,
    body: Buffer.from(JSON.stringify({ keys: [{ ...key, kid }] })),
  }));
  const keys = new RemoteKeys(fetch, 300_000, { warn() {} }, () => now);
  const find = (kid: string) => keys.find({ alg: 'ES256', kid }, {});

  await Promise.all([find('old'), find('old')]);
  kid = 'new';
  await expect(find('new')).rejects.toThrow('no applicable key');
  expect(fetch).toHaveBeenCalledTimes(1);
  now += 10_000;
  await find('new');
  await expect(find('old')).rejects.toThrow('no applicable key');
  expect(fetch).toHaveBeenCalledTimes(2);

  kid = undefined;
  now += 400_000;
  await find('new');
  expect(fetch).toHaveBeenCalledTimes(3);
  now += 3_600_000;
  await expect(find('new')).rejects.toThrow(KeysUnavailable);
});

describe('key sets as issuers publish them', async () => {
  const rsa = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const edwards = generateKeyPairSync('ed25519');
  const key = { ...rsa.publicKey.export({ format: 'jwk' }), kid: 'a' };
  const token = await sign({}, rsa.privateKey, { alg: 'RS256', kid: 'a' });
  const set = (...keys) => JSON.stringify({ keys });
  const modulus = Buffer.from(key.n, 'base64url');

  async function statusWith(text, signed = token) {
    const { filter } = await builtPlugin('jwt@1.0.0');
    const config = { issuer, jwksUrl: issuer, refresh: '5m', clockSkew: '0s', claimHeaders: {}, forwardToken: true };
    const { onRequest } = filter.create(config, { call: async () => ({ status: 200, body: Buffer.from(text) }) });
    return (await onRequest({ headers: new Map([['authorization', `Bearer ${signed}`]]) }))?.status ?? 200;
  }

  test('a key for signing and verifying verifies, from a URL and from a Secret', async () => {
    const keys = set({ ...key, key_ops: ['sign', 'verify'] });
    const jwks = await httpBackend((_request, response) => response.end(keys));
    const remote = await scene.route('HTTP/1.1', { issuer, jwksUrl: local(jwks) });
    const stored = await scene.route('HTTP/1.1', (name) => ({ issuer, publicKeys: { name } }), { secret: { keys } });
    expect([await remote.status('/', bearer(token)), await stored.status('/', bearer(token))]).toEqual([200, 200]);
  });

  test.each([
    ['every operation', set({ ...key, key_ops: ['encrypt', 'decrypt', 'sign', 'verify', 'wrapKey'] }), 200],
    ['empty members', set({ ...key, key_ops: [], use: null, alg: '', d: null, x5c: [] }), 200],
    ['a byte order mark', `\ufeff${set(key)}`, 200],
    ['members that are not keys', set(null, 'a', [], { kty: 'new' }, key), 200],
    [
      'padded base64 with a sign byte',
      set({ ...key, n: Buffer.concat([Buffer.of(0), modulus]).toString('base64') }),
      200,
    ],
    ['an encryption key with the same id', set({ ...key, use: 'enc', alg: 'RSA-OAEP' }, key), 200],
    ['a key without an id', set({ ...key, kid: undefined }), 200],
    ['only another id', set({ ...key, kid: 'b' }), 401],
    ['only an encryption key', set({ ...key, use: 'enc' }), 401],
    ['only other operations', set({ ...key, key_ops: ['encrypt'] }), 401],
    ['only another algorithm', set({ ...key, alg: 'PS256' }), 401],
    ['a private key', set({ ...rsa.privateKey.export({ format: 'jwk' }), kid: 'a', key_ops: ['sign', 'verify'] }), 401],
  ])('a set with %s', async (_what, text, status) => {
    expect(await statusWith(text)).toBe(status);
  });

  test('a new key id is fetched at once, though the old set has a key without an id', async () => {
    const other = generateKeyPairSync('rsa', { modulusLength: 2048 }).publicKey.export({ format: 'jwk' });
    const sets = [set(other, { ...other, kid: 'old' }), set(key)];
    const fetchKeys = async () => ({ status: 200, body: Buffer.from(sets.shift()) });
    // Each reading of the clock is past the pause between fetches, and far from the refresh.
    let now = 0;
    const clock = () => {
      now += 20_000;
      return now;
    };
    const remote = new RemoteKeys(fetchKeys, 3_600_000, undefined, clock);
    expect((await jwtVerify(token, remote.find)).protectedHeader.kid).toBe('a');
  });

  test('a key may be given only as a certificate', async () => {
    const pair = await (await createAuthority()).issue({ hosts: ['id.test'] });
    const certificate = new X509Certificate(pair.cert);
    const alg = certificate.publicKey.asymmetricKeyType === 'ec' ? 'ES256' : 'RS256';
    const signed = await sign({}, createPrivateKey(pair.key), { alg });
    expect(await statusWith(set({ x5c: ['broken'] }, { x5c: [certificate.raw.toString('base64')] }), signed)).toBe(200);
  });

  test('EdDSA and Ed25519 name one algorithm', async () => {
    const text = set({ ...edwards.publicKey.export({ format: 'jwk' }), alg: 'EdDSA' });
    expect(await statusWith(text, await sign({}, edwards.privateKey, { alg: 'Ed25519' }))).toBe(200);
  });

  test('a token without a key id is tried against at most 32 keys', async () => {
    const [wrong, right, signed] = [await published(second), await published(first), await sign()];
    const statusAfter = (count) => statusWith(set(...Array(count).fill(wrong), right), signed);
    expect([await statusAfter(31), await statusAfter(32)]).toEqual([200, 401]);
  });
});

test('the backend gets the token cookie only if it holds the token that was verified', async () => {
  const { send } = await start({ cookie: 'id' });
  const token = await sign();
  const forwarded = async (headers) => (await send('/', { headers })).echo.headers.cookie;
  expect(await forwarded({ cookie: `a=1;id=${token}` })).toBe(`a=1;id=${token}`);
  expect(await forwarded({ cookie: `id =forged; id=${token}` })).toBe(`id=${token}`);
  expect(await forwarded({ cookie: 'a=1; id=forged', authorization: `Bearer ${token}` })).toBe('a=1');
});

test('check reports a Secret that holds no usable key, without quoting it', async () => {
  const from = (field) => (name) => ({ issuer, [field]: { name }, ...(field === 'ca' && { jwksUrl: issuer }) });
  const found = await secretFindings('jwt@1.0.0', [
    [from('sharedKey'), { key: 'hunter2' }],
    [from('publicKeys'), { keys: '{"keys": hunter2' }],
    [from('publicKeys'), { keys: '{"keys": []}' }],
    [from('publicKeys'), { keys: '-----BEGIN PUBLIC KEY-----\nhunter2\n-----END PUBLIC KEY-----' }],
    [from('ca'), { 'ca.crt': 'hunter2' }],
    [from('publicKeys'), { keys }],
    [from('ca'), { 'ca.crt': '' }],
  ]);
  const causes = ['32 bytes or more', ...Array(3).fill('or a PEM public key'), 'must hold PEM certificates'];
  expect(found).toEqual([...causes.map((cause) => expect.stringContaining(cause)), undefined, undefined]);
  expect(found.join()).not.toContain('hunter2');
});
