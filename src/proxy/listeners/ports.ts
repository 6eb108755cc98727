import { isDeepStrictEqual } from 'node:util';
import { SharedSlotList } from '../../base/slot-list.ts';
import { type Listener, socketKey } from '../../table/listener.ts';
import { ListenerChoice } from '../../table/listener-choice.ts';
import type { Channel } from '../network/channel.ts';
import { ClientConnection } from '../network/client-connection.ts';
import type { Network } from '../network/network.ts';
import { checkTcpPortIsFree, type ListenOptions, listenTcp, type OpenPort } from '../network/tcp-server.ts';
import { listenUdp } from '../network/udp.ts';
import type { Meters } from '../observation/meters.ts';
import { ListenerGroup } from '../routing/listener-group.ts';
import { LiveListener } from '../routing/live-listener.ts';
import { LiveSettings, type SettingsScope } from '../routing/live-settings.ts';
import type { Router } from '../routing/router.ts';
import { Flows } from '../tcp-udp/flows.ts';
import type { Dispatcher } from './dispatch.ts';
import { Port } from './port.ts';

/**
 * A thread's role in opening ports. The primary checks that a TCP port is free, and the secondaries then share it with
 * SO_REUSEPORT. Only the primary opens UDP ports, because the kernel would move flows between threads.
 */
export type PortRole = 'only' | 'primary' | 'secondary';

export type SocketState = { state: 'open' | 'closed' } | { state: 'failed'; cause: string };

export interface PortSettings {
  bind: string;
  role: PortRole;
  onSocket(key: string, state: SocketState): void;
}

/** Keeps a thread's ports in sync with the table's listeners, and tracks their connections. */
export class Ports {
  readonly #ports = new Map<string, Port>();
  readonly #changed = new Map<string, Port>();
  readonly #listeners = new Map<string, LiveListener>();
  readonly #connections = new SharedSlotList<ClientConnection>();
  /** The TCP ports that this process is known to own. */
  #ownedPorts: ReadonlySet<string> = new Set();
  #lastSettings: LiveSettings | undefined;
  #draining = false;
  #onIdle: (() => void) | undefined;

  constructor(
    private readonly settings: PortSettings,
    private readonly router: Router,
    private readonly dispatcher: Dispatcher,
    private readonly meters: Meters,
    private readonly network: Network,
    private readonly scope: SettingsScope,
  ) {}

  get listeners(): Iterable<LiveListener> {
    return this.#listeners.values();
  }

  /** Takes effect at the next `commit`. If it throws, nothing has changed. */
  set(key: string, listener: Listener | undefined): void {
    const previous = this.#listeners.get(key);
    const live =
      listener && new LiveListener(key, listener, this.#settingsOf(listener, previous), this.router, previous);
    // A listener that cannot be indexed throws here, and not in `commit`, where it would take its whole port along.
    if (live) new ListenerChoice([live]);
    if (previous) this.#portOf(previous).listeners.delete(key);
    if (live) {
      this.#listeners.set(key, live);
      this.#portOf(live).listeners.set(key, live);
    } else {
      this.#listeners.delete(key);
    }
    previous?.release(live);
  }

  /** Gives each changed port its new listeners, all at once. A port that is new stays closed until `open`. */
  commit(): void {
    for (const [key, port] of this.#changed) this.#refresh(key, port);
    this.#changed.clear();
  }

  async open(ownedPorts: ReadonlySet<string> = this.#ownedPorts): Promise<void> {
    this.#ownedPorts = ownedPorts;
    await Promise.all([...this.#ports.values()].map((port) => port.open()));
  }

  /** Call it when the authorities of TLS hosts may have changed. */
  reviewAuthorities(): void {
    for (const { group } of this.#ports.values()) {
      for (const connection of group.connections) this.dispatcher.reviewAuthorities(connection, group);
    }
  }

  drain(): void {
    this.#draining = true;
    for (const connection of this.#connections) connection.drain();
  }

  /** Stops accepting, and gives connections `grace` milliseconds to finish. */
  async close(grace: number): Promise<void> {
    for (const port of this.#ports.values()) port.close();
    for (const connection of this.#connections) connection.shutdown();
    if (this.#connections.size === 0) return;
    const timer = setTimeout(() => {
      for (const connection of this.#connections) connection.channel.reset();
    }, grace);
    await new Promise<void>((resolve) => {
      this.#onIdle = resolve;
    });
    clearTimeout(timer);
  }

  /** A Gateway's listeners arrive in a row. There may be thousands, so they share one compiled copy. */
  #settingsOf({ settings }: Listener, previous: LiveListener | undefined): LiveSettings {
    const known = [previous?.settings, this.#lastSettings].find((it) => it && isDeepStrictEqual(it.spec, settings));
    this.#lastSettings = known ?? new LiveSettings(settings, this.scope);
    return this.#lastSettings;
  }

  #portOf(live: LiveListener): Port {
    const listener = live.spec;
    const key = socketKey(listener);
    const port =
      this.#ports.get(key) ??
      new Port(
        new ListenerGroup(live),
        (self) => this.#bind(listener, self),
        (cause) => this.settings.onSocket(key, cause === undefined ? { state: 'open' } : { state: 'failed', cause }),
      );
    this.#ports.set(key, port);
    this.#changed.set(key, port);
    return port;
  }

  #refresh(key: string, port: Port): void {
    const [first] = port.listeners.values();
    if (!first || !port.group.fits(first.spec)) port.group.retire();
    if (!first) {
      port.close();
      this.#ports.delete(key);
      this.settings.onSocket(key, { state: 'closed' });
      return;
    }
    if (!port.group.fits(first.spec)) port.group = new ListenerGroup(first);
    port.group.update([...port.listeners.values()]);
  }

  async #bind(listener: Listener, port: Port): Promise<OpenPort | undefined> {
    const { role, bind: host } = this.settings;
    const options = { host, port: listener.bindPort, reusePort: role !== 'only' };
    if (listener.protocol === 'UDP') return role === 'secondary' ? undefined : this.#bindUdp(options, port);
    if (role !== 'only' && !this.#ownedPorts.has(socketKey(listener))) {
      if (role === 'secondary') return undefined;
      await checkTcpPortIsFree(options);
    }
    return listenTcp(options, this.network, (channel) => this.#accept(channel, port.group));
  }

  async #bindUdp(options: ListenOptions, port: Port): Promise<OpenPort> {
    const flows = new Flows(this.network, this.meters);
    const socket = await listenUdp(options, (datagram, client) => flows.receive(datagram, client, port.group));
    return {
      port: socket.port,
      close() {
        flows.clear();
        socket.close();
      },
    };
  }

  #accept(channel: Channel, group: ListenerGroup): void {
    if (this.#connections.size >= this.network.limits.connections) {
      channel.reset();
      return;
    }
    const connection = new ClientConnection(channel, this.network, () => {
      leaveGroup();
      leaveThread();
      if (this.#connections.size === 0) this.#onIdle?.();
    });
    const leaveThread = this.#connections.add(connection);
    const leaveGroup = group.connections.add(connection);
    if (this.#draining) connection.drain();
    this.dispatcher.dispatch(connection, group);
  }
}
