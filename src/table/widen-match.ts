import type { Match, PathMatch, Route, TextMatch } from './route.ts';

/** The plain text at a pattern's start, without a last character that a quantifier makes optional. */
const LITERAL_START = /^\^?((?:[\w/-](?![?*{]))*)/;

/**
 * Stands in for a match whose regular expressions cannot be compiled. It covers at least the same requests: each
 * pattern keeps only its literal start. Gives nothing if that would take every request of a listener, and so other
 * tenants' traffic.
 */
export function widenMatch(match: Match, { attachments }: Route): Match | undefined {
  const { path, headers, query, hostnames, decoded } = match;
  const takesAll = path.type === 'regex' && literalStart(path.value).length <= 1 && !headers?.length && !query?.length;
  const anyHost = hostnames ? hostnames.includes('') : attachments.some((it) => it.hostnames.length === 0);
  if (takesAll && anyHost) return undefined;
  const wider = { ...match, path: widenPath(path), headers: headers?.map(widen), query: query?.map(widen) };
  return decoded ? { ...wider, decoded: { ...decoded, unless: undefined } } : wider;
}

function widenPath(path: PathMatch): PathMatch {
  if (path.type === 'regex') return widen(path);
  if (path.type !== 'grpc') return path;
  return { ...path, service: path.service && widen(path.service), method: path.method && widen(path.method) };
}

function widen<T extends TextMatch>(match: T): T {
  return match.type === 'regex' ? { ...match, value: `${literalStart(match.value)}(?s:.*)` } : match;
}

/** Another alternative may start differently. */
function literalStart(pattern: string): string {
  return pattern.includes('|') ? '' : (LITERAL_START.exec(pattern)?.[1] ?? '');
}
