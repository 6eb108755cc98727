import { hash } from 'node:crypto';
import type { KeyPair } from '../../table/listener.ts';
import { coveringWildcard, type TlsHost } from '../../table/tls-host.ts';
import type { TicketSecrets } from '../network/ticket-keys.ts';
import type { TlsTerminator } from '../network/tls-terminator.ts';
import type { LiveListener } from './live-listener.ts';

/** The terminator of all the hosts that have the same settings on one listener. */
interface Shared {
  id: string;
  terminator: TlsTerminator;
  /** The listener's key, and the terminator of its own that this one was derived from. */
  listener: string;
  base: TlsTerminator;
  users: Set<LiveHost>;
}

interface LiveHost {
  spec: TlsHost;
  /** By listener, from the first handshake on. `keyPair` may be a wildcard host's, which changes without this one. */
  uses?: Map<string, { keyPair: KeyPair | undefined; shared: Shared }>;
}

/** The table's TLS hosts. There may be thousands, so a change touches one, and nothing is built before it is needed. */
export class TlsHosts {
  readonly #hosts = new Map<string, LiveHost>();
  readonly #shared = new Map<string, Shared>();
  #ticketSecrets: TicketSecrets | undefined;

  /** Returns whether a handshake may now ask for certificates of other authorities than before. */
  set(hostname: string, spec: TlsHost | undefined): boolean {
    // Copied, so that a malformed entry throws here, before anything has changed.
    const next = spec && { spec: { ...spec, listeners: [...spec.listeners] } };
    const previous = this.#hosts.get(hostname);
    if (next) this.#hosts.set(hostname, next);
    else this.#hosts.delete(hostname);
    if (previous) for (const { shared } of previous.uses?.values() ?? []) this.#release(shared, previous);
    const affected = [previous, next, this.#hosts.get(coveringWildcard(hostname))];
    return affected.some((host) => host?.spec.clientAuthorities !== undefined);
  }

  /** What the host asks for. See `declinesPassthrough`. */
  passthrough(listener: LiveListener, serverName: string): TlsHost['passthrough'] {
    return this.#find(listener, serverName)?.spec.passthrough;
  }

  /** Those that a handshake asks with. */
  authorities(listener: LiveListener, serverName: string): string | undefined {
    if (listener.terminator?.tls.clientValidation) return undefined;
    return this.#find(listener, serverName)?.spec.clientAuthorities;
  }

  terminator(listener: LiveListener, serverName: string): TlsTerminator | undefined {
    const { key, terminator: base } = listener;
    const host = this.#find(listener, serverName);
    if (!host || !base) return base;
    const keyPair = host.spec.keyPair ?? this.#on(listener, coveringWildcard(serverName))?.spec.keyPair;
    const used = host.uses?.get(key);
    if (used && used.keyPair === keyPair) return used.shared.terminator;
    if (used) this.#release(used.shared, host);
    const { ciphers, clientCipherOrder } = host.spec;
    const settings = { ciphers, clientCipherOrder, clientAuthorities: this.authorities(listener, serverName) };
    const id = hash('sha256', JSON.stringify([key, keyPair?.certificate, keyPair?.key, settings]));
    const shared = this.#shared.get(id) ?? {
      id,
      terminator: base.forHost(keyPair, settings),
      listener: key,
      base,
      users: new Set(),
    };
    if (this.#ticketSecrets) shared.terminator.useTicketSecrets(this.#ticketSecrets, key);
    this.#shared.set(id, shared);
    shared.users.add(host);
    host.uses ??= new Map();
    host.uses.set(key, { keyPair, shared });
    return shared.terminator;
  }

  /** Drops what was derived from any other listener, or from an earlier version of these. */
  keepListeners(listeners: Iterable<LiveListener>): void {
    if (this.#shared.size === 0) return;
    const bases = new Set(Array.from(listeners, ({ terminator }) => terminator));
    for (const shared of this.#shared.values()) {
      if (!bases.has(shared.base)) for (const host of shared.users) this.#release(shared, host);
    }
  }

  useTicketSecrets(secrets: TicketSecrets): void {
    this.#ticketSecrets = secrets;
    for (const { terminator, listener } of this.#shared.values()) terminator.useTicketSecrets(secrets, listener);
  }

  #find(listener: LiveListener, serverName: string): LiveHost | undefined {
    if (this.#hosts.size === 0 || listener.spec.protocol !== 'HTTPS') return undefined;
    return this.#on(listener, serverName) ?? this.#on(listener, coveringWildcard(serverName));
  }

  #on({ key }: LiveListener, hostname: string): LiveHost | undefined {
    const host = hostname === '' ? undefined : this.#hosts.get(hostname);
    return host?.spec.listeners.includes(key) ? host : undefined;
  }

  #release(shared: Shared, host: LiveHost): void {
    host.uses?.delete(shared.listener);
    shared.users.delete(host);
    if (shared.users.size > 0) return;
    this.#shared.delete(shared.id);
    shared.terminator.retire();
  }
}
