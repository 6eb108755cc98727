import type { ProtocolError } from '../../base/http/message.ts';
import { BACKEND_FAILURES } from '../../table/backend-faults.ts';
import { type Cause, OUT_OF_MEMORY } from '../../table/failure.ts';
import { invalidReason } from '../../table/filter.ts';
import { routeKey } from '../../table/keys.ts';
import type { Route } from '../../table/route.ts';
import {
  BYTES_IN,
  BYTES_OUT,
  CLIENT_CLOSED_REQUEST,
  CONNECTION,
  type Counters,
  FIRST_BUCKET,
  isFailure,
  LATENCY_BOUNDS,
  Meter,
  MILLISECONDS,
  NOT_GRPC,
  ruleLabel,
  ruleOf,
  rulesLabelled,
  TOTAL,
} from './counters.ts';
import type { ExchangeObserver, ExchangeRecord, MeteredBackend, MeteredPort, MeteredRule } from './observer.ts';
import { type ErrorRecord, RecentErrors } from './recent-errors.ts';

/** A client that leaves sooner has changed its mind, and was not kept waiting. */
const LONG_WAIT_MS = 1000;
const FIXED_DETAILS = [OUT_OF_MEMORY, ...Object.values(BACKEND_FAILURES)].map(({ detail }) => detail);
const LIMIT_DETAIL = /^(timeouts\.(request|backendRequest) of \d+ ms expired|the backend is at its maxRequests of \d+)/;

/** Why a valid backend did not get a connection or flow. */
export interface ConnectionFailure {
  cause: Cause;
  detail: string;
  /** The last one that was tried. */
  endpoint?: string;
}

/** Counts a thread's traffic. A meter is made at its first use, and then held by its backend, rule or group. */
export class Meters implements ExchangeObserver {
  readonly errors = new RecentErrors((key) => this.currentRoute(key));
  /** By route, so that an edited route keeps its meters. */
  readonly #meters = new Map<string, Map<string, Meter>>();

  constructor(
    private readonly currentRoute: (key: string) => Route | undefined,
    private readonly onNewCounters: (counters: Counters) => void,
  ) {}

  #meterFor(group: MeteredPort, rule: MeteredRule | undefined, backend: MeteredBackend | undefined): Meter {
    if (!rule) {
      group.meter ??= new Meter({ port: group.port }, this.onNewCounters);
      return group.meter;
    }
    if (!backend) {
      rule.meter ??= this.#find(rule, '', 0);
      return rule.meter;
    }
    backend.meter ??= this.#find(rule, backend.name, repeatOf(rule, backend));
    return backend.meter;
  }

  finished(exchange: ExchangeRecord, duration: number): void {
    const { cause, group, status, grpcStatus } = exchange;
    const reason = cause === 'proxy_configuration_error' ? configurationReason(exchange) : undefined;
    const meter = this.#meterFor(group, exchange.rule, exchange.backend);
    const counts = meter.countsOf(group.gateway, status, grpcStatus, cause, reason);
    let bucket = 0;
    while (bucket < LATENCY_BOUNDS.length && duration > (LATENCY_BOUNDS[bucket] as number)) bucket++;
    add(counts, TOTAL, 1);
    add(counts, BYTES_IN, exchange.body.bytes);
    add(counts, BYTES_OUT, exchange.responseBytes);
    add(counts, MILLISECONDS, duration);
    add(counts, FIRST_BUCKET + bucket, 1);
    const gaveUp = status === CLIENT_CLOSED_REQUEST && duration >= LONG_WAIT_MS && exchange.endpoint !== undefined;
    if (!gaveUp && !isFailure(status, grpcStatus, cause)) return;
    this.#keepError(meter, exchange.rule, {
      time: Date.now(),
      gateway: group.gateway,
      status,
      grpcStatus,
      cause,
      reason,
      // Any endpoint here is not the one at fault, but a stand-in's or an earlier attempt's.
      // Clients that give up are one kind of error, or they would crowd out the others.
      endpoint: gaveUp || cause === 'destination_unavailable' ? undefined : exchange.endpoint?.address,
      local: exchange.repliedLocally,
      aborted: exchange.aborted,
      detail: safeDetail(exchange.detail),
    });
  }

  refused(group: MeteredPort, _clientAddress: string, { status }: ProtocolError): void {
    const meter = this.#meterFor(group, undefined, undefined);
    add(meter.countsOf(group.gateway, status, NOT_GRPC, 'http_request_error', undefined), TOTAL, 1);
  }

  /** A TCP or TLS connection, or a UDP flow. */
  connection(
    group: MeteredPort,
    rule: MeteredRule | undefined,
    backend: MeteredBackend | undefined,
    failure?: ConnectionFailure,
  ): void {
    const reason = rule && backendReason(rule, backend);
    const cause = rule ? (reason ? 'proxy_configuration_error' : failure?.cause) : 'destination_not_found';
    const meter = this.#meterFor(group, rule, backend);
    add(meter.countsOf(group.gateway, CONNECTION, NOT_GRPC, cause, reason), TOTAL, 1);
    if (!cause) return;
    this.#keepError(meter, rule, {
      time: Date.now(),
      gateway: group.gateway,
      status: CONNECTION,
      grpcStatus: NOT_GRPC,
      cause,
      reason,
      endpoint: failure?.endpoint,
      local: true,
      aborted: true,
      detail: safeDetail(failure?.detail),
    });
  }

  /** Drops the meters and errors that a changed or removed route no longer has. */
  prune(key: string, route: Route | undefined): void {
    this.errors.prune(key, route);
    const meters = this.#meters.get(key);
    if (!meters) return;
    for (const [id, meter] of meters) {
      const { destination } = meter;
      if (destination.route === undefined || ruleOf(route, destination.rule, destination.backend)) continue;
      meter.onNewCounters = undefined;
      meters.delete(id);
    }
    if (meters.size === 0) this.#meters.delete(key);
  }

  #keepError({ destination }: Meter, rule: MeteredRule | undefined, record: ErrorRecord): void {
    if (rule && destination.route !== undefined) this.errors.add(destination, rule.spec, record);
  }

  #find({ route, spec }: MeteredRule, backend: string, backendRepeat: number): Meter {
    const rule = ruleLabel(spec);
    const ruleRepeat = rulesLabelled(route, rule).findIndex(({ index }) => index === spec.index);
    const destination = { route: routeKey(route), rule, ruleRepeat, backend, backendRepeat };
    // A request that outlives its route must not bring the route's series back.
    if (!ruleOf(this.currentRoute(destination.route), destination.rule, backend))
      return new Meter(destination, undefined);
    const meters = this.#meters.get(destination.route) ?? new Map<string, Meter>();
    const id = `${rule} ${ruleRepeat} ${backend} ${backendRepeat}`;
    const meter = meters.get(id) ?? new Meter(destination, this.onNewCounters);
    this.#meters.set(destination.route, meters.set(id, meter));
    return meter;
  }
}

function add(counts: Float64Array, index: number, amount: number): void {
  counts[index] = (counts[index] as number) + amount;
}

function repeatOf({ backends }: MeteredRule, backend: MeteredBackend): number {
  return backends.filter(({ name }) => name === backend.name).indexOf(backend);
}

/** Most details may quote a client, as a script's error or a name from a template does. Only known words pass. */
function safeDetail(detail: string | undefined): string | undefined {
  return detail && (FIXED_DETAILS.find((it) => detail.startsWith(it)) ?? LIMIT_DETAIL.exec(detail)?.[0]);
}

function configurationReason({ listener, policy, rule, backend }: ExchangeRecord): string | undefined {
  return policy?.invalidReason ?? (rule ? backendReason(rule, backend) : invalidReason(listener?.filters ?? []));
}

function backendReason({ spec }: MeteredRule, backend: MeteredBackend | undefined): string | undefined {
  if (backend) return backend.state === 'invalid' ? backend.reason : undefined;
  return invalidReason(spec.filters) ?? (spec.backends.some(({ weight }) => weight > 0) ? undefined : 'NoBackend');
}
