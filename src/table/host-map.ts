/** Values by hostname pattern: exact, `*.suffix`, or empty for any. */
export class HostMap<T> {
  readonly #exact = new Map<string, T>();
  /** Keyed by suffix, dot included. */
  readonly #wildcard = new Map<string, T>();
  #any: T | undefined;

  get empty(): boolean {
    return this.#any === undefined && this.#exact.size === 0 && this.#wildcard.size === 0;
  }

  get(pattern: string): T | undefined {
    if (pattern === '') return this.#any;
    return pattern.startsWith('*') ? this.#wildcard.get(pattern.slice(1)) : this.#exact.get(pattern);
  }

  set(pattern: string, value: T): void {
    if (pattern === '') this.#any = value;
    else if (pattern.startsWith('*')) this.#wildcard.set(pattern.slice(1), value);
    else this.#exact.set(pattern, value);
  }

  delete(pattern: string): void {
    if (pattern === '') this.#any = undefined;
    else if (pattern.startsWith('*')) this.#wildcard.delete(pattern.slice(1));
    else this.#exact.delete(pattern);
  }

  /** The value of the most specific pattern that covers `hostname`. */
  best(hostname: string): T | undefined {
    return this.search(hostname, itself, undefined);
  }

  /**
   * Offers the values that cover `hostname` to `visit`, most specific first, until it returns something.
   * `argument` is passed along so that callers on the request path need no closure.
   */
  search<A, R>(hostname: string, visit: (value: T, argument: A) => R | undefined, argument: A): R | undefined {
    const exact = this.#exact.size > 0 ? this.#exact.get(hostname) : undefined;
    let result = exact === undefined ? undefined : visit(exact, argument);
    if (this.#wildcard.size > 0) {
      for (let dot = hostname.indexOf('.', 1); dot > 0 && result === undefined; dot = hostname.indexOf('.', dot + 1)) {
        const value = this.#wildcard.get(hostname.slice(dot));
        if (value !== undefined) result = visit(value, argument);
      }
    }
    return result !== undefined || this.#any === undefined ? result : visit(this.#any, argument);
  }
}

function itself<T>(value: T): T {
  return value;
}
