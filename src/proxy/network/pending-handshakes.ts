import type { Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { descriptorOf } from './undocumented.ts';

type ConnectionId = number | string;

/** A TLS server does not say which TCP socket a handshake was for. This matches the two. */
export class PendingHandshakes<Value> {
  /** An entry is emptied as it leaves, or the tables that a Map discards would keep its whole connection alive. */
  readonly #entries = new Map<ConnectionId, { value: Value | undefined }>();

  /** Keeps `value` until it is taken, or `socket` closes. */
  add(socket: Socket, value: Value): void {
    const id = connectionId(socket);
    if (id === undefined) return;
    const entry: { value: Value | undefined } = { value };
    this.#entries.set(id, entry);
    socket.on('close', () => {
      entry.value = undefined;
      // A new connection may have the same ID by now.
      if (this.#entries.get(id) === entry) this.#entries.delete(id);
    });
  }

  take(secure: TLSSocket): Value | undefined {
    const id = connectionId(secure);
    if (id === undefined) return undefined;
    const entry = this.#entries.get(id);
    if (!entry) return undefined;
    const { value } = entry;
    entry.value = undefined;
    this.#entries.delete(id);
    return value;
  }
}

/** No two open connections share a descriptor. Their addresses serve as well, but cost system calls, and are gone after a reset. */
function connectionId(socket: Socket): ConnectionId | undefined {
  const descriptor = descriptorOf(socket);
  if (descriptor >= 0) return descriptor;
  const { remoteAddress, remotePort, localAddress, localPort } = socket;
  return remotePort === undefined ? undefined : `${remoteAddress} ${remotePort} ${localAddress} ${localPort}`;
}
