import { promiseHooks } from 'node:v8';

/** The cells that a proxy thread writes and the main thread reads, to learn which Filter keeps the thread from running. */
export const RUNNING = 0;
export const LAST = 1;
export const BEAT = 2;
export const RUNNING_FILTER_BYTES = 3 * Int32Array.BYTES_PER_ELEMENT;
const BEAT_INTERVAL = 250;

/** Shows whose code is running, in memory that can be read while the thread is blocked. Zero is the proxy's own. */
export class RunningFilter {
  readonly #cells: Int32Array;
  #beat: NodeJS.Timeout | undefined;
  #tracing = false;

  constructor(memory: SharedArrayBuffer) {
    this.#cells = new Int32Array(memory);
  }

  run<T>(filterId: number, call: () => T): T {
    const outer = Atomics.exchange(this.#cells, RUNNING, filterId);
    try {
      return call();
    } finally {
      Atomics.store(this.#cells, RUNNING, outer);
    }
  }

  /** Names the suspect, should the thread block where no filterId reaches: while a module loads, or in a timer. */
  suspect(filterId: number): void {
    Atomics.store(this.#cells, LAST, filterId);
  }

  startBeating(): void {
    this.#beat ??= setInterval(() => Atomics.add(this.#cells, BEAT, 1), BEAT_INTERVAL).unref();
  }

  /** Carries a filterId across `await`. That taxes every promise of the thread; a request without filters makes none. */
  tracePromises(): void {
    if (this.#tracing) return;
    this.#tracing = true;
    const cells = this.#cells;
    const owners = new WeakMap<Promise<unknown>, number>();
    promiseHooks.createHook({
      init(promise) {
        const filterId = Atomics.load(cells, RUNNING);
        if (filterId !== 0) owners.set(promise, filterId);
      },
      before: (promise) => void Atomics.store(cells, RUNNING, owners.get(promise) ?? 0),
      after: () => void Atomics.store(cells, RUNNING, 0),
    });
  }
}
