import { setTimeout as sleep } from 'node:timers/promises';
import { HEADGATE_GROUP } from '../controller/resources/names.ts';
import { objectKey } from '../controller/resources/object.ts';
import { statusKey } from '../controller/resources/status.ts';
import type { UpstreamObject, UpstreamServer } from '../controller/resources/upstream.ts';
import type { Manifest } from '../controller/sources/files/manifest.ts';
import { ManifestReader } from '../controller/sources/files/manifest-reader.ts';
import type { Supply } from '../plugins/api/index.ts';
import type { LoadedPlugin } from '../plugins/manager/manager.ts';
import type { Runtime } from './runtime.ts';

/** How long the first table waits for the sources, so that a restart does not serve without their routes. */
const START_TIMEOUT = 5_000;

/** What one plugin supplies at present. */
interface Supplied {
  manifests: Map<string, Manifest>;
  servers: Map<string, UpstreamServer[]>;
}

/** Where two plugins supply the same thing, the first by name wins. */
export function startSources(runtime: Runtime, sources: readonly LoadedPlugin[], ingresses: boolean): void {
  const reader = new ManifestReader({ ingresses });
  const stopping = new AbortController();
  const all: Supplied[] = [];

  /** Applies the checks and the defaults that an API server would. */
  function admit(objects: readonly object[]): Manifest[] {
    const { manifests, problems } = reader.read('source', JSON.stringify(objects));
    if (problems.length === 0) return manifests;
    const messages = problems.map(({ object, field, message }) => [object, field, message].filter(Boolean).join(': '));
    throw new Error(`nothing was supplied: ${messages.join('. ')}`);
  }

  function admitServers(metadata: object, servers: readonly object[]): UpstreamServer[] {
    // An Upstream must list a server, but a source may know of none.
    if (servers.length === 0) return [];
    const [upstream] = admit([
      { apiVersion: `${HEADGATE_GROUP}/v1alpha1`, kind: 'Upstream', metadata, spec: { servers } },
    ]);
    return (upstream?.object as UpstreamObject | undefined)?.spec.servers ?? [];
  }

  function supplyFor(own: Supplied): Supply {
    return {
      async manifests(objects) {
        const before = own.manifests;
        own.manifests = new Map(admit(objects).map((manifest) => [statusKey(manifest.kind, manifest.key), manifest]));
        for (const [id, { kind, key }] of new Map([...before, ...own.manifests])) {
          const winner = all.find(({ manifests }) => manifests.has(id))?.manifests.get(id);
          // The object has been validated against its kind's schema.
          runtime.control.store[kind].setFallback(key, winner?.object as never);
        }
      },
      async servers({ namespace, name }, servers) {
        const key = objectKey({ namespace, name });
        if (servers) own.servers.set(key, admitServers({ namespace, name }, servers));
        else own.servers.delete(key);
        const winner = all.find((supplied) => supplied.servers.has(key))?.servers.get(key);
        if (winner) runtime.control.suppliedServers.set(key, winner);
        else runtime.control.suppliedServers.delete(key);
      },
    };
  }

  const release = runtime.control.graph.hold();
  const started = sources.map((loaded) => {
    const own: Supplied = { manifests: new Map(), servers: new Map() };
    all.push(own);
    const supply = supplyFor(own);
    return runtime.plugins.call(loaded, 'source', (plugin) => plugin.source?.(supply, stopping.signal), Infinity);
  });
  void Promise.race([Promise.allSettled(started), sleep(START_TIMEOUT)]).then(release);
  runtime.onShutdown(() => stopping.abort());
}
