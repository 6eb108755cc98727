import type { Logger } from '../../../base/telemetry/logger.ts';
import { applySection, INVALID_UPSTREAM } from '../../../table/apply.ts';
import type { TableChanges } from '../../../table/table.ts';
import type { Upstream } from '../../../table/upstream.ts';
import { createLookup, type Lookup } from '../../network/dns.ts';
import type { ReservedSocket } from '../../settings/settings.ts';
import { MonitoredUpstream, type MonitorScope } from './monitored-upstream.ts';
import { WatchedName } from './watched-name.ts';

export interface MonitorOptions {
  /** The proxy. It must take changes in the order of the calls. */
  apply(changes: TableChanges): Promise<void>;
  /** Whether endpoints may be loopback or link-local addresses. */
  allowLocal: boolean;
  reserved?: ReservedSocket;
  log: Logger;
  lookup?: Lookup;
}

/** The time between the first checks of two new servers. */
const STAGGER_MS = 2;

/**
 * Stands between the table and the proxy threads, once in a replica. It turns names into addresses, leaves out those
 * that are prohibited, and marks those that fail their checks. A slow name delays no upstream but its own.
 */
export class UpstreamMonitor {
  /** When an active check last ended. */
  lastCheckTime: Date | undefined;
  readonly #upstreams = new Map<string, MonitoredUpstream>();
  readonly #names = new Map<string, { name: WatchedName; users: Set<MonitoredUpstream> }>();
  readonly #dirty = new Set<MonitoredUpstream>();
  readonly #scope: MonitorScope;
  readonly #lookup: Lookup;
  /** The last change that the proxy was given. */
  #sent: Promise<void> = Promise.resolve();
  #newProbes = 0;
  #stopped = false;

  constructor(private readonly options: MonitorOptions) {
    this.#lookup = options.lookup ?? createLookup();
    this.#scope = {
      allowLocal: options.allowLocal,
      reserved: options.reserved,
      log: options.log,
      hold: (name, user) => this.#hold(name, user),
      release: (name, user) => this.#release(name, user),
      stagger: (interval) => (this.#newProbes++ * STAGGER_MS) % interval,
      onChecked: (upstream, changed) => {
        this.lastCheckTime = new Date();
        if (changed) this.#touch(upstream);
      },
    };
  }

  /** Whether checks are being made on time. */
  get alive(): boolean {
    return !this.#stopped && ![...this.#upstreams.values()].some((upstream) => upstream.overdue);
  }

  upstreams(): IterableIterator<MonitoredUpstream> {
    return this.#upstreams.values();
  }

  /** Resolves when the changes are live, with the addresses of their names. */
  async apply(changes: TableChanges): Promise<void> {
    const lookups: Promise<void>[] = [];
    const removed: [string, undefined][] = [];
    applySection(changes, 'upstreams', this.options.log, (key, declared) => {
      const upstream = this.#upstreams.get(key) ?? new MonitoredUpstream(key, this.#scope);
      if (declared) {
        this.#upstreams.set(key, upstream);
        this.#dirty.add(upstream);
        for (const lookup of upstream.declare(declared)) lookups.push(lookup);
      } else {
        upstream.stop();
        this.#upstreams.delete(key);
        this.#dirty.delete(upstream);
        removed.push([key, undefined]);
      }
    });
    this.#sent = this.options.apply({ ...changes, upstreams: [...removed, ...this.#takeDirty()] });
    await Promise.all([this.#sent, ...lookups]);
    if (lookups.length > 0) await this.#flush();
  }

  stop(): void {
    this.#stopped = true;
    for (const upstream of this.#upstreams.values()) upstream.stop();
    this.#upstreams.clear();
    this.#dirty.clear();
  }

  #takeDirty(): [string, Upstream][] {
    this.#newProbes = 0;
    const changes: [string, Upstream][] = [];
    for (const upstream of this.#dirty) {
      const published = this.#publish(upstream);
      if (published) changes.push([upstream.key, published]);
    }
    this.#dirty.clear();
    return changes;
  }

  #publish(upstream: MonitoredUpstream): Upstream | undefined {
    try {
      return upstream.publish();
    } catch (err) {
      this.options.log.error({ err, upstream: upstream.key }, 'could not update endpoints');
      upstream.declare(INVALID_UPSTREAM);
      return upstream.publish();
    }
  }

  #flush(): Promise<void> {
    const upstreams = this.#takeDirty();
    if (upstreams.length > 0) this.#sent = this.options.apply({ upstreams });
    return this.#sent;
  }

  #touch(upstream: MonitoredUpstream): void {
    if (this.#dirty.size === 0) {
      setImmediate(() => this.#flush().catch((err) => this.options.log.error({ err }, 'could not update endpoints')));
    }
    this.#dirty.add(upstream);
  }

  #hold(host: string, user: MonitoredUpstream): WatchedName {
    let held = this.#names.get(host);
    if (!held) {
      const users = new Set<MonitoredUpstream>();
      const onChange = (): void => {
        for (const upstream of users) this.#touch(upstream);
      };
      held = { name: new WatchedName(host, this.#lookup, onChange, this.options.log), users };
      this.#names.set(host, held);
    }
    held.users.add(user);
    return held.name;
  }

  #release(host: string, user: MonitoredUpstream): void {
    const held = this.#names.get(host);
    held?.users.delete(user);
    if (held?.users.size !== 0) return;
    held.name.stop();
    this.#names.delete(host);
  }
}
