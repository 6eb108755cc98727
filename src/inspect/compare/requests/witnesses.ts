// Requests that stand for all others: one for each way in which the matches of both tables overlap.
import { RE2JS } from 're2js';
import { encodePath } from '../../../base/http/decoded-path.ts';
import { trimPrefix } from '../../../base/http/path.ts';
import { type Samples, sampleTexts } from '../../../base/regex/samples.ts';
import { compilePattern, type TextTest } from '../../../table/pattern.ts';
import type { Match, NamedMatch, TextMatch } from '../../../table/route.ts';
import { fromWire } from '../../model/wording.ts';
import type { ScopeMatch } from '../changes/change.ts';
import { type Entry, remember } from '../outcomes/routing.ts';

/** All of a request but its URL's origin and path. */
export interface Extras {
  method?: string;
  grpc?: true;
  headers: string[];
  query: string[];
}

export type Conditions = Omit<ScopeMatch, 'path' | 'decoded'>;

/** Paths that every backend reads alike: no empty or dot segment, and no escaped slash. */
const CHARACTER = String.raw`(?:[\w!$&'()*+,:=@~-]|%[89A-F][0-9A-F]|%20)`;
const PATH_SHAPE = String.raw`(?:/\.*${CHARACTER}(?:${CHARACTER}|\.)*)+/?|/`;
const VALUE_SHAPE = '[!-~](?:.*[!-~])?';
const METHODS = ['GET', 'POST', 'PUT', 'DELETE', 'PATCH', 'OPTIONS', 'HEAD', 'PROPFIND'];
const MAX_STARTS = 64;
const MAX_PAIRS = 20_000;
const MAX_VALUE_CHOICES = 64;

export class Witnesses {
  /** How many searches have given up. */
  gaps = 0;
  readonly #samples = new Map<string, Samples>();
  readonly #tests = new Map<string, TextTest>();

  /** The paths that `matches` name, what lies below each, and a path for each overlap of their patterns. */
  paths(matches: readonly Pick<Match, 'path' | 'decoded'>[]): string[] {
    const named = new Set(['/']);
    const patterns = new Set<string>();
    const literals = new Set<string>();
    for (const { path, decoded } of matches) {
      if (decoded?.unless !== undefined) patterns.add(decoded.unless);
      if (path.type === 'regex') patterns.add(path.value);
      else if (path.type === 'grpc') patterns.add(`/${callPart(path.service)}/${callPart(path.method)}`);
      else {
        const text = decoded ? encodePath(path.value) : path.value;
        named.add(path.type === 'exact' ? text : trimPrefix(text) || '/');
        literals.add(path.type === 'exact' ? RE2JS.quote(text) : `${RE2JS.quote(trimPrefix(text))}(?:/.*)?`);
      }
    }
    const sampled = patterns.size > 0 ? this.#sample([...patterns], [...literals], PATH_SHAPE) : [];
    const below = (path: string): string[] => {
      const parent = trimPrefix(path);
      return [`${parent}/${unusedName((name) => named.has(`${parent}/${name}`))}`, `${parent}/`];
    };
    const all = [...named, ...sampled];
    return [...new Set([...all, ...all.flatMap(below)])];
  }

  /**
   * Requests that meet none of `all`, each of `alone`, and each of `edited` with each other. Two are enough: a request that
   * meets only what its rule before and its rule after ask for has the same two rules.
   */
  extras(all: readonly Conditions[], alone: readonly Conditions[], edited: readonly Conditions[]): Extras[] {
    const sets = [[], ...alone.map((it) => [it])];
    for (const one of edited) {
      if (sets.length < MAX_PAIRS) sets.push(...all.flatMap((it) => (it === one ? [] : [[one, it]])));
      else this.gaps++;
    }
    const others = [...new Set(['GET', METHODS.find((method) => all.every((it) => it.method !== method))])];
    const values = { headers: this.#values(all, 'headers'), query: this.#values(all, 'query') };
    const found = new Map<string, Extras>();
    for (const set of sets) {
      const grpc = set.some((it) => it.grpc) || undefined;
      const named = [...new Set(set.flatMap(({ method }) => method ?? []).concat(grpc ? 'POST' : []))];
      if (named.length > 1) continue;
      const choose = (field: 'headers' | 'query', write: (name: string, value: string) => string): string[][] =>
        this.#choices(
          set.flatMap((it) => it[field] ?? []),
          values[field],
          write,
        );
      for (const headers of choose('headers', (name, value) => `${name}: ${fromWire(value)}`)) {
        for (const query of choose('query', (...pair) => pair.map(encodeURIComponent).join('='))) {
          for (const method of named.length > 0 ? named : others) {
            const extras = { method: method === 'GET' || grpc ? undefined : method, grpc, headers, query };
            found.set(JSON.stringify(extras), extras);
          }
        }
      }
    }
    return [...found.values()];
  }

  /** By name, a value for each overlap of its patterns and exact values. */
  #values(all: readonly Conditions[], field: 'headers' | 'query'): Map<string, string[]> {
    const byName = new Map<string, NamedMatch[]>();
    for (const match of all.flatMap((it) => it[field] ?? [])) remember(byName, match.name, () => []).push(match);
    const values = (matches: readonly NamedMatch[]): string[] => {
      const of = (wanted: string) => [...new Set(matches.flatMap(({ type, value }) => (type === wanted ? value : [])))];
      if (of('regex').length === 0) return [];
      const literals = of('exact').map((it) => RE2JS.quote(it));
      return this.#sample(of('regex'), literals, VALUE_SHAPE);
    };
    return new Map([...byName].map(([name, matches]) => [name, values(matches)]));
  }

  /** Each way to give every name of `matches` a value that meets them. */
  #choices(
    matches: readonly NamedMatch[],
    values: ReadonlyMap<string, string[]>,
    write: (name: string, value: string) => string,
  ): string[][] {
    let choices: string[][] = [[]];
    for (const name of [...new Set(matches.map((it) => it.name))].sort()) {
      const own = matches.filter((it) => it.name === name);
      const exact = own.find(({ type }) => type === 'exact');
      const offered = exact ? [exact.value] : (values.get(name) ?? []);
      const fitting = offered.filter((text) => own.every((it) => this.#meets(it, text)));
      choices = choices.flatMap((choice) => fitting.map((value) => [...choice, write(name, value)]));
      if (choices.splice(MAX_VALUE_CHOICES).length > 0) this.gaps++;
    }
    return choices;
  }

  #meets({ type, value }: TextMatch, text: string): boolean {
    return type === 'exact' ? text === value : remember(this.#tests, value, () => compilePattern(value).test)(text);
  }

  #sample(patterns: readonly string[], literals: readonly string[], shape: string): string[] {
    const search = (sources: string[]): Samples =>
      remember(this.#samples, JSON.stringify([shape, sources]), () => sampleTexts(sources, shape));
    const { texts, complete } = search([...patterns, ...literals].sort());
    if (complete) return texts;
    this.gaps++;
    return [...texts, ...patterns.flatMap((pattern) => search([pattern]).texts)];
  }
}

/** Those of `entries` that may share a path with one of `touched`, going by the text that their paths start with. */
export function overlapping(entries: readonly Entry[], touched: readonly Entry[]): readonly Entry[] {
  const startOf = ({ key, literalPrefix }: Entry): string =>
    /^[\w/.-]*/.exec(key || literalPrefix)?.[0].toLowerCase() ?? '';
  const starts = [...new Set(touched.map(startOf))];
  if (starts.length > MAX_STARTS) return entries;
  return entries.filter((entry) => {
    const own = startOf(entry);
    return starts.some((start) => start.startsWith(own) || own.startsWith(start));
  });
}

export function unusedName(isTaken: (name: string) => boolean): string {
  let name = 'example';
  for (let count = 2; isTaken(name); count++) name = `example${count}`;
  return name;
}

function callPart(part: TextMatch | undefined): string {
  if (!part) return '[^/]+';
  return part.type === 'exact' ? RE2JS.quote(part.value) : `(?:${part.value.replace(/^\^|(?<!\\)\$$/g, '')})`;
}
