import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { echoBackend } from '../../support/backends.ts';
import { createAuthority } from '../../support/certificates.ts';
import { connectRaw, head } from '../../support/clients.ts';
import { connectHttp2, fetchHttp2 } from '../../support/http2.ts';
import { gateway, httpRoute, ref, referenceGrant, service, startProxy } from '../../support/proxy.ts';
import {
  caBundle,
  caRef,
  caSecret,
  clientHello,
  connectTls,
  fingerprint,
  https,
  statusOn,
  tlsSecret,
} from '../../support/tls.ts';

const ca = await createAuthority();
const issue = (host, options = {}) => ca.issue({ hosts: [host], ...options });
const [app, wildcard] = [await issue('app.test'), await issue('*.site.test')];
const presented = ({ socket }) => socket.getPeerCertificate().fingerprint256;
const APP = { servername: 'app.test', ca: ca.cert };

async function start(...manifests) {
  const backend = await echoBackend();
  const secrets = [tlsSecret('app', app), tlsSecret('wildcard', wildcard)];
  const route = httpRoute('app', [{ backendRefs: [ref('app')] }]);
  const proxy = await startProxy([secrets, service('app', [backend]), route, manifests]);
  const open = (servername = 'app.test', options = {}) =>
    connectTls(proxy.port(443), { ...APP, servername, ...options });
  return { backend, proxy, open };
}

describe('certificates', () => {
  test('ALPN chooses HTTP/2 or HTTP/1.1, and the backend is told of https', async () => {
    const { proxy, open, backend } = await start(gateway([https(undefined, 'app')]));
    const session = connectHttp2(proxy.port(443), APP);
    expect([(await fetchHttp2(session)).status, session.alpnProtocol]).toEqual([200, 'h2']);
    for (const ALPNProtocols of [['http/1.1'], undefined])
      expect(await statusOn(await open('app.test', { ALPNProtocols }))).toBe(200);
    expect(backend.requests.map(({ headers }) => headers['x-forwarded-proto'])).toEqual(Array(3).fill('https'));
  });

  test('handshakes that overlap with abandoned ones each get their own connection', async () => {
    const { proxy, open } = await start(gateway([https(undefined, 'app')]));
    const hello = await clientHello('app.test');
    async function visit(i) {
      const { socket } = await connectRaw(proxy.port(443));
      socket.write(hello, () => socket.resetAndDestroy());
      const wire = await open();
      wire.send(head(`GET /visitor-${i}/`, 'Connection: close'));
      expect(await wire.closed).toContain(`/visitor-${i}/`);
    }
    await Promise.all(Array.from({ length: 20 }, (_, i) => visit(i)));
  });

  test('SNI picks the listener, in any case, and a name that none has is refused', async () => {
    const { open } = await start(gateway([https('app.test', 'app'), https('*.site.test', 'wildcard')]));
    expect(presented(await open('APP.test'))).toBe(fingerprint(app));
    expect(presented(await open('a.site.test'))).toBe(fingerprint(wildcard));
    for (const name of ['other.test', '']) await expect(open(name)).rejects.toThrow(/unrecognized name/);
  });

  test('a Secret that comes late is used, and until then no wider listener answers for its name', async () => {
    const { proxy, open } = await start(gateway([https('b.site.test', 'late'), https('*.site.test', 'wildcard')]));
    await expect(open('b.site.test')).rejects.toThrow(/unrecognized name/);
    const late = await issue('b.site.test');
    await proxy.apply(tlsSecret('late', late));
    expect(presented(await open('b.site.test'))).toBe(fingerprint(late));
  });

  test("deleting the grant for a listener's Secret stops handshakes, and restoring it resumes them", async () => {
    const grant = referenceGrant('vault/grant', 'Gateway', 'Secret');
    const foreign = { ...https('app.test'), tls: { certificateRefs: [{ name: 'app', namespace: 'vault' }] } };
    const { proxy, open } = await start(
      gateway([foreign, https('*.site.test', 'wildcard')]),
      tlsSecret('vault/app', app),
      grant,
    );
    await open();
    await proxy.remove(grant);
    await expect(open()).rejects.toThrow(/unrecognized name/);
    await proxy.apply(grant);
    expect(await statusOn(await open())).toBe(200);
  });

  test('connections and WebSockets stay open while certificates, listeners and routes change', async () => {
    const { proxy, open, backend } = await start(gateway([https('app.test', 'app')]));
    new WebSocketServer({ server: backend.server }).on('connection', (peer) =>
      peer.on('message', (data) => peer.send(data)),
    );
    const webSocket = new WebSocket(`wss://127.0.0.1:${proxy.port(443)}`, { ...APP, headers: { host: 'app.test' } });
    onTestFinished(() => webSocket.terminate());
    await once(webSocket, 'open');
    const [wire, session] = [await open(), connectHttp2(proxy.port(443), APP)];
    await fetchHttp2(session);

    const rotated = await issue('app.test');
    await proxy.apply(tlsSecret('app', rotated));
    expect(presented(await open())).toBe(fingerprint(rotated));
    await proxy.apply(gateway([https('*.site.test', 'wildcard'), https('app.test', 'app'), {}]));
    await proxy.apply(httpRoute('app', [{ backendRefs: [ref('app', { weight: 2 })] }]));

    expect([await statusOn(wire), await statusOn(wire), (await fetchHttp2(session)).status]).toEqual([200, 200, 200]);
    webSocket.send('still here');
    expect(String((await once(webSocket, 'message'))[0])).toBe('still here');
  });

  test('a chain is sent with its intermediate', async () => {
    const intermediate = await ca.intermediate();
    const { open } = await start(
      gateway([https(undefined, 'app')]),
      tlsSecret('app', await intermediate.issue({ hosts: ['app.test'] })),
    );
    expect((await open()).socket.getPeerCertificate(true).issuerCertificate.fingerprint256).toBe(
      fingerprint(intermediate),
    );
  });

  test.each([
    ['rsa', 'pkcs1'],
    ['rsa', 'pkcs8'],
    ['p256', 'sec1'],
    ['p256', 'pkcs8'],
  ])('a %s key works as %s', async (algorithm, keyForm) => {
    const { open } = await start(
      gateway([https(undefined, 'app')]),
      tlsSecret('app', await issue('app.test', { algorithm, keyForm })),
    );
    expect(await statusOn(await open())).toBe(200);
  });

  test('a key that does not match fails its own listener alone, on a proxy that never had a good one', async () => {
    const broken = tlsSecret('app', { cert: app.cert, key: wildcard.key });
    const listeners = gateway([https('app.test', 'app'), https('*.site.test', 'wildcard')]);
    const { open } = await start(listeners, broken);
    await expect(open()).rejects.toThrow(/unrecognized name/);
    expect(await statusOn(await open('a.site.test'), 'a.site.test')).toBe(200);
  });

  test("of a listener's several certificates, the name and then the client's algorithms choose", async () => {
    const rsa = await issue('app.test', { algorithm: 'rsa' });
    const { open } = await start(gateway([https(undefined, 'wildcard', 'app', 'rsa')]), tlsSecret('rsa', rsa));
    expect(presented(await open('a.site.test'))).toBe(fingerprint(wildcard));
    expect(presented(await open('app.test', { sigalgs: 'ecdsa_secp256r1_sha256' }))).toBe(fingerprint(app));
    expect(presented(await open('app.test', { sigalgs: 'rsa_pss_rsae_sha256' }))).toBe(fingerprint(rsa));
    expect(presented(await open('', { checkServerIdentity() {}, sigalgs: 'ecdsa_secp256r1_sha256' }))).toBe(
      fingerprint(wildcard),
    );
  });

  test('an exact name wins over a wildcard, in any order and with any key type', async () => {
    const exact = await ca.issue({ hosts: ['*.site.test', 'a.site.test'], algorithm: 'rsa' });
    const { proxy, open } = await start(tlsSecret('exact', exact));
    await proxy.apply(gateway([https(undefined, 'exact', 'wildcard')]));
    expect(presented(await open('a.site.test'))).toBe(fingerprint(exact));
    await proxy.apply(gateway([https(undefined, 'wildcard', 'exact')]));
    expect(presented(await open('a.site.test'))).toBe(fingerprint(exact));
    expect(presented(await open('b.site.test'))).toBe(fingerprint(wildcard));
  });

  test("another host under the listener's wildcard is served, until it has a listener of its own: then 421", async () => {
    const { proxy, open } = await start(gateway([https('*.site.test', 'wildcard')]));
    const wire = await open('a.site.test');
    const session = connectHttp2(proxy.port(443), { ...APP, servername: 'a.site.test' });
    const statuses = async () => [
      await statusOn(wire, 'b.site.test'),
      (await fetchHttp2(session, { ':authority': 'b.site.test' })).status,
    ];
    expect(await statuses()).toEqual([200, 200]);
    await proxy.apply(gateway([https('*.site.test', 'wildcard'), https('b.site.test', 'wildcard')]));
    expect(await statuses()).toEqual([421, 421]);
    expect(await statusOn(wire, 'other.test')).toBe(404);
  });

  test('plain HTTP and a stalled handshake are both closed', async () => {
    const proxy = await startProxy([gateway([https(undefined, 'app')]), tlsSecret('app', app)], {
      limits: { headTimeout: 1 },
    });
    const closings = ['GET / HTTP/1.1\r\n\r\n', '\x16\x03\x01'].map(
      async (text) => (await proxy.connect()).send(text).closed,
    );
    expect(await Promise.all(closings)).toEqual(['', '']);
  });

  test.each([
    ['TLSv1.2', ''],
    ['TLSv1.3', ''],
    ['TLSv1.3', 'PROXY TCP4 192.0.2.1 192.0.2.2 1 443\r\n'],
  ])('a client that leaves in the middle of a %s handshake is closed at once %j', async (maxVersion, header) => {
    const proxy = await startProxy([gateway([https(undefined, 'app')]), tlsSecret('app', app)], {
      limits: { headTimeout: 3_600_000, connections: 1 },
      trust: { proxyProtocol: header ? ['127.0.0.1/32'] : [] },
    });
    const hello = Buffer.concat([Buffer.from(header), await clientHello('app.test', { maxVersion })]);
    const early = await proxy.connect();
    early.socket.end(hello);
    await early.closed;
    // The one connection that the limit allows is free again.
    const late = await vi.waitFor(async () => {
      const wire = await proxy.connect();
      wire.socket.write(hello);
      expect(await wire.read(1)).toBe('\x16');
      return wire;
    }, 10_000);
    late.socket.end();
    await late.closed;
  });
});

describe('tls.options', () => {
  async function withOption(key, value) {
    const listener = https(undefined, 'app');
    const { proxy, open } = await start(
      gateway([{ ...listener, tls: { ...listener.tls, options: { [key]: value } } }]),
    );
    const naming = proxy
      .status('Gateway', 'default/web')
      .listeners[0].conditions.find((it) => it.message.includes(key));
    return [await open().then(statusOn, () => 'refused'), `${naming.type}=${naming.status}`];
  }

  test.each([
    ['gateway.istio.io/tls-terminate-mode', 'SIMPLE'],
    ['networking.gke.io/pre-shared-certs', 'site'],
    ['application-networking.k8s.aws/certificate-arn', 'arn'],
    ['kubernetes.azure.com/tls-cert-keyvault-uri', 'uri'],
    ['nginx.org/ssl-session-cache', '10m'],
    ['kgateway.dev/min-tls-version', '1.2'],
  ])('%s: %s is ignored, and status names it', async (key, value) => {
    expect(await withOption(key, value)).toEqual([200, 'headgate.dev/IgnoredTLSOptions=True']);
  });

  test.each([
    ['gateway.istio.io/tls-terminate-mode', 'MUTUAL'],
    ['gateway.istio.io/tls-terminate-mode', 'OPTIONAL_MUTUAL'],
    ['kgateway.dev/verify-certificate-hash', '46:DB'],
    ['kgateway.dev/verify-subject-alt-names', 'client.test'],
    ['gateway.gloo.solo.io/ssl/verify-subject-alt-name', 'client.test'],
    ['example.com/clientCA', 'clients'],
    ['example.com/mode', 'mutual'],
    ['headgate.dev/min-version', '1.3'],
    ['min-version', '1.3'],
  ])('%s: %s keeps the listener invalid', async (key, value) => {
    expect(await withOption(key, value)).toEqual(['refused', 'Accepted=False']);
  });
});

test("clients are verified by a Secret's ca.crt, which in another namespace needs a grant for Secrets", async () => {
  const validation = { caCertificateRefs: [{ ...caRef('clients', 'Secret'), namespace: 'vault' }] };
  const { proxy, open } = await start(
    gateway([https(undefined, 'app')], { tls: { frontend: { default: { validation } } } }),
    caSecret('vault/clients', ca, app),
    referenceGrant('vault/grant', 'Gateway', 'ConfigMap'),
  );
  const member = await ca.issue({ usage: 'client' });
  const outcome = (client) =>
    open('app.test', client)
      .then(statusOn)
      .catch(() => 'refused');
  expect(await outcome(member)).toBe('refused');
  await proxy.apply(referenceGrant('vault/grant', 'Gateway', 'Secret'));
  expect([await outcome(member), await outcome({})]).toEqual([200, 'refused']);
});

describe.each(['TLSv1.2', 'TLSv1.3'])('client certificates over %s', async (maxVersion) => {
  const [ours, theirs] = [await createAuthority('Ours'), await createAuthority('Theirs')];
  const [member, stranger] = [await ours.issue({ usage: 'client' }), await theirs.issue({ usage: 'client' })];

  /** Port 443 asks for certificates, and port 8443 does not. */
  async function guarded(mode = undefined, authority = ours) {
    const validation = { caCertificateRefs: [caRef('clients')], mode };
    const tls = { frontend: { default: {}, perPort: [{ port: 443, tls: { validation } }] } };
    const listeners = [https(undefined, 'app'), { ...https(undefined, 'app'), port: 8443 }];
    const { proxy, backend } = await start(gateway(listeners, { tls }), caBundle('clients', authority));
    const open = (options, port = 443) => connectTls(proxy.port(port), { ...APP, maxVersion, ...options });
    const outcome = (options) =>
      open(options)
        .then(statusOn)
        .catch(() => 'refused');
    return { proxy, backend, open, outcome };
  }

  test('only a client of the CA gets in', async () => {
    const { outcome, backend } = await guarded();
    const expired = await ours.issue({ usage: 'client', notAfter: new Date(Date.now() - 60_000) });
    for (const client of [stranger, expired, {}]) expect(await outcome(client)).toBe('refused');
    expect(backend.requests).toEqual([]);
    expect(await outcome(member)).toBe(200);
  });

  test("an intermediate may be the CA, and then its root's other clients stay out", async () => {
    const team = await ours.intermediate();
    const { outcome } = await guarded(undefined, team);
    const pair = await team.issue({ usage: 'client' });
    expect(await outcome({ ...pair, cert: String(new X509Certificate(pair.cert)) })).toBe(200);
    expect(await outcome(member)).toBe('refused');
  });

  test('a session resumes, but not after its CA is removed', async () => {
    const { proxy, open, outcome } = await guarded();
    const first = await open(member);
    await statusOn(first);
    const resumed = await open({ session: first.session });
    expect([resumed.socket.isSessionReused(), await statusOn(resumed)]).toEqual([true, 200]);
    await proxy.apply(caBundle('clients', theirs));
    expect(await outcome({ ...member, session: first.session })).toBe('refused');
    expect(await outcome(stranger)).toBe(200);
  });

  test('a connection is drained when its CA is removed', async () => {
    const { proxy } = await guarded();
    const session = connectHttp2(proxy.port(443), { ...APP, maxVersion, ...member });
    await fetchHttp2(session);
    await Promise.all([once(session, 'goaway'), proxy.apply(caBundle('clients', theirs))]);
  });

  test('a session from a listener that asks for no certificate opens no other', async () => {
    const { open, outcome } = await guarded();
    const unguarded = await open({}, 8443);
    expect([await statusOn(unguarded), unguarded.session]).toEqual([200, expect.any(Buffer)]);
    expect(await outcome({ session: unguarded.session })).toBe('refused');
  });

  test('nobody gets in once the bundle is gone', async () => {
    const { proxy, outcome } = await guarded();
    await proxy.remove(caBundle('clients', ours));
    for (const client of [member, {}]) expect(await outcome(client)).toBe('refused');
  });

  test('AllowInsecureFallback lets everybody in', async () => {
    const { outcome } = await guarded('AllowInsecureFallback');
    for (const client of [member, stranger, {}]) expect(await outcome(client)).toBe(200);
  });
});
