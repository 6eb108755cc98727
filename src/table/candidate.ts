import { comparablePath, trimPrefix } from '../base/http/path.ts';
import { compilePattern, type PatternGuard, type TextTest } from './pattern.ts';
import type { Match, NamedMatch, Route, Rule, TextMatch } from './route.ts';

/** What matching needs to know of a request. */
export interface RequestFacts {
  readonly method: string;
  /** Lower case, without port or final dot. */
  readonly hostname: string;
  /** Without the query, and with dot segments resolved. */
  readonly path: string;
  /** These two are as in `Request`. Without them, they follow from `path`. */
  readonly rawPath?: string;
  readonly decodedPath?: string;
  readonly isGrpc: boolean;
  header(lowerCaseName: string): string | undefined;
  queryParameter(name: string): string | undefined;
}

/** The part of the index that holds a candidate. Exact paths are tried first, then patterns, then prefixes from the longest. */
export type Bucket = 'exact' | 'pattern' | 'prefix';

type Predicate = (request: RequestFacts, path: string) => boolean;
type ValueReader = (request: RequestFacts, name: string) => string | undefined;

/** One match of one rule, ready to be tried. `T` is whatever the index's owner wants back. */
export class Candidate<T> {
  readonly bucket: Bucket;
  /** The path or prefix under which it is indexed. */
  readonly key: string;
  /** For a regular expression, the text that every path it matches starts with, apart from case. */
  readonly literalPrefix: string;
  /** The conditions that the index lookup does not cover. */
  readonly #checks: Predicate[] | undefined;

  constructor(
    readonly route: Route,
    readonly rule: Rule,
    readonly match: Match,
    readonly value: T,
    guard?: PatternGuard,
  ) {
    const checks: Predicate[] = [];
    [this.bucket, this.key, this.literalPrefix = ''] = indexPosition(match, checks, guard);
    const { method, hostnames, decoded } = match;
    if (hostnames?.some((it) => it.startsWith('*'))) {
      checks.push(({ hostname }) => hostnames.some((pattern) => coversHostname(pattern, hostname)));
    }
    if (decoded?.unless !== undefined) {
      const { test } = compilePattern(decoded.unless, guard);
      checks.push((request, path) => !test(path, request));
    }
    if (method !== undefined) checks.push((request) => request.method === method);
    for (const header of match.headers ?? []) checks.push(namedPredicate(header, headerOf, guard));
    for (const query of match.query ?? []) checks.push(namedPredicate(query, parameterOf, guard));
    this.#checks = checks.length > 0 ? checks : undefined;
  }

  accepts(request: RequestFacts, path: string): boolean {
    if (this.#checks) for (const check of this.#checks) if (!check(request, path)) return false;
    return true;
  }
}

const LABEL = /^[\w-]+$/;
const MATCH_ALL: Match = { path: { type: 'prefix', value: '/' } };

export function matchesOf({ matches }: Rule): readonly Match[] {
  return matches.length > 0 ? matches : [MATCH_ALL];
}

export function candidatesOf<T>(route: Route, rule: Rule, value: T): Candidate<T>[] {
  return matchesOf(rule).map((match) => new Candidate(route, rule, match, value));
}

/** For a pattern of `Match.hostnames`. */
export function coversHostname(pattern: string, hostname: string): boolean {
  if (!pattern.startsWith('*')) return pattern === '' || pattern === hostname;
  return hostname.endsWith(pattern.slice(1)) && LABEL.test(hostname.slice(0, 1 - pattern.length));
}

function indexPosition({ path, decoded }: Match, checks: Predicate[], guard?: PatternGuard): [Bucket, string, string?] {
  switch (path.type) {
    case 'exact':
      return ['exact', decoded ? path.value : comparablePath(path.value)];
    case 'prefix':
      return ['prefix', trimPrefix(decoded ? path.value : comparablePath(path.value))];
    case 'regex': {
      const { test, prefix } = compilePattern(path.value, guard);
      checks.push((request, text) => test(text, request));
      return ['pattern', '', prefix];
    }
    case 'grpc': {
      const { service, method } = path;
      if (service?.type === 'exact' && method?.type === 'exact') return ['exact', `/${service.value}/${method.value}`];
      if (method) checks.push(segmentPredicate(method, 2, guard));
      if (service?.type === 'exact') return ['prefix', `/${service.value}`];
      if (service) checks.push(segmentPredicate(service, 1, guard));
      return ['prefix', ''];
    }
  }
}

function compileText({ type, value }: TextMatch, guard?: PatternGuard): TextTest {
  return type === 'regex' ? compilePattern(value, guard).test : (text) => text === value;
}

function segmentPredicate(match: TextMatch, position: number, guard?: PatternGuard): Predicate {
  const test = compileText(match, guard);
  return (request, path) => test(path.split('/', 3)[position] ?? '', request);
}

const headerOf: ValueReader = (request, name) => request.header(name);
const parameterOf: ValueReader = (request, name) => request.queryParameter(name);

function namedPredicate(match: NamedMatch, read: ValueReader, guard?: PatternGuard): Predicate {
  const test = compileText(match, guard);
  return (request) => {
    const text = read(request, match.name);
    return text !== undefined && test(text, request);
  };
}
