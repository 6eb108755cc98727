import { type Addressed, Rendezvous } from './rendezvous.ts';
import { RoundRobin } from './round-robin.ts';

export interface Member extends Addressed {
  readonly backup: boolean;
  /** Whether it is meant for this replica's node or zone. */
  readonly nearby: 'node' | 'zone' | undefined;
  /** Neither ejected nor failing its checks. */
  readonly usable: boolean;
  /** The requests, connections and flows that this thread has on it. */
  readonly active: number;
}

/** Usable main members come first, then usable backups, and then the others in the same order. */
function rankOf({ usable, backup }: Member): number {
  return (usable ? 0 : 2) + (backup ? 1 : 0);
}

const DISTANCES = { node: 0, zone: 1, elsewhere: 2 };

/** Within a rank, the nearest come first. If none is usable, any may have recovered, so all are tried. */
function preferenceOf(member: Member): number {
  return rankOf(member) * 3 + (member.usable ? DISTANCES[member.nearby ?? 'elsewhere'] : 0);
}

/** Picks among one upstream's endpoints. A first pick never scans them; only a change or a failover does. */
export class Balancer<T extends Member> {
  #members: readonly T[] = [];
  #leastRequest = true;
  /** The members of the best rank that has any. Computed lazily, so that a burst of changes costs one pass. */
  #serving: readonly T[] | undefined;
  readonly #roundRobin = new RoundRobin<T>();
  #rendezvous: Rendezvous<T> | undefined;

  update(members: readonly T[], leastRequest: boolean): void {
    this.#members = members;
    this.#leastRequest = leastRequest;
    this.invalidate();
  }

  /** A member's health or weight has changed. */
  invalidate(): void {
    this.#serving = undefined;
    this.#rendezvous = undefined;
  }

  pick(key: string | undefined): T | undefined {
    const serving = this.#serving ?? this.#rank();
    if (serving.length < 2) return serving[0];
    if (key !== undefined) {
      this.#rendezvous ??= new Rendezvous(serving);
      return this.#rendezvous.find(key);
    }
    // Power of two choices, between the round-robin pick and a random member. Idle members get their exact weights.
    const next = this.#roundRobin.next();
    if (next.active === 0 || !this.#leastRequest) return next;
    const random = serving[Math.floor(Math.random() * (serving.length - 1))] as T;
    return lessBusy(next, random === next ? (serving[serving.length - 1] as T) : random);
  }

  /** One of the `count` members that `key` hashes to first, at random. */
  pickAmong(key: string, count: number): T | undefined {
    const serving = this.#serving ?? this.#rank();
    this.#rendezvous ??= new Rendezvous(serving);
    return this.#rendezvous.ranking(key)[Math.floor(Math.random() * Math.min(count, serving.length))];
  }

  /**
   * The best member not in `tried`. It does not advance the round robin, or a failing member would get every first try.
   */
  pickOther(key: string | undefined, tried: readonly T[]): T | undefined {
    const left = bestRanked(this.#members.filter((member) => !tried.includes(member)));
    if (left.length < 2) return left[0];
    if (key !== undefined) return new Rendezvous(left).findOnce(key);
    return lessBusy(drawByWeight(left), drawByWeight(left));
  }

  /** Whether traffic that is sticky to `member` may stay there. Distance and a weight of zero keep only new traffic away. */
  admits(member: T): boolean {
    const [best] = this.#serving ?? this.#rank();
    return !best || rankOf(member) <= rankOf(best);
  }

  #rank(): readonly T[] {
    this.#serving = bestRanked(this.#members);
    this.#roundRobin.reset(this.#serving);
    return this.#serving;
  }
}

function bestRanked<T extends Member>(members: readonly T[]): T[] {
  const weighted = members.filter(({ weight }) => weight > 0);
  const best = weighted.reduce((rank, member) => Math.min(rank, preferenceOf(member)), Number.POSITIVE_INFINITY);
  return weighted.filter((member) => preferenceOf(member) === best);
}

/** Compares load divided by weight, counting the new request. A tie goes to the first. */
function lessBusy<T extends Member>(first: T, second: T): T {
  return (second.active + 1) * first.weight < (first.active + 1) * second.weight ? second : first;
}

function drawByWeight<T extends Member>(members: readonly T[]): T {
  let point = Math.random() * members.reduce((sum, { weight }) => sum + weight, 0);
  for (const member of members) {
    point -= member.weight;
    if (point < 0) return member;
  }
  return members[0] as T;
}
