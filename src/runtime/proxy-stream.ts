// The controller's side of dedicated proxies: their stream, its certificate, and how they are to be started.
import { isIP } from 'node:net';
import { Family, LabelSet } from '../base/telemetry/family.ts';
import type { Source } from '../controller/engine/collection.ts';
import type { KubeClient } from '../controller/kube/client.ts';
import { reviewToken } from '../controller/kube/token-review.ts';
import { LAUNCH_KEY, type ProxyLaunch } from '../controller/resources/dedicated-proxy.ts';
import { objectKey } from '../controller/resources/object.ts';
import type { PodLocalities } from '../controller/sources/cluster/pod-localities.ts';
import { CertificateKeeper } from '../controller/webhook/certificate-keeper.ts';
import { followCertificate } from '../controller/webhook/secret-follower.ts';
import { PodPorts } from '../controller/writers/status/pod-ports.ts';
import { packPlugins } from '../stream/format/plugin-archive.ts';
import { StreamServer } from '../stream/server/server.ts';
import { formatAddress, listenCause, resolveBind } from './addresses.ts';
import { addCount } from './metrics.ts';
import type { RunOptions } from './options.ts';
import { proxyArguments } from './proxy-arguments.ts';
import type { Runtime } from './runtime.ts';

interface Surroundings {
  client: KubeClient;
  namespace: string;
  launch: Source<ProxyLaunch>;
  localities: PodLocalities;
}

/** Readiness waits for none of this, because the embedded proxy's traffic must not depend on it. */
export async function startProxyStream(
  runtime: Runtime,
  options: RunOptions,
  { client, namespace, launch, localities }: Surroundings,
): Promise<void> {
  const { log, control, tracing } = runtime;
  const { proxyService: service, controllerName: audience } = options;
  const { host = await resolveBind(options.bind), port = 0 } = options.dedicatedProxies ?? {};
  const plugins = options.plugins === undefined ? undefined : await packPlugins(options.plugins, log);
  const podPorts = new PodPorts(client, log);
  const server = new StreamServer({
    slices: control.slices,
    reviewToken: (token) => reviewToken(client, token, audience),
    portsOf: ({ pod }) => pod && podPorts.of(pod),
    followLocality: (pod, listener) => localities.follow(pod, listener),
    plugins,
    log,
  });
  const opened = await server.listen(host, port).catch((error) => {
    const problem = `cannot serve dedicated proxies on ${formatAddress(host, port)}: ${listenCause(error)}`;
    throw new Error(`${problem}; choose another with --dedicated-proxies`);
  });
  log.info({ address: formatAddress(host, opened) }, 'serving dedicated proxies');
  control.onLive(() => server.start());
  runtime.proxies = server;
  runtime.readings.connected = (upstreams) => server.readings(upstreams);
  addMetrics(runtime, server);

  const hostname = `${service}.${namespace}.svc`;
  const args = proxyArguments(options, { hostname, pluginsDigest: plugins?.digest, tracing }, log);
  const known: { address?: string; caBundle?: string } = {};
  const learn = (more: typeof known): void => {
    const { address, caBundle } = Object.assign(known, more);
    if (address && caBundle) launch.set(LAUNCH_KEY, { args: ['proxy', `--controller=${address}`, ...args], caBundle });
  };
  followAddress(runtime, objectKey({ namespace, name: service }), (address) => learn({ address }));

  const settings = { client, log, namespace, secret: service, host: hostname, user: 'the proxy stream' };
  followCertificate(
    settings,
    (pair) => server.present(pair),
    (caBundle) => {
      server.trust(caBundle);
      learn({ caBundle });
    },
  );
  const keeper = new CertificateKeeper(settings);
  runtime.onShutdown(() => {
    server.drain();
    return Promise.all([keeper.stop(), podPorts.stop()]);
  });
}

/** Proxies get the Service's IP address, so that they do not depend on DNS. If the Service goes, the last one stays. */
function followAddress({ control, log }: Runtime, service: string, onAddress: (address: string) => void): void {
  let address: string | undefined;
  let warned = false;
  control.store.Service.observe((key, _before, object) => {
    if (key !== service) return;
    const [ip = ''] = object?.spec.clusterIPs ?? [];
    const port = object?.spec.ports?.[0]?.port;
    address = port && isIP(ip) ? formatAddress(ip, port) : undefined;
    if (address) onAddress(address);
  });
  control.onLive(() => {
    if (!address && !warned) log.warn({ service }, 'dedicated proxies need this Service, with a cluster IP and a port');
    warned = !address;
  });
}

function addMetrics({ metrics, registry }: Runtime, server: StreamServer): void {
  addCount(registry, 'stream_refusals', 'Connections to the proxy stream that were refused.', () => server.refusals);
  metrics.collect(() => {
    const connected = new Family('headgate_stream_proxies', 'gauge', 'Dedicated proxies connected to this replica.');
    const help = 'Connected proxies that are late in acknowledging a change.';
    const lagging = new Family('headgate_stream_lagging_proxies', 'gauge', help);
    for (const count of server.counts()) {
      const labels = new LabelSet({ gateway: count.gateway });
      connected.add(labels, count.connected);
      lagging.add(labels, count.lagging);
    }
    return [connected, lagging];
  });
}
