import type { Listener } from '../../table/listener.ts';
import { ListenerChoice, type Opening, openingOf } from '../../table/listener-choice.ts';
import type { ClientConnection } from '../network/client-connection.ts';
import type { Meter } from '../observation/counters.ts';
import type { MeteredPort } from '../observation/observer.ts';
import type { LiveListener } from './live-listener.ts';

/**
 * One Gateway's listeners on one port, and their connections. A connection stays with its group, so if the port
 * passes to another Gateway, no old client reaches the new one's routes.
 */
export class ListenerGroup implements MeteredPort {
  readonly gateway: string;
  readonly opening: Opening;
  /** The port that clients see. */
  readonly port: number;
  readonly portText: string;
  readonly connections = new Set<ClientConnection>();
  listeners = new ListenerChoice<LiveListener>();
  /** Whether a listener here has the protocol TLS, and so takes TLSRoutes. */
  hasTlsListener = false;
  meter: Meter | undefined = undefined;

  constructor(first: Listener) {
    this.gateway = first.gateway;
    this.opening = openingOf(first);
    this.port = first.port;
    this.portText = String(first.port);
  }

  fits(listener: Listener): boolean {
    return listener.gateway === this.gateway && listener.port === this.port && openingOf(listener) === this.opening;
  }

  update(listeners: readonly LiveListener[]): void {
    const previous = this.listeners;
    this.listeners = new ListenerChoice(listeners);
    this.hasTlsListener = listeners.some(({ spec }) => spec.protocol === 'TLS');
    if (this.opening !== 'tls') return;
    // A client that was verified against other CAs is asked to reconnect, so that it is verified again.
    for (const connection of this.connections) {
      if (connection.serverName === undefined) continue;
      const before = previous.forServerName(connection.serverName);
      const after = this.listeners.forServerName(connection.serverName);
      if (before !== after && !(before && after?.validatesClientsLike(before))) connection.drain();
    }
  }

  /** In-flight requests and tunnels continue, but no new request matches a route. */
  retire(): void {
    this.listeners = new ListenerChoice();
    for (const connection of this.connections) connection.shutdown();
  }
}
