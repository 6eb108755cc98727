// The site's traffic through two Gateways of one install: one has its own proxy, and the other the embedded one.
import { join } from 'node:path';
import { eventually } from '../../scripts/cluster/command.mjs';
import { CORE, GATEWAYS, liveRoute, ROUTES } from '../control-plane/cluster.mjs';
import { http1 } from '../data-plane/loads.mjs';
import { printingTo } from '../data-plane/proxies/setup.mjs';
import { CHEAPEST, rateRow } from '../data-plane/ratios.mjs';
import { inRounds } from '../data-plane/rounds.mjs';
import { PAGE } from '../data-plane/site.mjs';
import { imageEnvironment } from '../headgate.mjs';
import { gateway, LAYOUTS } from '../manifests.mjs';
import { freePorts } from '../processes.mjs';
import { withDedicatedInstall } from './install.mjs';

const PARAMETERS = { group: 'headgate.dev', kind: 'GatewayParameters' };
const READY_MS = 10_000;
const load = http1(PAGE);

/** Adds a Gateway that is named for its mode, with one route. Gives the port to which its Service leads. */
async function addGateway(api, mode) {
  const name = mode.toLowerCase();
  const metadata = { name };
  await api.create('/apis/headgate.dev/v1alpha1/namespaces/default/gatewayparameters', {
    apiVersion: 'headgate.dev/v1alpha1',
    kind: PARAMETERS.kind,
    metadata,
    spec: { proxy: { mode } },
  });
  const { port } = await freePorts('port');
  const plain = gateway([{ name: 'https', protocol: 'HTTPS', port, tls: { certificateRefs: [{ name: 'bench' }] } }]);
  const infrastructure = { parametersRef: { ...PARAMETERS, name } };
  await api.create(GATEWAYS, { ...plain, metadata, spec: { ...plain.spec, infrastructure } });
  const route = liveRoute('app-0');
  await api.create(ROUTES, { ...route, metadata, spec: { ...route.spec, parentRefs: [{ name }] } });
  async function targetPort() {
    const { items } = await api.get(`${CORE}/services`);
    const target = items.flatMap(({ spec }) => spec.ports).find((each) => each.port === port);
    if (!target) throw new Error(`no Service has port ${port}`);
    return target.targetPort;
  }
  return eventually(`the Service of ${name}`, targetPort, READY_MS);
}

async function compare(bench, { cluster: { api }, replica, startProxy }, replicaLog) {
  const stringData = { 'tls.crt': bench.keyPair.cert, 'tls.key': bench.keyPair.key };
  await api.create(`${CORE}/secrets`, { metadata: { name: 'bench' }, type: 'kubernetes.io/tls', stringData });
  async function serving(running, https, log) {
    const proxy = { ...running, ports: { https }, targets: [LAYOUTS.hosts(0)], log, jit: true };
    await eventually('the first page', () => load.check(bench, proxy), READY_MS);
    return proxy;
  }
  const starters = {
    async dedicated() {
      const port = await addGateway(api, 'Dedicated');
      const log = join(bench.folder, 'dedicated.log');
      const running = await printingTo(log, (stdio) => startProxy('dedicated', { env: imageEnvironment(), stdio }));
      return serving(running, port, log);
    },
    embedded: async () => serving(replica, await addGateway(api, 'Shared'), replicaLog),
  };
  return [rateRow('A dedicated proxy', await inRounds(bench, starters, load), CHEAPEST, 0.97)];
}

export function dedicatedSite(bench) {
  const log = join(bench.folder, 'embedded.log');
  const replica = { flags: ['--access-log', '--threads', '1'], env: imageEnvironment() };
  return printingTo(log, (stdio) =>
    withDedicatedInstall(bench, (install) => compare(bench, install, log), { ...replica, stdio }),
  );
}
