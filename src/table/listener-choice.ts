// Which of a port's listeners gets a connection or a request.
import { HostMap } from './host-map.ts';
import type { Listener } from './listener.ts';

/** What a connection to a port starts with: HTTP, a TLS handshake, or bytes that are relayed unread. */
export type Opening = 'http' | 'tls' | 'raw';

export function openingOf({ protocol }: Listener): Opening {
  if (protocol === 'HTTP') return 'http';
  return protocol === 'HTTPS' || protocol === 'TLS' ? 'tls' : 'raw';
}

/** One Gateway's listeners on one port. `T` is whatever the caller keeps for a listener. */
export class ListenerChoice<T extends { readonly spec: Listener }> {
  readonly #byHostname = new HostMap<T>();

  constructor(listeners: Iterable<T> = []) {
    for (const listener of listeners) this.#byHostname.set(listener.spec.hostname, listener);
  }

  /** The listener for a TLS server name, valid or not. The name is empty for TCP, for UDP, and without SNI. */
  forServerName(serverName: string): T | undefined {
    return this.#byHostname.best(serverName);
  }

  /** The listener that takes a TLS handshake. An invalid one refuses it, and no wider listener is tried. */
  forHandshake(serverName: string): T | undefined {
    const listener = this.forServerName(serverName);
    return listener?.spec.tls?.mode === 'refuse' ? undefined : listener;
  }

  /** `serverName` is set under TLS. It must lead to the same listener as the host, or the request gets 421. */
  forRequest(hostname: string, serverName: string | undefined): T | 'misdirected' | undefined {
    const listener = this.#byHostname.best(hostname);
    if (!listener || serverName === undefined) return listener;
    return listener.spec.protocol === 'HTTPS' && this.forServerName(serverName) === listener ? listener : 'misdirected';
  }
}
