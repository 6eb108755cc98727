// Sorts one host's witnesses by the matches that take them before and after. Those two say which requests each stands for.
import { Candidate } from '../../table/candidate.ts';
import type { Match } from '../../table/route.ts';
import { RouteIndex } from '../../table/route-index.ts';
import type { AskedRequest } from '../explain/question.ts';
import type { Example, ScopeMatch } from './change.ts';
import type { Observed } from './differences.ts';
import type { Outcome } from './outcome.ts';
import { type Entry, remember } from './routing.ts';

/** A request, and what it showed. */
export interface Trial {
  example: Example;
  before: Outcome;
  after: Outcome;
  differences: Observed[];
}

/** Requests that change alike. */
export interface Region {
  matches: ScopeMatch[];
  except: ScopeMatch[];
  trial: Trial;
}

/** The requests that one pair of matches takes. */
interface Cell {
  matches: ScopeMatch[];
  /** The matches that take some of these requests away. */
  rivals: Set<Entry>;
  /** By the narrowing matches that they meet, and then by their differences. */
  parts: Map<string, { narrowed: ScopeMatch[]; trials: Map<string, Trial> }>;
}

export class Regions {
  readonly #cells = new Map<Entry | undefined, Map<Entry | undefined, Cell>>();

  add(trial: Trial, narrowed: ScopeMatch[]): void {
    const [before, after] = [trial.before.matched, trial.after.matched];
    for (const old of [...before, undefined]) {
      for (const now of [...after, undefined]) {
        const { rivals } = this.#cell(old, now);
        if (before[0] && old !== before[0]) rivals.add(before[0]);
        if (after[0] && now !== after[0]) rivals.add(after[0]);
      }
    }
    const { parts } = this.#cell(before[0], after[0]);
    const { trials } = remember(parts, JSON.stringify(narrowed), () => ({ narrowed, trials: new Map() }));
    const id = messagesOf(trial).join('\n');
    const known = trials.get(id);
    if (!known || shownBy(trial) > shownBy(known)) trials.set(id, trial);
  }

  /** Those that change. */
  list(): Region[] {
    return [...this.#cells.values()].flatMap((row) => [...row.values()].flatMap(regionsOf));
  }

  #cell(before: Entry | undefined, after: Entry | undefined): Cell {
    const row = remember(this.#cells, before, () => new Map<Entry | undefined, Cell>());
    return remember(row, after, () => ({
      matches: [before, after].flatMap((it) => (it ? scopeOf(it) : [])),
      rivals: new Set(),
      parts: new Map(),
    }));
  }
}

function regionsOf({ matches, rivals, parts }: Cell): Region[] {
  const all = [...parts.values()].map(({ narrowed, trials }) => ({ narrowed, trials: fullest([...trials.values()]) }));
  const areAlike = new Set(all.map(({ trials }) => JSON.stringify(trials.map(messagesOf).sort()))).size === 1;
  const dividing = areAlike ? [] : all.flatMap(({ narrowed }) => narrowed);
  return (areAlike ? all.slice(0, 1) : all).flatMap(({ narrowed, trials }) => {
    const own = distinct([...matches, ...(areAlike ? [] : narrowed)]);
    const ids = new Set(own.map((it) => JSON.stringify(it)));
    const except = trials.length > 0 ? distinct([...[...rivals].map(scopeOf), ...dividing]) : [];
    return trials.map((trial) => ({
      matches: own,
      except: except.filter((it) => !ids.has(JSON.stringify(it))),
      trial,
    }));
  });
}

/** A rewrite may leave one path as it was. That path needs no line of its own. */
function fullest(trials: readonly Trial[]): Trial[] {
  const covers = (other: Trial, trial: Trial): boolean =>
    other !== trial && messagesOf(trial).every((message) => messagesOf(other).includes(message));
  return trials.filter((trial) => trial.differences.length > 0 && !trials.some((other) => covers(other, trial)));
}

export function messagesOf({ differences }: Trial): string[] {
  return differences.map(({ message }) => message);
}

export function shownBy({ differences }: Trial): number {
  return differences.filter(({ shown }) => shown).length;
}

export function scopeOf({ route, match }: { route?: Entry['route']; match: Match }): ScopeMatch {
  const { path, method, headers, query, decoded } = match;
  const written = decoded && path.type === 'regex' ? decoded.written : undefined;
  const grpc = route?.kind === 'GRPCRoute' || undefined;
  return { path, method, headers, query, decoded: decoded && true, written, grpc };
}

export function distinct<T>(items: readonly T[]): T[] {
  return [...new Map(items.map((it) => [JSON.stringify(it), it])).values()];
}

/** Tells whether a request meets a match that belongs to no rule. */
export function testFor(match: Match): (request: AskedRequest) => boolean {
  const rule = { index: 0, matches: [match], filters: [], backends: [] };
  const route: Entry['route'] = {
    kind: 'HTTPRoute',
    namespace: '',
    name: '',
    createdAt: '',
    attachments: [],
    rules: [],
  };
  const index = new RouteIndex<undefined>();
  index.add([], new Candidate(route, rule, match, undefined));
  return (request) => index.find(request) !== undefined;
}
