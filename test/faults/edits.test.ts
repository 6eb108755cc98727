import { connect } from 'node:tls';
import { expect, test } from 'vitest';
import { request } from '../support/clients.ts';
import { httpRoute, ref, service } from '../support/manifests.ts';
import { fingerprint, tlsSecret } from '../support/tls.ts';
import { asFile, routed, startScene, steadyBackend } from './support/scene.ts';

const EDITS = 1000;
const soon = (read) => expect.poll(read, { interval: 15 });

function presented({ tlsPort, tls }) {
  return new Promise((resolve, reject) => {
    const socket = connect({ host: '127.0.0.1', port: tlsPort, ...tls }, () => {
      resolve(socket.getPeerCertificate().fingerprint256);
      socket.end();
    }).on('error', reject);
  });
}

test('1,000 edits of routes, weights, endpoints and certificates fail no request and cut no WebSocket', async () => {
  const scene = await startScene(service('canary', [await steadyBackend('canary')]), { threads: 2 });
  const pods = await Promise.all([0, 1, 2].map((i) => steadyBackend(`pod-${i}`)));
  const load = await scene.load();
  const sockets = await scene.load({ clients: Array(25).fill('websocket'), pauseMs: 500 });
  const state = { mark: 0, spare: 0, weight: 0, pod: scene.backend };
  const answer = () => request(scene.port, '/steady');

  /** Edits the very route that carries the load. */
  function write(change) {
    const { mark, spare, weight, pod } = Object.assign(state, change);
    const set = [{ name: 'x-edit', value: String(mark) }];
    const rule = (path) => ({
      matches: [{ path: { value: path } }],
      filters: [{ type: 'ResponseHeaderModifier', responseHeaderModifier: { set } }],
      backendRefs: [ref('steady', { weight: 10 }), ref('canary', { weight })],
    });
    const before = Array.from({ length: spare }, (_, i) => rule(`/spare-${i}`));
    scene.write('steady.json', asFile(httpRoute('steady', [...before, rule('/steady')]), service('steady', [pod])));
  }

  async function editRoute(change) {
    write(change);
    await soon(async () => (await answer()).headers['x-edit']).toBe(String(change.mark));
  }

  // Each is seen in traffic before the next is made, so that no two are merged.
  for (let n = 1; n <= EDITS / 4; n++) {
    await editRoute({ mark: 2 * n, spare: n % 4 });
    await editRoute({ mark: 2 * n + 1, weight: n % 11 });
    write({ pod: pods[n % 3] });
    await soon(async () => (await answer()).text).toBe(`pod-${n % 3}`);
    const pair = await scene.authority.issue({ hosts: ['app.test'] });
    scene.write('secret.json', asFile(tlsSecret('site', pair)));
    await soon(() => presented(scene)).toBe(fingerprint(pair));
  }
  const counts = [await load.stop('1,000 edits'), await sockets.stop('Messages on 50 more WebSockets')];
  expect(counts.map(({ failures }) => failures)).toEqual([{}, {}]);
  expect(scene.errors()).toEqual([]);
});

test('a proxy thread that crashes is replaced with the current table, five times over', async () => {
  const scene = await startScene([], { threads: 2 });
  const load = await scene.load();
  const descriptors = scene.descriptors();
  for (let n = 1; n <= 5; n++) {
    scene.crashThread();
    await expect.poll(() => scene.errors().length).toBe(n);
    // While the thread is away. A status is printed once it is live on every thread.
    scene.write(`late-${n}.json`, asFile(routed(`late-${n}`, scene.backend)));
    await scene.waitFor(`HTTPRoute default/late-${n} `);
    for (let i = 0; i < 20; i++) expect((await request(scene.port, `/late-${n}`)).status).toBe(200);
  }
  // The thread's connections go with it, but no answer may come from an empty or stale table.
  const { failures } = await load.take(`5 crashes of one thread in ${scene.proxyThreads}`);
  expect(Object.keys(failures).filter((cause) => / \d{3}$|no answer/.test(cause))).toEqual([]);
  for (let i = 0; i < 10; i++) await load.round();
  expect((await load.stop('After them')).failures).toEqual({});
  await expect.poll(scene.descriptors).toBeLessThanOrEqual(descriptors + 10);
});
