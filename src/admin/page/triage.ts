// Which rows have problems now, and which of them are the worst.
import { type RouteCatalogue, type Row, reachesAny, rowId } from './catalogue.ts';
import type { LiveRule, Rate } from './data.ts';
import { isFailing, liveRule } from './live-rules.ts';
import type { LiveView } from './live-view.ts';

interface Severity {
  /** How badly requests fail now. */
  harm: number;
  /** Whether the proxies see a fault, even without traffic. */
  live: boolean;
  /** The greatest share of one rule's traffic that has nowhere to go, whether or not there is any traffic. */
  lost: number;
}

/** The rows with a problem, in their configuration or live, the worst first. */
export function triage({ rows }: RouteCatalogue, view: LiveView): ReadonlySet<Row> {
  const withErrors = new Set(view.rulesWithErrors().map(({ gateway, route }) => rowId(gateway, route)));
  const failingUpstreams = view.failingUpstreams();
  const isSuspect = (row: Row): boolean =>
    row.troubled || !row.route || withErrors.has(row.id) || reachesAny(row, failingUpstreams);
  const judged = [...rows.values()].filter(isSuspect).map((row) => ({ row, ...severityOf(row, view) }));
  const troubled = judged.filter(({ row, live }) => row.troubled || live);
  troubled.sort((a, b) => b.harm - a.harm || Number(b.live) - Number(a.live) || b.lost - a.lost);
  return new Set(troubled.map(({ row }) => row));
}

/** In the order of the route's rules. */
export function liveRules({ gateway, route, upstreams }: Row, view: LiveView): LiveRule[] {
  return route?.rules.map((rule) => liveRule(view, { gateway: gateway.key, route, upstreams }, rule)) ?? [];
}

function severityOf(row: Row, view: LiveView): Severity {
  if (!row.route) {
    const harm = harmOf([view.unmatchedRate(row.gateway.key)]);
    return { harm, live: harm > 0, lost: 0 };
  }
  const rules = liveRules(row, view);
  const lost = row.route.rules.map(({ failing, backends }, i) =>
    backends.reduce((sum, { share }, place) => sum + (rules[i]?.backends[place]?.fault ? share : 0), failing),
  );
  const down = row.route.rules.some(({ failing }, i) => (lost[i] ?? 0) > failing);
  return {
    harm: harmOf(rules.map(({ rate }) => rate)),
    live: down || rules.some(({ failing }) => failing),
    lost: row.cutOff ? 1 : Math.max(0, ...lost),
  };
}

/**
 * Failures per second, weighted by their share, so that a quiet rule that is down outranks a busy one that loses a few.
 * It is rounded to a power of two, or rows that fail alike would swap places at every refresh.
 */
function harmOf(rates: readonly (Rate | undefined)[]): number {
  const sum = rates.filter(isFailing).reduce((sum, { failed, total }) => sum + failed * (failed / total), 0);
  return 2 ** Math.round(Math.log2(sum));
}
