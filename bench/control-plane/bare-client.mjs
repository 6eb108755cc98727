// The baselines: what a Node program achieves that only calls the API server. Each job prints one number.
//
//   node bare-client.mjs KUBECONFIG JOB [NUMBER...]
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { apiClient } from '../../scripts/cluster/api-client.mjs';
import { forRange, ROUTES } from './cluster.mjs';

const [kubeconfig, job, ...args] = process.argv.slice(2);
const { clusters, users } = JSON.parse(readFileSync(kubeconfig, 'utf8'));
const api = apiClient({
  url: clusters[0].cluster.server,
  ca: Buffer.from(clusters[0].cluster['certificate-authority-data'], 'base64'),
  token: users[0].user.token,
});

const patch = (path, operation) => api.patch(`${ROUTES}/${path}`, [operation], 'application/json-patch+json');

/** As large as Headgate's, under another controller's name. */
const STATUS = {
  parents: [
    {
      parentRef: { group: 'gateway.networking.k8s.io', kind: 'Gateway', name: 'bench' },
      controllerName: 'bench.test/other-controller',
      conditions: ['Accepted', 'ResolvedRefs'].map((type) => ({
        type,
        status: 'True',
        reason: type,
        message: 'The route is as it should be.',
        observedGeneration: 1,
        lastTransitionTime: new Date().toISOString(),
      })),
    },
  ],
};

async function milliseconds(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

const JOBS = {
  /** Milliseconds to list and parse every route. */
  list: () => milliseconds(() => api.list(ROUTES)),

  /** Writes of status each second. */
  async status(routes) {
    const write = (i) => patch(`app-${i}/status`, { op: 'add', path: '/status', value: STATUS });
    return (1000 * routes) / (await milliseconds(() => forRange(0, routes, write)));
  },

  /** Edits routes at an even pace, whether or not the last edit has been answered. Gives the rate that was stored. */
  async churn(routes, rate, seconds) {
    const edits = [];
    const began = performance.now();
    const first = Math.floor(Math.random() * routes);
    for (let i = 0; i < rate * seconds; i++) {
      await sleep(Math.max(0, began + (1000 * i) / rate - performance.now()));
      const operation = { op: 'replace', path: '/spec/rules/0/matches/0/path/value', value: `/${Date.now()}` };
      edits.push(patch(`app-${(first + i) % routes}`, operation));
    }
    await Promise.all(edits);
    return (1000 * edits.length) / (performance.now() - began);
  },
};

console.log(await JOBS[job](...args.map(Number)));
api.close();
