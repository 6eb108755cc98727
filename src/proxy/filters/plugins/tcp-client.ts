import type { Duplex } from 'node:stream';
import type { ConnectionOptions } from 'node:tls';
import type { Destination } from '../../../plugins/api/index.ts';
import { dialStream } from '../../network/dialer.ts';
import type { Lookup } from '../../network/dns.ts';
import type { Network } from '../../network/network.ts';
import { DEFAULT_TIMEOUT, MAX_ADDRESSES_TRIED, resolveAllowed, verifyingTls, withDnsTimeout } from './outbound.ts';

/** Opens the TCP connections of one Filter on one thread. */
export class TcpClient {
  readonly #sockets = new Set<Duplex>();
  #closed = false;

  constructor(
    private readonly network: Network,
    private readonly lookup: Lookup = network.lookup,
  ) {}

  async connect({ host, port, tls, timeoutMs = DEFAULT_TIMEOUT }: Destination): Promise<Duplex> {
    // Node would accept a port as text, which the check for the admin port would not recognize.
    if (typeof host !== 'string' || !Number.isInteger(port) || port < 1 || port > 65_535) {
      throw new TypeError('connect takes a host, and a port from 1 to 65535');
    }
    const secure = tls ? verifyingTls(host, tls.ca, this.network) : undefined;
    const deadline = performance.now() + timeoutMs;
    const { addresses, problem } = await withDnsTimeout(timeoutMs, resolveAllowed(host, this.lookup, this.network));
    const tried = addresses.slice(0, MAX_ADDRESSES_TRIED);
    let failure: unknown = new Error(problem);
    for (const [index, address] of tried.entries()) {
      // An address that is silent must leave time for the others.
      const timeout = Math.max(1, Math.ceil((deadline - performance.now()) / (tried.length - index)));
      try {
        return await this.#dial(address, port, secure, timeout);
      } catch (error) {
        failure = error;
      }
    }
    throw failure;
  }

  close(): void {
    this.#closed = true;
    for (const socket of this.#sockets) socket.destroy();
  }

  #dial(host: string, port: number, tls: ConnectionOptions | undefined, timeout: number): Promise<Duplex> {
    return new Promise((resolve, reject) => {
      if (this.#closed) throw new Error('the Filter has been changed or removed');
      const { reserved } = this.network.settings;
      const socket = dialStream({ host, port, tls, alpn: undefined, timeout, reserved }, () => resolve(socket));
      // Node's default, which client libraries rely on to notice that a server has closed.
      socket.allowHalfOpen = false;
      this.#sockets.add(socket);
      // This listener stays, so that an error which the plugin does not handle cannot end the thread.
      socket.on('error', reject).once('close', () => {
        this.#sockets.delete(socket);
        reject(new Error('the connection closed'));
      });
    });
  }
}
