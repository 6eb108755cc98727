import type { Collection, ErrorHandler } from './collection.ts';
import {
  Derived,
  type Fetch,
  type Outputs,
  type Stage,
  type StageHost,
  type StageOptions,
  type Transform,
} from './derived.ts';
import { Throttle } from './throttle.ts';

/**
 * Keeps derived collections in step with their sources, running only the transforms whose reads changed.
 * A transform may read sources and collections that were derived before its own.
 * A transform that throws is reported to `onError` and keeps its last outputs. See also `StageOptions.fallback`.
 */
export class Graph {
  /** How many transforms have run: the measure of what a change costs. */
  transforms = 0;
  readonly #stages: Stage[] = [];
  readonly #settledListeners: (() => void)[] = [];
  readonly #host: StageHost;
  #started = false;
  #scheduled: NodeJS.Immediate | undefined;
  #holds = 0;
  #startTimer: (() => () => unknown) | undefined;

  constructor(onError: ErrorHandler) {
    this.#host = { schedule: () => this.schedule(), ran: () => this.transforms++, failed: onError };
  }

  /** Has `onError` told when an index or a projection of one of these sources throws. Derived collections need no call. */
  adopt(sources: readonly Pick<Collection<unknown>, 'onError'>[]): void {
    for (const source of sources) source.onError = this.#host.failed;
  }

  /** At most one output for each input, under the input's key. */
  derive<I, O>(
    name: string,
    input: Collection<I>,
    transform: (input: I, fetch: Fetch, key: string) => O | undefined,
    { ownerOf, fallback }: StageOptions<I, O | undefined> = {},
  ): Collection<O> {
    return this.deriveMany(name, input, underInputKey(transform), {
      ownerOf,
      fallback: fallback && underInputKey(fallback),
    });
  }

  deriveMany<I, O>(
    name: string,
    input: Collection<I>,
    transform: Transform<I, O>,
    options: StageOptions<I, Outputs<O>> = {},
  ): Collection<O> {
    const derived = new Derived(name, input, transform, this.#host, options);
    this.#stages.push(derived);
    return derived;
  }

  /** Called after each flush, when all collections agree with each other. This is the time to read feeds. */
  onSettled(listener: () => void): void {
    this.#settledListeners.push(listener);
  }

  /** Whether the `onSettled` listeners have seen every change of the sources, but for those that are throttled. */
  get settled(): boolean {
    return this.#holds === 0 && !this.#scheduled;
  }

  /** `start` is called when a flush has stages to run, and what it returns when they have run. */
  timeRuns(start: () => () => unknown): void {
    this.#startTimer = start;
  }

  /** From now on, a change is flushed on the next turn of the event loop. Call it once the sources are complete. */
  start(): void {
    this.#started = true;
    this.flush();
  }

  /** From now on, an owner's slow transforms are spread over many flushes. Each keeps its last outputs until it runs. */
  enableThrottling(): void {
    this.#host.throttle ??= new Throttle();
  }

  /** Whether some of an owner's transforms are waiting for the throttle. */
  isThrottled(owner: string): boolean {
    return this.#host.throttle?.isWaiting(owner) ?? false;
  }

  stop(): void {
    this.#started = false;
    this.#unschedule();
  }

  /**
   * Keeps results from the `onSettled` listeners until the returned function is called, once. A source that loads
   * on demand holds the graph while it loads, so that nobody acts on an object that only looks missing.
   */
  hold(): () => void {
    this.#holds++;
    return () => {
      this.#holds--;
      this.schedule();
    };
  }

  /** Asks for a flush on the next turn of the event loop, as any change does. */
  schedule(): void {
    if (this.#started) this.#scheduled ??= setImmediate(() => this.flush());
  }

  flush(): void {
    const stopTimer = this.#firstDirty() && this.#startTimer?.();
    for (let stage = this.#firstDirty(); stage; stage = this.#firstDirty()) stage.run();
    stopTimer?.();
    this.#unschedule();
    if (this.#holds === 0) for (const listener of this.#settledListeners) listener();
  }

  #firstDirty(): Stage | undefined {
    return this.#stages.find((stage) => stage.dirty);
  }

  #unschedule(): void {
    clearImmediate(this.#scheduled);
    this.#scheduled = undefined;
  }
}

function underInputKey<I, O>(transform: (input: I, fetch: Fetch, key: string) => O | undefined): Transform<I, O> {
  return (input, fetch, key) => {
    const output = transform(input, fetch, key);
    return output === undefined ? [] : [[key, output]];
  };
}
