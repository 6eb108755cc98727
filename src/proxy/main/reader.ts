import { randomUUID } from 'node:crypto';
import type { HealthView, UpstreamHealth } from '../../table/data-plane.ts';
import { summarizeEndpoints } from '../../table/endpoint-summary.ts';
import { routeKey } from '../../table/keys.ts';
import {
  addRate,
  type GatewayReading,
  newestErrors,
  RATE_WINDOW_MS,
  type Rate,
  type Reading,
  type RuleReading,
} from '../../table/reading.ts';
import type { Route, Rule } from '../../table/route.ts';
import { backendPlace, CLIENT_CLOSED_REQUEST, isFailure } from '../observation/counters.ts';
import type { RuleErrors } from '../observation/recent-errors.ts';
import { describeError } from './error-wording.ts';
import type { ProxyThreads } from './proxy-threads.ts';
import { TrafficRates } from './traffic-rates.ts';
import type { Series } from './traffic-totals.ts';

/** Reads this process's rates, recent errors and endpoint health. It does nothing between two calls. */
export class Reader {
  readonly #process = randomUUID();
  readonly #rates: TrafficRates;

  constructor(
    private readonly threads: ProxyThreads,
    private readonly health: HealthView,
    private readonly windowMs: number = RATE_WINDOW_MS,
  ) {
    this.#rates = new TrafficRates(threads.totals, windowMs);
  }

  async read(upstreams: readonly string[]): Promise<Reading> {
    const [rates, health, errors] = await Promise.all([
      this.#rates.read(),
      this.health.upstreams(),
      this.threads.query('errors'),
    ]);
    const traffic = new TrafficByRule();
    for (const [series, perSecond] of rates) this.#addRate(traffic, series, perSecond);
    for (const ofRule of errors.flatMap((ofThread) => ofThread ?? [])) this.#addErrors(traffic, ofRule);
    for (const rule of traffic.rules.values()) if (rule.errors.length > 1) rule.errors = newestErrors(rule.errors);
    return {
      process: this.#process,
      gateways: [...traffic.gateways.values()],
      endpoints: summarizeEndpoints(new Set([...upstreams, ...failingKeys(health)]), health),
    };
  }

  #addRate(traffic: TrafficByRule, { destination, labels }: Series, total: number): void {
    const rate = { total, failed: isFailure(labels.status, labels.grpcStatus, labels.cause) ? total : 0 };
    const gateway = traffic.gateway(labels.gateway);
    addRate(gateway, rate);
    if (destination.route === undefined) return void addRate(gateway.unmatched, rate);
    const found = this.threads.totals.findRule(destination);
    if (!found) return;
    const rule = traffic.rule(labels.gateway, found);
    addRate(rule, rate);
    const backend = rule.backends[backendPlace(found.rule, destination)];
    if (!backend) return;
    addRate(backend, rate);
    if (labels.status === CLIENT_CLOSED_REQUEST && rate.failed === 0) traffic.addAbandoned(backend, total);
  }

  #addErrors(traffic: TrafficByRule, [ref, records]: RuleErrors): void {
    const found = this.threads.totals.findRule(ref);
    if (!found) return;
    for (const record of records) {
      const rule = traffic.rule(record.gateway, found);
      rule.errors.push(describeError(record, found.route.kind));
      if (Date.now() - record.time > this.windowMs) continue;
      if (record.status === CLIENT_CLOSED_REQUEST) {
        traffic.failAbandoned(record.gateway, rule);
        continue;
      }
      if (rule.failed > 0) continue;
      // It came before the first sample. So a page that has just opened still sees that a quiet rule fails.
      const oneInWindow = 1000 / this.windowMs;
      const missed = { total: Math.max(0, oneInWindow - rule.total), failed: oneInWindow };
      addRate(rule, missed);
      addRate(traffic.gateway(record.gateway), missed);
    }
  }
}

/** Makes each row at its first use. */
class TrafficByRule {
  readonly gateways = new Map<string, GatewayReading>();
  readonly rules = new Map<string, RuleReading>();
  /** By a backend's row, the rate of requests whose client left before the response. */
  readonly #abandoned = new Map<Rate, number>();

  addAbandoned(backend: Rate, total: number): void {
    this.#abandoned.set(backend, (this.#abandoned.get(backend) ?? 0) + total);
  }

  /** Some clients always leave. If most of a backend's do, it hangs, and by default no timeout tells for minutes. */
  failAbandoned(gateway: string, rule: RuleReading): void {
    for (const backend of rule.backends) {
      const failed = this.#abandoned.get(backend) ?? 0;
      this.#abandoned.delete(backend);
      if (failed <= backend.total / 2) continue;
      for (const row of [backend, rule, this.gateway(gateway)]) addRate(row, { total: 0, failed });
    }
  }

  gateway(gateway: string): GatewayReading {
    const row = this.gateways.get(gateway) ?? {
      gateway,
      total: 0,
      failed: 0,
      unmatched: { total: 0, failed: 0 },
      rules: [],
    };
    this.gateways.set(gateway, row);
    return row;
  }

  rule(gateway: string, found: { route: Route; rule: Rule }): RuleReading {
    const [route, rule] = [routeKey(found.route), found.rule.index];
    const id = `${gateway} ${route} ${rule}`;
    let row = this.rules.get(id);
    if (!row) {
      const backends = found.rule.backends.map(() => ({ total: 0, failed: 0 }));
      row = { route, rule, total: 0, failed: 0, backends, errors: [] };
      this.rules.set(id, row);
      this.gateway(gateway).rules.push(row);
    }
    return row;
  }
}

function failingKeys(health: readonly UpstreamHealth[]): string[] {
  return health.filter(({ endpoints }) => endpoints.some(({ state }) => state === 'err')).map(({ key }) => key);
}
