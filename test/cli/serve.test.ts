import { once } from 'node:events';
import { createServer } from 'node:http';
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  CLI,
  gatewayYaml,
  routeYaml,
  serviceYaml,
  startProcess,
  startServe,
  tempFolder,
  unusedPort,
} from '../support/serve.ts';

async function listen(handler, port = 0) {
  const server = createServer(handler).listen(port, '127.0.0.1');
  onTestFinished(() => {
    server.close().closeAllConnections();
  });
  await once(server, 'listening');
  return server;
}

/** Serves one route to one backend, which answers at once unless the path is /slow. */
async function serveApp(flags = [], files = {}) {
  const backend = await listen((request, response) => request.url === '/slow' || response.end('app'));
  const port = await unusedPort();
  const serve = await startServe(
    {
      'gateway.yaml': gatewayYaml(port),
      'route.yaml': routeYaml('app', 'app'),
      'service.yaml': serviceYaml('app', backend.address().port),
      ...files,
    },
    flags,
  );
  const url = `http://127.0.0.1:${port}`;
  async function holdRequest() {
    const arrived = once(backend, 'request');
    const answer = fetch(`${url}/slow`).then(
      (response) => response.text(),
      () => 'cut off',
    );
    const [, response] = await arrived;
    return { answer, finish: () => response.end('finished') };
  }
  return { ...serve, url, holdRequest };
}

const status = async (url) => (await fetch(url)).status;

test('once it is ready it proxies, and has printed the conditions without colour', async () => {
  const { url, waitFor, printed } = await serveApp();
  expect(await (await fetch(url)).text()).toBe('app');
  await waitFor(`HTTPRoute default/app  route.yaml:1, generation 1
  Gateway default/web: Accepted=True ResolvedRefs=True
`);
  expect(printed.stdout).toMatch(/^Gateway default\/web {2}gateway.yaml:1.*\n {2}at 127.0.0.1: .*Programmed=True/);
  expect(printed.stdout).not.toContain('\u001b');
  for (const line of printed.stderr.trim().split('\n')) expect(JSON.parse(line)).toHaveProperty('level');
});

test('an edit takes effect, and only what changed is printed again', async () => {
  const { url, write, remove, waitFor, printed } = await serveApp();
  write('route.yaml', routeYaml('app', 'missing'));
  await waitFor(/generation 2\n.*ResolvedRefs=False\n {4}BackendNotFound: .*missing/);
  expect(await status(url)).toBe(500);
  expect(printed.stdout.match(/^Gateway /gm)).toHaveLength(1);
  remove('route.yaml');
  await waitFor('HTTPRoute default/app  removed');
  expect(await status(url)).toBe(404);
});

test('a broken file is reported with its line, while its last good content keeps serving', async () => {
  const { url, write, waitFor } = await serveApp();
  write('route.yaml', routeYaml('app', 'missing').replace('port:', 'prot:'));
  await waitFor(
    'error: route.yaml:13: HTTPRoute default/app: spec.rules[0].backendRefs[0].prot: unknown field; did you mean port?\n' +
      '  Its last good content keeps serving',
  );
  expect(await status(url)).toBe(200);
  write('route.yaml', routeYaml('app', 'app'));
  await waitFor('fixed: route.yaml');
});

test('a file that is broken from the start harms no other, and cannot write to the terminal', async () => {
  const { url, waitFor, printed } = await serveApp([], { 'bad\u001b[2J.yaml': 'a: [' });
  await waitFor(/error: bad\\x1b\[2J.yaml:1: not valid YAML.*\n {2}Nothing in it is served/);
  expect(printed.stdout).not.toContain('\u001b');
  expect(await status(url)).toBe(200);
});

test('with no Gateway it says so, and serves one that is added later', async () => {
  const { write, waitFor } = await startServe({});
  await waitFor('no Gateway with gatewayClassName: headgate');
  const port = await unusedPort();
  write('gateway.yaml', gatewayYaml(port));
  await waitFor('Programmed=True');
  expect(await status(`http://127.0.0.1:${port}`)).toBe(404);
});

test("a taken port shows in the listener's status, which is never printed as healthy first", async () => {
  const taken = await listen();
  const { waitFor, printed } = await startServe({ 'gateway.yaml': gatewayYaml(taken.address().port) });
  await waitFor('PortUnavailable');
  expect(printed.stdout).not.toMatch(/listener http.*Programmed=True/);
});

test('traffic outlives a closed standard output', async () => {
  const { url, child, write } = await serveApp();
  child.stdout.destroy();
  write('route.yaml', routeYaml('app', 'missing'));
  await expect.poll(() => status(url)).toBe(500);
  write('route.yaml', routeYaml('app', 'app'));
  await expect.poll(() => status(url)).toBe(200);
});

describe('--metrics', () => {
  test('serves the probes and process metrics', async () => {
    const { metrics } = await startServe({});
    expect(await Promise.all(['/healthz', '/readyz', '/'].map((path) => status(metrics + path)))).toEqual([
      200, 200, 404,
    ]);
    expect(await (await fetch(`${metrics}/metrics`)).text()).toMatch(/^process_resident_memory_bytes \d+/m);
  });

  test('a taken port is an error if it was asked for', async () => {
    const address = `127.0.0.1:${(await listen()).address().port}`;
    const { exited, printed } = startProcess(process.execPath, [
      CLI,
      'serve',
      tempFolder().path,
      '--metrics',
      address,
      '--admin',
      '127.0.0.1:0',
    ]);
    expect(await exited).toBe(1);
    expect(printed.stderr.replace(/^.*"plugin installed".*\n/gm, '')).toBe(
      `error: cannot serve metrics on ${address}: the port is in use; choose another with --metrics\n`,
    );
  });

  test('a taken default port is only a warning', async () => {
    // If somebody else has the port already, that does as well.
    await listen(undefined, 9090).catch((error) => expect(error.code).toBe('EADDRINUSE'));
    const { waitFor } = startProcess(process.execPath, [CLI, 'serve', tempFolder().path, '--admin', 'off']);
    await waitFor(/"warn".*cannot serve metrics on 127.0.0.1:9090.*\n.*"ready"/s, 'stderr');
  });
});

describe('on SIGTERM', () => {
  test('it goes unready, and for --drain-delay still accepts but closes each connection', async () => {
    const { url, metrics, child } = await serveApp(['--drain-delay', '1h']);
    child.kill('SIGTERM');
    await expect.poll(() => status(`${metrics}/readyz`)).toBe(503);
    await expect.poll(async () => (await fetch(url)).headers.get('connection')).toBe('close');
    expect([await status(url), await status(`${metrics}/healthz`)]).toEqual([200, 200]);
  });

  test('it stops accepting, lets open requests finish, and exits with 0', async () => {
    const { url, holdRequest, stop } = await serveApp(['--drain-timeout', '1h']);
    const { answer, finish } = await holdRequest();
    const exited = stop();
    await expect.poll(() => status(url).catch((error) => error.cause.code)).toBe('ECONNREFUSED');
    finish();
    expect([await answer, await exited]).toEqual(['finished', 0]);
  });

  test('a request that outlasts --drain-timeout is cut off', async () => {
    const { holdRequest, stop } = await serveApp(['--drain-timeout', '50ms']);
    const { answer } = await holdRequest();
    expect([await stop(), await answer]).toEqual([0, 'cut off']);
  });

  test('a second signal ends it at once', async () => {
    const { child, exited } = await serveApp(['--drain-delay', '1h']);
    const signals = setInterval(() => child.kill('SIGTERM'), 50);
    expect(await exited.finally(() => clearInterval(signals))).toBe(143);
  });
});

test('with a class it serves Ingresses and prints their problems, and without one it does not read them', async () => {
  const ingress = (name, service, pathType = 'Prefix') => `apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: { name: ${name} }
spec:
  ingressClassName: nginx
  rules:
    - http:
        paths: [{ path: /${name}, pathType: ${pathType}, backend: { service: { name: ${service}, port: { number: 80 } } } }]
`;
  const flags = ['--ingress-class', 'nginx', '--ingress-gateway', 'default/web'];
  const [on, off] = await Promise.all([
    serveApp(flags, { 'route.yaml': `${ingress('shop', 'app')}---\n${ingress('lost', 'missing')}` }),
    serveApp([], { 'route.yaml': `${routeYaml('app', 'app')}---\n${ingress('shop', 'app', 'Misspelled')}` }),
  ]);
  expect(await Promise.all([`${on.url}/shop`, `${on.url}/lost`, off.url].map(status))).toEqual([200, 503, 200]);
  await on.waitFor(/Ingress default\/lost {2}route.yaml:\d+.*\n.*ResolvedRefs=False.*\n {4}BackendNotFound: .*missing/);
});
