// Matches that no request can meet, whatever other rules there are.

import { resolveDotSegments } from '../../base/http/path.ts';
import { hostnameOf, isSupportedMethod } from '../../base/http/request.ts';
import { isFramingHeader } from '../../base/http/syntax.ts';
import type { Match, NamedMatch, PathMatch } from '../../table/route.ts';
import { coveringPattern } from '../model/gateway-ports.ts';

/** Why nothing can meet `match` on a route with these hostnames, if that is certain. */
export function impossibility({ path, method, headers = [] }: Match, hostnames: readonly string[]): string | undefined {
  if (method && !isSupportedMethod(method)) return `Headgate answers every ${method} with 501; remove the match`;
  return [pathFault(path), ...headers.map((header) => headerFault(header, hostnames))].find((fault) => fault);
}

function pathFault(path: PathMatch): string | undefined {
  if (path.type === 'grpc') return undefined;
  if (path.type !== 'regex') {
    if (resolveDotSegments(path.value) === path.value) return undefined;
    return 'dot segments are resolved before matching; write the path without them';
  }
  // With alternatives, groups or classes, any part of a pattern may be optional or mean something else.
  if (path.value.includes('|')) return undefined;
  if (/^\^?\w(?![?*{])/.test(path.value))
    return 'the pattern must match the whole path, which starts with "/"; add that';
  const tokens: string[] = path.value.replace(/\[\^?[\w/.-]+\]/g, '.').match(/\\.|./g) ?? [];
  if (tokens.some((token) => token === '(' || token === '[' || token === '\\Q')) return undefined;
  const needsQuery = tokens.some((token, at) => token === '\\?' && !/^[?*{]$/.test(tokens[at + 1] ?? ''));
  return needsQuery ? 'the path never includes the query; match that with queryParams' : undefined;
}

function headerFault({ name, type, value }: NamedMatch, hostnames: readonly string[]): string | undefined {
  if (isFramingHeader(name) && name !== 'upgrade') {
    return `the header ${name} belongs to one connection, and rules do not see it; remove it from the match`;
  }
  if (type === 'regex') return undefined;
  if (/^[ \t]|[ \t]$/.test(value))
    return `the value of header ${name} starts or ends with a space, which HTTP drops; remove it`;
  if (name !== 'host' || coveringPattern(hostnames, hostnameOf(value)) !== undefined) return undefined;
  return "the header host asks for a host that is not among the route's hostnames; correct one of them";
}
