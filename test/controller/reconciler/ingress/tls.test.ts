// A host's certificate and handshake, its client certificates, and TLS to its backends.
import { createSecureServer } from 'node:http2';
import { describe, expect, test } from 'vitest';
import { echoBackend, listen } from '../../../support/backends.ts';
import { createAuthority } from '../../../support/certificates.ts';
import { connectHttp2, fetchHttp2, http2Backend } from '../../../support/http2.ts';
import { echoing, expectAnswers, ingress, path, secret, startIngress } from '../../../support/ingress.ts';
import { httpRoute, namespace, service } from '../../../support/manifests.ts';
import { script } from '../../../support/scripts.ts';
import { caSecret, connectTls, tlsSecret } from '../../../support/tls.ts';

const authority = await createAuthority();
const stranger = await createAuthority('Stranger');
const intermediate = await authority.intermediate();
const deep = await intermediate.intermediate('Second intermediate');

const [AES_128, AES_256] = ['ECDHE-ECDSA-AES128-GCM-SHA256', 'ECDHE-ECDSA-AES256-GCM-SHA384'];

const site = (name, annotations = {}, spec = {}) => ingress(name, annotations, { host: `${name}.test`, ...spec });
const listing = (host, secretName) => ({ tls: [{ hosts: [host], secretName }] });
const issued = async (id, hosts, options = {}) =>
  tlsSecret(id, await authority.issue({ commonName: id, hosts, ...options }));

/** Answers as an echo backend does, with what it saw of the connection. */
function tlsBackend(pair) {
  const settings = { ...pair, ca: authority.cert, requestCert: true, rejectUnauthorized: false, allowHTTP1: true };
  const server = createSecureServer(settings, ({ socket, url, httpVersion }, response) => {
    const seen = {
      backend: 'tls',
      url,
      httpVersion,
      servername: socket.servername,
      client: socket.getPeerCertificate().subject?.CN,
      protocol: socket.getProtocol(),
      cipher: socket.getCipher().name,
    };
    response.writeHead(200, { 'x-backend': 'tls' }).end(JSON.stringify(seen));
  });
  return listen(server);
}

describe("a host's certificate", () => {
  async function expectCertificates(proxy, expected) {
    const shown = {};
    for (const host of Object.keys(expected)) shown[host] = (await proxy.https('/', { host })).certificate;
    expect(shown).toEqual(expected);
  }

  test('is decided by the first Ingress with a rule and any tls, and a bad one gives the default', async () => {
    const proxy = await startIngress([
      await echoing('app'),
      await issued('good', ['listed.test', 'unlisted.test', 'ruleless.test', 'missing.test']),
      await issued('other', ['listed.test']),
      await issued('expired', ['expired.test'], { notAfter: new Date(Date.now() - 60_000) }),
      await issued('named.test', []),
      site(
        'listed',
        {},
        { tls: [{ secretName: 'other' }, { hosts: ['listed.test', 'ruleless.test'], secretName: 'good' }] },
      ),
      ingress('plain', {}, { host: 'listed.test', age: 9 }),
      ingress('younger', {}, { host: 'listed.test', age: -9, ...listing('listed.test', 'other') }),
      site('unlisted', {}, { tls: [{ secretName: 'other' }, { secretName: 'good' }] }),
      site('nameless', {}, listing('nameless.test', undefined)),
      site('missing', {}, listing('missing.test', 'missing')),
      ingress('late', {}, { host: 'missing.test', age: -9, ...listing('missing.test', 'good') }),
      site('uncovered', {}, listing('uncovered.test', 'good')),
      site('expired', {}, listing('expired.test', 'expired')),
      site('named', {}, listing('named.test', 'named.test')),
    ]);
    await expectCertificates(proxy, {
      'listed.test': 'good',
      'unlisted.test': 'good',
      'ruleless.test': 'default',
      'nameless.test': 'default',
      'missing.test': 'default',
      'uncovered.test': 'default',
      'expired.test': 'expired',
      'named.test': 'named.test',
    });
    await proxy.apply(await issued('missing', ['missing.test']));
    await expectCertificates(proxy, { 'missing.test': 'missing' });
  });

  test('is chosen by SNI and serves every namespace, while routing goes by Host', async () => {
    const proxy = await startIngress([
      namespace('shop'),
      await echoing('app', 'shop/app'),
      await issued('exact', ['a.w.test', 'alias.test']),
      await issued('wild', ['*.w.test']),
      ingress('exact', { 'server-alias': 'alias.test' }, { host: 'a.w.test', ...listing('a.w.test', 'exact') }),
      ingress('shop/more', {}, { host: 'a.w.test', paths: [path('/shop')] }),
      ingress('wild', {}, { host: '*.w.test', ...listing('*.w.test', 'wild') }),
      ingress('under', {}, { host: 'c.w.test' }),
      ingress('shop/plain'),
    ]);
    await expectCertificates(proxy, {
      'A.w.test': 'exact',
      'alias.test': 'exact',
      'b.w.test': 'wild',
      'c.w.test': 'wild',
      'a.b.w.test': 'default',
      'app.test': 'default',
    });
    const shop = { status: 200, headers: { 'x-backend': 'shop/app' } };
    expect(await proxy.https('/shop', { host: 'a.w.test' })).toMatchObject({ ...shop, certificate: 'exact' });
    expect(await proxy.https('/', { servername: 'a.w.test' })).toMatchObject({ ...shop, certificate: 'exact' });
    expect(await proxy.https('/', { servername: '' })).toMatchObject({ ...shop, certificate: 'default' });
  });
});

test('ssl-ciphers and ssl-prefer-server-ciphers of the first Ingress that has them hold for its host alone', async () => {
  const both = { 'ssl-ciphers': `${AES_256}:${AES_128}` };
  const proxy = await startIngress([
    await echoing('app'),
    site('strong', { 'ssl-ciphers': AES_256 }),
    ingress('late', { 'ssl-ciphers': AES_128 }, { host: 'strong.test', age: -9 }),
    site('server', both),
    site('client', { ...both, 'ssl-prefer-server-ciphers': false }),
    site('plain'),
  ]);
  async function agreed(servername, ciphers) {
    const options = { servername, ciphers, maxVersion: 'TLSv1.2', rejectUnauthorized: false };
    return (await connectTls(proxy.port(443), options)).socket.getCipher().name;
  }
  expect(await agreed('strong.test', AES_256)).toBe(AES_256);
  await expect(agreed('strong.test', AES_128)).rejects.toThrow(/handshake failure/);
  expect(await agreed('plain.test', AES_128)).toBe(AES_128);
  expect(await agreed('server.test', `${AES_128}:${AES_256}`)).toBe(AES_256);
  expect(await agreed('client.test', `${AES_128}:${AES_256}`)).toBe(AES_128);
});

test("any Ingress's ssl-passthrough relays TLS to the backend of /, if the operator allows it and no guard is lost", async () => {
  const relayed = { 'ssl-passthrough': true };
  const manifests = [
    service('tls', [await tlsBackend(await authority.issue({ commonName: 'backend' }))]),
    await echoing('app'),
    ingress('root', {}, { age: 9, paths: [path('/', 'tls')] }),
    ingress('app', relayed, { paths: [path('/other')] }),
    site('guarded', { ...relayed, 'allowlist-source-range': '192.0.2.0/24' }, { paths: [path('/', 'tls')] }),
    site('plain'),
  ];
  const proxy = await startIngress(manifests, { options: { sslPassthrough: true } });
  expect(await proxy.https('/other')).toMatchObject({ certificate: 'backend', headers: { 'x-backend': 'tls' } });
  expect(await proxy.https('/', { host: 'plain.test' })).toMatchObject({ status: 200, certificate: 'default' });
  expect(await proxy.https('/', { host: 'guarded.test' })).toMatchObject({ status: 403, certificate: 'default' });
  await expectAnswers(proxy, { '/a': '200 tls /a' });

  const closesAdmin = httpRoute('admin', [{ matches: [{ path: { value: '/admin' } }] }], { hostnames: ['app.test'] });
  for (const guard of [closesAdmin, script('deny', 'ngx.exit(500)', { hostnames: ['app.test'] })]) {
    await proxy.apply(guard);
    expect(await proxy.https('/admin'), guard.kind).toMatchObject({ status: 500, certificate: 'default' });
    await proxy.remove(guard);
    expect(await proxy.https('/admin')).toMatchObject({ certificate: 'backend' });
  }

  const without = await startIngress(manifests);
  expect(await without.https('/other')).toMatchObject({ certificate: 'default', headers: { 'x-backend': 'app' } });
});

describe('client certificates', async () => {
  const client = (issuer, commonName = 'ann') => issuer.issue({ commonName, usage: 'client' });
  const [ann, bob, forged] = [await client(authority), await client(authority, 'bob'), await client(stranger)];
  const CA = { 'auth-tls-secret': 'default/ca' };

  async function start(...manifests) {
    const bundles = ['ca', 'shop/ca'].map((id) => secret(id, { 'ca.crt': authority.cert }));
    const proxy = await startIngress([namespace('shop'), await echoing('app', 'shop/app'), bundles, manifests]);
    const as = (pair, name, { target = '/', ...options } = {}) =>
      proxy.https(target, { host: `${name}.test`, ...pair, ...options });
    const statuses = (name, pairs, options = {}) =>
      Promise.all(pairs.map(async (pair) => (await as(pair, name, options)).status));
    return { proxy, as, statuses };
  }

  test('auth-tls-secret guards every path and name of the host, however the client connects', async () => {
    const { proxy, as, statuses } = await start(
      site('strict', { ...CA, 'server-alias': 'alias.test' }, { paths: [path('/a')] }),
      ingress('shop/more', {}, { host: 'strict.test', age: 9 }),
      ingress('late', { ...CA, 'auth-tls-verify-client': 'off' }, { host: 'strict.test', age: -9 }),
      site('open'),
    );
    expect(await statuses('strict', [ann, {}, forged], { target: '/a' })).toEqual([200, 400, 400]);
    expect(await statuses('strict', [ann, {}])).toEqual([200, 400]);
    expect(await statuses('alias', [ann, {}])).toEqual([200, 400]);
    expect(await statuses('open', [{}])).toEqual([200]);
    for (const servername of ['open.test', '']) expect((await as(ann, 'strict', { servername })).status).toBe(421);
    await expectAnswers(proxy, { 'strict.test/a': '400' });
  });

  test('the certificate is checked before any redirect or preflight is answered', async () => {
    const { statuses } = await start(site('early', { ...CA, 'app-root': '/home', 'enable-cors': true }));
    expect(await statuses('early', [ann, {}])).toEqual([302, 400]);
    expect(await statuses('early', [ann, {}], { target: '/a', method: 'OPTIONS' })).toEqual([204, 400]);
  });

  test('a missing or foreign Secret closes the whole host with 403', async () => {
    const { statuses } = await start(
      site('missing', { 'auth-tls-secret': 'default/missing' }, { paths: [path('/a')] }),
      site('foreign', { 'auth-tls-secret': 'shop/ca' }, { paths: [path('/a')] }),
      ['missing', 'foreign'].map((name) => ingress(`shop/${name}`, {}, { host: `${name}.test` })),
    );
    for (const name of ['missing', 'foreign']) {
      for (const target of ['/', '/a']) expect(await statuses(name, [ann], { target }), name + target).toEqual([403]);
    }
  });

  test('auth-tls-verify-client says who may pass, and auth-tls-verify-depth how long a chain may be', async () => {
    const { as, statuses } = await start(
      ['off', 'optional', 'optional_no_ca'].map((mode) =>
        site(mode.replaceAll('_', '-'), { ...CA, 'auth-tls-verify-client': mode }),
      ),
      site('usual', CA),
      site('deep', { ...CA, 'auth-tls-verify-depth': 2 }),
    );
    expect(await statuses('off', [ann, {}, forged])).toEqual([200, 200, 200]);
    expect(await statuses('optional', [ann, {}, forged])).toEqual([200, 200, 400]);
    const verdict = async (pair) => (await as(pair, 'optional-no-ca')).echo.headers['ssl-client-verify'];
    expect([await verdict(ann), await verdict({}), await verdict(forged)]).toEqual([
      'SUCCESS',
      'NONE',
      expect.stringMatching(/^FAILED:/),
    ]);
    const chains = [await client(intermediate), await client(deep)];
    expect(await statuses('usual', chains)).toEqual([200, 400]);
    expect(await statuses('deep', chains)).toEqual([200, 200]);
  });

  test('auth-tls-match-cn refuses other subjects, and auth-tls-error-page redirects those who fail', async () => {
    const { as, statuses } = await start(
      site('named', { ...CA, 'auth-tls-match-cn': 'CN=(ann|cy)' }),
      site('page', { ...CA, 'auth-tls-error-page': 'https://help.test/cert' }),
    );
    expect(await statuses('named', [ann, bob, forged])).toEqual([200, 403, 400]);
    expect(await statuses('page', [ann, {}, forged])).toEqual([200, 302, 302]);
    expect((await as({}, 'page')).headers.location).toBe('https://help.test/cert');
  });

  test('the backend learns the subject, with auth-tls-pass-certificate-to-upstream the certificate, and no forgery', async () => {
    const { as } = await start(
      site('usual', CA),
      site('optional', { ...CA, 'auth-tls-verify-client': 'optional' }),
      site('whole', { ...CA, 'auth-tls-pass-certificate-to-upstream': true }),
    );
    const names = ['verify', 'subject-dn', 'issuer-dn', 'cert'].map((name) => `ssl-client-${name}`);
    async function seen(pair, name) {
      const { headers } = (await as(pair, name, { headers: Object.fromEntries(names.map((it) => [it, 'forged'])) }))
        .echo;
      return names.map((it) => headers[it]);
    }
    expect(await seen(ann, 'usual')).toEqual(['SUCCESS', 'CN=ann', 'CN=Test root', undefined]);
    expect(await seen({}, 'optional')).toEqual(['NONE', undefined, undefined, undefined]);
    expect(decodeURIComponent((await seen(ann, 'whole'))[3])).toBe(ann.cert);
  });
});

describe('TLS to a backend', () => {
  const HTTPS = { 'backend-protocol': 'HTTPS' };
  const SECRET = { ...HTTPS, 'proxy-ssl-secret': 'default/client' };
  const VERIFIED = { ...SECRET, 'proxy-ssl-verify': 'on', 'proxy-ssl-name': 'inner.test' };

  /** Each site is its annotations, and its Service if that is not `trusted`. */
  async function start(sites) {
    const backendOf = async (name, issuer) =>
      service(name, [await tlsBackend(await issuer.issue({ hosts: ['inner.test'] }))]);
    const pair = await authority.issue({ commonName: 'proxy', usage: 'client' });
    const proxy = await startIngress([
      await backendOf('trusted', authority),
      await backendOf('untrusted', stranger),
      await backendOf('deep', deep),
      ['client', 'shop/client'].map((id) => caSecret(id, authority, pair)),
      Object.entries(sites).map(([name, [annotations, to = 'trusted']]) =>
        site(name, annotations, { paths: [path('/', to)] }),
      ),
    ]);
    return { proxy, seen: async (name) => (await proxy.http('/', { host: `${name}.test` })).echo };
  }

  test('backend-protocol picks TLS and HTTP/2, in either case, and verifies nothing and sends no name', async () => {
    const { proxy, seen } = await start({
      https: [{ 'backend-protocol': 'https' }, 'untrusted'],
      grpcs: [{ 'backend-protocol': 'GRPCS' }, 'untrusted'],
      grpc: [{ 'backend-protocol': 'GRPC' }, 'h2c'],
      auto: [{ 'backend-protocol': 'AUTO_HTTP' }],
      'auto-plain': [{ 'backend-protocol': 'AUTO_HTTP' }, 'app'],
      fcgi: [{ 'backend-protocol': 'FCGI' }, 'app'],
    });
    const h2c = await http2Backend((request, response) => response.end(request.httpVersion));
    await proxy.apply(service('h2c', [h2c]), service('app', [await echoBackend()]));
    expect(await seen('https')).toMatchObject({ httpVersion: '1.1', servername: false });
    expect(await seen('grpcs')).toMatchObject({ httpVersion: '2.0', servername: false });
    const session = connectHttp2(proxy.port(443), { servername: 'grpc.test', rejectUnauthorized: false });
    const call = { ':authority': 'grpc.test', ':method': 'POST', 'content-type': 'application/grpc' };
    expect((await fetchHttp2(session, call, 'x')).text).toBe('2.0');
    expect((await proxy.https('/', { host: 'auto.test' })).echo.backend).toBe('tls');
    const claim = { headers: { 'x-forwarded-proto': 'https' } };
    await expectAnswers(proxy, { 'auto-plain.test/': '200 app /', 'fcgi.test/': '503' }, claim);
  });

  test('proxy-ssl-secret is the client certificate, and proxy-ssl-server-name sends proxy-ssl-name', async () => {
    const named = { 'proxy-ssl-server-name': 'on', 'proxy-ssl-name': 'sent.test' };
    const { proxy, seen } = await start({
      silent: [{ ...SECRET, 'proxy-ssl-name': 'sent.test' }, 'untrusted'],
      named: [{ ...SECRET, ...named }, 'untrusted'],
      without: [{ ...HTTPS, ...named, 'proxy-ssl-verify': 'on' }, 'untrusted'],
      missing: [{ ...HTTPS, 'proxy-ssl-secret': 'default/missing' }],
      foreign: [{ ...HTTPS, 'proxy-ssl-secret': 'shop/client' }],
    });
    expect(await seen('silent')).toMatchObject({ client: 'proxy', servername: false });
    expect(await seen('named')).toMatchObject({ client: 'proxy', servername: 'sent.test' });
    const { client, servername } = await seen('without');
    expect([client, servername]).toEqual([undefined, false]);
    await expectAnswers(proxy, { 'missing.test/': '503', 'foreign.test/': '503' });
  });

  test('proxy-ssl-verify checks the issuer, proxy-ssl-name and proxy-ssl-verify-depth', async () => {
    const { proxy } = await start({
      unverified: [HTTPS, 'untrusted'],
      good: [VERIFIED],
      issuer: [VERIFIED, 'untrusted'],
      name: [{ ...VERIFIED, 'proxy-ssl-name': 'other.test' }],
      deep: [{ ...VERIFIED, 'proxy-ssl-verify-depth': 2 }, 'deep'],
      shallow: [VERIFIED, 'deep'],
    });
    await expectAnswers(proxy, {
      'unverified.test/': '200 tls /',
      'good.test/': '200 tls /',
      'issuer.test/': '502',
      'name.test/': '502',
      'deep.test/': '200 tls /',
      'shallow.test/': '502',
    });
  });

  test('proxy-ssl-protocols and proxy-ssl-ciphers limit what is offered', async () => {
    const old = { ...SECRET, 'proxy-ssl-protocols': 'TLSv1.2' };
    const { seen } = await start({
      usual: [SECRET],
      weak: [{ ...old, 'proxy-ssl-ciphers': AES_128 }],
      strong: [{ ...old, 'proxy-ssl-ciphers': AES_256 }],
    });
    expect(await seen('usual')).toMatchObject({ protocol: 'TLSv1.3' });
    expect(await seen('weak')).toMatchObject({ protocol: 'TLSv1.2', cipher: AES_128 });
    expect(await seen('strong')).toMatchObject({ protocol: 'TLSv1.2', cipher: AES_256 });
  });
});
