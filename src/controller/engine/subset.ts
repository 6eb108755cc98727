// For work that concerns a few of many items, and must cost the others nothing.
import { Collection } from './collection.ts';

export interface Membership<T> {
  groupsOf(item: T): string[];
  /** The test holds for every item of `group`, and is fast enough to ask of all items. */
  testFor(group: string): (item: T) => boolean;
  /** The keys of a group's items, where an index has them. `testFor` is then not needed. */
  keysOf?(group: string): string[] | undefined;
}

/**
 * The items of `input` that belong to a group whose key `groups` has. It keeps nothing for the others, as a derived
 * collection or an index would. The price is one pass over `input` when a group without `keysOf` comes or goes.
 */
export class Subset<T, G> extends Collection<T> {
  constructor(input: Collection<T>, groups: Collection<G>, { groupsOf, testFor, keysOf }: Membership<T>) {
    super();
    this.onError = (...report) => input.onError(...report);
    const update = (key: string, item: T | undefined): void => {
      const wanted = item !== undefined && groups.size > 0 && groupsOf(item).some((it) => groups.peek(it));
      this.write(key, wanted ? item : undefined);
    };
    input.observe((key, _before, after) => update(key, after));
    groups.observe((group, before, after) => {
      if (before && after) return;
      const keys = keysOf?.(group);
      if (keys) {
        for (const key of keys) update(key, input.peek(key));
        return;
      }
      const belongs = testFor(group);
      for (const [key, item] of input.entries()) if (belongs(item)) update(key, item);
    });
  }
}

/** One part of each item of `input`, unless `overrides` has a value for its key. */
export class Overridden<I, O> extends Collection<O> {
  constructor(input: Collection<I>, pick: (item: I) => O, overrides: Collection<O>) {
    super();
    this.onError = (...report) => input.onError(...report);
    const update = (key: string): void => {
      const item = input.peek(key);
      this.write(key, item === undefined ? undefined : (overrides.peek(key) ?? pick(item)));
    };
    input.observe(update);
    overrides.observe(update);
  }
}
