// Sorts one host's witnesses by the matches that take them before and after. Those two say which requests each stands for.
import { equal } from '../../../controller/engine/equal.ts';
import { Candidate } from '../../../table/candidate.ts';
import type { Match } from '../../../table/route.ts';
import { goesBefore, RouteIndex } from '../../../table/route-index.ts';
import type { AskedRequest } from '../../explain/question.ts';
import { coveringPattern } from '../../model/gateway-ports.ts';
import type { Example, Observed, ScopeMatch } from '../changes/change.ts';
import type { Outcome } from '../outcomes/outcome.ts';
import { type Entry, remember } from '../outcomes/routing.ts';
import type { Narrowing } from './narrowing.ts';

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
  /** Those that one of its own requests meets. */
  met: Set<Entry>;
  /** By the narrowing matches that they meet, and then by their differences. */
  parts: Map<string, { narrowed: ScopeMatch[]; trials: Map<string, Trial> }>;
}

const CALL_URL = /^grpcs?:\/(?:\/[^/]+){3}$/;

export class Regions {
  readonly #cells = new Map<Entry | undefined, Map<Entry | undefined, Cell>>();

  add(trial: Trial, narrowed: ScopeMatch[]): void {
    const [before, after] = [trial.before.matched, trial.after.matched];
    for (const old of [...before, undefined]) {
      for (const now of [...after, undefined]) {
        const { rivals } = this.#cell(old, now);
        for (const rival of [rivalOf(before, old), rivalOf(after, now)]) if (rival) rivals.add(rival);
      }
    }
    const { parts, met } = this.#cell(before[0], after[0]);
    for (const entry of [...before, ...after]) met.add(entry);
    const { trials } = remember(parts, JSON.stringify(narrowed), () => ({ narrowed, trials: new Map() }));
    const id = signatureOf(trial);
    const known = trials.get(id);
    if (!known || isBetterExample(trial, known)) trials.set(id, trial);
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
      met: new Set(),
      parts: new Map(),
    }));
  }
}

/** The match that beats `loser` itself. Only the best of the Ingresses meets the best of the routes. */
function rivalOf(matched: readonly Entry[], loser: Entry | undefined): Entry | undefined {
  const [winner] = matched;
  if (!loser) return winner;
  const best = matched.find(({ match }) => !match.decoded === !loser.match.decoded);
  return [best, winner].find((it) => it !== loser);
}

/** A match that loses may still decide, by keeping one that would have won from being the best of its side. */
export function spoilerOf({ matched: [winner, ...losers], request }: Outcome): Entry[] {
  if (!winner) return [];
  const hostOf = ({ route, match }: Entry): string =>
    coveringPattern(match.hostnames ?? route.attachments.flatMap(({ hostnames }) => hostnames), request.hostname) ?? '';
  // The match of a wider host would lose anyway.
  const others = losers.filter((it) => !it.match.decoded !== !winner.match.decoded && hostOf(it) === hostOf(winner));
  const wouldWin = (it: Entry): boolean => (it.match.decoded ? goesBefore(it, winner) : !goesBefore(winner, it));
  return others.findIndex(wouldWin) > 0 ? others.slice(0, 1) : [];
}

function regionsOf({ matches, rivals, met, parts }: Cell): Region[] {
  const all = [...parts.values()].map(({ narrowed, trials }) => {
    const kept = fullest([...trials.values()]);
    return { narrowed, trials: kept, id: kept.map(signatureOf).sort().join() };
  });
  const includes = (list: ScopeMatch[], match: ScopeMatch): boolean => list.some((it) => equal(it, match));
  const isWithin = (inner: ScopeMatch[], outer: ScopeMatch[]): boolean => outer.every((it) => includes(inner, it));
  return all.flatMap((part) => {
    const { narrowed, trials, id } = part;
    if (trials.length === 0) return [];
    if (all.some((wider) => wider !== part && wider.id === id && isWithin(narrowed, wider.narrowed))) return [];
    const inside = all.filter((it) => isWithin(it.narrowed, narrowed));
    const alike = inside.flatMap((it) => (it.id === id ? it.narrowed : []));
    const own = distinct([...matches, ...narrowed]);
    const others = inside.flatMap((it) => it.narrowed).filter((it) => !includes(alike, it));
    const except = distinct([...[...rivals].filter((it) => !met.has(it)).map(scopeOf), ...others]).filter(
      (it) => !includes(own, it),
    );
    return trials.map((trial) => ({ matches: own, except, trial }));
  });
}

function signatureOf(trial: Trial): string {
  const ends = [trial.before, trial.after].map(({ shares }) => shares.map(({ to, share }) => [to, share]));
  return JSON.stringify([messagesOf(trial), ends]);
}

/** A rewrite may leave one path as it was. That path needs no line of its own. */
function fullest(trials: readonly Trial[]): Trial[] {
  const covers = (other: Trial, trial: Trial): boolean =>
    other.differences.length > trial.differences.length &&
    [other.before, other.after].every(({ rule }, side) => rule === [trial.before, trial.after][side]?.rule) &&
    messagesOf(trial).every((message) => messagesOf(other).includes(message));
  return trials.filter((trial) => trial.differences.length > 0 && !trials.some((other) => covers(other, trial)));
}

export function messagesOf({ differences }: Trial): string[] {
  return differences.map(({ message }) => message);
}

export function shownBy({ differences }: Trial): number {
  return differences.filter(({ shown }) => shown).length;
}

/** One that shows more is better, and then one that a gRPC client can send. */
export function isBetterExample(trial: Trial, other: Trial): boolean {
  const isSendable = ({ example: { url } }: Trial): number => Number(!url.startsWith('grpc') || CALL_URL.test(url));
  return (shownBy(trial) - shownBy(other) || isSendable(trial) - isSendable(other)) > 0;
}

export function scopeOf({ route, match }: { route?: Entry['route']; match: Narrowing }): ScopeMatch {
  const { path, method, headers, query, decoded } = match;
  const written = decoded && path.type === 'regex' ? decoded.written : match.written;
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
