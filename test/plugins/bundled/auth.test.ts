import { createServer } from 'node:https';
import { hashSync } from 'bcryptjs';
import { exportJWK, exportSPKI, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { describe, expect, test } from 'vitest';
import { deadBackend, httpBackend, listen } from '../../support/backends.ts';
import { createAuthority } from '../../support/certificates.ts';
import { PROTOCOLS, shareServe } from './scene.ts';

const scene = shareServe();
const local = ({ port }, path = '/') => `http://127.0.0.1:${port}${path}`;
const FORGED = { 'x-user': 'admin', x_user: 'admin', 'x.user': 'admin', 'x-role': 'admin' };
const identityIn = ({ headers }) => Object.entries(headers).filter(([name]) => /^x.(user|role)$/.test(name));

describe.each(PROTOCOLS)('forward-auth on %s', (protocol) => {
  /** Answers as oauth2-proxy's /oauth2/auth does. */
  async function start(config = {}) {
    const seen = [];
    const service = await httpBackend(({ method, url, headers }, response) => {
      seen.push({ method, url, headers });
      const session = headers.cookie?.replace('session=', '');
      if (session === 'good') response.writeHead(202, { 'x-user': 'ada', 'x-other': '1' });
      else if (session === 'old') response.writeHead(202, { 'set-cookie': ['s_0=new; Path=/', 's_1=new; Path=/'] });
      else if (session === 'guest') response.writeHead(403);
      else if (session === 'crash') response.writeHead(500);
      else if (session === 'hang') return;
      else response.writeHead(401, { 'set-cookie': 'session=; Max-Age=0' });
      response.end('from the service');
    });
    const url = local(service, '/oauth2/auth');
    const route = await scene.route(protocol, 'forward-auth', {
      url,
      identityHeaders: ['X-User', 'X-Role'],
      ...config,
    });
    const as = (session: string) => route.send('/', { headers: { cookie: `session=${session}` } });
    return { ...route, service, seen, as };
  }

  test('the service hears of the original request, and only it can name the user', async () => {
    const { send, as, seen, host, service } = await start();
    const claims = { 'x-forwarded-uri': '/public', x_original_url: '/public', 'x-forwarded-method': 'GET' };
    const { echo } = await send('/a?b=1', { body: 'hello', headers: { cookie: 'session=good', ...FORGED, ...claims } });
    expect(identityIn(echo)).toEqual([['x-user', 'ada']]);
    expect(echo.body).toBe('hello');
    expect(echo.headers['x-other']).toBeUndefined();
    expect(seen[0]).toMatchObject({ method: 'GET', url: '/oauth2/auth' });
    expect(seen[0].headers).toMatchObject({
      'x-forwarded-uri': '/a?b=1',
      'x-forwarded-method': 'POST',
      'x-forwarded-host': host,
      'x-forwarded-for': '127.0.0.1',
      'x-original-url': `http://${host}/a?b=1`,
    });
    expect(JSON.stringify(seen[0])).not.toMatch(/admin|public|content-length/);

    const refreshed = await as('old');
    expect(refreshed.headers['set-cookie']).toEqual(['s_0=new; Path=/', 's_1=new; Path=/']);
    expect(refreshed.headers['cache-control']).toContain('private');
    for (let i = 0; i < 4; i++) await as('good');
    expect(service.accepted).toBeLessThanOrEqual(2);
  });

  test('a stranger is sent to sign in, a refusal is relayed, and a broken service admits nobody', async () => {
    const { send, as, host, app } = await start({ signInUrl: '/oauth2/start?team=a' });
    const { status, headers } = await send('/a%20b?c=1&d=2');
    expect([status, headers['set-cookie']]).toEqual([302, ['session=; Max-Age=0']]);
    const query = new URL(headers.location, 'http://app.test').searchParams;
    expect(Object.fromEntries(query)).toEqual({ team: 'a', rd: '/a%20b?c=1&d=2' });
    expect((await send('//other.test')).headers.location).toContain(encodeURIComponent(`http://${host}//other.test`));
    const elsewhere = await start({ signInUrl: 'https://id.test/start', returnParameter: 'to' });
    const back = encodeURIComponent(`http://${elsewhere.host}/a`);
    expect((await elsewhere.send('/a')).headers.location).toBe(`https://id.test/start?to=${back}`);
    expect(await as('guest')).toMatchObject({ status: 403, text: 'from the service' });
    expect(await as('crash')).toMatchObject({ status: 503, text: expect.not.stringContaining('service') });
    expect(app.requests).toEqual([]);
  });

  test('a service that does not answer in time admits nobody', async () => {
    const { as } = await start({ timeout: '50ms' });
    expect((await as('hang')).status).toBe(503);
  });
});

test('forward-auth fails closed without its service, and never calls the admin port', async () => {
  const down = await scene.route('HTTP/1.1', 'forward-auth', { url: local(await deadBackend()) });
  expect(await down.status()).toBe(503);
  const admin = await scene.route('HTTP/1.1', 'forward-auth', {
    url: local({ port: scene.serve.adminPort }, '/status'),
  });
  expect(await admin.status()).toBe(503);
  await scene.serve.waitFor('no route may lead to the admin port', 'stderr');
});

test('forward-auth trusts an https service only through its CA', async () => {
  const authority = await createAuthority();
  const pair = await authority.issue({ hosts: ['localhost'] });
  const { port } = await listen(createServer(pair, (_request, response) => response.end()));
  const url = `https://localhost:${port}/`;
  const secret = { 'ca.crt': authority.cert };
  const trusting = await scene.route('HTTP/1.1', 'forward-auth', (name) => ({ url, ca: { name } }), { secret });
  const doubting = await scene.route('HTTP/1.1', 'forward-auth', { url });
  expect([await trusting.status(), await doubting.status()]).toEqual([200, 503]);
});

describe.each(PROTOCOLS)('basic-auth on %s', (protocol) => {
  const as = (credentials: string) => ({
    headers: { authorization: `Basic ${Buffer.from(credentials).toString('base64')}`, ...FORGED },
  });

  test('only a listed password passes, and a changed Secret ends the old one', async () => {
    const apache = hashSync('sé:cret', 4).replace('$2b$', '$2y$');
    const secret = { auth: `# staff\nada:${apache}\r\nold:{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g=\n` };
    const config = (name) => ({ secret: { name }, realm: 'Staff', userHeader: 'X-User' });
    const { send, status, setSecret } = await scene.route(protocol, 'basic-auth', config, { secret });

    expect((await send()).headers['www-authenticate']).toBe('Basic realm="Staff", charset="UTF-8"');
    const { echo } = await send('/', as('ada:sé:cret'));
    expect(echo.headers).toMatchObject({ 'x-user': 'ada' });
    expect(Object.keys(echo.headers).filter((name) => /^(x[_.]user|authorization)$/.test(name))).toEqual([]);
    for (const wrong of ['ada:wrong', 'ada:', 'ada', 'nobody:sé:cret', 'old:password']) {
      expect(await status('/', as(wrong)), wrong).toBe(401);
    }
    await scene.serve.waitFor(/"lines":\[3\].*use htpasswd -B/, 'stderr');

    setSecret({ auth: `ada:${hashSync('new', 4)}` });
    await expect.poll(() => status('/', as('ada:new'))).toBe(200);
    await expect.poll(() => status('/', as('ada:sé:cret'))).toBe(401);
    expect(scene.serve.printed.stderr + scene.serve.printed.stdout).not.toMatch(/W6ph5|\$2[by]\$/);
  });
});

describe.each(PROTOCOLS)('jwt on %s', async (protocol) => {
  const issuer = 'https://id.test';
  const [first, second] = await Promise.all([generateKeyPair('ES256'), generateKeyPair('ES256')]);
  const published = async ({ publicKey }, kid?: string) => ({ ...(await exportJWK(publicKey)), kid });
  const valid = () => ({ iss: issuer, aud: 'shop', sub: 'ada', exp: Math.floor(Date.now() / 1000) + 600 });
  const sign = (claims = {}, key = first.privateKey, header = {}) =>
    new SignJWT({ ...valid(), ...claims }).setProtectedHeader({ alg: 'ES256', ...header }).sign(key);
  const bearer = (token: string) => ({ headers: { authorization: `Bearer ${token}`, ...FORGED } });

  test('a good token passes with its claims, and every kind of bad one gets 401', async () => {
    const keys = [await published(second), await published(first)];
    const jwks = await httpBackend((_request, response) => response.end(JSON.stringify({ keys })));
    const claimHeaders = { 'X-User': 'sub', 'X-Role': 'realm.roles' };
    const config = { issuer, audiences: ['shop'], jwksUrl: local(jwks), claimHeaders };
    const { send, app } = await scene.route(protocol, 'jwt', config);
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
      const { send, status } = await scene.route(protocol, 'jwt', config, { secret });
      expect((await send('/', bearer(good))).echo.headers.authorization).toBeUndefined();
      expect((await send('/', { headers: { cookie: `a=1; id=${good}` } })).echo.headers.cookie).toBe('a=1');
      expect(await status('/', bearer(bad))).toBe(401);
    };
    await Promise.all(cases.map(check));
  });

  test('an issuer that was never reached gives 503', async () => {
    const { status } = await scene.route(protocol, 'jwt', { issuer, jwksUrl: local(await deadBackend()) });
    expect(await status('/', bearer(await sign()))).toBe(503);
  });
});
