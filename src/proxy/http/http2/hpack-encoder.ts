// Encodes header blocks as latin1 text, with no dynamic table. One backend connection carries many clients' secrets,
// and compressing them would allow a CRIME-style attack (RFC 7541, 7.1).
import { COMMON_NAMES } from '../../../base/http/common-names.ts';
import type { Headers } from '../../../base/http/headers.ts';
import { STATIC_TABLE } from './hpack-static-table.ts';

/** Sets the dynamic table's size to zero. Sent once, it satisfies any SETTINGS_HEADER_TABLE_SIZE. */
export const NO_TABLE = '\x20';

/** How a literal begins, for each name that is common or in the static table. */
const LITERAL_PREFIXES: ReadonlyMap<string, string> = new Map([
  ...COMMON_NAMES.map((name) => [name, spelledOut(name)] as const),
  ...STATIC_TABLE.map(({ name }, i) => [name, integer(i + 1, 0x0f)] as const),
]);

function spelledOut(name: string): string {
  return `\0${integer(name.length, 0x7f)}${name}`;
}

function integer(value: number, mask: number): string {
  if (value < mask) return String.fromCharCode(value);
  let text = String.fromCharCode(mask);
  let rest = value - mask;
  for (; rest >= 0x80; rest >>= 7) text += String.fromCharCode(0x80 | (rest & 0x7f));
  return text + String.fromCharCode(rest);
}

export function encodeHeader(name: string, value: string): string {
  return (LITERAL_PREFIXES.get(name) ?? spelledOut(name)) + integer(value.length, 0x7f) + value;
}

export function encodeHeaders(headers: Headers): string {
  let block = '';
  headers.forEach((name, value) => {
    block += encodeHeader(name, value);
  });
  return block;
}
