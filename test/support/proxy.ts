// A proxy in the test's own process, fed from manifests through the real loader and reconciler.
import { pino } from 'pino';
import { expect, onTestFinished } from 'vitest';
import { createSources, Source } from '../../src/controller/engine/collection.ts';
import { Graph } from '../../src/controller/engine/graph.ts';
import { createReconciler } from '../../src/controller/reconciler/reconciler.ts';
import { followScriptSettings } from '../../src/controller/reconciler/scripts/settings.ts';
import { KIND_NAMES, type Resources } from '../../src/controller/resources/kinds.ts';
import { storeObject } from '../../src/controller/sources/files/manifest.ts';
import { ManifestReader } from '../../src/controller/sources/files/manifest-reader.ts';
import { formatProblem } from '../../src/controller/sources/files/problem.ts';
import type { TrustSettings } from '../../src/proxy/clients/trust.ts';
import type { ExchangeObserver } from '../../src/proxy/context.ts';
import { Monitor } from '../../src/proxy/main/health/monitor.ts';
import { Ledger } from '../../src/proxy/main/traffic-totals.ts';
import type { Lookup } from '../../src/proxy/network/dns.ts';
import type { Limits } from '../../src/proxy/settings/limits.ts';
import { ProxyServer } from '../../src/proxy/worker/proxy-server.ts';
import { createHealthView } from '../../src/runtime/health.ts';
import { socketKey } from '../../src/table/listener.ts';
import type { TableChanges } from '../../src/table/table.ts';
import { connectRaw, request } from './clients.ts';
import { gatewayClass, namespace } from './manifests.ts';
import { unusedPort } from './serve.ts';

export * from './manifests.ts';

const readers = { strict: new ManifestReader(), lenient: new ManifestReader({ lenient: true }) };

export interface ProxySettings {
  bind?: string;
  limits?: Partial<Limits>;
  trust?: TrustSettings;
  /** Skips the CRDs' validation, for what only another version of them admits. */
  lenient?: boolean;
  allowExternalName?: boolean;
  /** True by default, as under `serve`. */
  allowLocalUpstreams?: boolean;
  lookup?: Lookup;
  observers?: ExchangeObserver[];
  /** All by default, as under `serve`. */
  scriptNamespaces?: string[];
}

/**
 * Starts a proxy that stops when the test ends, and fails the test if it logs an error. Manifests are objects or
 * YAML text, in arrays of any depth. As behind a Service, each listener port is opened on another, free one.
 */
export async function startProxy(manifests: unknown[] = [], settings: ProxySettings = {}) {
  const logs = [];
  const exchanges = [];
  const failedSockets = new Set<string>();
  const log = pino({ level: 'debug' }, { write: (line) => logs.push(JSON.parse(line)) });
  const ledger = new Ledger();
  const server = new ProxyServer({
    bind: settings.bind ?? '127.0.0.1',
    log,
    limits: settings.limits,
    trust: settings.trust,
    sandboxEntry: new URL('../../dist/script-sandbox.js', import.meta.url),
    observers: [{ finished: (exchange) => exchanges.push(exchange) }, ...(settings.observers ?? [])],
    onCell: (cell) => ledger.enter(0, cell),
    onSocket: (key, { state }) => (state === 'failed' ? failedSockets.add(key) : failedSockets.delete(key)),
  });
  const { allowLocalUpstreams = true, lookup } = settings;
  const monitor = new Monitor({ apply: (it) => server.apply(it), allowLocal: allowLocalUpstreams, log, lookup });
  onTestFinished(async () => {
    monitor.stop();
    await server.close(0);
    expect(logs.filter(({ level }) => level >= pino.levels.values.error)).toEqual([]);
  });

  const listeners = new Map();
  const bindPorts = new Map<number, number>();
  async function applyTable(changes: TableChanges): Promise<void> {
    const placed = [];
    for (const [key, listener] of changes.listeners ?? []) {
      if (listener && !bindPorts.has(listener.port)) bindPorts.set(listener.port, await unusedPort());
      listeners.set(key, listener && { ...listener, bindPort: bindPorts.get(listener.port) });
      placed.push([key, listeners.get(key)]);
    }
    ledger.follow({ ...changes, listeners: placed });
    await monitor.apply({ ...changes, listeners: placed });
    // Another test file may take a port between its choice and its opening.
    const lost = [...listeners.values()].filter((listener) => listener && failedSockets.has(socketKey(listener)));
    for (const { port } of lost) bindPorts.delete(port);
    const moving = [...listeners].filter(([, listener]) => listener && !bindPorts.has(listener.port));
    if (moving.length > 0) await applyTable({ listeners: moving });
  }

  const store = createSources<Resources>(KIND_NAMES);
  const graph = new Graph((error) => {
    throw error;
  });
  const { table, statuses } = createReconciler(graph, store, {
    exposure: { mode: 'host', addresses: ['127.0.0.1'] },
    allowExternalName: settings.allowExternalName ?? false,
    allowLocalUpstreams,
    unavailableSockets: new Source<string>(),
    scripts: {
      namespaces: settings.scriptNamespaces,
      settings: followScriptSettings(store.ConfigMap, settings.scriptNamespaces, log),
    },
  });
  const feeds = Object.entries(table).map(([section, collection]) => [section, collection.feed()]);
  function edit(documents, change) {
    for (const manifest of read(documents, settings.lenient)) change(manifest);
    graph.flush();
    return applyTable(Object.fromEntries(feeds.map(([section, feed]) => [section, feed()])));
  }

  /** Where a listener's port is open. Without an argument, the first listener's. */
  const port = (listenerPort = [...listeners.values()].find(Boolean)?.port): number => bindPorts.get(listenerPort);
  const proxy = {
    server,
    ledger,
    health: createHealthView(monitor, async () => [server.ejections()]),
    /** What `explain` reads. */
    model: { store, table, statuses },
    /** Log entries, and the exchanges that have finished. */
    logs,
    exchanges,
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

function read(documents: unknown[], lenient = false) {
  return documents.flat(Number.POSITIVE_INFINITY).flatMap((document) => {
    const text = typeof document === 'string' ? document : JSON.stringify(document);
    const { manifests, problems } = readers[lenient ? 'lenient' : 'strict'].read('test.yaml', text);
    if (problems.length > 0) throw new Error(problems.map((problem) => formatProblem(problem)).join('\n'));
    return manifests;
  });
}
