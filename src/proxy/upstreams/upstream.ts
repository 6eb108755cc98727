import type { ConnectionOptions } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import type { Request } from '../../base/http/request.ts';
import type { Failure } from '../../table/failure.ts';
import type { Listener } from '../../table/listener.ts';
import type { Target } from '../../table/route.ts';
import {
  addressOf,
  type HashSource,
  type Upstream,
  type UpstreamFault,
  type UpstreamTls,
} from '../../table/upstream.ts';
import type { ProxyContext } from '../context.ts';
import { backendTlsOptions } from '../network/backend-tls.ts';
import { Balancer } from './balancing/balancer.ts';
import { type EndpointOwner, LiveEndpoint } from './endpoint.ts';
import type { Link } from './pool.ts';

const VACANCIES: Readonly<Record<UpstreamFault | 'empty' | 'no such host', Failure>> = {
  empty: { cause: 'destination_unavailable', detail: 'the backend has no ready endpoint' },
  invalid: { cause: 'proxy_configuration_error', detail: 'the Upstream is not valid; see its conditions' },
  resolving: { cause: 'destination_unavailable', detail: "the backend's names are being resolved" },
  unresolved: { cause: 'dns_error', detail: "the backend's names have no address" },
  prohibited: { cause: 'destination_ip_prohibited', detail: "the backend's addresses are loopback or link-local" },
  'no such host': { cause: 'destination_ip_unroutable', detail: 'no Upstream is named after the host' },
};

/** An upstream of the table with its state. Rules hold it directly, and it stays while its endpoints come and go. */
export class LiveUpstream implements EndpointOwner {
  /** Replaced on a change, never edited, so that it can key a cache. */
  endpoints: readonly LiveEndpoint[] = [];
  readonly #balancer = new Balancer<LiveEndpoint>();
  #hashSource: HashSource | undefined;
  #protocol: Upstream['protocol'];
  #fault: UpstreamFault | undefined;
  /** Traffic that waits for the first addresses. */
  #waiting: Set<() => void> | undefined;
  #tls: UpstreamTls | undefined;
  /** By the certificate that we present, which is each Gateway's own. */
  #tlsOptions: Map<string, ConnectionOptions> | undefined;

  /** One with `byHost` has no endpoints, and only leads to others. */
  constructor(
    readonly key: string,
    readonly context: ProxyContext,
    private readonly byHost: ((host: string) => LiveUpstream | undefined) | undefined,
  ) {}

  /** Why there is no endpoint to pick. */
  get vacancy(): Failure {
    return VACANCIES[this.byHost ? 'no such host' : (this.#fault ?? 'empty')];
  }

  update(upstream: Upstream | undefined): void {
    const stale = new Map(this.endpoints.map((live) => [live.address, live]));
    this.endpoints = (upstream?.endpoints ?? []).map((endpoint) => {
      const address = addressOf(endpoint);
      const live = stale.get(address) ?? new LiveEndpoint(endpoint, this);
      stale.delete(address);
      live.configure(endpoint);
      return live;
    });
    for (const live of stale.values()) live.retire();
    const balancing = upstream?.balancing;
    this.#balancer.update(this.endpoints, balancing?.type !== 'round-robin');
    this.#hashSource = balancing?.type === 'hash' ? balancing.source : undefined;
    this.#protocol = upstream?.protocol;
    this.#fault = upstream?.fault;
    if (!isDeepStrictEqual(this.#tls, upstream?.tls)) {
      this.#tls = upstream?.tls;
      this.#tlsOptions = undefined;
      for (const live of this.endpoints) live.dropLinks();
    }
    // After the rest of the change.
    for (const resume of this.#waiting ?? []) queueMicrotask(resume);
    this.#waiting = undefined;
  }

  /** The upstream that serves `host`: this one, unless it stands for any host and one is named after `host`. */
  forHost(host: string): LiveUpstream {
    return this.byHost?.(host) ?? this;
  }

  /** If a new upstream's names are still being resolved, returns true and calls `resume` when they are. */
  defer(resume: () => void): boolean {
    if (this.#fault !== 'resolving') return false;
    this.#waiting ??= new Set();
    this.#waiting.add(resume);
    return true;
  }

  /** What a consistent hash goes by, if there is one and the traffic has it. */
  keyOf(request: Request | undefined, clientAddress: string): string | undefined {
    const source = this.#hashSource;
    if (source === undefined) return undefined;
    if (source.type === 'client') return clientAddress;
    if (source.type === 'path') return request?.path;
    return (source.type === 'header' ? request?.header(source.name) : request?.cookie(source.name)) || undefined;
  }

  pick(key?: string): LiveEndpoint | undefined {
    return this.#balancer.pick(key);
  }

  pickOther(key: string | undefined, tried: readonly LiveEndpoint[]): LiveEndpoint | undefined {
    return this.#balancer.pickOther(key, tried);
  }

  /** Whether a session or a flow may stay on `endpoint`. */
  admits(endpoint: LiveEndpoint): boolean {
    return !endpoint.retired && this.#balancer.admits(endpoint);
  }

  onHealthChange(): void {
    this.#balancer.reconsider();
  }

  /** What to speak for a target that asks for `wanted`, if the endpoints speak HTTP at all. */
  protocolFor(wanted: Target['protocol']): Target['protocol'] | undefined {
    const protocol = this.#protocol;
    return protocol === 'unsupported' ? undefined : (protocol ?? wanted);
  }

  /** The way to an endpoint for a listener's plaintext, or none if the TLS that it needs is misconfigured. */
  link(endpoint: LiveEndpoint, { backendIdentity }: Listener): Link | undefined {
    const tls = this.#tls;
    if (!tls) return endpoint.link(undefined);
    if (tls.state === 'invalid' || backendIdentity === 'invalid') return undefined;
    const key = backendIdentity?.certificate ?? '';
    this.#tlsOptions ??= new Map();
    const options = this.#tlsOptions.get(key) ?? backendTlsOptions(tls, backendIdentity);
    this.#tlsOptions.set(key, options);
    return endpoint.link(options);
  }
}
