import type { Logger } from '../../base/telemetry/logger.ts';
import type { Limits } from '../settings/limits.ts';
import type { ProxySettings } from '../settings/settings.ts';
import { Watchdog } from './watchdog.ts';

const BACKEND_BUFFER_BYTES = 256 * 1024;
/** Smaller, because one read may hold a great many requests, and because it counts against the retry buffer. */
const CLIENT_BUFFER_BYTES = 64 * 1024;

type NetworkSettings = Pick<ProxySettings, 'limits' | 'allowLocal' | 'reserved'>;

/** What all connections of one thread share: their limits, their timer, their read buffers and their write batch. */
export class Network {
  readonly limits: Readonly<Limits>;
  readonly watchdog = new Watchdog();
  readonly readBuffers = {
    client: Buffer.allocUnsafeSlow(CLIENT_BUFFER_BYTES),
    backend: Buffer.allocUnsafeSlow(BACKEND_BUFFER_BYTES),
  };
  #batch: { flushBatched(): void }[] = [];
  readonly #flushBatch = (): void => {
    const batch = this.#batch;
    this.#batch = [];
    for (const channel of batch) channel.flushBatched();
  };

  constructor(
    readonly settings: NetworkSettings,
    readonly log: Logger,
  ) {
    this.limits = settings.limits;
  }

  /** Flushes `channel` once every ready socket has been read. Batched writes wake their readers once, not each time. */
  batch(channel: { flushBatched(): void }): void {
    if (this.#batch.push(channel) === 1) setImmediate(this.#flushBatch);
  }

  close(): void {
    this.watchdog.stop();
  }
}
