// The control plane and the data plane that ship, in the test's own process, fed from manifests by the real loader.
import { EventEmitter } from 'node:events';
import { Writable } from 'node:stream';
import { Worker } from 'node:worker_threads';
import { pino } from 'pino';
import { expect, onTestFinished } from 'vitest';
import type { IngressOptions } from '../../src/controller/resources/ingress.ts';
import { storeObject } from '../../src/controller/sources/files/manifest.ts';
import { ManifestReader } from '../../src/controller/sources/files/manifest-reader.ts';
import { formatProblem } from '../../src/controller/sources/files/problem.ts';
import { Loader } from '../../src/plugins/manager/loader.ts';
import { openPlugins } from '../../src/plugins/manager/open-plugins.ts';
import type { Lookup } from '../../src/proxy/network/dns.ts';
import type { ExchangeObserver } from '../../src/proxy/observation/observer.ts';
import { DEFAULT_LIMITS, type Limits } from '../../src/proxy/settings/limits.ts';
import { serveThread } from '../../src/proxy/worker/thread.ts';
import { ControlPlane } from '../../src/runtime/control-plane.ts';
import { LocalDataPlane } from '../../src/runtime/data-plane.ts';
import { socketKey } from '../../src/table/listener.ts';
import type { TableChanges } from '../../src/table/table.ts';
import { connectRaw, request } from './clients.ts';
import { gatewayClass, namespace } from './manifests.ts';
import { unusedPort } from './serve.ts';

export * from './manifests.ts';

const BUILT = new URL('../../dist/', import.meta.url);
const SANDBOX_ENTRY = new URL('../../dist/script-sandbox.js', import.meta.url);
const THREAD_ENTRY = new URL('../../dist/proxy-thread.js', import.meta.url);
const readers = { strict: new ManifestReader(), lenient: new ManifestReader({ lenient: true }) };

export interface ProxySettings {
  bind?: string;
  limits?: Partial<Limits>;
  trust?: { proxies?: string[]; forwardedHost?: boolean; proxyProtocol?: string[] };
  accessLog?: boolean;
  /** Skips the CRDs' validation, for what only another version of them admits. */
  lenient?: boolean;
  allowExternalName?: boolean;
  ingress?: IngressOptions;
  /** Loads the bundled plugins from the build. */
  plugins?: boolean;
  /** True by default, as under `serve`. */
  allowLocalUpstreams?: boolean;
  lookup?: Lookup;
  observers?: ExchangeObserver[];
  /** All by default, as under `serve`. */
  scriptNamespaces?: string[];
  /** Real threads of the built proxy, or one where Node cannot share a port. They leave `exchanges` and `logs` empty. */
  threads?: number;
}

/**
 * Starts a proxy that stops when the test ends, and fails the test if it logs an error. Manifests are objects or
 * YAML text, in arrays of any depth. As behind a Service, each listener port is opened on another, free one.
 */
export async function startProxy(manifests: unknown[] = [], settings: ProxySettings = {}) {
  const logs = [];
  const exchanges = [];
  const accessLines: string[] = [];
  const accessLogStream = new Writable({
    write(chunk, _encoding, done) {
      accessLines.push(...chunk.toString('latin1').split('\n').slice(0, -1));
      done();
    },
  });
  const log = pino({ level: 'debug' }, { write: (line) => logs.push(JSON.parse(line)) });
  const { allowLocalUpstreams = true, allowExternalName = false, scriptNamespaces, lookup, trust } = settings;
  const observers = [{ finished: (exchange) => exchanges.push(exchange) }, ...(settings.observers ?? [])];
  const plugins = settings.plugins ? await openPlugins({ log, built: BUILT }) : undefined;
  const catalogue = plugins?.forThreads();
  const loader = catalogue && new Loader({ ...catalogue, thread: 'proxy', log });
  const access = loader && { load: (name, version) => loader.load(name, version), isBundled: () => true };
  const workers: Worker[] = [];
  function startWorker(data) {
    workers[data.index] = new Worker(THREAD_ENTRY, { workerData: { ...data, catalogue } });
    return workers[data.index];
  }
  const startHere = (data) =>
    serveOnThisThread(data, { log, observers, plugins: access, lookup, sandboxEntry: SANDBOX_ENTRY });
  const dataPlane = await LocalDataPlane.start({
    settings: {
      bind: settings.bind ?? '127.0.0.1',
      limits: { ...DEFAULT_LIMITS, ...settings.limits },
      trustedProxies: trust?.proxies ?? [],
      trustForwardedHost: trust?.forwardedHost,
      proxyProtocol: trust?.proxyProtocol ?? [],
      allowLocal: allowLocalUpstreams,
      reserved: undefined,
      traceRatio: 1,
      logLevel: 'debug',
    },
    accessLog: settings.accessLog,
    accessLogStream,
    threads: settings.threads ?? 1,
    startThread: settings.threads ? startWorker : startHere,
    log,
    lookup,
  });
  const { applyTable, listeners, bindPorts } = onFreePorts(dataPlane);
  const control = new ControlPlane(
    {
      apply: applyTable,
      // A port that was taken is replaced, and so never reported.
      onReport: (listener) => dataPlane.onReport((report) => report.type !== 'port' && listener(report)),
      health: dataPlane.health,
    },
    {
      exposure: { mode: 'host', addresses: ['127.0.0.1'] },
      allowExternalName,
      allowLocalUpstreams,
      scriptNamespaces,
      ingress: settings.ingress,
      plugins,
      log,
      onReady() {},
      onFailure: (err) => log.fatal({ err }),
    },
  );
  onTestFinished(async () => {
    control.stop();
    await dataPlane.close(0);
    expect(logs.filter(({ level }) => level >= pino.levels.values.error)).toEqual([]);
  });
  control.start();

  const { store, reconciler } = control;
  const { table, statuses } = reconciler;
  function edit(documents, change) {
    for (const manifest of read(documents, settings.lenient)) change(manifest);
    return control.caughtUp('default');
  }

  /** Where a listener's port is open. Without an argument, the first listener's. */
  const port = (listenerPort = [...listeners.values()].find(Boolean)?.port): number => bindPorts.get(listenerPort);
  const proxy = {
    dataPlane,
    workers,
    totals: dataPlane.threads.totals,
    health: dataPlane.health,
    /** What `explain` reads. */
    model: { store, table, statuses },
    /** Log entries, and the exchanges that have finished. */
    logs,
    exchanges,
    /** They arrive in batches, a little after their requests. */
    accessLines,
    port,
    /** Creates or replaces objects, and resolves when the change is live. */
    apply: (...documents) => edit(documents, (manifest) => storeObject(store, manifest)),
    remove: (...documents) => edit(documents, ({ kind, key }) => store[kind].delete(key)),
    /** For what no manifest can express. A listener's `bindPort` is chosen here. */
    applyTable,
    status: (kind: string, key: string) => statuses.peek(`${kind}/${key}`)?.owned,
    request: (path = '/', options = {}) => request(port(), path, options),
    connect: (listenerPort?: number) => connectRaw(port(listenerPort)),
  };
  await proxy.apply(gatewayClass(), namespace('default'), manifests);
  return proxy;
}

/** Runs a proxy thread's code without a thread, so that a test can look at its exchanges. Messages are still cloned. */
function serveOnThisThread(data, resources) {
  const [main, thread] = [new EventEmitter(), new EventEmitter()];
  const sendTo = (receiver) => (message) => receiver.emit('message', structuredClone(message));
  serveThread(Object.assign(thread, { postMessage: sendTo(main) }), structuredClone(data), resources);
  return Object.assign(main, { postMessage: sendTo(thread), terminate: async () => main.emit('exit') });
}

/** Applies tables with each listener port moved to a free one. */
function onFreePorts(dataPlane: LocalDataPlane) {
  const listeners = new Map();
  const bindPorts = new Map<number, number>();
  const failed = new Set<string>();
  dataPlane.onReport(({ key, failure }) => (failure ? failed.add(key) : failed.delete(key)));
  async function applyTable(changes: TableChanges): Promise<void> {
    const placed = [];
    for (const [key, listener] of changes.listeners ?? []) {
      if (listener && !bindPorts.has(listener.port)) bindPorts.set(listener.port, await unusedPort());
      listeners.set(key, listener && { ...listener, bindPort: bindPorts.get(listener.port) });
      placed.push([key, listeners.get(key)]);
    }
    await dataPlane.apply({ ...changes, listeners: placed });
    // Another test file may take a port between its choice and its opening.
    const lost = [...listeners.values()].filter((listener) => listener && failed.has(socketKey(listener)));
    for (const { port } of lost) bindPorts.delete(port);
    const moving = [...listeners].filter(([, listener]) => listener && !bindPorts.has(listener.port));
    if (moving.length > 0) await applyTable({ listeners: moving });
  }
  return { applyTable, listeners, bindPorts };
}

function read(documents: unknown[], lenient = false) {
  return documents.flat(Number.POSITIVE_INFINITY).flatMap((document) => {
    const text = typeof document === 'string' ? document : JSON.stringify(document);
    const { manifests, problems } = readers[lenient ? 'lenient' : 'strict'].read('test.yaml', text);
    if (problems.length > 0) throw new Error(problems.map((problem) => formatProblem(problem)).join('\n'));
    return manifests;
  });
}
