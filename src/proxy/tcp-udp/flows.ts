import { plainAddress } from '../../base/addresses/address.ts';
import type { Listener } from '../../table/listener.ts';
import { Charge, type Holder } from '../memory/account.ts';
import { UDP_FLOW_BYTES } from '../memory/costs.ts';
import { connectFailure } from '../network/dialer.ts';
import type { Network } from '../network/network.ts';
import { connectUdp, type UdpBackend, type UdpClient } from '../network/udp.ts';
import { UNWATCHED, type Watched } from '../network/watchdog.ts';
import type { Meters } from '../observation/meters.ts';
import type { ListenerGroup } from '../routing/listener-group.ts';
import type { LiveRule } from '../routing/live-rule.ts';
import { ConnectionPool } from '../upstreams/connection-pool.ts';
import { EndpointPicker } from '../upstreams/endpoint-picker.ts';

/** The datagrams of one client address and port. Without a picker, it is refused and they are dropped. */
class Flow implements Watched, Holder {
  readonly sheds = 'connection';
  deadline = 0;
  slot = UNWATCHED;
  readonly #backend: UdpBackend | undefined;
  readonly #charge: Charge;

  constructor(
    private readonly rule: LiveRule,
    private readonly picker: EndpointPicker | undefined,
    client: UdpClient,
    readonly onDeadline: () => void,
    private readonly network: Network,
  ) {
    this.#charge = new Charge(rule.account, this);
    this.#charge.set(UDP_FLOW_BYTES);
    if (!picker?.endpoint) return;
    const onDatagram = (datagram: Buffer): void => {
      this.#resetIdleTimer();
      picker.answered();
      client.send(datagram);
    };
    // The client's next datagram starts a new flow, perhaps to a better endpoint.
    const onError = (error: Error): void => {
      picker.failed(connectFailure(error), 'unsent');
      onDeadline();
    };
    this.#backend = connectUdp(picker.endpoint.spec, onDatagram, onError);
  }

  /** Whether the flow may continue under `rule`. It keeps a healthy endpoint for as long as the rule leads there. */
  isValidFor(rule: LiveRule): boolean {
    const endpoint = this.picker?.endpoint;
    if (!endpoint) return rule === this.rule;
    if (!this.picker.upstream.admits(endpoint)) return false;
    if (rule === this.rule) return true;
    return rule.backends.some(
      (backend) => backend.state === 'resolved' && backend.upstream.endpoints.includes(endpoint),
    );
  }

  send(datagram: Buffer): void {
    this.#resetIdleTimer();
    this.picker?.sentMore();
    this.#backend?.send(datagram);
  }

  shed(): void {
    this.onDeadline();
  }

  close(): void {
    this.#charge.set(0);
    this.picker?.end();
    this.#backend?.close();
  }

  #resetIdleTimer(): void {
    this.#charge.touch();
    this.deadline = this.network.watchdog.now + this.network.limits.flowIdleTimeout;
  }
}

/** The flows of one UDP port. When it is full, the least recently used flow is evicted. */
export class Flows {
  /** In the order of their clients' last datagrams. */
  readonly #flows = new Map<string, Flow>();

  constructor(
    private readonly network: Network,
    private readonly meters: Meters,
  ) {}

  receive(datagram: Buffer, client: UdpClient, group: ListenerGroup): void {
    const { key } = client;
    const listener = group.listeners.forServerName('');
    const rule = listener?.routes?.findByName('')?.value;
    if (!rule) this.meters.connection(group, undefined, undefined);
    let flow = this.#flows.get(key);
    if (flow && rule && flow.isValidFor(rule)) {
      this.#flows.delete(key);
    } else {
      this.#expire(key);
      flow = rule && this.#open(client, group, listener.spec, rule);
    }
    if (!flow) return;
    this.#flows.set(key, flow);
    flow.send(datagram);
  }

  clear(): void {
    for (const key of this.#flows.keys()) this.#expire(key);
  }

  #open(client: UdpClient, group: ListenerGroup, listener: Listener, rule: LiveRule): Flow | undefined {
    const backend = rule.nextBackend();
    const upstream = backend?.state === 'resolved' ? backend.upstream : undefined;
    const picker = upstream && new EndpointPicker(upstream, listener, plainAddress(client.address));
    const attempt = picker?.begin(picker.pick());
    const failure = attempt instanceof ConnectionPool ? undefined : attempt;
    this.meters.connection(group, rule, backend, failure);
    // Endpoints can appear without a change to the rule, so this failure is not cached as a flow.
    if (failure) return undefined;
    const [oldest] = this.#flows.size >= this.network.limits.flows ? this.#flows.keys() : [];
    if (oldest !== undefined) this.#expire(oldest);
    const flow = new Flow(rule, picker, client, () => this.#expire(client.key), this.network);
    this.network.watchdog.watch(flow);
    return flow;
  }

  #expire(key: string): void {
    const flow = this.#flows.get(key);
    if (!flow) return;
    this.#flows.delete(key);
    this.network.watchdog.unwatch(flow);
    flow.close();
  }
}
