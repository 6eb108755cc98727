// Which rows have problems now, and which of them are the worst.
import { type RouteCatalogue, type Row, reachesAny, rowId } from './catalogue.ts';
import type { LiveRule, Rate } from './data.ts';
import { isFailing, liveRule } from './live-rules.ts';
import type { LiveView } from './live-view.ts';

interface Severity {
  /** How badly requests fail now. */
  harm: number;
  /** The greatest share of one rule's traffic that has nowhere to go, whether or not there is any traffic. */
  lost: number;
}

/** The rows with a problem, in their configuration or live, the worst first. */
export function triage({ rows }: RouteCatalogue, view: LiveView): ReadonlySet<Row> {
  const failingRows = new Set(view.failingRules().map(({ gateway, route }) => rowId(gateway, route)));
  const failingUpstreams = view.failingUpstreams();
  const isSuspect = (row: Row): boolean =>
    row.troubled || !row.route || failingRows.has(row.id) || reachesAny(row, failingUpstreams);
  const judged = [...rows.values()].filter(isSuspect).map((row) => ({ row, ...severityOf(row, view) }));
  const troubled = judged.filter(({ row, harm, lost }) => row.troubled || harm > 0 || lost > 0);
  return new Set(troubled.sort((a, b) => b.harm - a.harm || b.lost - a.lost).map(({ row }) => row));
}

/** In the order of the route's rules. */
export function liveRules({ gateway, route, upstreams }: Row, view: LiveView): LiveRule[] {
  return route?.rules.map((rule) => liveRule(view, { gateway: gateway.key, route, upstreams }, rule)) ?? [];
}

function severityOf(row: Row, view: LiveView): Severity {
  if (!row.route) return { harm: harmOf([view.unmatchedRate(row.gateway.key)]), lost: 0 };
  const live = liveRules(row, view);
  const lost = row.route.rules.map(({ failing, backends }, i) =>
    backends.reduce((sum, { share }, place) => sum + (live[i]?.backends[place]?.fault ? share : 0), failing),
  );
  return { harm: harmOf(live.map(({ rate }) => rate)), lost: row.cutOff ? 1 : Math.max(0, ...lost) };
}

/**
 * Failures per second, weighted by their share, so that a quiet rule that is down outranks a busy one that loses a few.
 * It is rounded to a power of two, or rows that fail alike would swap places at every refresh.
 */
function harmOf(rates: readonly (Rate | undefined)[]): number {
  const sum = rates.filter(isFailing).reduce((sum, { failed, total }) => sum + failed * (failed / total), 0);
  return 2 ** Math.round(Math.log2(sum));
}
