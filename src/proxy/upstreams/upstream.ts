import type { ConnectionOptions } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import type { Request } from '../../base/http/request.ts';
import { backendTls, gatewayIdentity } from '../../table/backend-faults.ts';
import { compileTemplate, type Expand } from '../../table/compile-template.ts';
import type { Listener } from '../../table/listener.ts';
import type { Target } from '../../table/route.ts';
import { addressOf, type Upstream } from '../../table/upstream.ts';
import type { VariableSource } from '../../table/variables.ts';
import { backendTlsOptions } from '../network/backend-tls.ts';
import type { Network } from '../network/network.ts';
import { Balancer } from './balancing/balancer.ts';
import { type EndpointOwner, LiveEndpoint } from './endpoint.ts';
import type { RequestSlots } from './request-slots.ts';
import { RetryCounts } from './retry-counts.ts';
import { SlowStart } from './slow-start.ts';
import { StickySessions } from './sticky-sessions.ts';

/** An upstream of the table with its state. Rules hold it directly, and it stays while its endpoints come and go. */
export class LiveUpstream implements EndpointOwner {
  /** Absent while routes name it and the table lacks it. */
  spec: Upstream | undefined = undefined;
  /** Replaced on a change, never edited, so that it can key a cache. */
  endpoints: readonly LiveEndpoint[] = [];
  /** For the rules that have no sessions of their own. */
  sessions: StickySessions | undefined = undefined;
  readonly #balancer = new Balancer<LiveEndpoint>();
  #hashTemplate: Expand | undefined = undefined;
  /** How many endpoints share the requests of one hash key. */
  #spread = 1;
  #slowStart: SlowStart | undefined = undefined;
  #retryCounts: RetryCounts | undefined = undefined;
  /** Traffic that waits for the first addresses. */
  #waiting: Set<() => void> | undefined;
  /** By the Gateway's certificate, where that is what we present. */
  #tlsOptions: Map<string, ConnectionOptions> | undefined;

  /** One with `byHost` has no endpoints, and only leads to others. */
  constructor(
    readonly key: string,
    readonly network: Network,
    private readonly thread: number,
    readonly slots: RequestSlots,
    private readonly byHost: ((host: string) => LiveUpstream | undefined) | undefined,
  ) {}

  update(upstream: Upstream | undefined): void {
    const { limit, retryBudget, session, shared } = upstream ?? {};
    const stale = new Map(this.endpoints.map((live) => [live.address, live]));
    const wasAvailable = upstream?.slowStart && new Set(this.endpoints.filter(({ available }) => available));
    // First, since `configure` may end an ejection, which would scale the weights that it has already reset.
    if (!upstream?.slowStart) this.#slowStart = undefined;
    this.endpoints = (upstream?.endpoints ?? []).map((endpoint) => {
      const address = addressOf(endpoint);
      const live = stale.get(address) ?? new LiveEndpoint(endpoint, this);
      stale.delete(address);
      live.configure(endpoint);
      return live;
    });
    for (const live of stale.values()) {
      live.retire();
      this.#slowStart?.forget(live);
    }
    this.#updateSlowStart(upstream?.slowStart?.duration, wasAvailable);
    this.#balancer.update(this.endpoints, upstream?.balancing?.type !== 'round-robin');
    const hashed = upstream?.balancing?.type === 'hash' ? upstream.balancing.source : undefined;
    this.#hashTemplate = hashed?.type === 'template' ? compileTemplate(hashed.template) : undefined;
    this.#spread = hashed?.type === 'template' ? Math.min(hashed.spread ?? 1, this.endpoints.length) : 1;
    const previous = this.spec;
    this.spec = upstream;
    this.#keepOneAvailable();
    this.slots.configure(this.key, limit, shared?.slots);
    this.#retryCounts = retryBudget && shared?.retries && new RetryCounts(shared.retries, retryBudget);
    this.sessions = session && new StickySessions(session, [{ upstream: this }]);
    if (!isDeepStrictEqual(previous?.tls, upstream?.tls)) {
      this.#tlsOptions = undefined;
      for (const live of this.endpoints) live.dropPools();
    }
    // Deferred until the rest of the table change has been applied.
    for (const resume of this.#waiting ?? []) queueMicrotask(resume);
    this.#waiting = undefined;
  }

  /** The upstream that serves `host`: this one, unless it stands for any host and one is named after `host`. */
  forHost(host: string): LiveUpstream {
    return this.byHost?.(host) ?? this;
  }

  get connectTimeout(): number | undefined {
    return this.spec?.connectTimeout;
  }

  /** Whether new traffic has an endpoint to go to, healthy or not, or may have once names are resolved. */
  get hasEndpoints(): boolean {
    return this.resolving || this.endpoints.some(({ fullWeight }) => fullWeight > 0);
  }

  get resolving(): boolean {
    return this.spec?.fault === 'resolving';
  }

  /** If a new upstream's names are still being resolved, returns true and calls `resume` when they are. */
  defer(resume: () => void): boolean {
    if (!this.resolving) return false;
    this.#waiting ??= new Set();
    this.#waiting.add(resume);
    return true;
  }

  /** The consistent hash key, if the upstream uses one and the traffic has it. */
  hashKey(request: Request | undefined, clientAddress: string, variables?: VariableSource): string | undefined {
    const balancing = this.spec?.balancing;
    if (balancing?.type !== 'hash') return undefined;
    const { source } = balancing;
    if (source.type === 'client') return clientAddress;
    if (source.type === 'template') return variables && this.#hashTemplate?.(variables);
    if (source.type === 'path') return request?.path;
    return (source.type === 'header' ? request?.header(source.name) : request?.cookie(source.name)) || undefined;
  }

  pick(key?: string): LiveEndpoint | undefined {
    if (this.#slowStart?.due) this.#reweigh();
    return key !== undefined && this.#spread > 1
      ? this.#balancer.pickAmong(key, this.#spread)
      : this.#balancer.pick(key);
  }

  pickOther(key: string | undefined, tried: readonly LiveEndpoint[]): LiveEndpoint | undefined {
    return this.#balancer.pickOther(key, tried);
  }

  /** Whether a session or a flow may stay on `endpoint`. */
  admits(endpoint: LiveEndpoint): boolean {
    return !endpoint.retired && this.#balancer.admits(endpoint);
  }

  /** Counts a request towards the retry budget, if there is one. */
  countRequest(): void {
    this.#retryCounts?.countRequest(this.thread);
  }

  /** Takes a retry from the budget. Without a budget, there is always one. */
  tryRetry(): boolean {
    return this.#retryCounts?.tryRetry(this.thread) ?? true;
  }

  hasAvailable(apartFrom?: LiveEndpoint): boolean {
    return this.endpoints.some((live) => live.available && live !== apartFrom);
  }

  onEjected(): void {
    this.#balancer.invalidate();
    this.#keepOneAvailable();
  }

  onReadmitted(endpoint: LiveEndpoint): void {
    this.#slowStart?.begin(endpoint);
    this.#reweigh();
  }

  /** The protocol to use for a target that asks for `wanted`. */
  protocolFor(wanted: Target['protocol']): Target['protocol'] {
    return this.spec?.protocol === 'http2' ? 'http2' : wanted;
  }

  /** How traffic from `listener` is encrypted, if it is. Throws on what `connectionFault` reports. */
  tlsOptions(listener: Listener): ConnectionOptions | undefined {
    const tls = backendTls(this.spec, listener);
    if (!tls) return undefined;
    const backendIdentity = gatewayIdentity(tls, listener);
    if (tls.state === 'invalid' || backendIdentity === 'invalid') throw new Error("the backend's TLS is invalid");
    const key = backendIdentity?.certificate ?? '';
    this.#tlsOptions ??= new Map();
    const options = this.#tlsOptions.get(key) ?? backendTlsOptions(tls, backendIdentity, this.network.systemTrust);
    this.#tlsOptions.set(key, options);
    return options;
  }

  /** Drops the TLS options and the pools that present any other certificate. */
  keepIdentities(certificates: ReadonlySet<string>): void {
    for (const [certificate, options] of this.#tlsOptions ?? []) {
      if (certificate === '' || certificates.has(certificate)) continue;
      this.#tlsOptions?.delete(certificate);
      for (const live of this.endpoints) live.dropPool(options);
    }
  }

  /** The first endpoints get no ramp: they are those that a proxy finds when it starts, or have nobody to share with. */
  #updateSlowStart(duration: number | undefined, wasAvailable: ReadonlySet<LiveEndpoint> | undefined): void {
    if (!duration) return;
    this.#slowStart ??= new SlowStart(duration);
    this.#slowStart.duration = duration;
    for (const live of wasAvailable?.size ? this.endpoints : []) {
      if (live.available && !wasAvailable?.has(live)) this.#slowStart.begin(live);
    }
    this.#reweigh();
  }

  #reweigh(): void {
    this.#slowStart?.weigh(this.endpoints);
    this.#balancer.invalidate();
  }

  /** Statuses never leave an upstream without endpoints, even if the others fail afterwards. */
  #keepOneAvailable(): void {
    if (!this.hasAvailable()) for (const live of this.endpoints) live.endStatusEjection();
  }
}
