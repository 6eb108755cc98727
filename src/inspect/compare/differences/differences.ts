// What differs between the two outcomes of one request.
import { equal } from '../../../controller/engine/equal.ts';
import { DEFAULT_ROUTE_NAME } from '../../../controller/resources/ingress.ts';
import { percent } from '../../model/labels.ts';
import type { Observed } from '../changes/change.ts';
import { compareEdits } from '../outcomes/header-edits.ts';
import type { Outcome } from '../outcomes/outcome.ts';
import { type Share, serves } from '../outcomes/share.ts';
import { changed, compareEffects, lost } from './effect-differences.ts';

/** Why a failure may not happen after all. */
export type Doubt = (outcome: Outcome, share: Share) => string | undefined;

/** Gives a header of the request, as it was before any filter. */
type Sent = (name: string) => string | undefined;

const ROUNDING = 1e-9;

export function differencesOf(before: Outcome, after: Outcome, doubt: Doubt, sent: Sent): Observed[] {
  const all = [...newFailures(before, after, doubt), ...takeover(before, after), ...otherAnswer(before, after)];
  for (const [now, found] of flows(before.shares, after.shares, sent)) {
    const suffix = after.shares.length > 1 ? `, for ${now.to}` : '';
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

function newFailures(before: Outcome, after: Outcome, doubt: Doubt): Observed[] {
  const failing = (shares: readonly Share[]): number => total(shares.filter(({ fault }) => fault));
  const grows = failing(after.shares) > failing(before.shares) + ROUNDING;
  return after.shares.flatMap((now): Observed | [] => {
    const { to, backend, share, fault } = now;
    const old = before.shares.filter((it) => it.to === to);
    const workedBefore = backend && old.some((it) => !it.fault);
    const isNew = total(after.shares.filter((it) => it.to === to)) > failing(old) + ROUNDING;
    if (!fault || !(workedBefore || (grows && isNew))) return [];
    const doubted = doubt(after, now);
    const was = failing(old) > 0 ? `, up from ${percent(failing(old))}` : '';
    const message = `${percent(share)} ${doubted ? 'may fail' : 'fails'} (${fault.answer})${was}: ${doubted ?? fault.message}`;
    return { kind: 'fails', level: doubted ? 'note' : 'error', message };
  });
}

function takeover(before: Outcome, after: Outcome): Observed[] {
  const [old, now] = [before, after].map(({ route, listenerSet }) =>
    route && route.name !== DEFAULT_ROUTE_NAME ? route.namespace : listenerSet?.namespace,
  );
  if (!before.route || !old || !now || old === now) return [];
  // A route that is deleted leaves its requests with the ListenerSet that had them all along.
  if (!after.route && equal(before.listenerSet, after.listenerSet)) return [];
  return [{ kind: 'takeover', level: 'warning', message: `namespace ${now} takes over from ${old}` }];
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
  const [from, to] = [before, after].map((shares) => shares.find(({ location }) => location)?.location);
  const detail = from && (to ? `${from} -> ${to}` : `it led to ${from}`);
  const kind = after.length > 1 && equal(Object.keys(old).sort(), Object.keys(now).sort()) ? 'weights' : 'answer';
  const message = equal(old, now) ? `${list(now)} to another URL` : `${list(old)} -> ${list(now)}`;
  return [{ kind, level: 'note', message, shown, detail: detail ?? to }];
}

/** Sends each old share to the new ones that are most like it, and gives what differs for the traffic that each gets. */
function flows(before: readonly Share[], after: readonly Share[], sent: Sent): Map<Share, Observed[]> {
  const pairs = before.flatMap((old) => after.map((now) => ({ old, now, found: compareShares(old, now, sent) })));
  const losses = (found: readonly Observed[]): number => found.filter(({ kind }) => kind === 'guard').length;
  pairs.sort(
    (a, b) =>
      Number(a.old.to !== a.now.to) - Number(b.old.to !== b.now.to) ||
      losses(a.found) - losses(b.found) ||
      a.found.length - b.found.length,
  );
  const [leaving, arriving] = [new Map<Share, number>(), new Map<Share, number>()];
  const result = new Map(after.map((now): [Share, Observed[]] => [now, []]));
  for (const { old, now, found } of pairs) {
    const [left = old.share, room = now.share] = [leaving.get(old), arriving.get(now)];
    const flow = Math.min(left, room);
    leaving.set(old, left - flow);
    arriving.set(now, room - flow);
    if (flow > ROUNDING) result.get(now)?.push(...found);
  }
  return result;
}

function compareShares(old: Share, now: Share, sent: Sent): Observed[] {
  const works = ({ backend, fault }: Share): boolean => Boolean(backend && !fault);
  // Beside another answer, only a lost guard is worth a line.
  const sameAnswer = works(old) ? works(now) : old.seen === now.seen;
  if (!sameAnswer) return lostGuards(old, now);
  const found = compareEffects(old, now);
  const note = (message: string, rest: Partial<Observed>) =>
    found.push({ kind: 'filter', level: 'note', message, ...rest });
  if (old.url !== now.url)
    note('the backend is asked for another URL', { shown: true, detail: `${old.url} -> ${now.url}` });
  if (old.to === now.to && old.endpoints && now.endpoints && !equal(old.endpoints.settings, now.endpoints.settings)) {
    found.push(changed(old.endpoints, now.endpoints));
  }
  for (const side of ['request', 'response'] as const) {
    const [was = new Map(), is = new Map()] = [old.headers?.[side], now.headers?.[side]];
    const edits = compareEdits(was, is, side === 'request' ? sent : () => undefined);
    if (edits)
      note(`${side} headers: ${edits.text}`, {
        shown: edits.shown && (side === 'response' || works(now)),
        probe: side === 'request' ? edits.probe : undefined,
      });
  }
  return found;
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
