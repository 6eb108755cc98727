import type { KeyPair } from './listener.ts';

/**
 * What one server name changes about the handshake of HTTPS listeners. Unlike a listener of its own, it does not divide
 * the routes, so no request gets 421 because of it.
 */
export interface TlsHost {
  /** `namespace/name`. */
  gateway: string;
  /** Keys of the table's listeners. */
  listeners: string[];
  /** Exact, or `*.suffix` for exactly one label. An exact one goes first. */
  hostname: string;
  /** Without it, that of the wildcard host which covers this one is offered, or else the listener's. */
  keyPair?: KeyPair;
  /**
   * A PEM bundle. The handshake asks for a certificate and accepts any, so that a `clientCertificate` filter can answer
   * with a status. A listener that validates clients itself keeps doing that instead.
   */
  clientAuthorities?: string;
  /** For TLS 1.2, in OpenSSL's syntax. It selects at least one cipher. */
  ciphers?: string;
  /** Lets the client's order of ciphers decide. */
  clientCipherOrder?: true;
  /** The connection is not decrypted, and goes to the first backend of this rule. `route` is a key of the table's routes. */
  passthrough?: { route: string; rule: number };
}

/** The hostname of the wildcard host that would cover `name`, or `''` if none could. */
export function coveringWildcard(name: string): string {
  const dot = name.indexOf('.');
  return dot > 0 ? `*${name.slice(dot)}` : '';
}
