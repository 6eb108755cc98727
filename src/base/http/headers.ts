const STRIDE = 3;

/** A message's headers, in order. Names are passed in lower case. Values are latin1: one character for each byte. */
export class Headers {
  /** Triples of lower-case name, original name and value. One flat array is the cheapest to fill and to iterate. */
  readonly #entries: string[] = [];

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

  append(name: string, value: string, originalName: string = name): void {
    this.#entries.push(name, originalName, value);
  }

  set(name: string, value: string): void {
    this.remove(name);
    this.append(name, value);
  }

  remove(name: string): void {
    const entries = this.#entries;
    for (let i = entries.length - STRIDE; i >= 0; i -= STRIDE) if (entries[i] === name) entries.splice(i, STRIDE);
  }

  removeWhere(unwanted: (name: string) => boolean): void {
    const entries = this.#entries;
    for (let i = entries.length - STRIDE; i >= 0; i -= STRIDE)
      if (unwanted(entries[i] as string)) entries.splice(i, STRIDE);
  }

  forEach(visit: (name: string, value: string) => void): void {
    const entries = this.#entries;
    for (let i = 0; i < entries.length; i += STRIDE) visit(entries[i] as string, entries[i + 2] as string);
  }

  /** As HTTP/1.1 header lines. */
  toLines(): string {
    const entries = this.#entries;
    let text = '';
    for (let i = 0; i < entries.length; i += STRIDE) text += `${entries[i + 1]}: ${entries[i + 2]}\r\n`;
    return text;
  }
}
