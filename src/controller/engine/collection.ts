import { equal } from './equal.ts';
import { type DemandListener, Readers } from './readers.ts';

/** A key and its new value, which is `undefined` if the key is gone. */
export type Change<T> = readonly [key: string, value: T | undefined];

type Observer<T> = (key: string, before: T | undefined, after: T | undefined) => void;

/** Plain, immutable values by key. Writing a value equal to the one held is no change and wakes nobody. */
export class Collection<T> {
  /** For `Fetch` alone. */
  readonly readers = new Readers();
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

  /** Returns a function that gives the net changes since it was last called; at first, everything present. */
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
