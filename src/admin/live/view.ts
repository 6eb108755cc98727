import { type EndpointSummary, MAX_ENDPOINTS_SHOWN } from '../../table/endpoint-summary.ts';
import {
  addRate,
  type GatewayReading,
  newestErrors,
  type ProxyReading,
  type Rate,
  type Reading,
  type RuleReading,
} from '../../table/reading.ts';
import type { Coverage, LiveView, RecentError, RuleId } from '../page/live-view.ts';

const TRUNCATED = 'it has too much to report, so its quietest rules are left out';

interface Reporter {
  proxy: string;
  gateway: string | undefined;
  reading: Reading;
  endpoints: ReadonlyMap<string, EndpointSummary>;
}

/** How long a rule without traffic is judged by its last error. */
const QUIET_FAILURE_MS = 300_000;

/** For each rule that had a success when it last had traffic, the time of its newest error then. */
export type Recoveries = ReadonlyMap<string, number>;

const idOf = ({ gateway, route, rule }: RuleId): string => `${gateway} ${route} ${rule}`;

/** The sum of the proxies' readings. */
export class SummedView implements LiveView {
  readonly coverage: Coverage;
  /** To be given to the next view. */
  readonly recoveries = new Map<string, number>();
  readonly #byGateway = new Map<string | undefined, Reporter[]>();
  readonly #failingUpstreams: ReadonlySet<string>;
  readonly #gateways: GatewayReading[];
  /** The Gateways that have proxies of their own, and of which nobody has reported. */
  readonly #unreported = new Set<string | undefined>();
  readonly #rules = new Map<string, { proxy: string; row: RuleReading }[]>();
  readonly #withErrors = new Map<string, RuleId>();

  constructor(readings: readonly ProxyReading[], earlier: Recoveries = new Map()) {
    const reporters = reportersOf(readings);
    this.coverage = coverageOf(readings, reporters);
    const summaries = reporters.flatMap(({ reading }) => reading.endpoints);
    this.#failingUpstreams = new Set(summaries.filter(([, { failing }]) => failing > 0).map(([key]) => key));
    this.#gateways = reporters.flatMap(({ reading }) => reading.gateways);
    for (const it of reporters) this.#byGateway.set(it.gateway, [...(this.#byGateway.get(it.gateway) ?? []), it]);
    for (const { gateway } of this.coverage.missing) {
      if (gateway !== undefined && !this.#byGateway.has(gateway)) this.#unreported.add(gateway);
    }
    for (const { proxy, reading } of reporters) {
      for (const { gateway, rules } of reading.gateways) {
        this.#unreported.delete(gateway);
        for (const row of rules) this.#addRule(proxy, gateway, row);
      }
    }
    for (const [id, rule] of this.#withErrors) {
      const { total = 0, failed = 0 } = this.ruleRate(rule) ?? {};
      const time = total === 0 ? earlier.get(id) : failed < total ? this.errors(rule)[0]?.time : undefined;
      if (time !== undefined) this.recoveries.set(id, time);
    }
  }

  totalRate(gateway?: string): Rate | undefined {
    if (this.#unreported.has(gateway)) return undefined;
    return sumOf(this.#gateways.filter((row) => gateway === undefined || row.gateway === gateway));
  }

  unmatchedRate(gateway: string): Rate | undefined {
    if (this.#unreported.has(gateway)) return undefined;
    return sumOf(this.#gateways.filter((row) => row.gateway === gateway).map(({ unmatched }) => unmatched));
  }

  ruleRate(rule: RuleId, backend?: number): Rate | undefined {
    if (this.#unreported.has(rule.gateway)) return undefined;
    const rows = this.#rules.get(idOf(rule)) ?? [];
    if (rows.length === 0 && this.#serving(rule.gateway).some(({ reading }) => reading.truncated)) return undefined;
    return sumOf(rows.flatMap(({ row }) => (backend === undefined ? row : (row.backends[backend] ?? []))));
  }

  rulesWithErrors(): readonly RuleId[] {
    return [...this.#withErrors.values()];
  }

  failsQuietly(rule: RuleId): boolean {
    const [last] = this.errors(rule);
    // An error without an endpoint may have been fixed by a change of configuration, which needs no traffic to show.
    if (!last?.endpoint || this.ruleRate(rule)?.total !== 0) return false;
    return last.time > Math.max(Date.now() - QUIET_FAILURE_MS, this.recoveries.get(idOf(rule)) ?? 0);
  }

  errors(rule: RuleId): readonly RecentError[] {
    const rows = this.#rules.get(idOf(rule)) ?? [];
    return newestErrors(rows.flatMap(({ proxy, row }) => row.errors.map((error) => ({ ...error, proxy }))));
  }

  endpoints(gateway: string, upstreams: readonly string[]): EndpointSummary | undefined {
    const views = this.#serving(gateway)
      .map(({ endpoints }) => [...new Set(upstreams)].flatMap((key) => endpoints.get(key) ?? []))
      .filter((summaries) => summaries.length > 0);
    return views.map(together).sort((a, b) => b.failing - a.failing)[0];
  }

  failingUpstreams(): ReadonlySet<string> {
    return this.#failingUpstreams;
  }

  #addRule(proxy: string, gateway: string, row: RuleReading): void {
    const rule = { gateway, route: row.route, rule: row.rule };
    const id = idOf(rule);
    const rows = this.#rules.get(id) ?? [];
    rows.push({ proxy, row });
    this.#rules.set(id, rows);
    if (row.failed > 0 || row.errors.length > 0) this.#withErrors.set(id, rule);
  }

  /** A Gateway's own proxies, or else the replicas. */
  #serving(gateway: string): Reporter[] {
    if (this.#unreported.has(gateway)) return [];
    return this.#byGateway.get(gateway) ?? this.#byGateway.get(undefined) ?? [];
  }
}

function sumOf(rates: readonly Rate[]): Rate {
  return rates.reduce(addRate, { total: 0, failed: 0 });
}

/** One for each process. The Gateway is part of the key, so a tenant's proxy cannot take another's place. */
function reportersOf(readings: readonly ProxyReading[]): Reporter[] {
  const reporters = new Map<string, Reporter>();
  for (const { proxy, gateway, reading } of readings) {
    const id = `${gateway} ${reading?.process}`;
    if (!reading || reporters.has(id)) continue;
    reporters.set(id, { proxy, gateway, reading, endpoints: new Map(reading.endpoints) });
  }
  return [...reporters.values()];
}

/** A proxy may be listed more than once. It is missing if none of those has a reading, and the first cause counts. */
function coverageOf(readings: readonly ProxyReading[], reporters: readonly Reporter[]): Coverage {
  const settled = new Set(reporters.map(({ gateway, proxy }) => `${gateway} ${proxy}`));
  const missing: Coverage['missing'] = [];
  for (const { proxy, gateway, cause } of readings) {
    if (cause === undefined || settled.has(`${gateway} ${proxy}`)) continue;
    settled.add(`${gateway} ${proxy}`);
    missing.push({ proxy, gateway, cause });
  }
  for (const { proxy, gateway, reading } of reporters) {
    if (reading.truncated) missing.push({ proxy, gateway, cause: TRUNCATED });
  }
  return { reporting: reporters.map(({ proxy }) => proxy).sort(), missing };
}

function together(summaries: readonly EndpointSummary[]): EndpointSummary {
  const shown = summaries
    .flatMap((it) => it.shown)
    .sort((a, b) => Number(b.state === 'err') - Number(a.state === 'err'));
  return {
    total: summaries.reduce((sum, { total }) => sum + total, 0),
    failing: summaries.reduce((sum, { failing }) => sum + failing, 0),
    shown: shown.slice(0, MAX_ENDPOINTS_SHOWN),
  };
}
