// What may go on the wire, whether a route, a plugin or a script asks for it.

/** A character class for RFC 9110's token (5.6.2): the syntax of header names, methods and cookie names. */
export const TOKEN_CHARACTER = "[\\w!#$%&'*+.^`|~-]";

const TOKEN = new RegExp(`^${TOKEN_CHARACTER}+$`);
/** The lookbehind keeps a long run of inner blanks from costing the square of its length. */
const OUTER_BLANKS = /^[ \t]+|(?<![ \t])[ \t]+$/g;
const SPACE = 32;

const FRAMING_HEADERS: ReadonlySet<string> = new Set([
  'connection',
  'content-length',
  'http2-settings',
  'keep-alive',
  'proxy-connection',
  'te',
  'transfer-encoding',
  'upgrade',
]);

export function isToken(text: string): boolean {
  return TOKEN.test(text);
}

/** Whether text with one character for each byte can be a header's value: no control character but tab. */
export function isHeaderValue(bytes: string): boolean {
  return /^[\t\x20-\x7e\x80-\xff]*$/.test(bytes);
}

/** Drops the blanks around a header's value. HTTP/1.1 ignores them, and HTTP/2 forbids them. */
export function trimHeaderValue(value: string): string {
  if (value === '' || (value.charCodeAt(0) > SPACE && value.charCodeAt(value.length - 1) > SPACE)) return value;
  return value.replace(OUTER_BLANKS, '');
}

/** A host with an optional port, and nothing that could start a path or user information. */
export function isAuthority(text: string): boolean {
  return /^([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?$/.test(text);
}

/** Whether this lower-case header frames a message or belongs to one connection. Only the proxy writes those. */
export function isFramingHeader(name: string): boolean {
  return FRAMING_HEADERS.has(name);
}
