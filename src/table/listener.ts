import type { Filter } from './filter.ts';
import type { ListenerSettings } from './listener-settings.ts';

/** PEM text. The key is a secret: never log or dump it. */
export interface KeyPair {
  certificate: string;
  key: string;
}

export interface ClientValidation {
  /** PEM bundles. */
  authorities: string[];
  /** False for `AllowInsecureFallback`. */
  required: boolean;
}

export type ListenerTls =
  | { mode: 'terminate'; keyPairs: KeyPair[]; clientValidation?: ClientValidation }
  | { mode: 'passthrough' }
  /** An invalid listener keeps its hostname and refuses handshakes, so its clients never reach a wider listener. */
  | { mode: 'refuse' };

/**
 * Listeners that share a transport and `bindPort` belong to one Gateway, have distinct hostnames, and are all HTTP,
 * or all HTTPS and TLS, or one TCP, or one UDP.
 */
export interface Listener {
  /** `namespace/name`. */
  gateway: string;
  name: string;
  protocol: 'HTTP' | 'HTTPS' | 'TLS' | 'TCP' | 'UDP';
  /** The port that clients see. */
  port: number;
  /** The port that the proxy opens. */
  bindPort: number;
  /** Exact, `*.suffix`, or empty for any. */
  hostname: string;
  /** Present for HTTPS and TLS. */
  tls?: ListenerTls;
  /** They run in order, before a route is matched. */
  filters?: Filter[];
  /** The Gateway's certificate towards TLS backends. If it is invalid, connections to those backends fail. */
  backendIdentity?: KeyPair | 'invalid';
  /** The same for every listener of a Gateway. */
  settings?: ListenerSettings;
}

/** Names a socket, such as `tcp/8080`. */
export function socketKey({ protocol, bindPort }: Pick<Listener, 'protocol' | 'bindPort'>): string {
  return `${protocol === 'UDP' ? 'udp' : 'tcp'}/${bindPort}`;
}
