import { ALL_HEADERS, ALL_PARTS, FIELD, type Field, headerPart, type Parts, type ScriptRequest } from '../protocol.ts';

export type HeaderPair = [name: string, value: string];

/** What makes a header's name the alias of one with hyphens. */
const ALIAS_CHARACTERS = /[^a-z\d-]/g;

/** Thrown to abandon a run that needs a part which was not sent. No `pcall` can catch it. */
export const INCOMPLETE = Symbol('incomplete');

/** A request as it reached the script. Every read passes through here, so a part that is missing never looks empty. */
export class OriginalRequest {
  partsRead: Parts = 0;
  readonly #parts: Parts;
  #headers: HeaderPair[] | undefined = undefined;
  /** The names with hyphens whose aliases were sent. Comparing names in pairs would let a client use up a run's time. */
  #aliased: Set<string> | undefined = undefined;

  constructor(private readonly sent: ScriptRequest) {
    this.#parts = sent[0];
  }

  get isWhole(): boolean {
    return this.#parts === ALL_PARTS;
  }

  field(field: Field): string {
    this.#require(1 << field);
    return this.sent[1 + countBits(this.#parts & ((1 << field) - 1))] as string;
  }

  get hasBody(): boolean {
    return this.field(FIELD.hasBody) !== '';
  }

  /** With names in lower case. */
  get headers(): readonly HeaderPair[] {
    this.#require(ALL_HEADERS);
    return this.#sentHeaders();
  }

  /** The headers of that name and its aliases, among others. */
  headersLike(name: string): readonly HeaderPair[] {
    this.#require(headerPart(name));
    return this.#sentHeaders();
  }

  /** Whether a header was sent whose name has other punctuation where `name` has hyphens. */
  hasAliasOf(name: string): boolean {
    const headers = this.headersLike(name);
    if (!this.#aliased) {
      this.#aliased = new Set();
      for (const [other] of headers) if (isUnusual(other)) this.#aliased.add(other.replace(ALIAS_CHARACTERS, '-'));
    }
    return this.#aliased.has(name);
  }

  #require(parts: Parts): void {
    this.partsRead |= parts;
    if ((this.#parts & parts) !== parts) throw INCOMPLETE;
  }

  #sentHeaders(): HeaderPair[] {
    if (this.#headers) return this.#headers;
    const { sent } = this;
    this.#headers = [];
    for (let i = 1 + countBits(this.#parts & ~ALL_HEADERS); i < sent.length; i += 2) {
      this.#headers.push([sent[i] as string, sent[i + 1] as string]);
    }
    return this.#headers;
  }
}

/** Whether a lower-case header name has punctuation other than hyphens. */
export function isUnusual(name: string): boolean {
  return name.search(ALIAS_CHARACTERS) >= 0;
}

function countBits(bits: number): number {
  let count = 0;
  for (let rest = bits; rest !== 0; rest &= rest - 1) count++;
  return count;
}
