import { Collection } from '../../engine/collection.ts';
import type { DedicatedGateway } from '../../resources/dedicated-proxy.ts';

export interface Membership<T> {
  gatewaysOf(item: T): string[];
  /** Agrees with `gatewaysOf`, and is fast enough to ask of every item. */
  belongsTo(item: T, gateway: string): boolean;
}

/**
 * The items of `input` that belong to some dedicated Gateway. It keeps nothing for the others, as a derived collection
 * or an index would. The price is one pass over `input` when a Gateway changes mode.
 */
export class DedicatedItems<T> extends Collection<T> {
  constructor(input: Collection<T>, dedicated: Collection<DedicatedGateway>, { gatewaysOf, belongsTo }: Membership<T>) {
    super();
    this.onError = (...report) => input.onError(...report);
    const update = (key: string, item: T | undefined): void => {
      const wanted = item !== undefined && dedicated.size > 0 && gatewaysOf(item).some((it) => dedicated.peek(it));
      this.write(key, wanted ? item : undefined);
    };
    input.observe((key, _before, after) => update(key, after));
    dedicated.observe((gateway, before, after) => {
      if (before && after) return;
      for (const [key, item] of input.entries()) if (belongsTo(item, gateway)) update(key, item);
    });
  }
}
