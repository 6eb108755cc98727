// One namespace applies the largest and strangest objects that the CRDs admit, while another goes about its business.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { condition, createScene, REDIRECT } from '../cluster/support/run.ts';
import { deadBackend } from '../support/backends.ts';
import { createAuthority, secretData } from '../support/certificates.ts';
import { manifest, upstream } from '../support/manifests.ts';
import { script } from '../support/scripts.ts';
import { unusedPort } from '../support/serve.ts';
import { createTenant, timed, useApiServer } from './support/control-plane.ts';
import { startLoad } from './support/load.ts';

const api = useApiServer();
const authority = await createAuthority();
const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const longName = (i) => `${i}.${times(3, () => 'n'.repeat(63)).join('.')}.${'n'.repeat(50)}`;

async function createSecret({ core }, name) {
  const data = secretData(await authority.issue({ hosts: ['app.test'] }));
  await api.create(`${core}/secrets`, { metadata: { name }, type: 'kubernetes.io/tls', data });
}

/** 64 listeners with 64 certificates each. */
async function largestGateway(noisy, name, secretOf) {
  const port = await unusedPort();
  const listeners = times(64, (i) => ({
    name: `l${i}`,
    protocol: 'HTTPS',
    port,
    hostname: `h${i}.test`,
    tls: { certificateRefs: times(64, (j) => ({ name: secretOf(i * 64 + j) })) },
  }));
  await noisy.create('Gateway', name, { gatewayClassName: 'headgate', listeners });
}

/** On the quiet tenant's own Gateway: 16 hostnames, and 128 matches with `count` patterns each. */
function patternRoute({ create, parentRefs }, name, count, patternOf) {
  const match = (i) => ({
    headers: times(count, (j) => ({ type: 'RegularExpression', name: `h${j}`, value: patternOf(i * count + j) })),
  });
  const rules = times(16, (rule) => ({ ...REDIRECT, matches: times(8, (i) => match(rule * 8 + i)) }));
  return create('HTTPRoute', name, { parentRefs, hostnames: times(16, longName), rules });
}

const routeStatus = async (noisy, name) => JSON.stringify((await noisy.parents(name)) ?? '');

/** Each applies its objects, and resolves when the last of them has its status. */
const NOISE = {
  async 'huge regular expressions'(noisy) {
    await patternRoute(noisy, 'repeats', 2, () => 'a{1000}'.repeat(585));
    await patternRoute(noisy, 'classes', 2, () => `[${'\\pL\\PL'.repeat(500)}]`);
    await patternRoute(noisy, 'folds', 16, (i) => `(?i)${'[B-\\x{1e942}]'.repeat(4)}${i}`);
    for (let n = 0; n < 10; n++) await patternRoute(noisy, `many-${n}`, 16, (i) => `${i}.{480}`);
    for (const name of ['repeats', 'classes', 'folds', 'many-9']) {
      await expect.poll(() => routeStatus(noisy, name), { timeout: 120_000 }).toContain('too long to compile');
    }
  },
  async 'references to 8,192 missing Secrets, and 4,096 to one'(noisy) {
    await createSecret(noisy, 'one');
    for (const name of ['a', 'b']) await largestGateway(noisy, name, (i) => `${name}-${i}`);
    await largestGateway(noisy, 'same', () => 'one');
    await expect.poll(() => noisy.status('gateways/same')).toHaveProperty('listeners');
    const reads = () => noisy.relay.urls().filter((url) => url.includes(`${noisy.core}/secrets/`)).length;
    await expect.poll(reads, { timeout: 600_000, interval: 1000 }).toBeGreaterThan(8192);
  },
  async 'the largest Upstreams, Filters and lists of references'(noisy) {
    const { own, create, parentRefs } = noisy;
    const { port } = await deadBackend();
    const servers = times(1000, (i) => ({ host: `127.1.${i >> 8}.${i & 255}`, port }));
    for (let i = 0; i < 3; i++) await api.create(`${own}/upstreams`, upstream(`u${i}`, servers, { healthCheck: {} }));
    const configs = [
      JSON.stringify(Object.fromEntries(times(50_000, (i) => [`k${i}`, i]))),
      '{"__proto__":{"a":1},"constructor":"\\u0000\\n"}',
      `${'{"a":'.repeat(9000)}0${'}'.repeat(9000)}`,
    ];
    for (const [i, config] of configs.entries()) {
      const spec = { plugin: 'rate-limit', version: '1.0.0', config: 'CONFIG' };
      const filter = JSON.stringify(manifest('headgate.dev/v1alpha1', 'Filter', `f${i}`, { spec }));
      await api.create(`${own}/filters`, filter.replace('"CONFIG"', config));
    }
    // An edit is compared with what came before it, to the full depth.
    await api.patch(`${own}/filters/f2`, { spec: { version: '1' } });
    await expect
      .poll(async () => condition((await api.get(`${own}/filters/f2`)).status, 'Accepted'))
      .toMatchObject({ observedGeneration: 2, message: expect.stringContaining('nests more than') });
    const backendRefs = times(16, (i) => ({ name: longName(i), port: 65_535, weight: 1_000_000 }));
    const sections = times(32, (i) => ({ ...parentRefs[0], sectionName: i === 0 ? 'web' : longName(i) }));
    const spec = { parentRefs: sections, hostnames: times(16, longName), rules: times(16, () => ({ backendRefs })) };
    for (let i = 0; i < 50; i++) await create('HTTPRoute', longName(i), spec);
    await expect.poll(() => noisy.parents(longName(49))).toHaveLength(32);
    await expect.poll(async () => (await api.list(`${own}/filters`)).every(({ status }) => status)).toBe(true);
  },
  async 'Scripts that are slow to compile'({ own }) {
    const source = `return a${' or a'.repeat(200_000)}`;
    for (let i = 0; i < 8; i++) await api.create(`${own}/scripts`, script(`slow-${i}`, `${source} -- ${i}`));
    const acceptedMessage = async () => condition((await api.get(`${own}/scripts/slow-7`)).status, 'Accepted')?.message;
    await expect.poll(acceptedMessage, { timeout: 600_000, interval: 1000 }).toContain('too long to compile');
  },
};

test.for(Object.keys(NOISE))("%s leave another namespace's traffic and status alone", async (name) => {
  const quiet = await createTenant(api);
  const tls = (name) => ({ certificateRefs: [{ name }] });
  await Promise.all([0, 1].map((i) => createSecret(quiet, `site-${i}`)));
  const port = await quiet.gateway('secure', { protocol: 'HTTPS', tls: tls('site-0') });
  await api.patch(`${quiet.root}/httproutes/steady`, { spec: { parentRefs: [{ name: 'edge' }, { name: 'secure' }] } });
  const replica = await quiet.replica('127.0.0.1', { flags: ['--script-namespaces', '*'] });
  await quiet.accepted('steady');
  const scene = await createScene(api);
  const own = `/apis/headgate.dev/v1alpha1/namespaces/${scene.namespace}`;
  onTestFinished(() => Promise.all(['scripts', 'upstreams', 'filters'].map((it) => api.delete(`${own}/${it}`))));
  const load = await startLoad([`${replica.origin}/steady`, `https://127.0.0.1:${port}/steady`], {
    pauseMs: 50,
    tls: { ca: authority.cert, servername: 'app.test' },
  });

  let ended = false;
  const parentRefs = [{ name: 'edge', namespace: quiet.namespace }];
  const noise = NOISE[name]({ ...scene, own, parentRefs, relay: replica.relay });
  noise.catch(() => {}).finally(() => (ended = true));
  // Each round adds a route, and moves a listener to a Secret that has to be read first.
  const rounds = [];
  while (!ended) {
    const route = `round-${rounds.length}`;
    const listeners = [{ name: 'web', protocol: 'HTTPS', port, tls: tls(`site-${(rounds.length + 1) % 2}`) }];
    const round = async () => {
      await Promise.all([api.patch(`${quiet.root}/gateways/secure`, { spec: { listeners } }), quiet.addRoute(route)]);
      await quiet.accepted(route);
      await expect.poll(() => replica.code(`/${route}`)).toBe(200);
    };
    rounds.push(await timed(round));
    await sleep(500);
  }
  await noise;

  const waits = `${rounds.length} changes, median ${rounds.toSorted((a, b) => a - b)[rounds.length >> 1]} ms, longest ${Math.max(...rounds)} ms`;
  expect(await load.stop(`${name} (${waits})`)).toMatchObject({ failed: 0 });
  expect(replica.printed.stderr).not.toMatch(/lost the Lease|"level":"(error|fatal)"/);
  expect(await replica.ready()).toBe(true);
});
