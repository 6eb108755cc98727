// What a release leaves behind for the next one to read: a --state folder, session tokens and generated Services.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished } from 'vitest';
import { echoBackend } from '../support/backends.ts';
import { request } from '../support/clients.ts';
import { gateway, httpRoute, ref, service, upstreamRef } from '../support/manifests.ts';
import { startServe, unusedPort } from '../support/serve.ts';
import { gatewayIn, startRun } from './cluster.ts';
import { commandOf } from './releases.ts';

/** Saved upstreams and session tokens name this endpoint, so it cannot be a free port of the moment. */
const ENDPOINT = { address: '127.0.0.3', port: 9417 };
const SERVER = { host: ENDPOINT.address, port: ENDPOINT.port };
const LONG_NAME = `${`${'a'.repeat(50)}.`.repeat(4)}test`;

/** Admin requests. They cover every field, and each way in which a name becomes a file name. */
export const UPSTREAM_WRITES = {
  '/upstream/saved.test': { servers: [SERVER] },
  '/upstream/tuned.test?namespace=shop': {
    enable: false,
    servers: [
      { ...SERVER, weight: 5, max_fails: 0, fail_timeout: 90 },
      { host: '::1', port: ENDPOINT.port, weight: 0 },
      { host: 'localhost', port: ENDPOINT.port, backup: true },
    ],
  },
  [`/upstream/${LONG_NAME}`]: { enable: false, servers: [SERVER] },
};
export const LUA_WRITES: Record<string, { live?: string; staged?: string }> = {
  '/lua/modules.greeting': { live: 'return "héllo"' },
  '/lua/modules.Odd_Name': { live: 'return "odd"' },
  '/lua/script.live.test': {
    live: '-- "quotes" and \\ survive\nngx.print(require("modules.greeting"), " ", require("modules.Odd_Name"))',
    staged: 'ngx.print("next")',
  },
  '/lua/script.*.wild.test': { live: 'ngx.print("wildcard")' },
  '/lua/script.staged.test': { staged: 'ngx.print("staged")' },
  '/lua/script.live.test?namespace=shop': { live: 'ngx.print("shop")' },
};

const LONGEST = '99999h'.repeat(4);
/** Routes by name. A token depends on the route's uid if it has one, and a default cookie name on the rule's name. */
const SESSIONS = {
  cookie: { rule: { sessionPersistence: { type: 'Cookie' } } },
  named: { rule: { name: 'cart', sessionPersistence: { type: 'Cookie', absoluteTimeout: LONGEST } } },
  header: {
    rule: { sessionPersistence: { type: 'Header', header: { name: 'X-Session' } } },
    metadata: { uid: '6f1c1f0e-8a52-4c0b-9d55-0c3f6b1f7a10' },
  },
};

export const GATEWAYS = [
  gatewayIn('shop/web', [{}, { port: 53, protocol: 'UDP' }], {
    infrastructure: { labels: { team: 'shop' }, annotations: { 'example.com/tier': 'gold' } },
  }),
  gatewayIn(`shop/${'long.'.repeat(14)}name`),
  gatewayIn('shop/retired'),
];

/** Answers `saved`. It waits for the address, which another run of these tests may hold. */
async function openEndpoint() {
  const server = createServer((_request, response) => response.end('saved'));
  onTestFinished(() => server.close().closeAllConnections());
  await expect.poll(() => once(server.listen(ENDPOINT.port, ENDPOINT.address), 'listening')).toEqual([]);
}

/** `serve` with a catch-all route, and a route for each kind of session that gives `weight` to the fixed endpoint. */
export async function serveStored(checkout: string, state: string, weight: 0 | 1) {
  await openEndpoint();
  const port = await unusedPort();
  const backendRefs = [ref('saved', { weight }), ref('other', { weight: 1 - weight })];
  const objects = [
    gateway([{ port }]),
    ...service('saved', [ENDPOINT]),
    ...service('other', [await echoBackend('other')]),
    httpRoute('any', [{ backendRefs: [upstreamRef('*')] }]),
    ...Object.entries(SESSIONS).map(([name, { rule, metadata }]) =>
      httpRoute(name, [{ ...rule, backendRefs }], { hostnames: [`${name}.test`] }, metadata),
    ),
  ];
  const flags = ['--state', state, '--limit', 'scriptTime=20s'];
  const serve = await startServe({ 'objects.json': JSON.stringify(objects) }, flags, commandOf(checkout));
  async function admin(method: string, path: string, body = undefined) {
    const { status, text } = await request(serve.adminPort, path, { method, body });
    expect(status, `${method} ${path}: ${text}`).toBe(200);
    return JSON.parse(text);
  }
  return { admin, get: (host: string, headers = {}) => request(port, '/', { headers: { host, ...headers } }) };
}

export async function writeState({ admin }) {
  for (const [path, body] of Object.entries(UPSTREAM_WRITES)) await admin('POST', path, JSON.stringify(body));
  for (const [path, { live, staged }] of Object.entries(LUA_WRITES)) {
    if (live) await admin('POST', path, live).then(() => admin('PUT', path));
    if (staged) await admin('POST', path, staged);
  }
}

/** What the admin API lists in each namespace, without times and counters. */
export async function listState({ admin }) {
  const listing = {};
  for (const namespace of ['default', 'shop']) {
    const { modules } = await admin('GET', `/lua?namespace=${namespace}`);
    const lua = Object.fromEntries(modules.map(({ name, version }) => [name, version]));
    listing[namespace] = { upstreams: await admin('GET', `/upstreams?namespace=${namespace}`), lua };
  }
  return listing;
}

/** For each host, the request headers that continue a new session. */
export async function startSessions({ get }) {
  const sessions = {};
  for (const host of Object.keys(SESSIONS).map((name) => `${name}.test`)) {
    const { headers } = await get(host);
    const cookie = headers['set-cookie']?.[0].split(';')[0];
    sessions[host] = cookie ? { cookie } : { 'x-session': headers['x-session'] };
  }
  return sessions;
}

export async function generateServices(checkout: string) {
  const { writesTo } = await startRun(checkout, { gateways: GATEWAYS });
  await expect.poll(() => writesTo('services')).toHaveLength(GATEWAYS.length);
  return writesTo('services')
    .map(({ body }) => body)
    .sort((a, b) => a.metadata.name.localeCompare(b.metadata.name));
}
