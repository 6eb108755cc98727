import type { Logger } from '../../base/telemetry/logger.ts';
import { MemoryBudget } from '../memory/budget.ts';
import { MemoryUsage } from '../memory/usage.ts';
import type { Limits } from '../settings/limits.ts';
import type { ProxySettings } from '../settings/settings.ts';
import { AcceptPriority } from './accept-priority.ts';
import { createLookup, type Lookup } from './dns.ts';
import { SystemTrust } from './system-trust.ts';
import { UNWATCHED, Watchdog } from './watchdog.ts';
import { BufferPool } from './write-buffer.ts';

/** A read's bytes stay in memory if their receiver is stalled, so backends are read in three sizes. */
const BACKEND_BUFFER_BYTES = { small: 16 * 1024, medium: 64 * 1024, large: 256 * 1024 };
/** Smaller, because one read may hold a great many requests, and because it counts against the retry buffer. */
const CLIENT_BUFFER_BYTES = 64 * 1024;

type NetworkSettings = Pick<ProxySettings, 'limits' | 'allowLocal' | 'reserved'>;

/** One thread's part of the memory budget, and the memory of its `MemoryUsage`. */
export interface MemoryShare {
  bytes: number;
  usage: SharedArrayBuffer | undefined;
}

/** What all connections of one thread share: limits, a timer, a memory budget, buffers and a write batch. */
export class Network {
  readonly limits: Readonly<Limits>;
  readonly systemTrust: SystemTrust;
  readonly watchdog = new Watchdog();
  readonly acceptPriority = new AcceptPriority();
  readonly memory: MemoryBudget;
  readonly #backendBuffer = Buffer.allocUnsafeSlow(BACKEND_BUFFER_BYTES.large);
  readonly readBuffers = {
    client: Buffer.allocUnsafeSlow(CLIENT_BUFFER_BYTES),
    small: this.#backendBuffer.subarray(0, BACKEND_BUFFER_BYTES.small),
    medium: this.#backendBuffer.subarray(0, BACKEND_BUFFER_BYTES.medium),
    large: this.#backendBuffer,
  };
  readonly writeBuffers = new BufferPool();
  #batch: { flushBatched(): void }[] = [];
  readonly #flushBatch = (): void => {
    const batch = this.#batch;
    this.#batch = [];
    for (const channel of batch) channel.flushBatched();
  };

  constructor(
    readonly settings: NetworkSettings,
    readonly log: Logger,
    share: MemoryShare = { bytes: settings.limits.memoryBytes, usage: undefined },
    /** For the calls that filters make. Backends' names are resolved on the main thread. */
    readonly lookup: Lookup = createLookup(),
  ) {
    this.limits = settings.limits;
    this.memory = new MemoryBudget(share.bytes, new MemoryUsage(share.usage), this.watchdog, log);
    this.watchdog.watch({ deadline: 0, slot: UNWATCHED, onDeadline: () => this.memory.sweep() });
    this.systemTrust = new SystemTrust(log);
  }

  /** Flushes `channel` once every ready socket has been read. Batched writes wake their readers once, not each time. */
  batch(channel: { flushBatched(): void }): void {
    if (this.#batch.push(channel) === 1) setImmediate(this.#flushBatch);
  }

  close(): void {
    this.watchdog.stop();
  }
}
