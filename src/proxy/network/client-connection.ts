import { plainAddress } from '../../base/addresses/address.ts';
import type { CidrSet } from '../../base/addresses/cidr-set.ts';
import type { Sender } from '../../table/forwarded.ts';
import type { Channel } from './channel.ts';
import type { Network } from './network.ts';
import { UNWATCHED, type Watched } from './watchdog.ts';

/** The protocol that a connection turned out to speak. */
export interface ConnectionHandler {
  onDeadline(): void;
  /** Asks the client to take its next requests elsewhere. */
  drain(): void;
  /** Follows `drain`: closes the connection once it is idle, without waiting for the client. */
  shutdown(): void;
}

/** At shutdown, how long a new connection gets to send its first bytes. */
const FIRST_BYTES_AT_SHUTDOWN = 1_000;

/** A client's connection from its accept to its close: who the client is, its deadline, and its part in a shutdown. */
export class ClientConnection implements Watched, Sender {
  deadline = 0;
  slot = UNWATCHED;
  /** The peer's, or the one that its PROXY protocol header gave. */
  clientAddress: string;
  trustedProxies: CidrSet | undefined = undefined;
  /** Set once TLS is terminated: the name that the client asked for, which may be empty. */
  serverName: string | undefined = undefined;
  draining = false;
  stopping = false;
  #handler: ConnectionHandler | undefined;

  constructor(
    readonly channel: Channel,
    readonly network: Network,
    onClosed: (connection: ClientConnection) => void,
  ) {
    this.clientAddress = plainAddress(channel.remoteAddress);
    this.expireIn(network.limits.headTimeout);
    network.watchdog.watch(this);
    channel.whenClosed(() => {
      network.watchdog.forget(this);
      onClosed(this);
    });
  }

  get scheme(): 'http' | 'https' {
    return this.serverName === undefined ? 'http' : 'https';
  }

  get localAddress(): string {
    return this.channel.localAddress;
  }

  /** A new handler is not told of an earlier `drain`: a client that is sent away unserved would only come back. */
  handOver(handler: ConnectionHandler): void {
    this.#handler = handler;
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
