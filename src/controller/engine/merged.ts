import { Collection } from './collection.ts';

/** The items of several collections as one. No two of them may hold the same key. */
export class Merged<T> extends Collection<T> {
  constructor(parts: readonly Pick<Collection<T>, 'observe'>[]) {
    super();
    for (const part of parts) part.observe((key, _before, after) => this.write(key, after));
  }
}
