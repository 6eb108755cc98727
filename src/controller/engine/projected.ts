import { Collection } from './collection.ts';

/** One part of each item of another collection. It reads nothing else, so it needs no transform and keeps no records. */
export class Projected<I, O> extends Collection<O> {
  constructor(input: Collection<I>, pick: (item: I) => O | undefined) {
    super();
    input.observe((key, _before, after) => this.write(key, after === undefined ? undefined : pick(after)));
  }
}
