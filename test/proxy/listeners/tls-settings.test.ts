import { describe, expect, test } from 'vitest';
import { CIPHERS } from '../../../src/table/listener-tls-settings.ts';
import { echoBackend } from '../../support/backends.ts';
import { createAuthority } from '../../support/certificates.ts';
import { head } from '../../support/clients.ts';
import { configure } from '../../support/listener-settings.ts';
import { gateway, httpRoute, ref, service, startProxy } from '../../support/proxy.ts';
import { connectTls, https, statusOn, tlsSecret } from '../../support/tls.ts';

const ca = await createAuthority();
const [ec, rsa] = await Promise.all(['p256', 'rsa'].map((algorithm) => ca.issue({ hosts: ['app.test'], algorithm })));
const [TLS12, TLS13] = [{ maxVersion: 'TLSv1.2' }, { minVersion: 'TLSv1.3' }];
const only = (cipher: string) => ({ ...(cipher.startsWith('TLS_') ? TLS13 : TLS12), ciphers: cipher });

/** The Gateway `web` on port 443, and `other` on 8443. Each has a certificate of both key types. */
async function start() {
  const listener = https(undefined, 'ec', 'rsa');
  const proxy = await startProxy([
    [tlsSecret('ec', ec), tlsSecret('rsa', rsa)],
    [gateway([listener]), gateway([{ ...listener, port: 8443 }], {}, 'other')],
    service('app', [await echoBackend()]),
    httpRoute('app', [{ backendRefs: [ref('app')] }], { parentRefs: [{ name: 'web' }, { name: 'other' }] }),
  ]);
  const open = (options, port = 443) =>
    connectTls(proxy.port(port), { servername: 'app.test', ca: ca.cert, ...options });
  /** The cipher that is negotiated. */
  const cipher = (options, port = 443) =>
    open(options, port).then(
      ({ socket }) => socket.getCipher().name,
      (error) => (/alert/.test(error.message) ? 'refused' : Promise.reject(error)),
    );
  async function accepted(port = 443) {
    const results = await Promise.all(CIPHERS.map((name) => cipher(only(name), port)));
    return results.filter((name) => name !== 'refused');
  }
  return { proxy, open, cipher, accepted };
}

test('with no parameters, only TLS 1.3 and ECDHE with an AEAD are accepted', async () => {
  const { accepted, cipher } = await start();
  const names = await accepted();
  expect(names).toHaveLength(9);
  expect(names.filter((name) => !/^TLS_|^ECDHE-.*(GCM|CHACHA20)/.test(name))).toEqual([]);
  expect(await cipher({ ...TLS12, ciphers: 'ALL:!ECDHE+AESGCM:!ECDHE+CHACHA20' })).toBe('refused');
});

test('every supported cipher works once it is named, on that Gateway alone', async () => {
  const { proxy, accepted } = await start();
  await configure(proxy, { tls: { ciphers: [...CIPHERS] } });
  expect(await accepted()).toEqual(CIPHERS);
  expect(await accepted(8443)).toHaveLength(9);
});

test("named ciphers replace the defaults of their own version, and the listener's order wins", async () => {
  const { proxy, accepted, cipher } = await start();
  const older = ['AES128-SHA', 'ECDHE-RSA-AES256-GCM-SHA384'];
  await configure(proxy, { tls: { ciphers: older } });
  expect((await accepted()).filter((name) => !name.startsWith('TLS_')).sort()).toEqual(older);
  expect([await cipher(TLS12), await cipher(TLS13)]).toEqual(['AES128-SHA', 'TLS_AES_256_GCM_SHA384']);

  await configure(proxy, { tls: { ciphers: ['TLS_AES_128_GCM_SHA256'] } });
  expect((await accepted()).filter((name) => name.startsWith('TLS_'))).toEqual(['TLS_AES_128_GCM_SHA256']);
  expect(await cipher(TLS12)).toMatch(/^ECDHE-/);
});

test.each([
  [{ minVersion: '1.3' }, TLS13, TLS12],
  [{ maxVersion: '1.2' }, TLS12, TLS13],
])('%j refuses the other version, on that Gateway alone', async (tls, allowed, refused) => {
  const { proxy, open, cipher } = await start();
  await configure(proxy, { tls });
  expect(await statusOn(await open(allowed))).toBe(200);
  expect(await cipher(refused)).toBe('refused');
  expect(await statusOn(await open(refused, 8443))).toBe(200);
});

test('a connection from before a change is answered, and asked to reconnect only if TLS has changed', async () => {
  const { proxy, open } = await start();
  const wire = await open(TLS12);
  await configure(proxy, { clients: { trustedProxies: ['10.0.0.0/8'] }, tls: { minVersion: '1.2' } });
  expect((await wire.send(head('GET /')).message()).headers.connection).toBeUndefined();
  await configure(proxy, { tls: { minVersion: '1.3' } });
  expect(await wire.send(head('GET /')).message()).toMatchObject({ status: 200, headers: { connection: 'close' } });
});

describe.each([
  ['TLS 1.2', TLS12, 'ECDHE-ECDSA-AES256-GCM-SHA384'],
  ['TLS 1.3', TLS13, 'TLS_CHACHA20_POLY1305_SHA256'],
])('a session of %s', (_name, version, remaining) => {
  test('resumes across a change of other settings, and gets a full handshake after one of the ciphers', async () => {
    const { proxy, open } = await start();
    const first = await open(version);
    await statusOn(first);
    const resume = () => open({ ...version, session: first.session });

    await configure(proxy, { accessLog: { enabled: true } });
    expect((await resume()).socket.isSessionReused()).toBe(true);
    await configure(proxy, { tls: { ciphers: [remaining] } });
    const again = await resume();
    expect([again.socket.isSessionReused(), again.socket.getCipher().name]).toEqual([false, remaining]);
    expect(await statusOn(again)).toBe(200);
  });
});
