import { decodePath } from '../base/http/decoded-path.ts';
import { comparablePath } from '../base/http/path.ts';
import type { Candidate, RequestFacts } from './candidate.ts';
import { CandidateLists, type Chooser, firstMatch } from './candidate-lists.ts';
import { PatternIndex } from './pattern-index.ts';

/** The candidates of one hostname. A lookup costs one probe for each path segment, however many there are. */
export class PathIndex<T> {
  // Most hostnames use one bucket, and there may be tens of thousands of hostnames, so each is made when needed.
  #exact: CandidateLists<string, T> | undefined;
  #pattern: PatternIndex<T> | undefined;
  #prefix: CandidateLists<string, T> | undefined;
  /** No prefix is longer, so a request with a very long path costs no more probes. */
  #longestPrefix = 0;
  #size = 0;
  /** Decoded matches never share an index with others. */
  #decoded = false;

  get empty(): boolean {
    return this.#size === 0;
  }

  add(candidate: Candidate<T>): void {
    const { bucket, key } = candidate;
    if (bucket === 'exact') {
      this.#exact ??= new CandidateLists();
      this.#exact.insert(key, candidate);
    } else if (bucket === 'pattern') {
      this.#pattern ??= new PatternIndex();
      this.#pattern.add(candidate);
    } else {
      this.#prefix ??= new CandidateLists();
      this.#prefix.insert(key, candidate);
      this.#longestPrefix = Math.max(this.#longestPrefix, key.length);
    }
    this.#decoded = candidate.match.decoded !== undefined;
    this.#size++;
  }

  remove(candidate: Candidate<T>): void {
    const { bucket, key } = candidate;
    const lists = bucket === 'exact' ? this.#exact : this.#prefix;
    if (bucket === 'pattern' ? this.#pattern?.remove(candidate) : lists?.remove(key, candidate)) this.#size--;
  }

  find(request: RequestFacts, choose?: Chooser<T>): Candidate<T> | undefined {
    const prefix = this.#prefix;
    const path = this.#decoded ? decodedPathOf(request) : comparablePath(request.path);
    let found = firstMatch(this.#exact?.get(path), request, path, choose) ?? this.#pattern?.find(request, path, choose);
    if (!prefix) return found;
    let end = path.length <= this.#longestPrefix ? path.length : slashBefore(path, this.#longestPrefix + 1);
    while (found === undefined && end >= 0) {
      found = firstMatch(prefix.get(path.slice(0, end)), request, path, choose);
      end = slashBefore(path, end);
    }
    return found;
  }
}

function decodedPathOf(request: RequestFacts): string {
  return request.decodedPath ?? decodePath(request.rawPath ?? request.path);
}

/** Like `lastIndexOf`, which leaves compiled code for the runtime and so costs more than this whole lookup. */
function slashBefore(path: string, end: number): number {
  let at = end - 1;
  while (at >= 0 && path[at] !== '/') at--;
  return at;
}
