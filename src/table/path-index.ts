import { comparablePath } from '../base/http/path.ts';
import type { Bucket, Candidate, RequestFacts } from './candidate.ts';
import { comparePrecedence } from './precedence.ts';

/** Lets a search go on past a match, by returning false. */
export type Chooser<T> = (candidate: Candidate<T>) => boolean;

/** The candidates of one hostname. A lookup costs one probe for each path segment, however many there are. */
export class PathIndex<T> {
  // Most hostnames use one bucket, and there may be tens of thousands of hostnames, so each is made when needed.
  readonly #buckets: Record<Bucket, Map<string, Candidate<T>[]> | undefined> = {
    exact: undefined,
    pattern: undefined,
    prefix: undefined,
  };
  /** No prefix is longer, so a request with a very long path costs no more probes. */
  #longestPrefix = 0;
  #size = 0;

  get empty(): boolean {
    return this.#size === 0;
  }

  add(candidate: Candidate<T>): void {
    const bucket = this.#buckets[candidate.bucket] ?? new Map<string, Candidate<T>[]>();
    this.#buckets[candidate.bucket] = bucket;
    const candidates = bucket.get(candidate.key);
    if (candidates) candidates.splice(insertionPoint(candidates, candidate), 0, candidate);
    else bucket.set(candidate.key, [candidate]);
    if (candidate.bucket === 'prefix') this.#longestPrefix = Math.max(this.#longestPrefix, candidate.key.length);
    this.#size++;
  }

  remove(candidate: Candidate<T>): void {
    const bucket = this.#buckets[candidate.bucket];
    const candidates = bucket?.get(candidate.key);
    const at = candidates?.indexOf(candidate) ?? -1;
    if (!bucket || !candidates || at < 0) return;
    candidates.splice(at, 1);
    if (candidates.length === 0) bucket.delete(candidate.key);
    this.#size--;
  }

  find(request: RequestFacts, choose?: Chooser<T>): Candidate<T> | undefined {
    const { exact, pattern, prefix } = this.#buckets;
    const path = comparablePath(request.path);
    let found = first(exact?.get(path), request, path, choose) ?? first(pattern?.get(''), request, path, choose);
    if (!prefix) return found;
    let end = path.length <= this.#longestPrefix ? path.length : slashBefore(path, this.#longestPrefix + 1);
    while (found === undefined && end >= 0) {
      found = first(prefix.get(path.slice(0, end)), request, path, choose);
      end = slashBefore(path, end);
    }
    return found;
  }
}

/** Like `lastIndexOf`, which leaves compiled code for the runtime and so costs more than this whole lookup. */
function slashBefore(path: string, end: number): number {
  let at = end - 1;
  while (at >= 0 && path[at] !== '/') at--;
  return at;
}

function first<T>(
  candidates: Candidate<T>[] | undefined,
  request: RequestFacts,
  path: string,
  choose: Chooser<T> | undefined,
): Candidate<T> | undefined {
  if (candidates) {
    for (const candidate of candidates) {
      if (candidate.accepts(request, path) && (choose === undefined || choose(candidate))) return candidate;
    }
  }
  return undefined;
}

function insertionPoint<T>(candidates: Candidate<T>[], candidate: Candidate<T>): number {
  let low = 0;
  let high = candidates.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (comparePrecedence(candidates[middle] as Candidate<T>, candidate) <= 0) low = middle + 1;
    else high = middle;
  }
  return low;
}
