import { HostMap } from '../../table/host-map.ts';
import type { Listener } from '../../table/listener.ts';
import type { Connection } from '../listeners/connection.ts';
import type { Meter } from '../observation/meter.ts';
import type { LiveListener } from './live-listener.ts';

/** How a connection to a port begins. */
export type Opening = 'http' | 'tls' | 'raw';

function openingOf({ protocol }: Listener): Opening {
  if (protocol === 'HTTP') return 'http';
  return protocol === 'HTTPS' || protocol === 'TLS' ? 'tls' : 'raw';
}

/**
 * One Gateway's listeners on one port, and their connections. A connection stays with its site, so if the port
 * passes to another Gateway, no old client reaches the new one's routes.
 */
export class Site {
  readonly gateway: string;
  readonly opening: Opening;
  /** The port that clients see. */
  readonly port: number;
  readonly portText: string;
  listeners = new HostMap<LiveListener>();
  /** Whether a listener here has the protocol TLS, and so takes TLSRoutes. */
  hasTlsListener = false;
  /** Counts what reaches no route. */
  meter: Meter | undefined = undefined;
  readonly #connections = new Set<Connection>();

  constructor(
    first: Listener,
    private readonly onClosed: (connection: Connection) => void,
  ) {
    this.gateway = first.gateway;
    this.opening = openingOf(first);
    this.port = first.port;
    this.portText = String(first.port);
  }

  suits(listener: Listener): boolean {
    return listener.gateway === this.gateway && listener.port === this.port && openingOf(listener) === this.opening;
  }

  update(listeners: Iterable<LiveListener>): void {
    const previous = this.listeners;
    this.listeners = new HostMap();
    this.hasTlsListener = false;
    for (const listener of listeners) {
      this.listeners.set(listener.spec.hostname, listener);
      if (listener.spec.protocol === 'TLS') this.hasTlsListener = true;
    }
    if (this.opening !== 'tls') return;
    // A client that was admitted under other CAs is asked to connect again, and so to be checked again.
    for (const connection of this.#connections) {
      if (connection.serverName === undefined) continue;
      const before = previous.best(connection.serverName);
      const after = this.listeners.best(connection.serverName);
      if (before !== after && !(before && after?.admitsLike(before))) connection.drain();
    }
  }

  adopt(connection: Connection): void {
    this.#connections.add(connection);
  }

  forget(connection: Connection): void {
    this.#connections.delete(connection);
    this.onClosed(connection);
  }

  /** Requests under way and tunnels go on; no new request finds a route. */
  retire(): void {
    this.listeners = new HostMap();
    for (const connection of this.#connections) connection.shutdown();
  }
}
