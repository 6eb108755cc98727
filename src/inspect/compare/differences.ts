// What differs between the two outcomes of one request.
import { equal } from '../../controller/engine/equal.ts';
import { DEFAULT_ROUTE_NAME } from '../../controller/resources/ingress.ts';
import { percent } from '../model/labels.ts';
import type { Fault } from '../model/views.ts';
import type { Difference } from './change.ts';
import { type Effect, UNKNOWN_GUARD } from './effects.ts';
import { compareEdits } from './header-edits.ts';
import type { Outcome } from './outcome.ts';
import type { Share } from './shares.ts';

export interface Observed extends Difference {
  /** Whether the answer to this very request differs by it. */
  shown?: boolean;
  /** A header that the request would need for that. */
  probe?: string;
  /** Completes the message, if this request becomes the example. */
  detail?: string;
}

/** Why a failure may not happen after all. */
export type Doubt = (to: string, fault: Fault) => string | undefined;

const ROUNDING = 1e-9;
const MAX_FIELDS_LISTED = 4;

/** `sent` gives the headers of the request before any filter. */
export function differencesOf(
  before: Outcome,
  after: Outcome,
  doubt: Doubt,
  sent: (name: string) => string | undefined,
): Observed[] {
  const all = [...newFailures(before, after, doubt), ...takeover(before, after), ...otherAnswer(before, after)];
  for (const now of after.shares) {
    const suffix = after.shares.length > 1 ? `, for ${now.to}` : '';
    const found = counterparts(now, before.shares, after.shares).flatMap((old) => compareShares(old, now, sent));
    const isClosed =
      before.shares.every(({ closed }) => closed) &&
      !equal(before.matched[0]?.match.path, after.matched[0]?.match.path);
    if (serves(now) && (isClosed || before.shares.every(({ closed, fault }) => closed && !fault))) {
      found.push(lost(`the rule that answered ${before.shares[0]?.to}`));
    }
    all.push(...found.map((it) => ({ ...it, suffix })));
  }
  return merge(all, after.shares.length);
}

/** The guards of `old` that `now` lacks, if `now` serves the request. */
export function lostGuards(old: Share, now: Share): Observed[] {
  return compareEffects(old, now).filter(({ kind }) => kind === 'guard');
}

function serves({ backend, served }: Share): boolean {
  return Boolean(backend ?? served);
}

function newFailures(before: Outcome, after: Outcome, doubt: Doubt): Observed[] {
  const failing = (shares: readonly Share[]): number => total(shares.filter(({ fault }) => fault));
  const grows = failing(after.shares) > failing(before.shares) + ROUNDING;
  return after.shares.flatMap(({ to, backend, share, fault }): Observed | [] => {
    const old = before.shares.filter((it) => it.to === to);
    const workedBefore = backend && old.some((it) => !it.fault);
    const isNew = total(after.shares.filter((it) => it.to === to)) > failing(old) + ROUNDING;
    if (!fault || !(workedBefore || (grows && isNew))) return [];
    const doubted = doubt(to, fault);
    const was = failing(old) > 0 ? `, up from ${percent(failing(old))}` : '';
    const message = `${percent(share)} ${doubted ? 'may get' : 'gets'} ${fault.answer}${was}: ${doubted ?? fault.message}`;
    return { kind: 'fails', level: doubted ? 'note' : 'error', message };
  });
}

function takeover({ route: old }: Outcome, { route: now }: Outcome): Observed[] {
  if (!old || !now || old.namespace === now.namespace || [old.name, now.name].includes(DEFAULT_ROUTE_NAME)) return [];
  return [
    { kind: 'takeover', level: 'warning', message: `namespace ${now.namespace} takes over from ${old.namespace}` },
  ];
}

function otherAnswer({ shares: before }: Outcome, { shares: after }: Outcome): Observed[] {
  const by = (shares: readonly Share[], field: 'text' | 'seen' | 'to'): Record<string, string> => {
    const sum = (name: string): number => total(shares.filter((it) => it[field] === name));
    return Object.fromEntries(shares.map((it) => [it[field], sum(it[field]).toFixed(9)]));
  };
  const shown = !equal(by(before, 'seen'), by(after, 'seen'));
  const [old, now] = [by(before, 'text'), by(after, 'text')];
  // Such as a 404 for want of a rule, and one for want of a listener.
  if (!shown && (equal(old, now) || ![...before, ...after].some(({ backend }) => backend))) return [];
  const list = (shares: Record<string, string>): string =>
    Object.entries(shares)
      .map(([text, share], _place, { length }) => (length > 1 ? `${percent(Number(share))} ${text}` : text))
      .join(', ');
  const locations = [before, after].flatMap(
    (shares) => shares.find(({ seen }) => seen.includes(' to '))?.seen.split(' to ')[1] ?? [],
  );
  const detail = locations.length > 0 ? ` (${locations.join(' -> ')})` : undefined;
  const kind = after.length > 1 && equal(Object.keys(old).sort(), Object.keys(now).sort()) ? 'weights' : 'answer';
  const message = equal(old, now) ? `${list(now)} to another URL` : `${list(old)} -> ${list(now)}`;
  return [{ kind, level: 'note', message, shown, detail }];
}

/** The shares whose traffic `now` gets: its own backend's, or else that of those which lose some. */
function counterparts(now: Share, before: readonly Share[], after: readonly Share[]): Share[] {
  const sum = (shares: readonly Share[], like: Share): number => total(shares.filter((it) => isAlike(it, like)));
  if (sum(after, now) <= sum(before, now) + ROUNDING) return [];
  const shrinking = before.filter((old) => sum(after, old) < sum(before, old) - ROUNDING);
  const own = shrinking.filter(({ to }) => to === now.to);
  return own.length > 0 ? own : shrinking;
}

function isAlike(a: Share, b: Share): boolean {
  const content = ({ seen, to, url, effects, endpoints, headers }: Share) => ({
    seen,
    to,
    url,
    effects: [...effects, ...(endpoints ? [endpoints] : [])].map(({ kind, settings }) => [kind, settings]),
    headers: [headers?.request, headers?.response].map((edits) => Object.fromEntries(edits ?? [])),
  });
  return a === b || equal(content(a), content(b));
}

function compareShares(old: Share, now: Share, sent: (name: string) => string | undefined): Observed[] {
  const works = ({ backend, fault }: Share): boolean => Boolean(backend && !fault);
  // Beside another answer, only a lost guard is worth a line.
  const sameAnswer = works(old) ? works(now) : old.seen === now.seen;
  if (!sameAnswer) return lostGuards(old, now);
  const found = compareEffects(old, now);
  const note = (message: string, rest: Partial<Observed>) =>
    found.push({ kind: 'filter', level: 'note', message, ...rest });
  if (old.url !== now.url)
    note('the backend is asked for another URL', { shown: true, detail: ` (${old.url} -> ${now.url})` });
  if (old.to === now.to && old.endpoints && now.endpoints && !equal(old.endpoints.settings, now.endpoints.settings)) {
    found.push(changed(old.endpoints, now.endpoints));
  }
  for (const side of ['request', 'response'] as const) {
    const [was = new Map(), is = new Map()] = [old.headers?.[side], now.headers?.[side]];
    const edits = compareEdits(was, is, side === 'request' ? sent : () => undefined);
    if (edits)
      note(`${side} headers: ${edits.text}`, {
        shown: edits.shown,
        probe: side === 'request' ? edits.probe : undefined,
      });
  }
  return found;
}

function compareEffects(old: Share, now: Share): Observed[] {
  const same = (a: Effect, b: Effect): boolean => a.kind === b.kind && equal(a.settings, b.settings);
  const only = (these: Effect[], those: Effect[]): Effect[] =>
    these.filter(
      (it, place) => !those.some((other) => same(it, other)) && these.findIndex((other) => same(it, other)) === place,
    );
  const isRenamed = (it: Effect, others: Effect[]): boolean =>
    it.kind.startsWith('script ') && others.some((other) => equal(it.settings, other.settings));
  const gone = only(old.effects, now.effects).filter((it) => !isRenamed(it, now.effects));
  const added = only(now.effects, old.effects).filter((it) => !isRenamed(it, old.effects));
  const found: Observed[] = [];
  const shows = (it: Effect, others: Effect[]): Partial<Observed> => ({
    shown: it.seen === undefined ? Boolean(it.guard) && !others.some(({ kind }) => kind === it.kind) : it.seen !== '',
    probe: it.probe,
  });
  for (const effect of gone.toSorted((a, b) => Number(a.kind === UNKNOWN_GUARD) - Number(b.kind === UNKNOWN_GUARD))) {
    const isUnknown = effect.kind === UNKNOWN_GUARD;
    const place = added.findIndex(({ kind, guard, text }) =>
      isUnknown ? guard || text.startsWith(effect.text) : kind === effect.kind && (guard || !effect.guard),
    );
    const [successor] = place < 0 ? [] : added.splice(place, 1);
    // A backend that fails has no connection to secure.
    if (now.fault && effect.kind.endsWith('to the backend')) continue;
    if (successor && !isUnknown) found.push(changed(effect, successor));
    else if (!successor && effect.guard && serves(now))
      found.push({ ...lost(effect.text), ...shows(effect, now.effects) });
    else if (!successor && !isUnknown)
      found.push({ kind: 'filter', level: 'note', message: `drops ${effect.text}`, ...shows(effect, now.effects) });
  }
  for (const effect of added.filter(({ kind }) => kind !== UNKNOWN_GUARD)) {
    found.push({ kind: 'filter', level: 'note', message: `adds ${effect.text}`, ...shows(effect, old.effects) });
  }
  const order = ({ effects }: Share): string[] => [
    ...new Set(effects.flatMap((it) => (it.seen === undefined ? JSON.stringify(it.settings) : []))),
  ];
  if (found.length === 0 && !old.fault && !equal(order(old), order(now))) {
    found.push({ kind: 'filter', level: 'note', message: 'the filters run in another order' });
  }
  return found;
}

function lost(guard: string): Observed {
  return { kind: 'guard', level: 'error', message: `loses ${guard}` };
}

function changed(old: Effect, now: Effect): Observed {
  const [was, is] = [old.settings, now.settings] as Record<string, unknown>[];
  const fields = Object.keys({ ...was, ...is }).filter((name) => !equal(was?.[name], is?.[name]));
  const listed = fields.slice(0, MAX_FIELDS_LISTED).join(', ') + (fields.length > MAX_FIELDS_LISTED ? ', ...' : '');
  const message = old.text === now.text ? `changes ${listed} in ${now.text}` : `${old.text} -> ${now.text}`;
  return { kind: 'filter', level: 'note', message, shown: old.seen !== now.seen, probe: now.probe };
}

/** What holds for each of `count` backends is said once, and the rest names its backend. */
function merge(all: readonly (Observed & { suffix?: string })[], count: number): Observed[] {
  const merged = new Map<string, Observed>();
  for (const { suffix = '', ...it } of all) {
    const backends = new Set(all.flatMap((other) => (other.message === it.message ? other.suffix : [])));
    const message = backends.size < count ? it.message + suffix : it.message;
    if (!merged.get(message)?.shown) merged.set(message, { ...it, message });
  }
  return [...merged.values()];
}

function total(shares: readonly Share[]): number {
  return shares.reduce((sum, { share }) => sum + share, 0);
}
