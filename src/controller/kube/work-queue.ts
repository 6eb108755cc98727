import { backoffMs } from './delays.ts';
import { isOutage, retryAfterMs } from './errors.ts';

export interface WorkQueueOptions {
  concurrency: number;
  /** Must read the newest state itself: a key that is added many times while it waits is worked on once. */
  work(key: string): Promise<void>;
  /** Called on each failure, with the key's count of consecutive failures. The key is then retried. */
  failed(key: string, error: unknown, failures: number): void;
  /** Such keys go ahead of all others. */
  urgent?(key: string): boolean;
  /** Owners are served round-robin, so that one with thousands of keys does not delay the others. */
  ownerOf?(key: string): string | undefined;
}

const MAX_KEY_BACKOFF_MS = 60_000;
const MAX_OUTAGE_BACKOFF_MS = 5000;

/** Keys that need calls to the API server. No key is worked on twice at once, and a failing key delays no other. */
export class WorkQueue {
  readonly #urgent = new RoundRobinQueue();
  readonly #ordinary = new RoundRobinQueue();
  readonly #running = new Map<string, Promise<void>>();
  readonly #again = new Set<string>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #failures = new Map<string, number>();
  #outages = 0;
  #pause: NodeJS.Timeout | undefined;
  #scheduled = false;
  #stopped = false;

  constructor(private readonly options: WorkQueueOptions) {}

  add(key: string): void {
    if (this.#stopped) return;
    clearTimeout(this.#timers.get(key));
    this.#timers.delete(key);
    if (this.#running.has(key)) this.#again.add(key);
    else (this.options.urgent?.(key) ? this.#urgent : this.#ordinary).add(key, this.options.ownerOf?.(key));
    // Work starts once the caller has finished its own changes.
    if (!this.#scheduled) queueMicrotask(() => this.#fill());
    this.#scheduled = true;
  }

  addAfter(key: string, ms: number): void {
    if (this.#stopped) return;
    clearTimeout(this.#timers.get(key));
    const timer = setTimeout(() => this.add(key), ms);
    this.#timers.set(key, timer);
  }

  /** Resolves when the work that had begun has ended. */
  async stop(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#pause);
    for (const timer of this.#timers.values()) clearTimeout(timer);
    await Promise.all(this.#running.values());
  }

  #fill(): void {
    this.#scheduled = false;
    while (!this.#stopped && !this.#pause && this.#running.size < this.options.concurrency) {
      const key = this.#urgent.take() ?? this.#ordinary.take();
      if (key === undefined) return;
      // A key may have been in both queues.
      if (this.#running.has(key)) this.#again.add(key);
      else this.#running.set(key, this.#run(key));
    }
  }

  async #run(key: string): Promise<void> {
    await Promise.resolve(key)
      .then(this.options.work)
      .then(
        () => this.#succeeded(key),
        (error) => this.#failed(key, error),
      );
    this.#running.delete(key);
    if (this.#again.delete(key)) this.add(key);
    this.#fill();
  }

  #succeeded(key: string): void {
    this.#failures.delete(key);
    this.#outages = 0;
  }

  #failed(key: string, error: unknown): void {
    if (this.#stopped) return;
    const failures = (this.#failures.get(key) ?? 0) + 1;
    this.#failures.set(key, failures);
    this.options.failed(key, error, failures);
    const outage = isOutage(error);
    this.addAfter(key, retryAfterMs(error) + backoffMs(failures, outage ? MAX_OUTAGE_BACKOFF_MS : MAX_KEY_BACKOFF_MS));
    if (outage) this.#pause ??= this.#pauseFor(retryAfterMs(error) + backoffMs(++this.#outages, MAX_OUTAGE_BACKOFF_MS));
  }

  #pauseFor(ms: number): NodeJS.Timeout {
    return setTimeout(() => {
      this.#pause = undefined;
      this.#fill();
    }, ms);
  }
}

/** A queue of unique keys: round-robin between owners, and first in, first out for each owner. */
class RoundRobinQueue {
  /** In the order of their turns. None is empty. */
  readonly #byOwner = new Map<string, Set<string>>();

  add(key: string, owner = ''): void {
    this.#byOwner.set(owner, (this.#byOwner.get(owner) ?? new Set<string>()).add(key));
  }

  take(): string | undefined {
    const [next] = this.#byOwner;
    if (!next) return undefined;
    const [owner, keys] = next;
    const [key = ''] = keys;
    keys.delete(key);
    this.#byOwner.delete(owner);
    if (keys.size > 0) this.#byOwner.set(owner, keys);
    return key;
  }
}
