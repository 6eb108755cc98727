import { execFileSync } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { createServer } from 'node:https';
import { expect, onTestFinished, test, vi } from 'vitest';
import { TICKET_LIFETIME } from '../../../src/proxy/network/ticket-keys.ts';
import { backend, GATEWAY, listener, route, rule, upstream } from '../../stream/scene.ts';
import { echoBackend, listen } from '../../support/backends.ts';
import { createAuthority } from '../../support/certificates.ts';
import { head, request } from '../../support/clients.ts';
import { startProxy } from '../../support/proxy.ts';
import { tempFolder } from '../../support/serve.ts';
import { connectTls, fingerprint, statusOn } from '../../support/tls.ts';

const [ca, otherCa] = [await createAuthority(), await createAuthority('Other')];
const [fallback, own, wildcard] = await Promise.all([0, 1, 2].map(() => ca.issue({ hosts: ['app.test'] })));
const client = (issuer, options = {}) => issuer.issue({ usage: 'client', commonName: 'alice', ...options });
const keyPair = ({ cert, key }) => ({ certificate: cert, key });
const HTTPS = `${GATEWAY}/https`;

const host = (hostname, fields = {}) => [hostname, { gateway: GATEWAY, listeners: [HTTPS], hostname, ...fields }];
const secure = (pair, fields = {}) => {
  const tls = { mode: 'terminate', keyPairs: [{ ...keyPair(pair), secret: 'a/b' }], ...fields };
  return [HTTPS, listener(443, { name: 'https', protocol: 'HTTPS', tls })];
};
const routed = (rules) => {
  const attachments = [HTTPS, `${GATEWAY}/web`].map((key) => ({ listener: key, hostnames: [] }));
  return route('app', rules, { attachments });
};

async function start(tlsHosts, rules = [rule('/', 'app')], upstreams = []) {
  const [proxy, app] = [await startProxy(), await echoBackend()];
  await proxy.applyTable({
    listeners: [secure(fallback), [`${GATEWAY}/web`, listener(80)]],
    tlsHosts,
    routes: [routed(rules)],
    upstreams: [upstream('app', app), ...upstreams],
  });
  const open = (servername, options = {}) =>
    connectTls(proxy.port(443), { servername, rejectUnauthorized: false, ...options });
  const offered = async (name) => (await open(name)).socket.getPeerCertificate().fingerprint256;
  return { proxy, open, offered };
}

test("a name gets its own certificate, else its wildcard's, else the listener's, as each changes", async () => {
  const ciphers = 'ECDHE-ECDSA-AES256-GCM-SHA384:ECDHE-ECDSA-CHACHA20-POLY1305';
  const { proxy, open, offered } = await start([
    host('own.a.test', { keyPair: keyPair(own) }),
    host('*.a.test', { keyPair: keyPair(wildcard) }),
    host('picky.a.test', { ciphers }),
    host('polite.test', { ciphers, clientCipherOrder: true }),
    host('elsewhere.test', { keyPair: keyPair(own), listeners: ['other'] }),
  ]);
  const names = ['own.a.test', 'x.a.test', 'picky.a.test', 'x.y.a.test', 'polite.test', 'elsewhere.test', undefined];
  const all = () => Promise.all(names.map(offered));
  expect(await all()).toEqual([own, wildcard, wildcard, fallback, fallback, fallback, fallback].map(fingerprint));
  expect(await statusOn(await open('own.a.test'), 'x.a.test')).toBe(200);

  const preferences = {
    maxVersion: 'TLSv1.2',
    ciphers: ['ECDHE-ECDSA-AES128-GCM-SHA256', ...ciphers.split(':').reverse()].join(':'),
  };
  const chosen = async (name) => (await open(name, preferences)).socket.getCipher().name;
  expect([await chosen('picky.a.test'), await chosen('polite.test')]).toEqual(ciphers.split(':'));

  await proxy.applyTable({
    listeners: [secure(wildcard)],
    tlsHosts: [['own.a.test'], host('*.a.test', { keyPair: keyPair(fallback) })],
  });
  expect(await all()).toEqual([fallback, fallback, fallback, wildcard, wildcard, wildcard, wildcard].map(fingerprint));
});

test('hosts with the same settings share sessions, whose keys rotate, and a new certificate fails no request', async () => {
  const timers = vi.spyOn(globalThis, 'setInterval');
  onTestFinished(() => timers.mockRestore());
  const { proxy, open } = await start(['a.test', 'b.test'].map((name) => host(name, { keyPair: keyPair(own) })));
  const [rotate] = timers.mock.calls.find(([, delay]) => delay === TICKET_LIFETIME);
  async function visit(name, session = undefined) {
    const wire = await open(name, { session });
    expect(await statusOn(wire)).toBe(200);
    return wire;
  }
  const kept = await visit('a.test');
  const resumes = async (name) => (await visit(name, kept.session)).socket.isSessionReused();
  expect([await resumes('b.test'), await resumes('c.test')]).toEqual([true, false]);
  // The other host still uses what they shared.
  await proxy.applyTable({ tlsHosts: [['b.test']] });
  for (const expected of [true, false]) {
    rotate();
    await proxy.applyTable({});
    expect(await resumes('a.test')).toBe(expected);
  }

  let replacing = true;
  const load = Array.from({ length: 4 }, async () => {
    while (replacing) await visit('a.test');
  });
  for (const pair of [wildcard, own, wildcard, own, wildcard]) {
    await proxy.applyTable({ tlsHosts: [host('a.test', { keyPair: keyPair(pair) })] });
    expect((await visit('a.test')).socket.getPeerCertificate().fingerprint256).toBe(fingerprint(pair));
  }
  replacing = false;
  await Promise.all(load);
  expect(await statusOn(kept)).toBe(200);
});

test("passthrough adds none of the upstream's TLS, and does not bypass a listener that validates clients", async () => {
  const app = await listen(createServer(own, (_, response) => response.end()));
  const tls = { state: 'valid', hostname: '', authorities: [], subjectAltNames: [], unverified: true };
  const through = (route) => ({ passthrough: { route, rule: 0 } });
  const { proxy, open, offered } = await start(
    [host('app.test', through('HTTPRoute/shop/app')), host('lost.test', through(''))],
    [rule('/', 'tls', { backends: [backend('tls', { weight: 0 }), backend('tls')] })],
    [upstream('tls', app, { tls })],
  );
  expect(await offered('app.test')).toBe(fingerprint(own));
  expect([await statusOn(await open('app.test')), (await request(proxy.port(80))).status]).toEqual([200, 200]);
  await expect(open('lost.test')).rejects.toThrow();
  await proxy.applyTable({
    listeners: [secure(fallback, { clientValidation: { authorities: [ca.cert], required: false } })],
  });
  expect(await offered('app.test')).toBe(fingerprint(fallback));
});

const guarded = (path, fields = {}, authorities = ca.cert) =>
  rule(path, 'app', { filters: [{ type: 'clientCertificate', authorities, mode: 'required', depth: 1, ...fields }] });

test('the filter judges each kind of client by its mode, depth and subject', async () => {
  const rules = [
    guarded('/required'),
    guarded('/optional', { mode: 'optional' }),
    guarded('/unverified', { mode: 'unverified' }),
    guarded('/deep', { depth: 2 }),
    guarded('/alice', { mode: 'optional', subject: 'CN=alice$' }),
    guarded('/page', { errorPage: '/sorry' }),
  ];
  const hosts = [
    host('*.test', { clientAuthorities: ca.cert }),
    host('other.test', { clientAuthorities: otherCa.cert }),
  ];
  const { proxy, open } = await start(hosts, rules);
  const paths = rules.map(({ matches }) => matches[0].path.value);
  async function statuses(wire) {
    const found = [];
    for (const path of paths) found.push((await wire.send(head(`GET ${path}`)).message()).status);
    return found.join(' ');
  }
  const first = await ca.intermediate('First');
  const cases = [
    [await client(ca), '200 200 200 200 200 200'],
    [await client(first, { commonName: 'bob' }), '200 200 200 200 403 200'],
    [await client(await first.intermediate('Second')), '400 400 400 200 400 302'],
    [await client(otherCa), '400 400 200 400 400 302'],
    [await client(ca, { notAfter: new Date(Date.now() - 60_000) }), '400 400 400 400 400 302'],
    [{}, '400 200 200 400 403 302'],
  ];
  for (const [pair, expected] of cases) {
    for (const maxVersion of ['TLSv1.2', 'TLSv1.3']) {
      const wire = await open('app.test', { ...pair, maxVersion });
      expect(await statuses(wire)).toBe(expected);
      const again = await open('app.test', { ...pair, maxVersion, session: wire.session });
      expect([again.socket.isSessionReused(), await statuses(again)]).toEqual([false, expected]);
    }
  }
  expect(await statuses(await proxy.connect(80))).toBe('400 200 200 400 403 302');
  for (const [name, issuer] of [
    ['same.test', ca],
    ['other.test', otherCa],
    [undefined, ca],
  ]) {
    expect(await statuses(await open(name, await client(issuer))), name).toBe('421 421 421 421 421 421');
  }
});

test('other authorities end the connections of their host, and of no other', async () => {
  const asking = (name, { cert }) => host(name, { clientAuthorities: cert });
  const { proxy, open } = await start([asking('app.test', ca), asking('b.test', ca)], [guarded('/')]);
  const pair = await client(ca);
  const [changed, untouched] = [await open('app.test', pair), await open('b.test', pair)];
  expect([await statusOn(changed), await statusOn(untouched, 'b.test')]).toEqual([200, 200]);
  await proxy.applyTable({ tlsHosts: [asking('app.test', otherCa)] });
  await changed.closed;
  expect([await statusOn(await open('app.test', await client(otherCa))), await statusOn(untouched, 'b.test')]).toEqual([
    421, 200,
  ]);
});

test("the variables have OpenSSL's forms", async () => {
  const openssl = (...args) => execFileSync('openssl', args, { encoding: 'utf8', stdio: 'pipe' });
  const subject = ['-utf8', '-multivalue-rdn', '-subj', '/C=DE/O=A, B \\+ C/OU=x+UID=y/CN=Zoë'];
  const key = openssl('genpkey', '-algorithm', 'ed25519');
  const cert = openssl('req', '-x509', '-key', `${tempFolder({ key }).path}/key`, ...subject);
  const printed = execFileSync('openssl', ['x509', '-noout', '-subject', '-serial', '-nameopt', 'RFC2253'], {
    input: cert,
    encoding: 'utf8',
  });
  const [, name, serial] = /^subject=(.*)\nserial=(.*)/.exec(printed);
  const { proxy, open } = await start([host('app.test', { clientAuthorities: ca.cert })]);
  async function variables(pair, names) {
    await statusOn(await open('app.test', pair));
    return names.map((it) => proxy.exchanges.at(-1).client.certificateVariable(`ssl_client_${it}`));
  }
  expect(await variables({ cert, key }, ['verify', 's_dn', 'i_dn', 'serial', 'fingerprint', 'escaped_cert'])).toEqual([
    'FAILED:self-signed certificate',
    name,
    name,
    serial,
    new X509Certificate(cert).fingerprint.replaceAll(':', '').toLowerCase(),
    encodeURIComponent(cert),
  ]);
  expect(await variables(await client(ca), ['verify', 'i_dn'])).toEqual(['SUCCESS', 'CN=Test root']);
  expect(await variables({}, ['verify', 's_dn'])).toEqual(['NONE', '']);
});
