import { type Failure, OUT_OF_MEMORY } from '../../table/failure.ts';
import type { Listener } from '../../table/listener.ts';
import type { Account, Payer } from '../memory/account.ts';
import type { Channel } from '../network/channel.ts';
import type { ClientConnection, ConnectionHandler } from '../network/client-connection.ts';
import { connectFailure } from '../network/dialer.ts';
import type { ConnectionFailure, Meters } from '../observation/meters.ts';
import type { ListenerGroup } from '../routing/listener-group.ts';
import type { LiveListener } from '../routing/live-listener.ts';
import type { LiveBackend, LiveRule } from '../routing/live-rule.ts';
import { ConnectionPool } from '../upstreams/connection-pool.ts';
import type { LiveEndpoint } from '../upstreams/endpoint.ts';
import { EndpointPicker } from '../upstreams/endpoint-picker.ts';

interface Destination {
  listener: Listener | undefined;
  rule: LiveRule | undefined;
  backend: LiveBackend | undefined;
}

/** Connects a client to a backend of a TCPRoute or TLSRoute. An invalid backend's share of connections is reset. */
export function relay(
  connection: ClientConnection,
  group: ListenerGroup,
  listener: LiveListener | undefined,
  serverName: string,
  meters: Meters,
): void {
  const rule = listener?.routes?.findByName(serverName)?.value;
  connect(connection, group, { listener: listener?.spec, rule, backend: rule?.nextBackend() }, serverName, meters);
}

/** Gives a connection to an HTTPS listener, undecrypted, to the first backend of `rule`. */
export function passThrough(
  connection: ClientConnection,
  group: ListenerGroup,
  { spec }: LiveListener,
  rule: LiveRule | undefined,
  serverName: string,
  meters: Meters,
): void {
  // For this connection it is a passthrough listener, so the upstream's own TLS is not added.
  const listener: Listener = { ...spec, protocol: 'TLS', tls: { mode: 'passthrough' } };
  connect(connection, group, { listener, rule, backend: rule?.backends[0] }, serverName, meters);
}

function connect(
  connection: ClientConnection,
  group: ListenerGroup,
  { listener, rule, backend }: Destination,
  serverName: string,
  meters: Meters,
): void {
  const recordConnection = (failure?: ConnectionFailure): void => meters.connection(group, rule, backend, failure);
  const shed = backend?.state === 'resolved' && !backend.account.allows('new_request');
  if (listener && backend?.state === 'resolved' && !shed) {
    const picker = new EndpointPicker(backend.upstream.forHost(serverName), listener, connection.clientAddress);
    connection.handOver(new Relay(connection, backend.account, picker, recordConnection));
  } else {
    recordConnection(shed ? OUT_OF_MEMORY : undefined);
    connection.channel.reset();
  }
}

class Relay implements ConnectionHandler, Payer {
  readonly sheds = 'request';
  readonly #client: Channel;
  #backend: Channel | undefined;

  constructor(
    private readonly connection: ClientConnection,
    readonly account: Account,
    private readonly picker: EndpointPicker,
    /** Called once, when it is known whether the client reaches a backend. */
    private readonly recordConnection: (failure?: ConnectionFailure) => void,
  ) {
    const client = connection.channel;
    this.#client = client;
    client.chargeTo(this);
    client.pause();
    client.listener = {
      onBytes: (bytes) => this.#backend && this.#forward(bytes, client, this.#backend),
      onWritable: () => this.#backend?.resume(),
      onInputEnd: () => this.#backend?.connected && this.#backend.end(),
      onClosed: () => (this.#backend ? this.#onClientClosed(this.#backend) : picker.end()),
    };
    this.#resetIdleTimer();
    this.#start();
  }

  onDeadline(): void {
    this.#client.reset();
  }

  shed(): void {
    this.#client.reset();
    this.#backend?.reset();
  }

  // A raw TCP stream has no way to ask the client to reconnect.
  drain(): void {}
  shutdown(): void {}

  #start(): void {
    const { picker } = this;
    if (this.#client.destroyed || picker.upstream.defer(() => this.#start())) picker.end();
    else if (picker.takeSlot()) this.#connect(picker.pick());
    else picker.waitForSlot((refusal) => (refusal ? this.#refuse(refusal) : this.#start()));
  }

  #connect(endpoint: LiveEndpoint | undefined): void {
    const client = this.#client;
    const pool = this.picker.begin(endpoint);
    if (!(pool instanceof ConnectionPool)) {
      this.#refuse(pool);
      return;
    }
    const backend: Channel = pool.dialer.dial(undefined, {
      onConnected: () => {
        this.recordConnection();
        this.picker.answered();
        if (client.inputEnded) backend.end();
        client.resume();
      },
      onBytes: (bytes) => this.#forward(bytes, backend, client),
      onWritable: () => client.resume(),
      onInputEnd: () => client.end(),
      onClosed: (error) => this.#onBackendClosed(backend, error),
    });
    backend.chargeTo(this);
    this.#backend = backend;
  }

  #forward(bytes: Buffer, from: Channel, to: Channel): void {
    this.#resetIdleTimer();
    to.write(bytes);
    to.flushSoon();
    if (to.congested) from.pause();
  }

  /** After a clean end of both directions, the backend's channel may still have bytes to send. */
  #onClientClosed(backend: Channel): void {
    if (!this.#client.endedCleanly) {
      backend.reset();
    } else if (backend.unsent > 0 && !backend.destroyed) {
      const timer = setTimeout(() => backend.reset(), this.connection.network.limits.tunnelIdleTimeout).unref();
      backend.whenClosed(() => clearTimeout(timer));
    }
  }

  #onBackendClosed(backend: Channel, error: Error | undefined): void {
    const { picker } = this;
    const logFields = error && { endpoint: picker.endpoint?.address, detail: error.message };
    if (logFields) this.connection.network.log.debug(logFields, 'a backend connection failed');
    if (backend.connected || this.#client.destroyed) {
      picker.end();
      if (!backend.endedCleanly) this.#client.reset();
      return;
    }
    const failure = connectFailure(error);
    const endpoint = picker.endpoint?.address;
    picker.failed(failure, 'unsent');
    const next = picker.pickAfterFailure(failure.cause);
    if (next) this.#connect(next);
    else this.#refuse(failure, endpoint);
  }

  #refuse({ cause, detail }: Failure, endpoint?: string): void {
    this.picker.end();
    this.recordConnection({ cause, detail, endpoint });
    this.#client.reset();
  }

  #resetIdleTimer(): void {
    this.connection.expireIn(this.connection.network.limits.tunnelIdleTimeout);
  }
}
