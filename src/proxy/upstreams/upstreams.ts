import { isAnyHostKey, upstreamKeyForHost, withoutVariant } from '../../table/keys.ts';
import type { Listener } from '../../table/listener.ts';
import type { Upstream } from '../../table/upstream.ts';
import type { Network } from '../network/network.ts';
import { RequestSlots } from './request-slots.ts';
import { LiveUpstream } from './upstream.ts';

interface UpstreamEntry {
  live: LiveUpstream;
  inTable: boolean;
  refCount: number;
}

/** Reference-counted upstreams by key. Each lives while the table or a route has it, so either may arrive first. */
export class Upstreams {
  readonly #entries = new Map<string, UpstreamEntry>();
  /** By `withoutVariant`. */
  readonly #slots = new Map<string, { slots: RequestSlots; users: number }>();
  /** The certificates that Gateways present to backends. */
  #identities: ReadonlySet<string> = new Set();

  constructor(
    private readonly network: Network,
    private readonly thread: number,
  ) {}

  set(key: string, upstream: Upstream | undefined): void {
    const entry = this.#entry(key);
    entry.live.update(upstream);
    entry.inTable = upstream !== undefined;
    this.#removeIfUnused(key, entry);
  }

  acquire(key: string): LiveUpstream {
    const entry = this.#entry(key);
    entry.refCount++;
    return entry.live;
  }

  release(key: string): void {
    const entry = this.#entry(key);
    entry.refCount--;
    this.#removeIfUnused(key, entry);
  }

  /** Drops the TLS contexts and the connections of every client certificate that none of `listeners` has. */
  keepIdentitiesOf(listeners: readonly Listener[]): void {
    const previous = this.#identities;
    const kept = new Set(
      listeners.flatMap(({ backendIdentity: pair }) => (typeof pair === 'object' ? pair.certificate : [])),
    );
    this.#identities = kept;
    if ([...previous].every((certificate) => kept.has(certificate))) return;
    for (const { live } of this.#entries.values()) live.keepIdentities(kept);
    this.network.systemTrust.keepIdentities(kept);
  }

  ejections(): [upstream: string, address: string][] {
    const found: [string, string][] = [];
    for (const [key, { live }] of this.#entries) {
      for (const { ejected, address } of live.endpoints) if (ejected) found.push([key, address]);
    }
    return found;
  }

  close(): void {
    for (const { live } of this.#entries.values()) live.update(undefined);
  }

  #entry(key: string): UpstreamEntry {
    const entry = this.#entries.get(key) ?? { live: this.#create(key), inTable: false, refCount: 0 };
    this.#entries.set(key, entry);
    return entry;
  }

  #create(key: string): LiveUpstream {
    const common = withoutVariant(key);
    const shared = this.#slots.get(common) ?? { slots: new RequestSlots(this.thread), users: 0 };
    shared.users++;
    this.#slots.set(common, shared);
    if (!isAnyHostKey(key)) return new LiveUpstream(key, this.network, this.thread, shared.slots, undefined);
    return new LiveUpstream(key, this.network, this.thread, shared.slots, (host) => {
      const entry = this.#entries.get(upstreamKeyForHost(key, host));
      return entry?.inTable ? entry.live : undefined;
    });
  }

  #removeIfUnused(key: string, { inTable, refCount }: UpstreamEntry): void {
    if (inTable || refCount !== 0) return;
    this.#entries.delete(key);
    const common = withoutVariant(key);
    const shared = this.#slots.get(common);
    if (shared && --shared.users === 0) this.#slots.delete(common);
  }
}
