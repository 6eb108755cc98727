// The other paths that backends may take a path for. Routing follows RFC 3986 and reads it in one way only.
import { resolveDotSegments } from './path.ts';

const AMBIGUOUS = /\/\/|[;\\]|%(?:2f|5c)|\/(?:\.|%2e){1,2}(?:\/|$)/i;
/** These bound the work for a long path that mixes many spellings. It is refused only if it exceeds both. */
const MAX_READINGS = 8;
const MAX_CHARACTERS = 64 * 1024;

type Edit = (path: string) => string;

/** A backend makes at most one edit of each step, in this order. */
const STEPS: readonly (readonly Edit[])[] = [
  [
    // Servlet containers drop each segment's parameters.
    (path) => path.replace(/;[^/]*/g, ''),
    // Some routers start the query at a semicolon.
    (path) => path.replace(/;.*/, ''),
    // A URL parser takes the first segment of `//a/b` for a host.
    (path) => path.replace(/^[/\\]{2,}[^/\\]*[/\\]?/, '/'),
  ],
  [
    // nginx, WSGI and Go decode a path before they split it.
    (path) => path.replace(/%2f/gi, '/'),
    // A WHATWG URL parser decodes nothing, but takes a backslash for a slash.
    (path) => path.replaceAll('\\', '/'),
    // Servers on Windows do both.
    (path) => path.replace(/%2f|%5c|\\/gi, '/'),
  ],
  [(path) => path.replace(/\/{2,}/g, '/')],
  [resolveDotSegments],
];

/** Whether it has `//`, a semicolon, a backslash, an encoded slash or a dot segment. Otherwise it has no other readings. */
export function isAmbiguousPath(path: string): boolean {
  return AMBIGUOUS.test(path);
}

/** Undefined if there are too many to check. */
export function otherReadings(path: string): string[] | undefined {
  const readings = new Set([path]);
  for (const edits of STEPS) {
    for (const reading of [...readings]) for (const edit of edits) readings.add(edit(reading));
    if (readings.size > MAX_READINGS && readings.size * path.length > MAX_CHARACTERS) return undefined;
  }
  return [...readings].slice(1);
}
