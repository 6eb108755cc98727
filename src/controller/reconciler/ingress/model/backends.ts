// What belongs to a Service's port, and so reaches every Ingress that uses it: balancing, affinity and the canary.
import { type Collection, Projected } from '../../../engine/collection.ts';
import { Index } from '../../../engine/collection-index.ts';
import type { Fetch } from '../../../engine/derived.ts';
import type { Graph } from '../../../engine/graph.ts';
import type { Annotations } from '../settings/annotations.ts';
import { type Claims, hostKey } from './claims.ts';
import type { Host } from './hosts.ts';
import { compareIngresses, type ParsedIngress, type PathEntry, type ServiceRef } from './parse-ingress.ts';

const BALANCING = /^(?:load-balance|service-upstream|upstream-hash-by)/;
const COOKIE = /^session-cookie-/;

/** One path of a canary Ingress, with the backend of the path that it has joined. */
export interface Canary extends Pick<ParsedIngress, 'key' | 'metadata' | 'annotations'> {
  entry: PathEntry;
  main: string;
}

export function backendKey(namespace: string, { name, port }: ServiceRef): string {
  return `${namespace}/${name}:${port}`;
}

export class SharedBackends {
  readonly #settings: Collection<Annotations>;
  readonly #canaries: Collection<Canary>;
  readonly #canariesByMain: Index<Canary>;

  constructor(graph: Graph, ingresses: Collection<ParsedIngress>, claims: Claims, hosts: Collection<Host>) {
    const users = new Index(ingresses, backendsOf);
    const tuned = new Index(ingresses, (it) => (tunes(it) ? backendsOf(it) : []));
    this.#settings = graph.derive('Ingress backends', tuned.keys, (key, fetch) =>
      mergeSettings(fetch.lookup(users, key).sort(compareIngresses)),
    );
    const canaries = new Projected(ingresses, (it) =>
      it.annotations.canary && !it.findings.failsAll ? it : undefined,
    );
    this.#canaries = graph.deriveMany('Ingress canaries', canaries, ({ key, metadata, annotations, paths }, fetch) =>
      paths.flatMap((entry) => {
        const owner = fetch.get(hosts, hostKey(entry.host))?.owner;
        const claim = claims.ofPath(fetch, entry.host, entry.path, owner).find((it) => it.entry.exact === entry.exact);
        if (!claim || (owner !== undefined && owner !== metadata.namespace)) return [];
        const main = backendKey(claim.ingress.metadata.namespace, claim.entry.service);
        if (main === backendKey(metadata.namespace, entry.service)) return [];
        return [[`${key} ${entry.index}`, { key, metadata, annotations, entry, main }] as const];
      }),
    );
    this.#canariesByMain = new Index(this.#canaries, ({ main }) => [main]);
  }

  settingsOf(fetch: Fetch, namespace: string, service: ServiceRef): Annotations {
    return fetch.get(this.#settings, backendKey(namespace, service)) ?? {};
  }

  /** The first. One from another namespace gets only the path that it names, and not the backend's other traffic. */
  canaryOf(
    fetch: Fetch,
    namespace: string,
    path: Pick<PathEntry, 'host' | 'path' | 'exact' | 'service'>,
  ): Canary | undefined {
    const samePath = ({ entry }: Canary) =>
      entry.host === path.host && entry.path === path.path && entry.exact === path.exact;
    return fetch
      .lookup(this.#canariesByMain, backendKey(namespace, path.service))
      .sort(compareIngresses)
      .find((canary) => canary.metadata.namespace === namespace || samePath(canary));
  }

  /** Undefined if that path of a canary Ingress has joined none. */
  joined(fetch: Fetch, { key }: ParsedIngress, { index }: PathEntry): Canary | undefined {
    return fetch.get(this.#canaries, `${key} ${index}`);
  }
}

function backendsOf({ metadata: { namespace }, paths, defaultBackend }: ParsedIngress): string[] {
  return [...paths.map(({ service }) => service), defaultBackend ?? []].flat().map((it) => backendKey(namespace, it));
}

function tunes({ annotations }: ParsedIngress): boolean {
  return Object.keys(annotations).some((name) => name === 'affinity' || BALANCING.test(name));
}

/** The first user decides the balancing, the first with affinity its mode, and the last with affinity the cookie. */
function mergeSettings(users: readonly ParsedIngress[]): Annotations {
  const sticky = users.filter(({ annotations }) => annotations.affinity && !annotations.canary);
  const part = (from: ParsedIngress | undefined, names: RegExp): Annotations =>
    Object.fromEntries(Object.entries(from?.annotations ?? {}).filter(([name]) => names.test(name)));
  return { ...part(users[0], BALANCING), ...part(sticky[0], /^affinity(?:-mode)?$/), ...part(sticky.at(-1), COOKIE) };
}
