import { promiseHooks } from 'node:v8';

/** Indexes into memory that a proxy thread writes and the main thread reads, to find the Filter that blocks it. */
export const RUNNING = 0;
export const LAST_RUN = 1;
export const HEARTBEAT = 2;
export const RUNNING_FILTER_BYTES = 3 * Int32Array.BYTES_PER_ELEMENT;
const HEARTBEAT_INTERVAL = 250;

/**
 * Records the ID of the running Filter in shared memory, which stays readable while the thread is blocked. Zero means
 * the proxy's own code.
 */
export class RunningFilter {
  readonly #state: Int32Array;
  #heartbeat: NodeJS.Timeout | undefined;
  #tracing = false;

  constructor(memory: SharedArrayBuffer) {
    this.#state = new Int32Array(memory);
  }

  run<T>(filterId: number, call: () => T): T {
    // Only this thread writes, and the reader looks for a value that stays for seconds. So this needs no `Atomics`,
    // which would cost more than most hooks do.
    const state = this.#state;
    const outer = state[RUNNING] as number;
    state[RUNNING] = filterId;
    try {
      return call();
    } finally {
      state[RUNNING] = outer;
    }
  }

  /** This Filter is blamed if the thread blocks outside `run`, such as while a module loads or in a timer. */
  recordLastRun(filterId: number): void {
    Atomics.store(this.#state, LAST_RUN, filterId);
  }

  startHeartbeat(): void {
    this.#heartbeat ??= setInterval(() => Atomics.add(this.#state, HEARTBEAT, 1), HEARTBEAT_INTERVAL).unref();
  }

  /**
   * Propagates the Filter's ID across `await`. It slows every promise on the thread, but a request without filters
   * creates none.
   */
  tracePromises(): void {
    if (this.#tracing) return;
    this.#tracing = true;
    const state = this.#state;
    const owners = new WeakMap<Promise<unknown>, number>();
    promiseHooks.createHook({
      init(promise) {
        const filterId = Atomics.load(state, RUNNING);
        if (filterId !== 0) owners.set(promise, filterId);
      },
      before: (promise) => void Atomics.store(state, RUNNING, owners.get(promise) ?? 0),
      after: () => void Atomics.store(state, RUNNING, 0),
    });
  }
}
