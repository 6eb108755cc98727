// `headgate proxy` as a process, over real TLS.
import { readdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { expect, test } from 'vitest';
import { packPlugins } from '../../src/stream/format/plugin-archive.ts';
import { echoBackend, httpBackend, listen } from '../support/backends.ts';
import { request } from '../support/clients.ts';
import { CLI, startProcess, tempFolder, unusedPort } from '../support/serve.ts';
import { createInstall, GATEWAY, HOSTNAME, listener, log, route, rule, startService, upstream } from './scene.ts';

const WEB = `${GATEWAY}/web`;
const status = async (port, path = '/') => (await request(port, path)).status;

async function withRoute(backend = undefined) {
  const [install, port, app] = await Promise.all([createInstall(), unusedPort(), backend ?? echoBackend()]);
  install.change({
    listeners: [[WEB, listener(port)]],
    routes: [route('app', [rule('/', 'app')])],
    upstreams: [upstream('app', app)],
  });
  return { install, port, app };
}

test('it is ready only with a table, serves while the controller is away, and catches up with its pools intact', async () => {
  const { install, port, app } = await withRoute();
  install.change({ routes: [route('old', [rule('/old', 'missing')])] });
  const first = await install.replica({ started: false });
  const service = await startService(first);
  const proxy = await install.proxy(service);
  await proxy.logged('no stream from the controller');
  expect([await proxy.probe('/readyz'), await proxy.probe('/healthz')]).toEqual([503, 200]);

  first.start();
  await proxy.ready();
  expect([await status(port), await status(port, '/old')]).toEqual([200, 503]);
  await expect.poll(() => install.reports).toEqual([{ open: [`tcp/${port}`], failed: {} }]);

  first.close();
  await expect.poll(async () => (await proxy.scrape()).sum('headgate_stream_connected')).toBe(0);
  install.change({ routes: [['HTTPRoute/shop/old', undefined], route('new', [rule('/new', 'missing')])] });
  expect([await proxy.probe('/readyz'), await status(port)]).toEqual([200, 200]);

  service.target = await install.replica();
  await expect.poll(async () => (await proxy.scrape()).sum('headgate_stream_connected')).toBe(1);
  expect([await status(port, '/old'), await status(port, '/new')]).toEqual([200, 503]);
  expect(app.accepted).toBe(1);
  const wanted = new Map([['infra/public', ['Service/shop/app/80/TCP']]]);
  await expect
    .poll(() => service.target.readings(wanted))
    .toMatchObject([
      {
        reading: {
          gateways: [{ rules: [{ route: 'HTTPRoute/shop/new', errors: [{ answer: '503' }] }] }],
          endpoints: [['Service/shop/app/80/TCP', { total: 1, failing: 0 }]],
        },
      },
    ]);
  expect((await proxy.scrape()).sum('headgate_requests_total', { route: 'app', code: '200' })).toBe(3);
});

test('a change is live once it is acknowledged, ports are reported, and a Gateway that is gone keeps its table', async () => {
  const { install, port } = await withRoute();
  const replica = await install.replica({ limits: { ackTimeout: 20_000 } });
  const proxy = await install.proxy(replica);
  await proxy.ready();

  const [taken, secure] = [await listen(createServer()), await unusedPort()];
  const tls = {
    mode: 'terminate',
    keyPairs: [{ certificate: install.pair.cert, key: install.pair.key, secret: 'a/b' }],
  };
  install.change({
    routes: [route('closed', [rule('/closed', 'missing')])],
    listeners: [
      [`${GATEWAY}/taken`, listener(taken.port, { name: 'taken' })],
      [`${GATEWAY}/secure`, listener(secure, { name: 'secure', protocol: 'HTTPS', tls })],
    ],
  });
  await replica.live();
  expect(await status(port, '/closed')).toBe(503);
  await expect
    .poll(() => install.reports.at(-1))
    .toEqual({ open: [`tcp/${port}`, `tcp/${secure}`].sort(), failed: { [`tcp/${taken.port}`]: expect.any(String) } });
  const expiry = (await proxy.scrape()).sum('headgate_certificate_expiry_timestamp_seconds', { listener: 'secure' });
  expect(expiry).toBeGreaterThan(Date.now() / 1000);

  install.change(undefined);
  await proxy.logged('Gateway infra/public no longer has its own proxies');
  await proxy.logged("is not that of any Gateway's proxies");
  expect([await proxy.probe('/readyz'), await status(port)]).toEqual([200, 200]);
});

test('on SIGTERM it turns unready, follows changes through the delay, and finishes open requests', async () => {
  let finish;
  const { install, port } = await withRoute(
    await httpBackend((_request, response) => {
      finish = () => response.end('done');
    }),
  );
  const replica = await install.replica({ limits: { ackTimeout: 20_000 } });
  const proxy = await install.proxy(replica, ['--drain-delay', '3s']);
  await proxy.ready();
  const open = request(port);
  await expect.poll(() => finish).toBeDefined();

  const exited = proxy.stop();
  await proxy.logged('"msg":"stopping"');
  install.change({ routes: [route('late', [rule('/late', 'missing')])] });
  await replica.live();
  expect([await proxy.probe('/readyz'), await status(port, '/late')]).toEqual([503, 503]);
  await expect.poll(replica.connected).toBe(0);
  finish();
  expect([(await open).status, await exited]).toEqual([200, 0]);
});

test('Lua scripts, bundled plugins, health checks, the access log and traces work there', async () => {
  const { install, port, app } = await withRoute();
  const posts = [];
  const collector = await httpBackend(({ url }, response) => response.end(void posts.push(url)));
  const sick = await httpBackend((_request, response) => response.writeHead(500).end());
  const check = { interval: 50, timeout: 5000, unhealthyThreshold: 1, healthyThreshold: 1, http: { path: '/' } };
  const endpoints = [app, sick].map((it) => ({ host: '127.0.0.1', port: it.port }));
  const code = { state: 'valid', source: 'ngx.exit(418)' };
  const spec = { plugin: 'direct-response', version: '1.0.0', config: { status: 451, headers: {}, body: '' } };
  install.change({
    upstreams: [upstream('app', app, { endpoints, check })],
    scripts: [['shop/tea', { namespace: 'shop', name: 'tea', hostnames: [], code }]],
    filters: [['shop/law', { namespace: 'shop', name: 'law', ...spec, secrets: {}, memoryBytes: 0 }]],
    routes: [
      route('filtered', [
        rule('/script', 'app', { filters: [{ type: 'script', key: 'shop/tea' }] }),
        rule('/plugin', 'app', { filters: [{ type: 'plugin', key: 'shop/law' }] }),
      ]),
    ],
  });
  const flags = ['--access-log', '--otlp-endpoint', `http://127.0.0.1:${collector.port}`];
  const proxy = await install.proxy(await install.replica(), flags);
  await proxy.ready();
  expect([await status(port, '/script'), await status(port, '/plugin')]).toEqual([418, 451]);
  await expect
    .poll(async () => (await proxy.scrape()).sum('headgate_backend_endpoints', { state: 'unhealthy' }))
    .toBe(1);
  await proxy.waitFor('"path":"/plugin"');
  await proxy.stop();
  expect(posts).toContain('/v1/traces');
});

const SPIN = `export default () => ({ filter: { create: (config) => ({ onRequest() {
  while (config.spin);
  return { status: config.status };
} }) } });`;

async function withPlugin() {
  const { install, port } = await withRoute();
  const pack = (index) => {
    const manifest = JSON.stringify({ name: 'spin', version: '1.0.0', type: 'module' });
    return packPlugins(tempFolder({ 'spin/package.json': manifest, 'spin/index.js': index }).path, log);
  };
  const configure = (config) => {
    const spec = { plugin: 'spin', version: '1.0.0', config, secrets: {}, memoryBytes: 0 };
    install.change({ filters: [['shop/spin', { namespace: 'shop', name: 'spin', ...spec }]] });
  };
  configure({ status: 202 });
  install.change({
    routes: [route('spin', [rule('/spin', 'app', { filters: [{ type: 'plugin', key: 'shop/spin' }] })])],
  });
  const [plugins, scratch] = [await pack(SPIN), tempFolder().path];
  const flags = ['--plugins-digest', plugins.digest, '--scratch', scratch];
  return { install, port, pack, configure, plugins, scratch, flags };
}

test("it waits for a replica that has its set of the operator's plugins, and a restart needs none", async () => {
  const { install, port, pack, plugins, scratch, flags } = await withPlugin();
  const older = await install.replica({ plugins: await pack(`${SPIN} // older`) });
  const service = await startService(older);
  const proxy = await install.proxy(service, flags);
  await proxy.logged('this replica has other plugins');
  expect([await proxy.probe('/readyz'), await proxy.probe('/healthz')]).toEqual([503, 200]);

  service.target = await install.replica({ plugins });
  await proxy.ready();
  expect(await status(port, '/spin')).toBe(202);
  expect(readdirSync(scratch)).toEqual([`headgate-plugins-${plugins.digest}`]);

  await proxy.stop();
  await (await install.proxy(older, flags)).ready();
  expect(await status(port, '/spin')).toBe(202);
});

test('a Filter that keeps blocking a thread is suspended in that proxy, until it is edited', {
  timeout: 60_000,
}, async () => {
  const { install, port, configure, plugins, flags } = await withPlugin();
  configure({ spin: true });
  const proxy = await install.proxy(await install.replica({ plugins }), flags);
  await proxy.ready();
  const tryStatus = (path) => status(port, path).catch(() => 'failed');
  await expect.poll(() => tryStatus('/spin'), { timeout: 45_000 }).toBe(500);
  await proxy.logged('suspending a filter');
  expect(await status(port)).toBe(200);
  configure({ status: 203 });
  await expect.poll(() => tryStatus('/spin')).toBe(203);
});

test.each([
  [['--credentials', '/nowhere'], '--credentials must be a folder that holds token and ca.crt'],
  [['--controller', ':9444'], 'Give an IP address and a port'],
  [['--plugins-digest', '../x'], 'Give 64 hexadecimal digits'],
])('%j is refused', async (flags, message) => {
  const args = [CLI, 'proxy', '--controller', '127.0.0.1:1', '--controller-hostname', HOSTNAME, ...flags];
  const { exited, printed } = startProcess(process.execPath, args);
  expect([await exited, printed.stderr]).toEqual([1, expect.stringContaining(message)]);
});

test('it prefers the zone that the controller finds for its Pod, and keeps its own --node', async () => {
  const [{ install, port, app }, other] = await Promise.all([withRoute(echoBackend('a')), echoBackend('b')]);
  const endpoints = Object.entries({ a: app, b: other }).map(([zone, { port }]) => ({
    host: '127.0.0.1',
    port,
    forZones: [zone],
  }));
  install.change({ upstreams: [upstream('app', app, { endpoints })] });
  install.tokens.get('public').pod = { namespace: 'infra', name: 'one', uid: '1' };
  const followers = new Map();
  const followLocality = ({ name }, listener) => followers.set(name, listener) && (() => followers.delete(name));
  const proxy = await install.proxy(await install.replica({ followLocality }), ['--node', 'given']);
  await proxy.ready();
  const reached = async () => [(await request(port)).echo.backend, (await request(port)).echo.backend].sort();
  expect(await reached()).toEqual(['a', 'b']);

  followers.get('one')({ zone: 'b', node: 'found' });
  await proxy.logged('"zone":"b","node":"given"');
  await expect.poll(reached).toEqual(['b', 'b']);
  await proxy.stop();
  await expect.poll(() => followers.size).toBe(0);
});
