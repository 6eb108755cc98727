import { type Listener, socketKey } from '../../table/listener.ts';
import type { TableChanges } from '../../table/table.ts';
import type { ProxyContext } from '../context.ts';
import type { Inlet } from '../network/tcp-server.ts';
import { bindUdp } from '../network/udp.ts';
import { Site } from '../routing/listener-group.ts';
import { LiveListener } from '../routing/live-listener.ts';
import type { Router } from '../routing/router.ts';
import type { Binding, BindRequest } from './binding.ts';
import { Connection } from './connection.ts';
import { dispatch } from './dispatch.ts';
import { Port } from './port.ts';
import { bindTcp, probeTcp } from './tcp-binding.ts';

/**
 * A thread's part in opening ports. The `first` of several checks that a TCP port is free, and the `further` ones
 * then join it. It alone opens UDP ports, because the kernel would move flows between threads.
 */
export type PortRole = 'only' | 'first' | 'further';

export type SocketState = { state: 'open' | 'closed' } | { state: 'failed'; cause: string };

export interface PortSettings {
  bind: string;
  role: PortRole;
  onSocket(key: string, state: SocketState): void;
}

/** Keeps a thread's ports in step with the table's listeners, and holds their connections. */
export class Ports {
  readonly #ports = new Map<string, Port>();
  readonly #listeners = new Map<string, LiveListener>();
  readonly #connections = new Set<Connection>();
  /** The TCP ports that this process is known to hold. */
  #held: ReadonlySet<string> = new Set();
  #draining = false;
  #onIdle: (() => void) | undefined;

  constructor(
    private readonly settings: PortSettings,
    private readonly router: Router,
    private readonly context: ProxyContext,
  ) {}

  /** Takes effect at once, but for ports that are new: `open` opens those. */
  apply(changes: NonNullable<TableChanges['listeners']>): void {
    const touched = new Map<string, Port>();
    for (const [key, listener] of changes) {
      const previous = this.#listeners.get(key);
      if (previous) this.#portOf(previous.spec, touched).listeners.delete(key);
      if (listener) {
        const live = new LiveListener(key, listener, this.router, previous);
        this.#listeners.set(key, live);
        this.#portOf(listener, touched).listeners.set(key, live);
      } else {
        this.#listeners.delete(key);
      }
      previous?.release();
    }
    for (const [key, port] of touched) this.#refresh(key, port);
  }

  async open(held: ReadonlySet<string> = this.#held): Promise<void> {
    this.#held = held;
    await Promise.all([...this.#ports.values()].map((port) => port.open()));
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
      for (const connection of this.#connections) connection.reset();
    }, grace);
    await new Promise<void>((resolve) => {
      this.#onIdle = resolve;
    });
    clearTimeout(timer);
  }

  #portOf(listener: Listener, touched: Map<string, Port>): Port {
    const key = socketKey(listener);
    const port =
      this.#ports.get(key) ??
      new Port(
        this.#createSite(listener),
        (self) => this.#bind(listener, { address: this.settings.bind, port: listener.bindPort, site: () => self.site }),
        (cause) => this.settings.onSocket(key, cause === undefined ? { state: 'open' } : { state: 'failed', cause }),
      );
    this.#ports.set(key, port);
    touched.set(key, port);
    return port;
  }

  #refresh(key: string, port: Port): void {
    const [first] = port.listeners.values();
    if (!first || !port.site.suits(first.spec)) port.site.retire();
    if (!first) {
      port.close();
      this.#ports.delete(key);
      this.settings.onSocket(key, { state: 'closed' });
      return;
    }
    if (!port.site.suits(first.spec)) port.site = this.#createSite(first.spec);
    port.site.update(port.listeners.values());
  }

  #createSite(listener: Listener): Site {
    return new Site(listener, (connection) => {
      this.#connections.delete(connection);
      if (this.#connections.size === 0) this.#onIdle?.();
    });
  }

  async #bind(listener: Listener, request: BindRequest): Promise<Binding | undefined> {
    const { role } = this.settings;
    if (listener.protocol === 'UDP') return role === 'further' ? undefined : bindUdp(request, this.context);
    if (role !== 'only' && !this.#held.has(socketKey(listener))) {
      if (role === 'further') return undefined;
      await probeTcp(request);
    }
    return bindTcp(request, role !== 'only', (inlet) => this.#accept(inlet, request.site()), this.context);
  }

  #accept(inlet: Inlet, site: Site): void {
    const connection = new Connection(inlet, site, this.context);
    if (this.#connections.size >= this.context.limits.connections) {
      connection.reset();
      return;
    }
    this.#connections.add(connection);
    site.adopt(connection);
    if (this.#draining) connection.drain();
    dispatch(connection, this.context);
  }
}
