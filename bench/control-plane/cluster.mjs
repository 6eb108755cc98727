// An API server on the load's core, with one Gateway, and the ways to see what Headgate does to it.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { GATEWAY_API, startApiServer } from '../../scripts/cluster/api-server.mjs';
import { startHeadgate } from '../headgate.mjs';
import { backend, gateway, httpRoute, LAYOUTS, route } from '../manifests.mjs';
import { CORES, freePorts, runOn } from '../processes.mjs';

const BARE_CLIENT = fileURLToPath(new URL('bare-client.mjs', import.meta.url));
const LEASES = '/apis/coordination.k8s.io/v1/namespaces/default/leases';
const CONTROLLERS = { headgate: 'headgate.dev/gateway-controller', other: 'bench.test/other-controller' };
export const CORE = '/api/v1/namespaces/default';
export const GATEWAYS = `${GATEWAY_API}/namespaces/default/gateways`;
export const ROUTES = `${GATEWAY_API}/namespaces/default/httproutes`;
export const SLICES = '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices';
/** As many calls at once as Headgate's status writer makes. */
const CONCURRENCY = 16;

/** Calls `work` with each number from `from` up to `to`, several at a time. */
export async function forRange(from, to, work) {
  let next = from;
  const worker = async () => {
    while (next < to) await work(next++);
  };
  await Promise.all(Array.from({ length: CONCURRENCY }, worker));
}

/** An API server refuses endpoints on loopback, so the routes that carry requests reach nginx through an Upstream. */
export function liveRoute(name) {
  const rules = [{ backendRefs: [{ group: 'headgate.dev', kind: 'Upstream', name: 'nginx' }] }];
  return route('HTTPRoute', name, { hostnames: [`${name}.bench.test`], rules });
}

/** The sum of the series of a Prometheus metric whose labels match every pattern. */
function total(metrics, name, patterns) {
  return metrics
    .split('\n')
    .filter((line) => line.split(/[{ ]/, 1)[0] === name && patterns.every((pattern) => pattern.test(line)))
    .reduce((sum, line) => sum + Number(line.slice(line.lastIndexOf(' '))), 0);
}

async function populate(api, port, upstream) {
  await api.installCrds();
  for (const [name, controllerName] of Object.entries(CONTROLLERS)) {
    const { apiVersion } = gateway([]);
    const gatewayClass = { apiVersion, kind: 'GatewayClass', metadata: { name }, spec: { controllerName } };
    await api.create(`${GATEWAY_API}/gatewayclasses`, gatewayClass);
  }
  await api.create(GATEWAYS, gateway([{ name: 'http', protocol: 'HTTP', port }]));
  await api.create('/apis/headgate.dev/v1alpha1/namespaces/default/upstreams', {
    apiVersion: 'headgate.dev/v1alpha1',
    kind: 'Upstream',
    metadata: { name: 'nginx' },
    spec: { servers: [{ host: '127.0.0.1', port: upstream.http }] },
  });
  // An address for documentation. No request goes to this Service.
  const [service, slice] = backend('http', 8080, '192.0.2.1');
  await api.create(`${CORE}/services`, service);
  await api.create(SLICES, slice);
}

export async function startCluster({ tools, folder, upstream }) {
  const api = await startApiServer({ launcher: ['taskset', '-c', CORES.load] });
  const ports = await freePorts('http');
  await populate(api, ports.http, upstream);
  const kubeconfig = join(folder, 'kubeconfig');
  const cluster = { server: api.url, 'certificate-authority-data': Buffer.from(api.ca).toString('base64') };
  const config = {
    clusters: [{ name: 'bench', cluster }],
    users: [{ name: 'bench', user: { token: api.adminToken } }],
    contexts: [{ name: 'bench', context: { cluster: 'bench', user: 'bench' } }],
    'current-context': 'bench',
  };
  writeFileSync(kubeconfig, JSON.stringify(config));
  const calls = async (...patterns) => total(await api.get('/metrics'), 'apiserver_request_total', patterns);

  return {
    api,
    ports,
    addRoutes: (from, to) => forRange(from, to, (i) => api.create(ROUTES, httpRoute(i, LAYOUTS.hosts))),
    giveGatewayTo: (gatewayClassName) => api.patch(`${GATEWAYS}/bench`, { spec: { gatewayClassName } }),
    /** By the API server's own count. */
    routeWrites: () => calls(/resource="httproutes"/, /verb="(PATCH|PUT|APPLY)"/),
    secretReads: () => calls(/resource="secrets"/, /verb="GET"/),

    /** Runs a job of bare-client.mjs, by default where Headgate runs. */
    async bareClient(job, args = [], { cores = CORES.proxy, launcher = [] } = {}) {
      const [program, ...rest] = [...launcher, tools.path('node'), BARE_CLIENT, kubeconfig, job, ...args.map(String)];
      return Number(await runOn(cores, program, rest));
    },

    /** Starts a replica, gives it to `use` once it leads, and ends it. `options` are those of its process. */
    async withReplica(use, exposure = ['--expose', 'host'], options = {}) {
      // The last replica was killed, and its Lease would take a while to run out.
      await api.delete(LEASES);
      const flags = ['--kubeconfig', kubeconfig, ...exposure, '--allow-local-upstreams', '--admin', '127.0.0.1:0'];
      const began = performance.now();
      const running = await startHeadgate(tools, ['run', ...flags], options);
      const startMs = performance.now() - began;
      const metric = async (name, ...patterns) => total(await (await fetch(running.metricsUrl)).text(), name, patterns);
      try {
        await running.until(() => metric('headgate_leader'), 100);
        return await use({ ...running, startMs, metric });
      } finally {
        await running.stop();
      }
    },
  };
}
