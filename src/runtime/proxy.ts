// `headgate proxy`: the data plane alone, with its table from the controller's stream.
import { fileURLToPath } from 'node:url';
import { Gauge, type Registry } from 'prom-client';
import type { PortReport } from '../controller/resources/dedicated-proxy.ts';
import { scanPlugins, type ThreadCatalogue } from '../plugins/manager/catalogue.ts';
import { StreamClient } from '../stream/client/client.ts';
import { type ControllerAccess, readCredentials } from '../stream/client/dial.ts';
import type { KeyPair, Listener } from '../table/listener.ts';
import type { LocalDataPlane } from './data-plane.ts';
import { LocalSuspensions } from './local-suspensions.ts';
import { certificateExpiries } from './metrics.ts';
import type { ProxyOptions } from './options.ts';
import { ServingProcess } from './serving-process.ts';

const PORT_DEBOUNCE_MS = 20;

export async function proxy(options: ProxyOptions): Promise<void> {
  const { controllerHostname: serverName, credentials, gateway } = options;
  const controller = { ...options.controller, serverName, credentials, gateway };
  await readCredentials(controller).catch((error) => {
    throw new Error(`--credentials must be a folder that holds token and ca.crt: ${error.message}`);
  });
  const host = await ServingProcess.start(options);
  const { log } = host;
  let client: StreamClient | undefined;
  host.stopOnSignal(() => client?.stop());
  addStreamMetrics(host.registry, () => client);
  // First, so that a proxy which waits for the controller's plugins passes its liveness probe.
  await host.serveMetrics();
  const catalogue = await findPlugins(host, options, controller);
  const dataPlane = await host.startDataPlane(catalogue, {
    allowLocal: options.allowLocalUpstreams ?? false,
    reserved: undefined,
  });
  const onFailure = (error: unknown): void => host.fail(error, 'the proxy did not take the route table');
  const suspensions = new LocalSuspensions(dataPlane, onFailure, log);
  const listeners = new Map<string, Listener>();
  const expiries = new WeakMap<KeyPair, number>();
  host.metrics.collect(() => [certificateExpiries(listeners, expiries)]);
  const reportPorts = followPorts(dataPlane, (ports) => client?.reportPorts(ports));
  let started: Promise<unknown> | undefined;

  client = new StreamClient({
    controller,
    log,
    onFailure,
    read: (upstreams) => dataPlane.read(upstreams),
    onLocality: (locality) => host.setLocality(locality),
    async apply(changes) {
      for (const [key, listener] of changes.listeners ?? []) {
        if (listener) listeners.set(key, listener);
        else listeners.delete(key);
      }
      const applied = dataPlane.apply(suspensions.withhold(changes));
      // Readiness waits for the snapshot itself: while its DNS names resolve, a later change can overtake it.
      // Start-up leaves a sixth of the process as garbage, which an idle V8 keeps. Before readiness, the pause is free.
      started ??= applied.then(() => dataPlane.threads.compact()).then(() => host.becomeReady());
      await Promise.all([applied.then(() => changes.listeners?.length && reportPorts()), started]);
    },
  });
}

/** Only the proxy threads load them. The controller has checked each Filter's config. */
async function findPlugins(
  { log }: ServingProcess,
  { pluginsDigest: digest, scratch }: ProxyOptions,
  controller: ControllerAccess,
): Promise<ThreadCatalogue> {
  const download = digest && (await import('../stream/client/plugin-download.ts')).downloadPlugins;
  const folder = download ? await download(controller, { digest, scratch }, log) : undefined;
  const built = new URL('./', import.meta.url);
  const { packages, rejects } = scanPlugins(fileURLToPath(new URL('plugins', built)), folder);
  for (const reject of rejects) log.error(reject, 'plugin failed to load');
  for (const { name, version, bundled } of packages)
    if (!bundled) log.info({ plugin: name, version }, 'plugin installed');
  return { packages, built: built.href };
}

/** Returns a function that reports at once. */
function followPorts(dataPlane: LocalDataPlane, send: (ports: PortReport) => void): () => void {
  const failed = new Map<string, string>();
  const report = (): void => send({ open: dataPlane.threads.openPorts, failed: Object.fromEntries(failed) });
  // One report for all the ports of a change.
  const debounce = setTimeout(report, PORT_DEBOUNCE_MS);
  dataPlane.onReport((event) => {
    if (event.type !== 'port') return;
    if (event.failure === undefined) failed.delete(event.key);
    else failed.set(event.key, event.failure);
    debounce.refresh();
  });
  return report;
}

function addStreamMetrics(registry: Registry, client: () => StreamClient | undefined): void {
  const add = (name: string, help: string, read: () => number | boolean | undefined): Gauge =>
    new Gauge({
      name: `headgate_stream_${name}`,
      help,
      registers: [registry],
      collect() {
        this.set(Number(read() ?? 0));
      },
    });
  add('connected', "Whether this proxy is following the controller's changes.", () => client()?.connected);
  const help = 'Entries of the table that fail closed, because they need a later release of the proxy.';
  add('unsupported_entries', help, () => client()?.unsupportedEntries);
}
