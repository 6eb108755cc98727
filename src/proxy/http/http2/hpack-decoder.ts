import { isHeaderValue, TOKEN_CHARACTER } from '../../../base/http/syntax.ts';
import { COMPRESSION_ERROR, Http2Error } from './frames.ts';
import { STATIC_TABLE } from './hpack-static-table.ts';
import { decodeHuffman } from './huffman.ts';

/** The default of SETTINGS_HEADER_TABLE_SIZE, which we leave as it is. */
const MAX_TABLE_SIZE = 4096;
const ENTRY_OVERHEAD = 32;
/** An entry is added before the oldest are evicted. */
const TABLE_SLOTS = MAX_TABLE_SIZE / ENTRY_OVERHEAD + 1;
const MAX_INTEGER_SHIFT = 21;
/** A token in lower case, after a colon if it is a pseudo-header. */
const NAME = new RegExp(`^:?(?:(?![A-Z])${TOKEN_CHARACTER})+$`);

/** Validated when first decoded, so that an indexed header costs no further checks. */
export interface HeaderField {
  name: string;
  value: string;
  /** As HPACK counts it. */
  size: number;
  /** Whether HTTP/1.1 could carry it, too (RFC 9113, 8.2.1). */
  wellFormed: boolean;
  /** Its HTTP/1.1 line, once it has been sent again from the dynamic table. */
  line: string | undefined;
}

export interface HeaderConsumer {
  add(header: HeaderField): void;
}

function createHeader(name: string, value: string): HeaderField {
  const size = name.length + value.length + ENTRY_OVERHEAD;
  return { name, value, size, wellFormed: NAME.test(name) && isHeaderValue(value), line: undefined };
}

const STATIC_HEADERS = STATIC_TABLE.map(({ name, value }) => createHeader(name, value));

/** Decodes the header blocks of one connection (RFC 7541). After it has thrown, the connection must end. */
export class HpackDecoder {
  /** A ring, since `shift` would move every entry for each new one. */
  readonly #table: (HeaderField | undefined)[] = [];
  #added = 0;
  #evicted = 0;
  #size = 0;
  #capacity = MAX_TABLE_SIZE;
  #at = 0;
  #end = 0;

  decode(bytes: Buffer, start: number, end: number, consumer: HeaderConsumer): void {
    this.#at = start;
    this.#end = end;
    while (this.#at < end && (bytes[this.#at] as number) >> 5 === 1) this.#resize(this.#integer(bytes, 0x1f));
    while (this.#at < end) {
      const first = bytes[this.#at] as number;
      if (first >= 0x80) consumer.add(this.#indexed(this.#integer(bytes, 0x7f)));
      else if (first >= 0x40) consumer.add(this.#addToTable(this.#literal(bytes, 0x3f)));
      else if (first >= 0x20) throw compressionError('a table size update follows a header');
      else consumer.add(this.#literal(bytes, 0x0f));
    }
  }

  #indexed(index: number): HeaderField {
    const entry = this.#entry(index);
    // Unlike a template, `join` makes a flat string.
    if (index > STATIC_HEADERS.length) entry.line ??= [entry.name, ': ', entry.value, '\r\n'].join('');
    return entry;
  }

  #entry(index: number): HeaderField {
    const age = index - STATIC_HEADERS.length;
    const known = index > 0 && age <= this.#added - this.#evicted;
    if (!known) throw compressionError('an index is outside the table');
    return (age > 0 ? this.#table[(this.#added - age) % TABLE_SLOTS] : STATIC_HEADERS[index - 1]) as HeaderField;
  }

  #literal(bytes: Buffer, mask: number): HeaderField {
    const index = this.#integer(bytes, mask);
    return createHeader(index === 0 ? this.#string(bytes) : this.#entry(index).name, this.#string(bytes));
  }

  #addToTable(entry: HeaderField): HeaderField {
    this.#table[this.#added++ % TABLE_SLOTS] = entry;
    this.#size += entry.size;
    this.#evict();
    return entry;
  }

  #resize(capacity: number): void {
    if (capacity > MAX_TABLE_SIZE) throw compressionError('the table is made larger than allowed');
    this.#capacity = capacity;
    this.#evict();
  }

  #evict(): void {
    while (this.#size > this.#capacity) {
      const slot = this.#evicted++ % TABLE_SLOTS;
      this.#size -= (this.#table[slot] as HeaderField).size;
      this.#table[slot] = undefined;
    }
  }

  #string(bytes: Buffer): string {
    const first = this.#at;
    const length = this.#integer(bytes, 0x7f);
    const start = this.#at;
    this.#at += length;
    if (this.#at > this.#end) throw compressionError('a string runs past the block');
    return (bytes[first] as number) >= 0x80
      ? decodeHuffman(bytes, start, this.#at)
      : bytes.toString('latin1', start, this.#at);
  }

  #integer(bytes: Buffer, mask: number): number {
    let value = this.#byte(bytes) & mask;
    if (value < mask) return value;
    for (let shift = 0; shift <= MAX_INTEGER_SHIFT; shift += 7) {
      const byte = this.#byte(bytes);
      value += (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    throw compressionError('an integer is too large');
  }

  #byte(bytes: Buffer): number {
    if (this.#at >= this.#end) throw compressionError('the block ends within a header');
    return bytes[this.#at++] as number;
  }
}

function compressionError(message: string): Http2Error {
  return new Http2Error(COMPRESSION_ERROR, message);
}
