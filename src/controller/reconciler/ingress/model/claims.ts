// Where several Ingresses want the same host, name, path or backend.
import type { Collection } from '../../../engine/collection.ts';
import { Index } from '../../../engine/collection-index.ts';
import type { Fetch } from '../../../engine/derived.ts';
import { compareIngresses, type ParsedIngress, type PathEntry, type ServedName } from './parse-ingress.ts';

export interface PathClaim {
  ingress: ParsedIngress;
  entry: PathEntry;
}

/** A canary makes no host or path of its own. */
export class Claims {
  readonly #byHost: Index<ParsedIngress>;
  readonly #byExtraName: Index<ParsedIngress>;
  readonly #byPath: Index<ParsedIngress>;
  /** A cache, since each of an Ingress's paths asks for its rivals. */
  readonly #entries = new WeakMap<ParsedIngress, Map<string, PathEntry[]>>();

  constructor(
    ingresses: Collection<ParsedIngress>,
    private readonly hostOwnership = false,
  ) {
    const indexBy = (keysOf: (ingress: ParsedIngress) => string[]) =>
      new Index(ingresses, (ingress) => (ingress.annotations.canary ? [] : keysOf(ingress)));
    this.#byHost = indexBy(({ names }) => names.flatMap(({ role, name }) => (role === 'host' ? hostKey(name) : [])));
    this.#byExtraName = indexBy(({ names }) => names.flatMap(({ role, name }) => (role === 'host' ? [] : name)));
    this.#byPath = indexBy(({ paths }) => paths.map(({ host, path }) => `${host} ${path}`));
  }

  /** A `hostKey` for each host that has an Ingress. */
  get hosts(): Collection<string> {
    return this.#byHost.keys;
  }

  isHost(fetch: Fetch, hostname: string): boolean {
    return fetch.count(this.#byHost, hostKey(hostname)) > 0;
  }

  /** From the first. */
  ofHost(fetch: Fetch, hostname: string): ParsedIngress[] {
    return fetch.lookup(this.#byHost, hostKey(hostname)).sort(compareIngresses);
  }

  /** If hosts have owners, the namespace of the first Ingress that has the name, even as an alias or a `www.` twin. */
  ownerOf(fetch: Fetch, name: string): string | undefined {
    if (!this.hostOwnership) return undefined;
    const all = [...this.ofHost(fetch, name), ...fetch.lookup(this.#byExtraName, name)];
    return all.sort(compareIngresses)[0]?.metadata.namespace;
  }

  /** Who gets an alias or a `www.` twin: nobody if it is a host itself, and otherwise the first whose wish counts on its host. */
  ofExtraName(fetch: Fetch, name: string): ServedName | undefined {
    if (this.#members(fetch, name).length > 0) return undefined;
    const owner = this.ownerOf(fetch, name);
    for (const { key, metadata, names } of fetch.lookup(this.#byExtraName, name).sort(compareIngresses)) {
      if (owner !== undefined && metadata.namespace !== owner) continue;
      const decides = ({ role, host }: ServedName): boolean =>
        role !== 'alias' || this.#members(fetch, host).find((it) => it.annotations['server-alias'])?.key === key;
      const wanted = names.find((it) => it.name === name && decides(it));
      if (wanted) return wanted;
    }
    return undefined;
  }

  #members(fetch: Fetch, hostname: string): ParsedIngress[] {
    const owner = this.ownerOf(fetch, hostname);
    return this.ofHost(fetch, hostname).filter(({ metadata }) => owner === undefined || metadata.namespace === owner);
  }

  /** The winners: at most one Exact and one Prefix, the first before the other. `owner` is the host's namespace, if it has one. */
  ofPath(fetch: Fetch, host: string, path: string, owner: string | undefined): PathClaim[] {
    const all = fetch
      .lookup(this.#byPath, `${host} ${path}`)
      .filter(({ metadata }) => owner === undefined || metadata.namespace === owner)
      .sort(compareIngresses)
      .flatMap((ingress) =>
        (this.#entriesOf(ingress).get(`${host} ${path}`) ?? []).map((entry) => ({ ingress, entry })),
      );
    return all.filter((claim) => all.find(({ entry }) => entry.exact === claim.entry.exact) === claim);
  }

  /** By host and path, the first of each type. */
  #entriesOf(ingress: ParsedIngress): Map<string, PathEntry[]> {
    const known = this.#entries.get(ingress);
    if (known) return known;
    const entries = new Map<string, PathEntry[]>();
    for (const entry of ingress.paths) {
      const key = `${entry.host} ${entry.path}`;
      const earlier = entries.get(key) ?? [];
      if (earlier.every(({ exact }) => exact !== entry.exact)) entries.set(key, [...earlier, entry]);
    }
    this.#entries.set(ingress, entries);
    return entries;
  }
}

/** Never empty, so that the rules without a host have a key too. */
export function hostKey(hostname: string): string {
  return `host ${hostname}`;
}

export function hostnameOfKey(key: string): string {
  return key.slice(hostKey('').length);
}
