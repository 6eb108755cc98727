import { createHash } from 'node:crypto';
import { createServer } from 'node:https';
import { describe, expect, test } from 'vitest';
import { deadBackend, httpBackend, listen } from '../../../support/backends.ts';
import { createAuthority } from '../../../support/certificates.ts';
import { configMap, ingress, path, secret } from '../../../support/ingress.ts';
import { manifest, namespace, service } from '../../../support/manifests.ts';
import { beside, from, obedientBackend, SNIPPETS, sending, site, startSites, times } from './sites.ts';

const sha1 = (text: string) => createHash('sha1').update(text).digest();
/** Each is of the password `secret`. */
const HASHES = {
  apr1: '$apr1$abcdefgh$h9FWgUz3n9YxylKLlR5SQ/',
  md5: '$1$abcdefgh$cHJi5PXp/ki/ktXzqlk6I1',
  sha256: '$5$abcdefgh$gruCpC7VkOTspMQTTSAR8mtlO9Upms.fwqE5y16JVM.',
  sha512: '$6$abcdefgh$ltjgWl6579NluT/Vi1nwEvcil.G5Nbc4NiXZaNGStk8PSwGfQv72N2CKPPrVACtLtip/cZ/1GM/O6IND4WQhG.',
  sha: `{SHA}${sha1('secret').toString('base64')}`,
  ssha: `{SSHA}${Buffer.concat([sha1('secretsalt'), Buffer.from('salt')]).toString('base64')}`,
  plain: '{PLAIN}secret',
};
const USERS = secret('users', {
  auth: Object.entries(HASHES)
    .map(([user, hash]) => `${user}:${hash}\n`)
    .join(''),
});
const BASIC = { 'auth-type': 'basic', 'auth-secret': 'users' };

const login = (user = 'plain', password = 'secret') => ({ authorization: `Basic ${btoa(`${user}:${password}`)}` });
/** The request's `auth-status` and `auth-reply` decide its answer. */
const authService = () => obedientBackend('auth', 'auth');
const answering = (status: number, reply = {}, headers = {}) =>
  sending({ 'auth-status': status, 'auth-reply': JSON.stringify(reply), ...headers });

describe('basic auth', () => {
  test('auth-type, auth-secret, auth-secret-type and auth-realm ask for a password that the backend never sees', async () => {
    const { get, code, seen, apply } = await startSites([
      USERS,
      secret('map', { ann: HASHES.apr1, bob: `${HASHES.sha}\n` }),
      site('file', { ...BASIC, 'auth-realm': 'Authentication Required - foo' }),
      site('map', { ...BASIC, 'auth-secret': 'default/map', 'auth-secret-type': 'auth-map' }),
      site('open'),
    ]);
    expect(await get('file')).toMatchObject({
      status: 401,
      headers: { 'www-authenticate': expect.stringMatching(/^Basic realm="Authentication Required - foo"/) },
    });
    for (const user of Object.keys(HASHES)) {
      expect(await seen('file', '/', sending(login(user))), user).not.toHaveProperty('authorization');
      expect(await code('file', '/', sending(login(user, 'wrong'))), user).toBe(401);
    }
    expect(await seen('open', '/', sending(login()))).toMatchObject(login());
    const onMap = (user) => code('map', '/', sending(login(user)));
    expect(await Promise.all(['ann', 'bob', 'plain'].map(onMap))).toEqual([200, 200, 401]);
    await apply(secret('map', { bob: HASHES.sha }));
    expect(await Promise.all(['ann', 'bob'].map(onMap))).toEqual([401, 200]);
  });
});

describe('external auth', () => {
  test("auth-url gets a GET with the client's headers and no body, and auth-method another method", async () => {
    const auth = await authService();
    const { get } = await startSites([
      site('plain', { 'auth-url': `${auth.url}/check?a=1` }),
      site('post', { 'auth-url': auth.url, 'auth-method': 'POST' }),
    ]);
    const options = { method: 'PUT', body: 'text', headers: { cookie: 'a=b', authorization: 'Bearer t' } };
    const { echo } = await get('plain', '/a%2Fb?c=d', { ...options, host: 'plain.test:8080' });
    await get('post', '/a?b', options);
    const [plain, post] = auth.requests;
    expect(echo).toMatchObject({ method: 'PUT', body: 'text', url: '/a%2Fb?c=d' });
    expect(plain).toMatchObject({ method: 'GET', url: '/check?a=1', body: '' });
    const { connection: _, via: __, ...headers } = plain.headers;
    expect(headers).toEqual({
      ...options.headers,
      host: '127.0.0.1',
      'x-original-url': 'http://plain.test:8080/a%2Fb?c=d',
      'x-original-method': 'PUT',
      'x-sent-from': 'nginx-ingress-controller',
      'x-real-ip': '127.0.0.1',
      'x-forwarded-for': '127.0.0.1',
      'x-request-id': echo.headers['x-request-id'],
      'x-auth-request-redirect': '/a%2Fb?c=d',
    });
    expect(post).toMatchObject({ method: 'POST', url: '/', body: '' });
    expect(post.headers).toMatchObject({ 'x-original-uri': '/a?b', 'x-scheme': 'http', 'x-original-method': 'PUT' });
  });

  test('2xx passes, 401 and 403 reach the client without their body, and all else is 500', async () => {
    const [auth, dead] = [await authService(), await deadBackend()];
    const pair = await (await createAuthority()).issue({ hosts: ['other.test'] });
    const names = [];
    const secure = await listen(
      createServer(pair, ({ socket }, response) => response.end(`${names.push(socket.servername)}`)),
    );
    const { get, code, app } = await startSites([
      site('a', { 'auth-url': auth.url }),
      site('dead', { 'auth-url': `http://127.0.0.1:${dead.port}/` }),
      site('tls', { 'auth-url': `https://localhost:${secure.port}/` }),
    ]);
    const statuses = [200, 202, 204, 401, 403, 302, 400, 404, 429, 503];
    const codes = await Promise.all(statuses.map((status) => code('a', '/', answering(status, { location: '/x' }))));
    expect(codes).toEqual([200, 200, 200, 401, 403, 500, 500, 500, 500, 500]);
    expect(await code('dead')).toBe(500);
    expect(app.requests).toHaveLength(3);
    const refused = await get('a', '/', answering(401, { 'www-authenticate': 'Bearer realm="a"' }));
    expect(refused.headers['www-authenticate']).toBe('Bearer realm="a"');
    expect(refused.text + JSON.stringify(refused.headers)).not.toContain('backend');
    expect([await code('tls'), names]).toEqual([200, ['localhost']]);
  });

  test('auth-proxy-set-headers, auth-request-redirect and auth-snippet add to the call alone', async () => {
    const auth = await authService();
    const annotations = {
      'auth-url': auth.url,
      'auth-proxy-set-headers': 'for-auth',
      'auth-request-redirect': 'https://$host/back',
      'auth-snippet':
        'proxy_set_header X-Forwarded-Method $request_method;\nproxy_set_header X-Forwarded-Host $http_host;\nproxy_set_header Cookie "";',
    };
    const { seen } = await startSites(
      [site('a', annotations), configMap('for-auth', { 'X-Tenant': 'blue $namespace' })],
      SNIPPETS,
    );
    const headers = await seen('a', '/', { method: 'DELETE', headers: { cookie: 'a=b', 'x-forwarded-method': 'GET' } });
    expect(auth.requests[0].headers).toMatchObject({
      'x-tenant': 'blue default',
      'x-auth-request-redirect': 'https://a.test/back',
      'x-forwarded-method': 'DELETE',
      'x-forwarded-host': 'a.test',
    });
    expect(auth.requests[0].headers).not.toHaveProperty('cookie');
    expect([headers.cookie, headers['x-tenant']]).toEqual(['a=b', undefined]);
  });

  test("auth-response-headers replace the client's, and auth-always-set-cookie passes cookies with any status", async () => {
    const auth = await authService();
    const { get, seen } = await startSites([
      USERS,
      site('a', { 'auth-url': auth.url, 'auth-response-headers': 'X-User, X-Groups,Authorization, X_Id' }),
      site('both', { ...BASIC, 'auth-url': auth.url, 'auth-response-headers': 'Authorization' }),
      site('always', { 'auth-url': auth.url, 'auth-always-set-cookie': true }),
    ]);
    const forged = { 'x-user': 'root', 'x-groups': 'admins', x_groups: 'admins', x_id: '0', authorization: 'forged' };
    const headers = await seen('a', '/', answering(200, { 'x-user': 'ann', x_id: '7', 'x-other': 'no' }, forged));
    expect([...Object.keys(forged), 'x-other'].flatMap((name) => headers[name] ?? [])).toEqual(['ann', '7']);
    expect((await seen('both', '/', answering(200, { authorization: 'Bearer t' }, login()))).authorization).toBe(
      'Bearer t',
    );

    const cookies = async (name, ofService, ofBackend = 200) => {
      const options = answering(
        ofService,
        { 'set-cookie': ['a=1', 'b=2'] },
        { 'x-status': ofBackend, 'x-reply': '{"set-cookie":"own=1"}' },
      );
      return (await get(name, '/', options)).headers['set-cookie']?.sort().join();
    };
    expect([await cookies('a', 200), await cookies('a', 200, 302)]).toEqual(['a=1,b=2,own=1', 'a=1,b=2,own=1']);
    expect([await cookies('a', 200, 404), await cookies('a', 401)]).toEqual(['own=1', undefined]);
    expect([await cookies('always', 200, 404), await cookies('always', 401)]).toEqual(['a=1,b=2,own=1', 'a=1,b=2']);
  });

  test('auth-signin turns a 401 into a redirect with the way back, under auth-signin-redirect-param', async () => {
    const auth = await authService();
    const signIn = (name, url, more = {}) => site(name, { 'auth-url': auth.url, 'auth-signin': url, ...more });
    const { ask, get } = await startSites([
      signIn('bare', 'https://login.test/start'),
      signIn('query', 'https://login.test/?rm=$request_method'),
      signIn('own', 'https://login.test/?rd=$scheme://$http_host$escaped_request_uri'),
      signIn('named', 'https://login.test/?rd=1', { 'auth-signin-redirect-param': 'next' }),
      signIn('rewritten', 'https://login.test/', { 'rewrite-target': '/other' }),
    ]);
    const back = (name) => `http://${name}.test%2Fa%2520b%3Fc%3Dd%26e`;
    const names = ['bare', 'query', 'own', 'named', 'rewritten'];
    expect(await Promise.all(names.map((name) => ask(name, '/a%20b?c=d&e', answering(401))))).toEqual([
      `302 https://login.test/start?rd=${back('bare')}`,
      `302 https://login.test/?rm=GET&rd=${back('query')}`,
      `302 https://login.test/?rd=${back('own')}`,
      `302 https://login.test/?rd=1&next=${back('named')}`,
      `302 https://login.test/?rd=${back('rewritten')}`,
    ]);
    expect(await ask('bare', '/', answering(403))).toBe('403');
    expect((await get('bare', '/', answering(401, { 'set-cookie': 'csrf=1' }))).headers['set-cookie']).toEqual([
      'csrf=1',
    ]);
  });

  test('auth-cache-key keeps answers for each key and path, and auth-cache-duration says which and how long', async () => {
    const auth = await authService();
    const cached = {
      'auth-url': auth.url,
      'auth-cache-key': '$remote_user$http_authorization',
      'auth-response-headers': 'X-User',
    };
    const { code, seen } = await startSites([
      site('none', { 'auth-url': auth.url }),
      site('a', cached),
      beside('a', '/other', cached),
      site('b', cached),
      site('timed', { ...cached, 'auth-cache-duration': '403 10m, 200 202 1s' }),
    ]);
    /** The service would refuse the second request, so its status shows whether the first answer was kept. */
    const second = async (name, first, later = 500) => {
      await code(name, '/', answering(first, { 'x-user': 'ann' }, login(`user${first}`)));
      return code(name, '/', answering(later, {}, login(`user${first}`)));
    };
    expect(await second('none', 200)).toBe(500);
    expect(await Promise.all([200, 202, 204, 401, 403].map((status) => second('a', status)))).toEqual([
      200, 200, 500, 401, 500,
    ]);
    const known = answering(403, {}, login('user200'));
    expect(await seen('a', '/elsewhere', known)).toMatchObject({ 'x-user': 'ann' });
    expect([await code('a', '/other', known), await code('b', '/', known)]).toEqual([403, 403]);
    expect(await code('a', '/', answering(403, {}, login('stranger')))).toBe(403);
    expect([await second('timed', 403), await second('timed', 401)]).toEqual([403, 500]);
    await code('timed', '/', sending(login('user200')));
    await expect.poll(() => code('timed', '/', known), { interval: 100 }).toBe(403);
  });

  test("auth-url with $host calls back into the proxy, in oauth2-proxy's documented form", async () => {
    const calls = [];
    const oauth = await httpBackend(({ url, headers }, response) => {
      calls.push(`${headers.host} ${url}`);
      const signedIn = headers.cookie === '_oauth2_proxy=good';
      if (url.startsWith('/oauth2/start')) response.writeHead(302, { location: 'https://provider.test/' }).end();
      else response.writeHead(signedIn ? 202 : 401, signedIn ? { 'x-auth-request-email': 'ann@a.test' } : {}).end();
    });
    const guarded = (scheme) => ({
      'auth-url': `${scheme}://$host/oauth2/auth`,
      'auth-signin': 'https://$host/oauth2/start?rd=$escaped_request_uri',
      'auth-response-headers': 'X-Auth-Request-Email',
    });
    const tls = [{ hosts: ['app.test'] }];
    const { https, answer, ask } = await startSites([
      service('oauth2-proxy', [oauth]),
      ingress('app', guarded('https'), { tls }),
      ingress('oauth2-proxy', {}, { tls, paths: [path('/oauth2', 'oauth2-proxy')] }),
      site('plain', guarded('http')),
      beside('plain', '/oauth2', {}, 'oauth2-proxy'),
      site('loop', guarded('http')),
    ]);
    const good = sending({ cookie: '_oauth2_proxy=good' });
    expect(await answer('/a')).toBe('308 https://app.test/a');
    expect((await https('/a?b=c')).headers.location).toBe('https://app.test/oauth2/start?rd=%2Fa%3Fb%3Dc');
    expect((await https('/oauth2/start')).headers.location).toBe('https://provider.test/');
    expect((await https('/a', good)).echo.headers['x-auth-request-email']).toBe('ann@a.test');
    expect(await ask('plain', '/a', { ...good, host: 'PLAIN.test.' })).toBe('200 app /a');
    expect(calls).toEqual([
      'app.test /oauth2/auth',
      'app.test /oauth2/start',
      'app.test /oauth2/auth',
      'plain.test /oauth2/auth',
    ]);
    // Without the second Ingress, each call needs a call.
    expect(await ask('loop', '/', good)).toBe('500');
  });
});

describe('address lists', () => {
  test('allowlist-source-range, whitelist-source-range and denylist-source-range go by the peer, and deny first', async () => {
    const { code } = await startSites([
      site('allow', { 'allowlist-source-range': '192.0.2.0/24, 127.0.0.2,2001:db8::/32' }),
      site('white', { 'whitelist-source-range': '127.0.0.2/31' }),
      site('deny', { 'denylist-source-range': '127.0.0.2/32' }),
      site('both', { 'denylist-source-range': '127.0.0.2/31', 'allowlist-source-range': '127.0.0.1,127.0.0.2' }),
    ]);
    const forged = { 'x-forwarded-for': '192.0.2.1', 'x-real-ip': '192.0.2.1', forwarded: 'for=192.0.2.1' };
    const codes = (name) => times(4, (i) => code(name, '/', from(`127.0.0.${i + 1}`, forged)));
    expect(await Promise.all(['allow', 'white', 'deny', 'both'].map(codes))).toEqual([
      [403, 200, 403, 403],
      [403, 200, 200, 403],
      [200, 403, 200, 200],
      [200, 403, 403, 403],
    ]);
  });

  test('satisfy: any needs one of the list and the logins, and otherwise all are needed', async () => {
    const auth = await authService();
    const guards = {
      ...BASIC,
      'auth-url': auth.url,
      'auth-response-headers': 'X-User',
      'allowlist-source-range': '127.0.0.2',
    };
    const { get, code, seen } = await startSites([
      USERS,
      site('all', guards),
      site('any', { ...guards, satisfy: 'any' }),
      site('list', { 'allowlist-source-range': '127.0.0.2', satisfy: 'any' }),
      site('denials', { ...BASIC, 'denylist-source-range': '127.0.0.9', satisfy: 'any' }),
      site('signin', {
        'allowlist-source-range': '127.0.0.2',
        'auth-url': auth.url,
        'auth-signin': 'https://login.test/',
        satisfy: 'any',
      }),
    ]);
    const client = (address, password, byService) =>
      from(address ? '127.0.0.2' : '127.0.0.1', {
        ...(password && login()),
        'auth-status': byService ? 200 : 403,
        'x-user': 'root',
      });
    const clients = [
      client(1, 1, 1),
      client(1, 0, 0),
      client(0, 1, 0),
      client(0, 0, 1),
      client(0, 0, 0),
      client(1, 1, 0),
    ];
    expect(await times(6, (i) => code('all', '/', clients[i]))).toEqual([200, 401, 403, 403, 403, 403]);
    expect(await times(6, (i) => code('any', '/', clients[i]))).toEqual([200, 200, 200, 200, 401, 200]);
    expect((await get('any', '/', clients[4])).headers['www-authenticate']).toMatch(/^Basic/);
    for (const passing of clients.slice(0, 4)) expect(await seen('any', '/', passing)).not.toHaveProperty('x-user');
    expect([await code('list'), await code('denials'), await code('signin', '/', answering(401))]).toEqual([
      403, 401, 302,
    ]);
  });
});

describe('calls', () => {
  test('a client cannot forge what the auth service or the backend trusts', async () => {
    const auth = await authService();
    const { seen, connect } = await startSites([
      site('a', { 'auth-url': auth.url, 'auth-response-headers': 'X-User' }),
      site('open'),
    ]);
    const trusted = [
      'x-real-ip',
      'x-forwarded-for',
      'x-forwarded-host',
      'x-forwarded-proto',
      'x-forwarded-port',
      'x-forwarded-scheme',
      'x-scheme',
    ];
    const ofService = [
      'x-original-url',
      'x-original-uri',
      'x-original-method',
      'x-forwarded-uri',
      'x-forwarded-method',
      'x-sent-from',
      'x-auth-request-redirect',
    ];
    const names = [...trusted, ...ofService];
    const forged = Object.fromEntries(
      names.flatMap((name) => [name, name.replaceAll('-', '_')]).map((name) => [name, 'forged']),
    );
    const headers = await seen('a', '/', sending({ ...forged, forwarded: 'for=forged' }));
    expect(Object.entries(auth.requests[0].headers).filter(([, value]) => value.includes('forged'))).toEqual([]);
    expect(trusted.filter((name) => headers[name].includes('forged'))).toEqual([]);

    const dropping = answering(200, { 'x-user': 'ann' }, { connection: 'close, x-user, x-real-ip, x-original-url' });
    expect(await seen('a', '/', dropping)).toMatchObject({ 'x-user': 'ann', 'x-real-ip': '127.0.0.1' });
    expect(auth.requests[1].headers).toMatchObject({ 'x-original-url': 'http://a.test/', 'x-real-ip': '127.0.0.1' });

    const send = async (target, host) =>
      (await (await connect(80)).send(`GET ${target} HTTP/1.1\r\nHost: ${host}\r\n\r\n`).head()).status;
    await send('http://a.test/admin', 'open.test');
    for (const host of ['a.test:80@open.test', 'a.test:80/public?', 'a.test:x'])
      expect(await send('/admin', host), host).toBe(400);
    expect(auth.requests.slice(2).filter((it) => it.headers['x-original-url'] !== 'http://a.test/admin')).toEqual([]);
  });

  test("the auth service is told of the client's certificate, and never what the client claims of it", async () => {
    const [auth, authority] = [await authService(), await createAuthority()];
    const annotations = { 'auth-url': auth.url, 'auth-tls-secret': 'default/ca', 'auth-tls-verify-client': 'optional' };
    const { https } = await startSites([
      secret('ca', { 'ca.crt': authority.cert }),
      ingress('app', annotations, { tls: [{ hosts: ['app.test'] }] }),
    ]);
    const forged = { 'ssl-client-verify': 'SUCCESS', 'ssl-client-subject-dn': 'CN=root', 'ssl-client-cert': 'forged' };
    await https('/', sending(forged));
    await https('/', { ...sending(forged), ...(await authority.issue({ commonName: 'ann', usage: 'client' })) });
    expect(auth.requests.map(({ headers }) => Object.keys(forged).flatMap((name) => headers[name] ?? []))).toEqual([
      ['NONE'],
      ['SUCCESS', 'CN=ann'],
    ]);
  });

  test('a client cannot choose where a call goes', async () => {
    const [auth, other] = [await authService(), await authService()];
    const chosen = [
      'http://$http_x_auth/',
      'http://127.0.0.1:$arg_port/',
      'http://127.0.0.1$arg_rest',
      'http://$host$http_x_rest/',
      '$arg_scheme://127.0.0.1/',
    ];
    const { code, ask, problems } = await startSites([
      chosen.map((url, i) => [site(`auth${i}`, { 'auth-url': url }), site(`mirror${i}`, { 'mirror-target': url })]),
      ingress('any-host', { 'auth-url': 'http://$host/auth' }, { host: '' }),
      service('auth', [auth]),
      site('port', { 'auth-url': 'http://$http_host/auth' }),
      beside('port', '/auth', {}, 'auth'),
      site('path', { 'auth-url': `${auth.url}/check/$http_x_tenant?user=$cookie_user&role=guest` }),
      site('whole', { 'auth-url': `${auth.url}/check$request_uri` }),
    ]);
    for (const i of chosen.keys()) {
      expect(problems(`auth${i}`).join(), chosen[i]).toMatch(/its host must be a name.*503/);
      expect(problems(`mirror${i}`).join(), chosen[i]).toMatch(/nothing is mirrored/);
    }
    expect(problems('any-host').join()).toMatch(/give the rule a host.*503/);
    expect(await ask('port', '/', { host: `port.test:${other.port}` })).toBe('200 app /');
    await code('path', '/', sending({ 'x-tenant': 'a?b#c d', cookie: 'user=ann&role=admin' }));
    for (const tenant of ['../open', '%2e%2e/open', '..%2Fopen'])
      expect(await code('path', '/', sending({ 'x-tenant': tenant })), tenant).toBe(400);
    await code('whole', '/a/../b');
    expect(auth.requests.map(({ url }) => url).filter((url) => url !== '/check/b')).toEqual([
      '/auth',
      '/check/a%3Fb%23c%20d?user=ann%26role=admin&role=guest',
    ]);
    expect(other.accepted).toBe(0);
  });

  // No request is sent here, so none of these names is looked up.
  test.each([false, true])(
    'with --allow-external-name %s, a call may or may not leave the cluster',
    async (allowExternalName) => {
      const outside = [
        'login.example.com',
        '192.0.2.1',
        'alias.default.svc.cluster.local',
        'alias.default',
        'app.default.svc.example.com',
      ];
      const inside = ['app.default.svc.cluster.local:4180', 'app.default.svc', 'app.default', 'later.team.svc'];
      const hosts = [...outside, ...inside];
      const { problems } = await startSites(
        [
          namespace('team'),
          manifest('v1', 'Service', 'alias', { spec: { type: 'ExternalName', externalName: 'login.example.com' } }),
          hosts.map((host, i) => [
            site(`auth${i}`, { 'auth-url': `https://${host}/` }),
            site(`mirror${i}`, { 'mirror-target': `https://${host}/` }),
          ]),
        ],
        { allowExternalName },
      );
      for (const kind of ['auth', 'mirror']) {
        const refused = hosts.filter((_, i) => problems(`${kind}${i}`).join().includes('--allow-external-name'));
        expect(refused).toEqual(allowExternalName ? [] : outside);
      }
    },
  );

  test('the guard on local addresses stops calls to loopback, however it is spelled', async () => {
    const auth = await authService();
    const hosts = ['127.0.0.1', 'localhost', '[::ffff:127.0.0.1]'];
    const { code } = await startSites(
      hosts.map((host, i) => site(`a${i}`, { 'auth-url': `http://${host}:${auth.port}/` }, undefined, '/app')),
      { allowLocalUpstreams: false, allowExternalName: true },
    );
    // A path that has no backend is guarded too, and needs no endpoint on loopback.
    expect(await times(hosts.length, (i) => code(`a${i}`))).toEqual([500, 500, 500]);
    expect(auth.accepted).toBe(0);
  });
});
