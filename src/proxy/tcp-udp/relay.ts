import type { Socket } from 'node:net';
import type { Cause } from '../../table/failure.ts';
import type { ProxyContext } from '../context.ts';
import { type Connection, type ConnectionHandler, resetSocket } from '../listeners/connection.ts';
import { Outlet } from '../network/channel.ts';
import { connectFailure } from '../network/dialer.ts';
import type { LiveListener } from '../routing/live-listener.ts';
import type { LiveEndpoint } from '../upstreams/endpoint.ts';
import { Failover } from '../upstreams/failover.ts';
import type { LiveUpstream } from '../upstreams/upstream.ts';

/** Joins a client to a backend of a TCPRoute or TLSRoute. An invalid backend's share of connections is reset. */
export function relay(
  client: Socket,
  connection: Connection,
  listener: LiveListener | undefined,
  serverName: string,
  context: ProxyContext,
): void {
  const rule = listener?.routes?.findByName(serverName)?.value;
  const backend = rule?.nextBackend();
  const count = (failure?: Cause): void => context.meters.connection(connection.site, rule, backend, failure);
  if (listener && backend?.state === 'resolved') {
    connection.handOver(new Relay(client, connection, listener, backend.upstream.forHost(serverName), count, context));
  } else {
    count();
    connection.reset();
  }
}

class Relay implements ConnectionHandler {
  #failover: Failover | undefined;
  #backend: Socket | undefined;

  constructor(
    private readonly client: Socket,
    private readonly connection: Connection,
    private readonly listener: LiveListener,
    private readonly upstream: LiveUpstream,
    /** Called once, when it is known whether the client reaches a backend. */
    private readonly count: (failure?: Cause) => void,
    private readonly context: ProxyContext,
  ) {
    connection.expireIn(context.limits.tunnelIdleTimeout);
    client.on('close', () => {
      // After a clean end of both directions, the backend's socket may still have bytes to send.
      if (this.#backend && !endedCleanly(client)) resetSocket(this.#backend);
    });
    this.#start();
  }

  onDeadline(): void {
    this.connection.reset();
  }

  // A stream of bytes has no point at which a client could be asked to leave.
  drain(): void {}
  shutdown(): void {}

  get #key(): string | undefined {
    return this.upstream.keyOf(undefined, this.connection.clientAddress);
  }

  #start(): void {
    if (!this.client.destroyed && !this.upstream.defer(() => this.#start()))
      this.#connect(this.upstream.pick(this.#key));
  }

  #connect(endpoint: LiveEndpoint | undefined, lastFailure?: Cause): void {
    const { client, upstream, listener } = this;
    // A BackendTLSPolicy applies only to what we have decrypted.
    const link = endpoint && (listener.terminator ? upstream.link(endpoint, listener.spec) : endpoint.link(undefined));
    if (!link) {
      this.count(endpoint ? 'proxy_configuration_error' : (lastFailure ?? upstream.vacancy.cause));
      this.connection.reset();
      return;
    }
    endpoint.active++;
    let lastError: Error | undefined;
    let connected = false;
    const buffer = this.context.readBuffer;
    const toClient = new Outlet(client);
    const onread = { buffer, callback: (length: number) => this.#pass(buffer.subarray(0, length), toClient) };
    const backend = link.dialer.dial({ onread }, () => {
      connected = true;
      this.count();
      endpoint.succeeded();
      this.#join(backend, toClient);
    });
    this.#backend = backend;
    backend.on('error', (error) => {
      this.context.log.debug({ endpoint: endpoint.address, detail: error.message }, 'a backend connection failed');
      lastError ??= error;
      backend.destroy();
    });
    backend.on('close', () => {
      endpoint.active--;
      if (client.destroyed) return;
      if (!connected) this.#moveOn(endpoint, lastError ?? new Error('the connection closed'));
      else if (!endedCleanly(backend)) this.connection.reset();
    });
  }

  /** Does what two pipes would, at less cost for each chunk. */
  #join(backend: Socket, toClient: Outlet): void {
    const { client } = this;
    const toBackend = new Outlet(backend);
    this.connection.lendTo((chunk) => this.#pass(chunk, toBackend) || client.pause());
    for (const [from, to, outlet] of [
      [client, backend, toBackend],
      [backend, client, toClient],
    ] as const) {
      to.on('drain', () => from.resume());
      if (from.readableEnded) outlet.end();
      else from.on('end', () => outlet.end());
    }
    client.resume();
  }

  /** False asks the sender to pause. */
  #pass(chunk: Buffer, outlet: Outlet): boolean {
    this.connection.expireIn(this.context.limits.tunnelIdleTimeout);
    outlet.addBytes(chunk);
    outlet.flushSoon();
    return !outlet.congested;
  }

  #moveOn(failed: LiveEndpoint, error: Error): void {
    const failure = connectFailure(error);
    failed.failed(failure);
    this.#failover ??= new Failover(this.upstream, this.#key);
    this.#connect(this.#failover.after(failed, failure.cause), failure.cause);
  }
}

function endedCleanly(socket: Socket): boolean {
  return socket.readableEnded && socket.writableFinished;
}
