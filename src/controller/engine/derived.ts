import { Collection } from './collection.ts';
import type { Index } from './collection-index.ts';
import type { Reader, Readers, Subscription } from './readers.ts';
import type { Turns } from './turns.ts';

/** A transform's only way to read. Each read is recorded, so the transform runs again when its answer changes. */
export interface Fetch {
  get<T>(collection: Collection<T>, key: string): T | undefined;
  lookup<T>(index: Index<T>, key: string): T[];
  /** Costs the same for any number of members, and ignores edits to them. */
  count<T>(index: Index<T>, key: string): number;
}

/** Gives the outputs of one input. No two inputs may give the same output key. */
export type Transform<I, O> = (input: I, fetch: Fetch, key: string) => Iterable<readonly [string, O]>;

/** What the graph needs of a derived collection, and what that needs of the graph. */
export interface Stage {
  readonly dirty: boolean;
  run(): void;
}

export interface StageHost {
  turns?: Turns;
  schedule(): void;
  ran(): void;
  failed(error: unknown, stage: string, key: string): void;
}

/** The transform of one input: what it read and what it wrote last time. */
class Task implements Reader, Fetch {
  outputs: string[] = [];
  #reads: Subscription[] = [];

  constructor(
    private readonly key: string,
    private readonly mark: (key: string) => void,
  ) {}

  wake(): void {
    this.mark(this.key);
  }

  get<T>(collection: Collection<T>, key: string): T | undefined {
    this.#read(collection.readers, key);
    return collection.peek(key);
  }

  lookup<T>(index: Index<T>, key: string): T[] {
    this.#read(index.memberReaders, key);
    return index.peek(key);
  }

  count<T>(index: Index<T>, key: string): number {
    this.#read(index.countReaders, key);
    return index.peekCount(key);
  }

  /** Stale reads are dropped after the new ones are made, so that a key that is read again is never released. */
  record(body: () => void): void {
    const previous = this.#reads;
    this.#reads = [];
    body();
    const current = new Set(this.#reads);
    this.#reads = [...current];
    for (const subscription of previous) if (!current.has(subscription)) subscription.leave(this);
  }

  #read(readers: Readers, key: string): void {
    this.#reads.push(readers.join(key, this));
  }
}

export class Derived<I, O> extends Collection<O> implements Stage {
  readonly #tasks = new Map<string, Task>();
  readonly #marked = new Set<string>();
  readonly #mark = (key: string): void => {
    this.#marked.add(key);
    this.host.schedule();
  };

  constructor(
    private readonly name: string,
    private readonly input: Collection<I>,
    private readonly transform: Transform<I, O>,
    private readonly host: StageHost,
    private readonly ownerOf?: (input: I) => string,
  ) {
    super();
    input.observe(this.#mark);
  }

  get dirty(): boolean {
    return this.#marked.size > 0;
  }

  run(): void {
    // An output key may move from one input to another, so deletions wait until every input has had its turn.
    const dropped = new Set<string>();
    const written = new Set<string>();
    for (const key of this.#marked) {
      this.#marked.delete(key);
      const input = this.input.peek(key);
      const { turns } = this.host;
      // A deletion never waits.
      if (turns && this.ownerOf && input !== undefined) {
        turns.take(
          this.ownerOf(input),
          () => this.#runTask(key, input, dropped, written),
          () => this.#mark(key),
        );
      } else {
        this.#runTask(key, input, dropped, written);
      }
    }
    for (const key of dropped) if (!written.has(key)) this.write(key, undefined);
  }

  #runTask(key: string, input: I | undefined, dropped: Set<string>, written: Set<string>): void {
    const task = this.#tasks.get(key) ?? new Task(key, this.#mark);
    let outputs: (readonly [string, O])[] = [];
    task.record(() => {
      if (input !== undefined) outputs = this.#compute(input, task, key);
    });
    for (const stale of task.outputs) dropped.add(stale);
    task.outputs = outputs.map(([outputKey]) => outputKey);
    for (const [outputKey, value] of outputs) {
      written.add(outputKey);
      this.write(outputKey, value);
    }
    if (input === undefined) this.#tasks.delete(key);
    else this.#tasks.set(key, task);
  }

  /** A transform that throws loses its own outputs and nothing else. */
  #compute(input: I, fetch: Fetch, key: string): (readonly [string, O])[] {
    this.host.ran();
    try {
      return [...this.transform(input, fetch, key)];
    } catch (error) {
      this.host.failed(error, this.name, key);
      return [];
    }
  }
}
