// A path as nginx reads it: every escape decoded to a byte, dot segments resolved, and repeated slashes merged.

const NEEDS_DECODING = /%|\/[/.]/;
const ESCAPE = /%[0-9a-f]{2}/gi;
const BAD_ESCAPE = /%(?:00|(?![0-9a-f]{2}))/i;
const UNSAFE_IN_PATH = /[^!$&-;=@-[\]_a-z~]/g;
const UNSAFE_IN_PARAMETER = /[^!$'-*,-:=@-[\]_a-z~]/g;
const DOT_SEGMENT = /(?:^|[/\\])\.\.?(?:[/\\;]|$)/;

/** One character for each byte. A broken escape is kept, and `..` at the root is dropped. */
export function decodePath(path: string): string {
  return NEEDS_DECODING.test(path) ? normalize(decodeEscapes(path)).path : path;
}

/** Decodes each segment, and leaves the segments as they are: an encoded slash stays encoded. */
export function decodeSegments(path: string): string {
  return decodeEscapes(path.replace(/%2f/gi, '%252F'));
}

/** Whether it has a broken escape or `%00`, or climbs above the root. */
export function isUndecodable(path: string): boolean {
  return NEEDS_DECODING.test(path) && (BAD_ESCAPE.test(path) || normalize(decodeEscapes(path)).climbs);
}

/** Whether it has a `.` or `..` segment, in any spelling that a server may take for one. */
export function hasDotSegment(path: string): boolean {
  return DOT_SEGMENT.test(decodeEscapes(path));
}

export function decodeEscapes(text: string): string {
  return text.replace(ESCAPE, (escaped) => String.fromCharCode(Number.parseInt(escaped.slice(1), 16)));
}

/** Makes decoded text a path. Slashes stay. */
export function encodePath(decoded: string): string {
  return decoded.replace(UNSAFE_IN_PATH, encodeByte);
}

/** Makes decoded text the value of a query parameter. Slashes stay. */
export function encodeParameter(decoded: string): string {
  return decoded.replace(UNSAFE_IN_PARAMETER, encodeByte);
}

export function encodeByte(byte: string): string {
  return `%${(byte.charCodeAt(0) & 0xff).toString(16).toUpperCase().padStart(2, '0')}`;
}

function normalize(decoded: string): { path: string; climbs: boolean } {
  const kept: string[] = [];
  let climbs = false;
  let endsInSlash = false;
  for (const segment of decoded.split('/')) {
    endsInSlash = segment === '' || segment === '.' || segment === '..';
    if (!endsInSlash) kept.push(segment);
    else if (segment === '..' && kept.pop() === undefined) climbs = true;
  }
  if (endsInSlash) kept.push('');
  return { path: `/${kept.join('/')}`, climbs };
}
