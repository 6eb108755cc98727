import { isDeepStrictEqual } from 'node:util';
import { SharedSlotList } from '../../base/slot-list.ts';
import type { Listener } from '../../table/listener.ts';
import { ListenerChoice, type Opening, openingOf } from '../../table/listener-choice.ts';
import type { ClientConnection } from '../network/client-connection.ts';
import type { Meter } from '../observation/counters.ts';
import type { MeteredPort } from '../observation/observer.ts';
import type { LiveListener } from './live-listener.ts';
import type { LiveSettings } from './live-settings.ts';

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
  readonly connections = new SharedSlotList<ClientConnection>();
  listeners = new ListenerChoice<LiveListener>();
  /** Whether a listener here has the protocol TLS, and so takes TLSRoutes. */
  hasTlsListener = false;
  /** A listener that has policies, and so the Gateway's. A request whose host no listener has gets those. */
  withPolicies: LiveListener | undefined = undefined;
  settings: LiveSettings;
  meter: Meter | undefined = undefined;

  constructor({ spec: first, settings }: LiveListener) {
    this.settings = settings;
    this.gateway = first.gateway;
    this.opening = openingOf(first);
    this.port = first.port;
    this.portText = String(first.port);
  }

  fits(listener: Listener): boolean {
    return listener.gateway === this.gateway && listener.port === this.port && openingOf(listener) === this.opening;
  }

  /** `listeners` are in the order in which they were last set. */
  update(listeners: readonly LiveListener[]): void {
    this.#useSettings(listeners.at(-1)?.settings ?? this.settings);
    const previous = this.listeners;
    this.listeners = new ListenerChoice(listeners);
    this.hasTlsListener = listeners.some(({ spec }) => spec.protocol === 'TLS');
    this.withPolicies = listeners.findLast(({ policies }) => policies);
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
    this.withPolicies = undefined;
    for (const connection of this.connections) connection.shutdown();
  }

  #useSettings(settings: LiveSettings): void {
    if (settings === this.settings) return;
    // A client may have negotiated a version or a cipher that is no longer allowed.
    const renegotiate = this.opening === 'tls' && !isDeepStrictEqual(settings.tls, this.settings.tls);
    this.settings = settings;
    for (const connection of this.connections) {
      connection.useTrust(settings);
      if (renegotiate) connection.drain();
    }
  }
}
