import { equal } from './equal.ts';
import { type DemandListener, Readers } from './readers.ts';

/** A key and its new value, which is `undefined` if the key is gone. */
export type Change<T> = readonly [key: string, value: T | undefined];

type Observer<T> = (key: string, before: T | undefined, after: T | undefined) => void;

export type ErrorHandler = (error: unknown, stage: string, key: string) => void;

/** Plain, immutable values by key. Writing a value equal to the current one does not count as a change. */
export class Collection<T> {
  /** Only for `Fetch`. */
  readonly readers = new Readers();
  /** Gets the exceptions of the indexes and projections that are built on it. See `Graph.adopt`. */
  onError: ErrorHandler = (error) => {
    throw error;
  };
  readonly #items = new Map<string, T>();
  readonly #observers: Observer<T>[] = [];

  get size(): number {
    return this.#items.size;
  }

  /** Reads without recording a dependency. Inside a transform, use `fetch.get`. */
  peek(key: string): T | undefined {
    return this.#items.get(key);
  }

  entries(): IterableIterator<[string, T]> {
    return this.#items.entries();
  }

  /** Calls `observer` for each present item now, and then for each change as it is made. */
  observe(observer: Observer<T>): void {
    for (const [key, value] of this.#items) observer(key, undefined, value);
    this.#observers.push(observer);
  }

  /** Returns a function that gives the net changes since its last call. The first call gives every item. */
  feed(): () => Change<T>[] {
    const seen = new Map<string, T | undefined>();
    this.observe((key, before) => {
      if (!seen.has(key)) seen.set(key, before);
    });
    return () => {
      const changes: Change<T>[] = [];
      for (const [key, before] of seen) {
        const value = this.#items.get(key);
        if (!equal(before, value)) changes.push([key, value]);
      }
      seen.clear();
      return changes;
    };
  }

  protected write(key: string, value: T | undefined): void {
    const before = this.#items.get(key);
    if (equal(before, value)) return;
    if (value === undefined) this.#items.delete(key);
    else this.#items.set(key, value);
    this.readers.wake(key);
    for (const observer of this.#observers) observer(key, before, value);
  }
}

/** A collection that is written from outside the graph. */
export class Source<T> extends Collection<T> {
  set(key: string, value: T): void {
    this.write(key, value);
  }

  delete(key: string): void {
    this.write(key, undefined);
  }

  /** Lets the writer load only the keys that some transform asks for. See also `Graph.hold`. */
  onDemand(listener: DemandListener): void {
    this.readers.demand = listener;
  }
}

/** One source for each property of `M`. */
export type Sources<M> = { readonly [K in keyof M]: Source<M[K]> };

export function createSources<M>(names: readonly (keyof M)[]): Sources<M> {
  return Object.fromEntries(names.map((name) => [name, new Source()])) as Sources<M>;
}

/** The items of several collections as one. No two of them may hold the same key. */
export class Merged<T> extends Collection<T> {
  constructor(parts: readonly Pick<Collection<T>, 'observe' | 'onError'>[]) {
    super();
    this.onError = (...report) => parts[0]?.onError(...report);
    for (const part of parts) part.observe((key, _before, after) => this.write(key, after));
  }
}

/**
 * One part of each item of another collection. `pick` reads nothing else, so it needs no dependency tracking.
 * If it throws, the item keeps its last value.
 */
export class Projected<I, O> extends Collection<O> {
  constructor(input: Collection<I>, pick: (item: I) => O | undefined) {
    super();
    this.onError = (...report) => input.onError(...report);
    input.observe((key, _before, after) => {
      let value = this.peek(key);
      try {
        value = after === undefined ? undefined : pick(after);
      } catch (error) {
        this.onError(error, 'projection', key);
      }
      this.write(key, value);
    });
  }
}

/** The keys that any of several collections holds, each as its own value. */
export class KeyUnion extends Collection<string> {
  constructor(parts: readonly Pick<Collection<unknown>, 'observe' | 'onError' | 'peek'>[]) {
    super();
    this.onError = (...report) => parts[0]?.onError(...report);
    const update = (key: string) =>
      this.write(key, parts.some((part) => part.peek(key) !== undefined) ? key : undefined);
    for (const part of parts) part.observe(update);
  }
}
