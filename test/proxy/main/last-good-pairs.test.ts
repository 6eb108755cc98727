import { X509Certificate } from 'node:crypto';
import { Worker } from 'node:worker_threads';
import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/proxy/settings/limits.ts';
import { LocalDataPlane } from '../../../src/runtime/data-plane.ts';
import { echoBackend } from '../../support/backends.ts';
import { createAuthority } from '../../support/certificates.ts';
import { gateway, httpRoute, manifest, ref, referenceGrant, service, startProxy } from '../../support/proxy.ts';
import { parseScrape } from '../../support/scrape.ts';
import { startServe, unusedPort } from '../../support/serve.ts';
import { caBundle, caRef, connectTls, fingerprint, https, statusOn, tlsSecret } from '../../support/tls.ts';

const ca = await createAuthority();
const [app, renewed] = [await ca.issue({ hosts: ['app.test'] }), await ca.issue({ hosts: ['app.test'] })];
const MISMATCHED = { cert: renewed.cert, key: app.key };
const APP = { servername: 'app.test', ca: ca.cert };
const LISTENER = https('app.test', 'app');

/** The fingerprint of the certificate that a new client gets. */
const presentedAt = (port: number) =>
  connectTls(port, APP).then(
    ({ socket }) => socket.getPeerCertificate().fingerprint256,
    (error) => (/unrecognized name/.test(error.message) ? 'refused' : Promise.reject(error)),
  );

async function start(...manifests) {
  const backend = await echoBackend();
  const route = httpRoute('app', [{ backendRefs: [ref('app')] }]);
  const proxy = await startProxy([
    tlsSecret('app', app),
    gateway([LISTENER]),
    service('app', [backend]),
    route,
    manifests,
  ]);
  const open = (options = {}) => connectTls(proxy.port(443), { ...APP, ...options });
  const logged = () => proxy.logs.filter(({ secret }) => secret).map(({ msg }) => msg);
  return { proxy, open, logged, presented: (port = 443) => presentedAt(proxy.port(port)) };
}

test.each([
  ['a key that does not match', MISMATCHED],
  ['no certificate', { cert: '', key: app.key }],
  ['a key that is not PEM', { cert: app.cert, key: 'text' }],
])('a Secret with %s is stood in for until it is fixed, and status and the log say so', async (_name, broken) => {
  const { proxy, open, presented, logged } = await start();
  await proxy.apply(tlsSecret('app', broken));
  expect(await presented()).toBe(fingerprint(app));
  expect(await statusOn(await open())).toBe(200);
  expect(proxy.status('Gateway', 'default/web').listeners[0].conditions).toContainEqual(
    expect.objectContaining({
      type: 'ResolvedRefs',
      status: 'False',
      reason: 'InvalidCertificateRef',
      message: expect.stringContaining('running proxies keep its last good pair until that expires; new ones cannot'),
    }),
  );

  await proxy.apply(tlsSecret('app', renewed));
  expect(await presented()).toBe(fingerprint(renewed));
  await proxy.apply(tlsSecret('app', broken));
  expect(await presented()).toBe(fingerprint(renewed));
  expect(logged().join('\n')).toMatch(/^.*serving its last good.*\n.*valid again\n.*serving its last good.*$/);
  expect(JSON.stringify(proxy.logs)).not.toContain('PRIVATE KEY');
});

test("meanwhile the listener's client validation, filters and routes hold, and follow their changes", async () => {
  const clients = await createAuthority('Clients');
  const member = await clients.issue({ usage: 'client' });
  const tls = { frontend: { default: { validation: { caCertificateRefs: [caRef('clients')] } } } };
  const { proxy, open } = await start(gateway([LISTENER], { tls }), caBundle('clients', clients));
  const outcome = (options) =>
    open(options)
      .then(statusOn)
      .catch(() => 'refused');
  await proxy.apply(tlsSecret('app', MISMATCHED));
  expect([await outcome(member), await outcome({})]).toEqual([200, 'refused']);

  await proxy.apply(httpRoute('app', [{ filters: [{ type: 'RequestRedirect', requestRedirect: {} }] }]));
  expect(await outcome(member)).toBe(302);
  const missing = { type: 'ExtensionRef', extensionRef: { group: 'headgate.dev', kind: 'Filter', name: 'login' } };
  await proxy.apply(gateway([{ ...LISTENER, filters: { requests: [missing] } }], { tls }));
  expect(await outcome(member)).toBe(500);
  await proxy.remove(caBundle('clients', clients));
  expect(await outcome(member)).toBe('refused');
});

test("a connection that outlives its listener's Secret still passes through the listener's filters", async () => {
  const missing = { type: 'ExtensionRef', extensionRef: { group: 'headgate.dev', kind: 'Filter', name: 'login' } };
  const { proxy, open } = await start(gateway([{ ...LISTENER, filters: { requests: [missing] } }]));
  const wire = await open();
  expect(await statusOn(wire)).toBe(500);
  await proxy.remove(tlsSecret('app', app));
  expect(await statusOn(wire)).toBe(500);
});

test('a deleted Secret takes effect at once, and its pair does not come back', async () => {
  const { proxy, presented } = await start();
  const broken = tlsSecret('app', MISMATCHED);
  await proxy.apply(broken);
  await proxy.remove(broken);
  expect(await presented()).toBe('refused');
  await proxy.apply(broken);
  expect(await presented()).toBe('refused');
});

test('a Secret that is deleted and created again within one change has no last good pair', async () => {
  const withUid = (uid, pair) => ({ ...tlsSecret('app', pair), metadata: { name: 'app', uid } });
  const { proxy, presented } = await start(withUid('first', app));
  await proxy.apply(withUid('second', MISMATCHED));
  expect(await presented()).toBe('refused');
});

test('a deleted grant takes effect at once, while the Gateway that still may use the Secret keeps its pair', async () => {
  const grant = referenceGrant('vault/permit', 'Gateway', 'Secret');
  const granted = gateway([{ ...LISTENER, tls: { certificateRefs: [{ namespace: 'vault', name: 'app' }] } }]);
  const owner = gateway([{ ...LISTENER, port: 8443 }], {}, 'vault/web');
  const { proxy, presented } = await start(granted, owner, grant, tlsSecret('vault/app', app));
  await proxy.apply(tlsSecret('vault/app', MISMATCHED));
  expect(await presented()).toBe(fingerprint(app));
  await proxy.remove(grant);
  expect([await presented(), await presented(8443)]).toEqual(['refused', fingerprint(app)]);
});

test("the pair belongs to its Secret: it follows a renamed listener, and never stands in for another's", async () => {
  const { proxy, presented } = await start(tlsSecret('next', MISMATCHED));
  await proxy.apply(tlsSecret('app', MISMATCHED));
  await proxy.apply(gateway([{ ...LISTENER, name: 'renamed' }]));
  expect(await presented()).toBe(fingerprint(app));
  await proxy.apply(gateway([{ ...https('app.test', 'next'), name: 'renamed' }]));
  expect(await presented()).toBe('refused');
});

test("the pair keeps its place among a listener's certificates", async () => {
  const others = [tlsSecret('never', MISMATCHED), tlsSecret('spare', renewed)];
  const { proxy, presented } = await start(gateway([https('app.test', 'gone', 'never', 'app', 'spare')]), others);
  await proxy.apply(tlsSecret('app', MISMATCHED));
  expect(await presented()).toBe(fingerprint(app));
});

test("a ListenerSet's only listener keeps its pair and its routes", async () => {
  const spec = { parentRef: { name: 'web' }, listeners: [{ name: 'site', ...LISTENER }] };
  const { proxy, open } = await start(
    gateway([{}], { allowedListeners: { namespaces: { from: 'Same' } } }),
    manifest('gateway.networking.k8s.io/v1', 'ListenerSet', 'extra', { spec }),
    httpRoute('app', [{ backendRefs: [ref('app')] }], { parentRefs: [{ kind: 'ListenerSet', name: 'extra' }] }),
  );
  await proxy.apply(tlsSecret('app', MISMATCHED));
  expect(await statusOn(await open())).toBe(200);
});

test('the pair is dropped when its certificate expires', async () => {
  const { proxy, presented, logged } = await start();
  const expiry = Date.parse(new X509Certificate(app.cert).validTo);
  vi.useFakeTimers({ toFake: ['Date'], now: expiry - 20 });
  onTestFinished(() => void vi.useRealTimers());
  await proxy.apply(tlsSecret('app', MISMATCHED));
  expect(await presented()).toBe(fingerprint(app));
  vi.setSystemTime(expiry + 1);
  await expect.poll(presented).toBe('refused');
  expect(logged().at(-1)).toContain('its last good certificate has expired');
  expect([...proxy.dataPlane.lastGoodPairs.invalidSecrets()]).toMatchObject([{ expiry: undefined }]);
});

test('a data plane that has only table entries keeps the pair, and gives it to a replaced thread', async () => {
  const workers = [];
  const dataPlane = await LocalDataPlane.start({
    settings: { bind: '127.0.0.1', limits: DEFAULT_LIMITS, trustedProxies: [], proxyProtocol: [], logLevel: 'silent' },
    threads: 1,
    startThread(data) {
      const workerData = { ...data, catalogue: { packages: [] } };
      workers.push(new Worker(new URL('../../../dist/proxy-thread.js', import.meta.url), { workerData }));
      return workers.at(-1);
    },
    log: pino({ level: 'silent' }),
  });
  onTestFinished(() => dataPlane.close(0));
  const bindPort = await unusedPort();
  const { proxy } = await start();
  for (const pair of [app, MISMATCHED]) {
    await proxy.apply(tlsSecret('app', pair));
    // As JSON, which is all that a dedicated proxy gets.
    const [[key, listener]] = JSON.parse(JSON.stringify([...proxy.model.table.listeners.entries()]));
    await dataPlane.apply({ listeners: [[key, { ...listener, bindPort }]] });
  }
  await workers[0].terminate();
  await dataPlane.apply({});
  expect(dataPlane.threads.restarts).toBe(1);
  expect(await presentedAt(bindPort)).toBe(fingerprint(app));
});

test('metrics name each invalid Secret, and what is served in its place', async () => {
  const port = await unusedPort();
  const secrets = (pair) => [tlsSecret('app', pair), tlsSecret('never', MISMATCHED)].map((it) => JSON.stringify(it));
  const serve = await startServe({
    'gateway.yaml': JSON.stringify(gateway([{ ...https('app.test', 'app', 'never'), name: 'https', port }])),
    'secrets.yaml': secrets(app).join('\n---\n'),
  });
  serve.write('secrets.yaml', secrets(MISMATCHED).join('\n---\n'));
  await serve.waitFor('serving its last good certificate', 'stderr');
  expect(await presentedAt(port)).toBe(fingerprint(app));

  const { select } = parseScrape(await (await fetch(`${serve.metrics}/metrics`)).text());
  const labels = (secret, more = {}) => ({ gateway: 'default/web', listener: 'https', secret, ...more });
  expect(select('headgate_certificate_secret_invalid')).toMatchObject([
    { labels: labels('default/app', { serving: 'last_good' }), value: 1 },
    { labels: labels('default/never', { serving: 'none' }), value: 1 },
  ]);
  expect(select('headgate_last_good_certificate_expiry_timestamp_seconds')).toMatchObject([
    { labels: labels('default/app'), value: Date.parse(new X509Certificate(app.cert).validTo) / 1000 },
  ]);
});
