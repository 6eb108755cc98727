import { createSocket, type RemoteInfo, type Socket } from 'node:dgram';
import { isIPv6 } from 'node:net';
import { plainAddress } from '../../base/addresses/address.ts';
import type { ProxyContext } from '../context.ts';
import { ignore } from '../listeners/connection.ts';
import { connectFailure } from '../network/dialer.ts';
import { UNWATCHED, type Watched } from '../network/watchdog.ts';
import type { Site } from '../routing/listener-group.ts';
import type { LiveRule } from '../routing/live-rule.ts';
import type { LiveEndpoint } from '../upstreams/endpoint.ts';
import type { LiveUpstream } from '../upstreams/upstream.ts';

/** Datagrams that may wait for a flow's socket to connect. */
const MAX_WAITING = 64;

/** The datagrams of one client address and port. Without an endpoint, it is refused and they are dropped. */
class Flow implements Watched {
  deadline = 0;
  slot = UNWATCHED;
  readonly #backend: Socket | undefined;
  #waiting: Buffer[] | undefined = [];

  constructor(
    private readonly rule: LiveRule,
    private readonly upstream: LiveUpstream | undefined,
    private readonly endpoint: LiveEndpoint | undefined,
    answer: (datagram: Buffer) => void,
    readonly onDeadline: () => void,
    private readonly context: ProxyContext,
  ) {
    if (!endpoint) return;
    const { host, port } = endpoint.endpoint;
    const backend = createSocket(isIPv6(host) ? 'udp6' : 'udp4');
    // The client's next datagram starts a new flow, perhaps to a better endpoint.
    backend.on('error', (error) => {
      endpoint.failed(connectFailure(error));
      onDeadline();
    });
    backend.on('message', (datagram) => {
      this.#touch();
      endpoint.succeeded();
      answer(datagram);
    });
    backend.once('connect', () => {
      for (const datagram of this.#waiting ?? []) backend.send(datagram, ignore);
      this.#waiting = undefined;
    });
    backend.connect(port, host);
    this.#backend = backend;
    endpoint.active++;
  }

  /** Whether the flow may go on now that `rule` decides. It keeps a healthy endpoint while the rule leads there. */
  holdsUnder(rule: LiveRule): boolean {
    const { endpoint } = this;
    if (!endpoint) return rule === this.rule;
    if (!this.upstream?.admits(endpoint)) return false;
    if (rule === this.rule) return true;
    return rule.backends.some(
      (backend) => backend.state === 'resolved' && backend.upstream.endpoints.includes(endpoint),
    );
  }

  send(datagram: Buffer): void {
    this.#touch();
    if (!this.#backend) return;
    if (!this.#waiting) this.#backend.send(datagram, ignore);
    else if (this.#waiting.length < MAX_WAITING) this.#waiting.push(datagram);
  }

  close(): void {
    if (this.endpoint) this.endpoint.active--;
    this.#backend?.removeAllListeners('error').on('error', ignore).close();
  }

  #touch(): void {
    this.deadline = this.context.watchdog.now + this.context.limits.flowIdleTimeout;
  }
}

/** The flows of one UDP port. When it is full, the one whose client has been quiet longest makes room. */
export class Flows {
  /** In the order of their clients' last datagrams. */
  readonly #flows = new Map<string, Flow>();

  constructor(private readonly context: ProxyContext) {}

  receive(datagram: Buffer, client: RemoteInfo, socket: Socket, socketId: number, site: Site): void {
    const rule = site.listeners.best('')?.routes?.findByName('')?.value;
    if (!rule) this.context.meters.connection(site, undefined, undefined);
    const key = `${socketId} ${client.address} ${client.port}`;
    let flow = this.#flows.get(key);
    if (flow && rule && flow.holdsUnder(rule)) {
      this.#flows.delete(key);
    } else {
      this.#expire(key);
      flow =
        rule &&
        this.#open(key, client, site, rule, (answer) => socket.send(answer, client.port, client.address, ignore));
    }
    if (!flow) return;
    this.#flows.set(key, flow);
    flow.send(datagram);
  }

  clear(): void {
    for (const key of this.#flows.keys()) this.#expire(key);
  }

  #open(
    key: string,
    client: RemoteInfo,
    site: Site,
    rule: LiveRule,
    answer: (datagram: Buffer) => void,
  ): Flow | undefined {
    const backend = rule.nextBackend();
    const upstream = backend?.state === 'resolved' ? backend.upstream : undefined;
    const endpoint = upstream?.pick(upstream.keyOf(undefined, plainAddress(client.address)));
    this.context.meters.connection(site, rule, backend, endpoint ? undefined : upstream?.vacancy.cause);
    // Endpoints come without a change to the rule, so the lack of one is not remembered.
    if (upstream && !endpoint) return undefined;
    const [oldest] = this.#flows.size >= this.context.limits.flows ? this.#flows.keys() : [];
    if (oldest !== undefined) this.#expire(oldest);
    const flow = new Flow(rule, upstream, endpoint, answer, () => this.#expire(key), this.context);
    this.context.watchdog.watch(flow);
    return flow;
  }

  #expire(key: string): void {
    const flow = this.#flows.get(key);
    if (!flow) return;
    this.#flows.delete(key);
    this.context.watchdog.forget(flow);
    flow.close();
  }
}
