import { Collection } from './collection.ts';

/**
 * What the items of another collection bring with them, where many may bring the same key. An entry stays while any item
 * has it. Items that share a key must come to agree on its value, since the last that changed decides.
 */
export class Pooled<I, O> extends Collection<O> {
  constructor(input: Collection<I>, entriesOf: (item: I) => readonly (readonly [string, O])[]) {
    super();
    this.onError = (...report) => input.onError(...report);
    const users = new Map<string, number>();
    input.observe((_key, before, after) => {
      for (const [key, value] of after === undefined ? [] : entriesOf(after)) {
        users.set(key, (users.get(key) ?? 0) + 1);
        this.write(key, value);
      }
      for (const [key] of before === undefined ? [] : entriesOf(before)) {
        const left = (users.get(key) ?? 0) - 1;
        if (left > 0) users.set(key, left);
        else if (users.delete(key)) this.write(key, undefined);
      }
    });
  }
}
