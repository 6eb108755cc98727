import { encodeByte } from './decoded-path.ts';

const DOT_SEGMENT = /\/(?:\.|%2e){1,2}(?:\/|$)/i;
const ESCAPE = /%[0-9a-f]{2}/gi;
const ESCAPE_OR_NON_ASCII = /[%\x80-\xff]/;
const NON_ASCII = /[\x80-\xff]/g;
const UNRESERVED = /[\w.~-]/;

/** Removes `.` and `..` segments, percent-encoded or not (RFC 3986, 5.2.4), and keeps every other byte. */
export function resolveDotSegments(path: string): string {
  if (!DOT_SEGMENT.test(path)) return path;
  const kept: string[] = [];
  let endsInDots = false;
  for (const segment of path.slice(1).split('/')) {
    const decoded = segment.replace(/%2e/gi, '.');
    endsInDots = decoded === '.' || decoded === '..';
    if (decoded === '..') kept.pop();
    else if (!endsInDots) kept.push(segment);
  }
  if (endsInDots) kept.push('');
  return `/${kept.join('/')}`;
}

/**
 * Normalizes a path for comparison (RFC 3986, 6.2.2). A backend reads `/%61dmin` as `/admin`, so it must
 * not slip past a rule for `/admin`. Reserved characters stay escaped: `%2F` splits no segment.
 * Likewise, a raw `/café` must not slip past a rule for `/caf%C3%A9`.
 */
export function comparablePath(path: string): string {
  if (!ESCAPE_OR_NON_ASCII.test(path)) return path;
  return escapeNonAscii(path).replace(ESCAPE, (escaped) => {
    const character = String.fromCharCode(Number.parseInt(escaped.slice(1), 16));
    return UNRESERVED.test(character) ? character : escaped.toUpperCase();
  });
}

/** Percent-encodes the bytes that a client left raw in its target, for a reader that needs a valid URL. */
export function escapeNonAscii(target: string): string {
  return target.replace(NON_ASCII, encodeByte);
}

/** A prefix without its trailing slash, which the spec ignores. The root is empty. */
export function trimPrefix(prefix: string): string {
  return prefix.endsWith('/') ? prefix.slice(0, -1) : prefix;
}
