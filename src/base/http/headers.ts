import { isAlias, usualSpelling } from './header-names.ts';

const NO_LINE = -1;
/** The `: ` and the CR LF of a line. */
const PUNCTUATION_LENGTH = 4;

interface Entry {
  readonly name: string;
  readonly value: string;
  /** Holds the whole line at `offset`, exactly as it is to be written. With `NO_LINE`, it is only the original name. */
  readonly text: string;
  readonly offset: number;
}

/** A message's headers, in order. Names are passed in lower case. Values are latin1: one character for each byte. */
export class Headers {
  readonly #entries: Entry[] = [];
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
    return this.#entries.length;
  }

  /** The values of a repeated header are joined (RFC 9110, 5.3; RFC 6265, 5.4). */
  get(name: string): string | undefined {
    let joined: string | undefined;
    for (const entry of this.#entries) {
      if (entry.name !== name) continue;
      joined = joined === undefined ? entry.value : `${joined}${name === 'cookie' ? '; ' : ', '}${entry.value}`;
    }
    return joined;
  }

  append(name: string, value: string, originalName: string = usualSpelling(name)): void {
    this.#entries.push({ name, value, text: originalName, offset: NO_LINE });
  }

  /** For a header whose HTTP/1.1 line is at `offset` in `text`, with one space after the colon and none at its end. */
  appendLine(name: string, value: string, text: string, offset: number): void {
    this.#entries.push({ name, value, text, offset });
  }

  set(name: string, value: string, originalName?: string): void {
    this.remove(name);
    this.append(name, value, originalName);
  }

  /** Also removes what a client could send in its place: an alias such as `X_Admin` for `X-Admin`, or a trailer. */
  remove(name: string): void {
    for (let i = this.#entries.length - 1; i >= 0; i--) if (this.#passesFor(i, name)) this.#removeAt(i);
    this.#removeTrailer(name);
  }

  /** Like `remove` for each name, but in one pass, in which its length rules most headers out. */
  removeAll(names: readonly string[]): void {
    let lengths = 0;
    for (const name of names) {
      lengths |= lengthBit(name);
      this.#removeTrailer(name);
    }
    for (let i = this.#entries.length - 1; i >= 0; i--) {
      if ((lengths & lengthBit(this.#nameAt(i))) !== 0 && this.#passesForAny(i, names)) this.#removeAt(i);
    }
  }

  #passesForAny(index: number, names: readonly string[]): boolean {
    for (const name of names) if (this.#passesFor(index, name)) return true;
    return false;
  }

  #passesFor(index: number, name: string): boolean {
    return index < this.#clientEnd ? isAlias(this.#nameAt(index), name) : this.#nameAt(index) === name;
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
    for (let i = this.#entries.length - 1; i >= 0; i--) if (unwanted(this.#nameAt(i))) this.#removeAt(i);
  }

  /** Like `removeWhere`, and returns what it removed, if anything. */
  takeWhere(unwanted: (name: string) => boolean): Headers | undefined {
    let taken: Headers | undefined;
    for (let i = 0; i < this.#entries.length; ) {
      if (unwanted(this.#nameAt(i))) {
        taken ??= new Headers();
        taken.#entries.push(this.#entries[i] as Entry);
        this.#removeAt(i);
      } else {
        i++;
      }
    }
    return taken;
  }

  /** Leaves alone what the proxy and its filters have written. */
  removeClientsWhere(unwanted: (name: string) => boolean): void {
    for (let i = this.#clientEnd - 1; i >= 0; i--) if (unwanted(this.#nameAt(i))) this.#removeAt(i);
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

  forEach(visit: (name: string, value: string) => void): void {
    for (const { name, value } of this.#entries) visit(name, value);
  }

  /** Like `forEach`, and also gives each name as it was written. */
  forEachWritten(visit: (name: string, value: string, originalName: string) => void): void {
    for (const { name, value, text, offset } of this.#entries) {
      visit(name, value, offset === NO_LINE ? text : text.slice(offset, offset + name.length));
    }
  }

  /** As HTTP/1.1 header lines. Those that arrived next to each other, and still are, are copied as one slice. */
  toLines(): string {
    const entries = this.#entries;
    let lines = '';
    for (let i = 0; i < entries.length; ) {
      const first = entries[i++] as Entry;
      if (first.offset === NO_LINE) {
        lines += `${first.text}: ${first.value}\r\n`;
        continue;
      }
      let end = endOfLine(first);
      while (i < entries.length && follows(entries[i] as Entry, first.text, end))
        end = endOfLine(entries[i++] as Entry);
      lines += first.text.slice(first.offset, end);
    }
    return lines;
  }

  #nameAt(index: number): string {
    return (this.#entries[index] as Entry).name;
  }

  #removeAt(index: number): void {
    // `splice` would allocate an array for what it removes.
    const entries = this.#entries;
    for (let i = index + 1; i < entries.length; i++) entries[i - 1] = entries[i] as Entry;
    entries.pop();
    if (index < this.#clientEnd) this.#clientEnd--;
  }
}

/** Lengths that differ by 32 share a bit. */
function lengthBit(name: string): number {
  return 1 << name.length;
}

function endOfLine({ name, value, offset }: Entry): number {
  return offset + name.length + value.length + PUNCTUATION_LENGTH;
}

function follows(entry: Entry, text: string, offset: number): boolean {
  return entry.offset === offset && entry.text === text;
}
