import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { Counter, Gauge, type Registry } from 'prom-client';
import { batched } from '../controller/engine/batched.ts';
import { KubeClient } from '../controller/kube/client.ts';
import { Credentials } from '../controller/kube/credentials.ts';
import { InstallGuard } from '../controller/kube/install-guard.ts';
import { LeaderElection } from '../controller/kube/leader.ts';
import { leaseName } from '../controller/kube/lease.ts';
import { KIND_NAMES } from '../controller/resources/kinds.ts';
import { holdsScriptSettings } from '../controller/resources/script.ts';
import { callerEditors } from '../controller/sources/cluster/caller-editor.ts';
import { Cluster } from '../controller/sources/cluster/cluster.ts';
import { PodLocalities } from '../controller/sources/cluster/pod-localities.ts';
import { SelectedPods } from '../controller/sources/cluster/selected-pods.ts';
import { StatusEvents } from '../controller/writers/status/events.ts';
import { recordIngressEvents } from '../controller/writers/status/ingress-events.ts';
import { type StatusWrite, StatusWriter } from '../controller/writers/status/writer.ts';
import { addAdminApi } from './admin.ts';
import type { RunOptions } from './options.ts';
import { Provisioning } from './provisioning.ts';
import { OTHER_REPLICAS } from './readings.ts';
import { Runtime } from './runtime.ts';

const WITHOUT_PEERS = "--peers is not set, so the figures are this replica's alone";
/**
 * Status follows the table by this long. The proxies then take a change before its status competes for the CPU, and a
 * burst of routes does not write their Gateway's `attachedRoutes` once for each.
 */
const STATUS_BATCH_MS = 20;

export async function run(options: RunOptions): Promise<void> {
  const { controllerName, watchNamespaces, ingress } = options;
  const credentials = await Credentials.load(options);
  const namespace = options.namespace ?? credentials.namespace ?? 'default';
  const scriptNamespaces = options.scriptNamespaces?.includes('*') ? undefined : (options.scriptNamespaces ?? []);
  const provisioning = await Provisioning.prepare(options, namespace);
  const pods = new SelectedPods();
  const runtime = await Runtime.start(options, {
    ...provisioning.settings,
    controllerName,
    watchNamespaces,
    ingress,
    pods,
    kubeConfig: credentials.kubeConfig,
    scriptNamespaces,
    allowExternalName: options.allowExternalName ?? false,
    allowLocalUpstreams: options.allowLocalUpstreams ?? false,
  });
  const { control, log } = runtime;
  const { graph, store } = control;
  const { statuses } = control.reconciler;
  const identity = `${hostname()}_${randomBytes(4).toString('hex')}`;
  log.info({ server: credentials.server.origin, namespace, identity }, 'connecting to the API server');

  const client = new KubeClient(credentials);
  const accountUid = await credentials.serviceAccountUid();
  const guard = new InstallGuard(client, { namespace, controllerName, accountUid }, log);
  // Nothing above this line may write to the API server.
  if (!(await guardInstall(runtime, guard))) return;

  const cluster = new Cluster(client, graph, store, log, {
    namespace,
    watchNamespaces,
    ingress,
    keepsConfigMap: (metadata) => holdsScriptSettings(metadata, scriptNamespaces),
  });
  pods.follow(client, graph, log);
  const localities = new PodLocalities(store.EndpointSlice);
  // A Pod's hostname is its name.
  localities.follow({ namespace, name: hostname() }, (locality) => runtime.setLocality(locality));
  const lease = { namespace, name: leaseName(controllerName), annotations: guard.annotations };
  const leadership = new LeaderElection(client, { ...lease, identity }, log);
  const shared = { client, cluster, leadership, graph, log };
  const events = new StatusEvents(client, identity, controllerName, log);
  const countWrite = statusWriteCounter(runtime.registry);
  const onWrite = (write: StatusWrite): void => {
    countWrite(write);
    events.onWrite(write);
  };
  const statusWriter = new StatusWriter({
    ...shared,
    graph: batched(graph, STATUS_BATCH_MS),
    controllerName,
    store,
    statuses,
    ingress,
    onWrite,
  });
  if (ingress) recordIngressEvents({ events, graph, leadership, statuses });
  const writers = [statusWriter, ...provisioning.start(runtime, shared)];
  addGauges(runtime.registry, cluster, leadership);
  const editorFor = callerEditors(client, cluster, store);
  addAdminApi(runtime, { confHash: options.confHash, editorFor, scriptNamespaces });
  if (options.webhook) await (await import('./webhook.ts')).startWebhook(runtime, options, { client, namespace });
  if (options.dedicatedProxies) {
    const { startProxyStream } = await import('./proxy-stream.ts');
    await startProxyStream(runtime, options, { client, namespace, launch: provisioning.launch, localities });
  }
  // After the servers that cannot do without their ports.
  if (options.peers) await (await import('./peers.ts')).startPeers(runtime, options, { client, namespace });
  else runtime.readings.peers = () => [{ proxy: OTHER_REPLICAS, cause: WITHOUT_PEERS }];

  // A replica that has no table yet must not keep the Lease from one that has.
  control.onLive(() => leadership.start());
  // The first table must be complete. After that, one namespace's slow objects must not delay another's.
  control.onLive(() => graph.enableThrottling());
  // The informers keep running, because the proxy follows changes while it drains.
  runtime.onShutdown(async () => {
    await Promise.all(writers.map((writer) => writer.stop()));
    await Promise.all([leadership.stop(), events.stop()]);
  });
  cluster.start(() => control.start());
}

/** Rejects if an earlier install has our controller name. Resolves to false if shutdown began meanwhile. */
async function guardInstall(runtime: Runtime, guard: InstallGuard): Promise<boolean> {
  let stopping = false;
  runtime.onShutdown(() => {
    stopping = true;
    guard.stop();
  });
  await guard.admit();
  void guard.monitor().then((conflict) => {
    if (!conflict || stopping) return;
    runtime.log.error(conflict);
    // The usual shutdown drains connections and releases the Lease. The next start is then refused.
    process.kill(process.pid, 'SIGTERM');
  });
  return !stopping;
}

function statusWriteCounter(registry: Registry): (write: StatusWrite) => void {
  const writes = new Counter({
    name: 'headgate_status_writes_total',
    help: 'Writes of status to the API server, by result.',
    labelNames: ['kind', 'result'],
    registers: [registry],
  });
  return ({ kind, result }) => writes.inc({ kind, result });
}

function addGauges(registry: Registry, cluster: Cluster, leadership: LeaderElection): void {
  new Gauge({
    name: 'headgate_leader',
    help: 'Whether this replica holds the Lease.',
    registers: [registry],
    collect() {
      this.set(Number(leadership.held()));
    },
  });
  new Gauge({
    name: 'headgate_watch_healthy',
    help: 'Whether the watch of a served kind is open.',
    labelNames: ['kind'],
    registers: [registry],
    collect() {
      this.reset();
      for (const kind of KIND_NAMES) if (cluster.served(kind)) this.set({ kind }, Number(cluster.healthy(kind)));
    },
  });
}
