import { isAlias } from '../../../../base/http/header-names.ts';
import { trimHeaderValue } from '../../../../base/http/syntax.ts';
import { FIELD, type ScriptRequest } from '../protocol.ts';

export type HeaderPair = [name: string, value: string];

const COLON = 58;

/** A request as it reached the script. Most scripts look at little of it, so each part is decoded on demand. */
export class OriginalRequest {
  /** Where each line starts, as far as any has been asked for. */
  readonly #starts = [0];
  #headers: HeaderPair[] | undefined = undefined;

  constructor(private readonly text: ScriptRequest) {}

  /** `line` is a `FIELD`. */
  field(line: number): string {
    return this.text.slice(this.#startOf(line), this.#startOf(line + 1) - 1);
  }

  get hasBody(): boolean {
    return this.field(FIELD.hasBody) !== '';
  }

  /** With names in lower case. */
  get headers(): readonly HeaderPair[] {
    if (this.#headers) return this.#headers;
    const { text } = this;
    this.#headers = [];
    for (let line: number = FIELD.headers; this.#startOf(line) < text.length; line++) {
      const start = this.#startOf(line);
      const colon = text.indexOf(':', start);
      this.#headers.push([text.slice(start, colon).toLowerCase(), this.#valueOf(line, colon)]);
    }
    return this.#headers;
  }

  /** `name` is in lower case. */
  headerValues(name: string): string[] {
    const values: string[] = [];
    for (let line: number = FIELD.headers; this.#startOf(line) < this.text.length; line++) {
      if (this.#nameOf(line, name.length) === name) values.push(this.#valueOf(line, this.#startOf(line) + name.length));
    }
    return values;
  }

  /** Whether it has another header that a backend may read as `name`. */
  hasAliasOf(name: string): boolean {
    for (let line: number = FIELD.headers; this.#startOf(line) < this.text.length; line++) {
      const other = this.#nameOf(line, name.length);
      if (other !== undefined && other !== name && isAlias(other, name)) return true;
    }
    return false;
  }

  /** In lower case, and only if it has that length, which rules most lines out by one character. */
  #nameOf(line: number, length: number): string | undefined {
    const { text } = this;
    const start = this.#startOf(line);
    const end = start + length;
    if (end >= text.length || text.charCodeAt(end) !== COLON || text.indexOf(':', start) !== end) return undefined;
    return text.slice(start, end).toLowerCase();
  }

  #valueOf(line: number, colon: number): string {
    const start = colon + (this.text[colon + 1] === ' ' ? 2 : 1);
    return trimHeaderValue(this.text.slice(start, this.#startOf(line + 1) - '\r\n'.length));
  }

  /** The line after the last starts at the end of the text. */
  #startOf(line: number): number {
    const starts = this.#starts;
    while (starts.length <= line)
      starts.push(this.text.indexOf('\n', starts[starts.length - 1]) + 1 || this.text.length);
    return starts[line] as number;
  }
}
