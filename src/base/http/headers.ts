const STRIDE = 3;

/** A message's fields in their order. Names are passed in lower case; one character of a value is one byte. */
export class Headers {
  /** Name, name as it was spelt, value, and so on: one flat array is the cheapest thing to fill and to walk. */
  readonly #fields: string[];

  constructor(fields: string[] = []) {
    this.#fields = fields;
  }

  static of(entries: Record<string, string>): Headers {
    const headers = new Headers();
    for (const [name, value] of Object.entries(entries)) headers.append(name, value);
    return headers;
  }

  get count(): number {
    return this.#fields.length / STRIDE;
  }

  /** The values of a repeated field are joined (RFC 9110, 5.3; RFC 6265, 5.4). */
  get(name: string): string | undefined {
    const fields = this.#fields;
    let joined: string | undefined;
    for (let i = 0; i < fields.length; i += STRIDE) {
      if (fields[i] !== name) continue;
      joined = joined === undefined ? fields[i + 2] : `${joined}${name === 'cookie' ? '; ' : ', '}${fields[i + 2]}`;
    }
    return joined;
  }

  append(name: string, value: string, spelling: string = name): void {
    this.#fields.push(name, spelling, value);
  }

  set(name: string, value: string): void {
    this.remove(name);
    this.append(name, value);
  }

  remove(name: string): void {
    const fields = this.#fields;
    for (let i = fields.length - STRIDE; i >= 0; i -= STRIDE) if (fields[i] === name) fields.splice(i, STRIDE);
  }

  removeWhere(unwanted: (name: string) => boolean): void {
    const fields = this.#fields;
    for (let i = fields.length - STRIDE; i >= 0; i -= STRIDE)
      if (unwanted(fields[i] as string)) fields.splice(i, STRIDE);
  }

  forEach(visit: (name: string, value: string) => void): void {
    const fields = this.#fields;
    for (let i = 0; i < fields.length; i += STRIDE) visit(fields[i] as string, fields[i + 2] as string);
  }

  clone(): Headers {
    return new Headers(this.#fields.slice());
  }

  /** As HTTP/1.1 field lines. */
  toLines(): string {
    const fields = this.#fields;
    let text = '';
    for (let i = 0; i < fields.length; i += STRIDE) text += `${fields[i + 1]}: ${fields[i + 2]}\r\n`;
    return text;
  }
}
