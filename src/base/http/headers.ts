import { isAlias, usualSpelling } from './header-names.ts';

const STRIDE = 3;

/** A message's headers, in order. Names are passed in lower case. Values are latin1: one character for each byte. */
export class Headers {
  /** Triples of lower-case name, original name and value. One flat array is the cheapest to fill and to iterate. */
  readonly #entries: string[] = [];
  /** The entries before this index came from a client. Those after it were written by the proxy or a filter. */
  #clientEnd = 0;
  #expectsTrailers = false;
  /** The names that were removed while trailers were still to come. */
  #removed: string[] | undefined = undefined;
  #trailers: Headers | undefined = undefined;

  static of(record: Record<string, string>): Headers {
    const headers = new Headers();
    for (const [name, value] of Object.entries(record)) headers.append(name, value);
    return headers;
  }

  get count(): number {
    return this.#entries.length / STRIDE;
  }

  /** The values of a repeated header are joined (RFC 9110, 5.3; RFC 6265, 5.4). */
  get(name: string): string | undefined {
    const entries = this.#entries;
    let joined: string | undefined;
    for (let i = 0; i < entries.length; i += STRIDE) {
      if (entries[i] !== name) continue;
      joined = joined === undefined ? entries[i + 2] : `${joined}${name === 'cookie' ? '; ' : ', '}${entries[i + 2]}`;
    }
    return joined;
  }

  append(name: string, value: string, originalName: string = usualSpelling(name)): void {
    this.#entries.push(name, originalName, value);
  }

  set(name: string, value: string, originalName?: string): void {
    this.remove(name);
    this.append(name, value, originalName);
  }

  /** Also removes what a client could send in its place: an alias such as `X_Admin` for `X-Admin`, or a trailer. */
  remove(name: string): void {
    const entries = this.#entries;
    for (let i = entries.length - STRIDE; i >= 0; i -= STRIDE) {
      if (i < this.#clientEnd ? isAlias(entries[i] as string, name) : entries[i] === name) this.#removeAt(i);
    }
    this.#removeTrailer(name);
  }

  /** Like `remove`, but leaves alone what the proxy and its filters have written. */
  removeClients(name: string): void {
    this.removeClientsWhere((other) => isAlias(other, name));
    this.#removeTrailer(name);
  }

  #removeTrailer(name: string): void {
    if (this.#trailers) {
      this.#trailers.remove(name);
    } else if (this.#expectsTrailers) {
      this.#removed ??= [];
      this.#removed.push(name);
    }
  }

  removeWhere(unwanted: (name: string) => boolean): void {
    const entries = this.#entries;
    for (let i = entries.length - STRIDE; i >= 0; i -= STRIDE) if (unwanted(entries[i] as string)) this.#removeAt(i);
  }

  /** Like `removeWhere`, and returns what it removed, if anything. */
  takeWhere(unwanted: (name: string) => boolean): Headers | undefined {
    const entries = this.#entries;
    let taken: Headers | undefined;
    for (let i = 0; i < entries.length; ) {
      if (unwanted(entries[i] as string)) {
        taken ??= new Headers();
        taken.#entries.push(entries[i] as string, entries[i + 1] as string, entries[i + 2] as string);
        this.#removeAt(i);
      } else {
        i += STRIDE;
      }
    }
    return taken;
  }

  /** Leaves alone what the proxy and its filters have written. */
  removeClientsWhere(unwanted: (name: string) => boolean): void {
    for (let i = this.#clientEnd - STRIDE; i >= 0; i -= STRIDE)
      if (unwanted(this.#entries[i] as string)) this.#removeAt(i);
  }

  /** Marks the present headers as a client's, so that `remove` takes their aliases too. */
  markAsClients(): void {
    this.#clientEnd = this.#entries.length;
  }

  /** From now on, removals are remembered for `attachTrailers`. */
  expectTrailers(): void {
    this.#expectsTrailers = true;
  }

  /**
   * Some backends merge trailers into the headers, after every filter has run. So a trailer is dropped if a header has
   * its name, or if that name is removed, whether before this call or after it.
   */
  attachTrailers(trailers: Headers): void {
    trailers.markAsClients();
    for (const name of this.#removed ?? []) trailers.remove(name);
    this.forEach((name) => void trailers.remove(name));
    this.#trailers = trailers;
  }

  forEach(visit: (name: string, value: string, originalName: string) => void): void {
    const entries = this.#entries;
    for (let i = 0; i < entries.length; i += STRIDE)
      visit(entries[i] as string, entries[i + 2] as string, entries[i + 1] as string);
  }

  /** As HTTP/1.1 header lines. */
  toLines(): string {
    const entries = this.#entries;
    let text = '';
    for (let i = 0; i < entries.length; i += STRIDE) text += `${entries[i + 1]}: ${entries[i + 2]}\r\n`;
    return text;
  }

  #removeAt(index: number): void {
    this.#entries.splice(index, STRIDE);
    if (index < this.#clientEnd) this.#clientEnd -= STRIDE;
  }
}
