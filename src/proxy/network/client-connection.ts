import { plainAddress } from '../../base/addresses/address.ts';
import type { CidrSet } from '../../base/addresses/cidr-set.ts';
import type { Sender } from '../../table/forwarded.ts';
import type { CertificateVariable } from '../../table/variables.ts';
import type { Channel } from './channel.ts';
import type { Network } from './network.ts';
import type { PresentedCertificate } from './presented-certificate.ts';
import { UNWATCHED, type Watched } from './watchdog.ts';

/** The handler for the protocol that was detected on a connection. */
export interface ConnectionHandler {
  onDeadline(): void;
  /** Asks the client to reconnect for its next request, with `Connection: close` or GOAWAY. */
  drain(): void;
  /** Follows `drain`: closes the connection once it is idle, without waiting for the client. */
  shutdown(): void;
}

/** Which peers may speak for a client. */
export interface ClientTrust {
  readonly trustedProxies: CidrSet;
  readonly trustForwardedHost: boolean;
  readonly proxyProtocol: CidrSet;
  readonly proxiedHttps?: boolean;
}

/** At shutdown, how long a new connection gets to send its first bytes. */
const FIRST_BYTES_AT_SHUTDOWN = 1_000;

/** A client's connection from accept to close: the client's address, its deadline, and its shutdown state. */
export class ClientConnection implements Watched, Sender {
  deadline = 0;
  slot = UNWATCHED;
  /** The peer's, or the one that its PROXY protocol header gave. */
  clientAddress: string;
  trustedProxies: CidrSet | undefined = undefined;
  trustForwardedHost = false;
  tlsEndedAtBalancer = false;
  /** The SNI name, which may be empty. Set once TLS is terminated. */
  serverName: string | undefined = undefined;
  certificate: PresentedCertificate | undefined = undefined;
  draining = false;
  stopping = false;
  #handler: ConnectionHandler | undefined;
  /** The peer's address, if a PROXY protocol header has replaced it. */
  #proxiedBy: string | undefined = undefined;
  #proxiedPort: number | undefined = undefined;

  constructor(
    readonly channel: Channel,
    readonly network: Network,
    onClosed: () => void,
  ) {
    this.clientAddress = plainAddress(channel.remoteAddress);
    this.expireIn(network.limits.headTimeout);
    network.watchdog.watch(this);
    channel.whenClosed(() => {
      network.watchdog.unwatch(this);
      onClosed();
    });
  }

  get scheme(): 'http' | 'https' {
    return this.serverName === undefined ? 'http' : 'https';
  }

  get localAddress(): string {
    return this.channel.localAddress;
  }

  certificateVariable(name: CertificateVariable): string {
    return this.certificate?.variable(name) ?? '';
  }

  /** Takes the address and the destination port from a PROXY protocol header. */
  setProxiedAddress(address: string, destinationPort?: number): void {
    this.#proxiedPort = destinationPort;
    this.#proxiedBy = this.clientAddress;
    this.clientAddress = address;
  }

  /** Applies from the next request on. A client whose address came from a peer that is no longer listed must reconnect. */
  useTrust({ trustedProxies, trustForwardedHost, proxyProtocol, proxiedHttps = false }: ClientTrust): void {
    const vouched = this.#proxiedBy === undefined || proxyProtocol.has(this.#proxiedBy);
    this.trustedProxies = vouched && trustedProxies.has(this.clientAddress) ? trustedProxies : undefined;
    this.trustForwardedHost = trustForwardedHost;
    this.tlsEndedAtBalancer = vouched && proxiedHttps && this.#proxiedPort === 443;
    if (!vouched) this.drain();
  }

  /**
   * An earlier `drain` is not passed to the new handler: a client that is turned away unserved would only reconnect.
   */
  handOver(handler: ConnectionHandler): void {
    this.#handler = handler;
  }

  enableKeepAlive(): void {
    this.channel.enableKeepAlive();
  }

  expireIn(milliseconds: number): void {
    this.deadline = this.network.watchdog.now + milliseconds;
  }

  /** Like `expireIn`, but never later than was already set. */
  expireWithin(milliseconds: number): void {
    this.deadline = Math.min(this.deadline, this.network.watchdog.now + milliseconds);
  }

  onDeadline(): void {
    if (this.#handler) this.#handler.onDeadline();
    else this.channel.destroy();
  }

  drain(): void {
    this.draining = true;
    this.#handler?.drain();
  }

  shutdown(): void {
    this.stopping = true;
    this.drain();
    if (this.#handler) this.#handler.shutdown();
    else this.expireWithin(FIRST_BYTES_AT_SHUTDOWN);
  }
}
