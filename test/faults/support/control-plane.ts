// `headgate run` on a real API server, with a route to a real backend for steady load.
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { startApiServer } from '../../cluster/support/api-server.ts';
import { condition, createClass, createScene, grantRights } from '../../cluster/support/run.ts';
import { upstream, upstreamRef } from '../../support/manifests.ts';
import { startLoad } from './load.ts';
import { steadyBackend } from './scene.ts';

/** One API server for the file's tests. It is there once they start. */
export function useApiServer() {
  const api = {};
  beforeAll(async () => {
    Object.assign(api, await startApiServer());
    await api.installCrds({ channel: 'experimental' });
    await grantRights(api);
    await createClass(api);
  });
  afterAll(() => api.stop?.());
  return api;
}

/** A namespace with the Gateway `edge`, which is open to all namespaces, and the route `steady`. */
export async function createTenant(api) {
  const scene = await createScene(api);
  const own = `/apis/headgate.dev/v1alpha1/namespaces/${scene.namespace}`;
  const port = await scene.gateway('edge', { allowedRoutes: { namespaces: { from: 'All' } } });
  await api.create(`${own}/upstreams`, upstream('app', [await steadyBackend()]));
  onTestFinished(() => api.delete(`${own}/upstreams`));
  /** From `/name` to the backend. */
  const addRoute = (name) =>
    scene.route(name, 'edge', { matches: [{ path: { value: `/${name}` } }], backendRefs: [upstreamRef('app')] });
  const accepted = (name) =>
    expect.poll(async () => condition((await scene.parents(name))?.at(-1), 'Accepted')?.status).toBe('True');
  await addRoute('steady');

  /** Replicas share this machine, so each gets a loopback address of its own. */
  async function replica(address = '127.0.0.1', { flags = [], ...options } = {}) {
    const running = await scene.start({ flags: ['--allow-local-upstreams', '--bind', address, ...flags], ...options });
    await expect.poll(running.ready).toBe(true);
    const origin = `http://${address}:${port}`;
    async function code(path) {
      const response = await fetch(origin + path);
      await response.arrayBuffer();
      return response.status;
    }
    return { ...running, origin, code };
  }

  return {
    ...scene,
    port,
    addRoute,
    accepted,
    replica,
    async pair() {
      const leader = await replica();
      await accepted('steady');
      const follower = await replica('127.0.0.2');
      await expect.poll(() => follower.relay.urls()).toContainEqual(expect.stringMatching(/leases.*watch=true/));
      return [leader, follower];
    },
  };
}

export function loadOn(...replicas) {
  const clients = ['keepAlive', 'fresh', 'http2', 'websocket'];
  return startLoad(
    replicas.map(({ origin }) => `${origin}/steady`),
    { clients, pauseMs: 50 },
  );
}

/** In milliseconds. */
export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return Math.round(performance.now() - start);
}
