import { MAX_PROXY_MESSAGE_BYTES } from '../format/messages.ts';

/** What one replica grants its proxies, and whoever else connects. Times are in milliseconds. */
export const STREAM_LIMITS = {
  /** Connections that have not been authenticated. Beyond this, the oldest is closed. */
  strangers: 512,
  strangersPerAddress: 32,
  connectsPerAddress: { burst: 256, perSecond: 20 },
  /** From accepting a connection to the end of its token's review. */
  helloTimeout: 15_000,
  helloBytes: 16 * 1024,
  reviewsAtOnce: 8,
  reviewsPerSecond: 100,
  /** Between the reviews of an open stream's token, on average. */
  reviewInterval: 60_000,
  streamsPerGateway: 1024,
  /** A proxy has two while it moves to another replica. */
  streamsPerPod: 3,
  /** Each costs a snapshot, or a download of the plugins. */
  connectsPerGateway: { burst: 64, perSecond: 5 },
  messageBytes: MAX_PROXY_MESSAGE_BYTES,
  /** Each read, message and KiB from a proxy costs one token. Its answers to us are free. */
  input: { burst: 500, perSecond: 20 },
  /** For a proxy to read one snapshot or change. */
  sendTimeout: 60_000,
  /** How long a write to the admin API waits for a proxy. */
  ackTimeout: 2_000,
  /** How long the page waits for one. */
  readingTimeout: 900,
  /** A replica passes all its readings on in one answer, which one Gateway's must not delay. */
  readingBytesPerGateway: 4 * 1024 * 1024,
};

export type StreamLimits = typeof STREAM_LIMITS;

export interface Rate {
  burst: number;
  perSecond: number;
}

export class TokenBucket {
  #tokens: number;
  #at = performance.now();

  constructor(private readonly rate: Rate) {
    this.#tokens = rate.burst;
  }

  get full(): boolean {
    return this.#refill() >= this.rate.burst;
  }

  take(): boolean {
    if (this.#refill() < 1) return false;
    this.#tokens--;
    return true;
  }

  /** Goes into debt if it must, and returns the milliseconds until that is paid. */
  spend(tokens: number): number {
    this.#tokens = this.#refill() - tokens;
    return Math.max(0, (-this.#tokens / this.rate.perSecond) * 1000);
  }

  #refill(): number {
    const now = performance.now();
    this.#tokens = Math.min(this.rate.burst, this.#tokens + ((now - this.#at) / 1000) * this.rate.perSecond);
    this.#at = now;
    return this.#tokens;
  }
}

const SWEEP_INTERVAL_MS = 10_000;

/** A token bucket for each key. Full ones are forgotten. */
export class KeyedRateLimit {
  readonly #buckets = new Map<string, TokenBucket>();
  #sweptAt = performance.now();

  constructor(private readonly rate: Rate) {}

  take(key: string): boolean {
    if (performance.now() - this.#sweptAt > SWEEP_INTERVAL_MS) {
      this.#sweptAt = performance.now();
      for (const [other, bucket] of this.#buckets) if (bucket.full) this.#buckets.delete(other);
    }
    const bucket = this.#buckets.get(key) ?? new TokenBucket(this.rate);
    this.#buckets.set(key, bucket);
    return bucket.take();
  }
}
