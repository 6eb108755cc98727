import { type Server, Socket, type SocketConstructorOpts } from 'node:net';

type Handle = SocketConstructorOpts['handle'];

/** Takes bytes that are valid only during the call. */
export type Borrower = (bytes: Buffer) => void;

/**
 * An accepted socket that reads into a shared buffer. Until it has a borrower it copies from there, and is an ordinary
 * stream. After that, a read allocates nothing and skips the stream machinery.
 */
export class Inlet {
  readonly socket: Socket;
  /** Must listen for `data` too: whatever the stream already holds comes that way, and first. */
  borrower: Borrower | undefined = undefined;

  constructor(handle: Handle, buffer: Buffer) {
    const onread = { buffer, callback: (length: number) => this.#onRead(buffer.subarray(0, length)) };
    this.socket = new Socket({ handle, onread, allowHalfOpen: true }).setNoDelay(true);
  }

  #onRead(bytes: Buffer): boolean {
    const { borrower, socket } = this;
    // A paused stream may still read ahead.
    if (!borrower || !socket.readableFlowing || socket.readableLength > 0) return socket.push(Buffer.from(bytes));
    borrower(bytes);
    return true;
  }
}

interface ServerHandle {
  onconnection(status: number, handle: Handle): void;
}

/** Has a listening server hand over inlets. It has no option to read into a buffer, so we make its sockets for it. */
export function acceptInlets(server: Server, buffer: Buffer, accept: (inlet: Inlet) => void): void {
  const listening = (server as Server & { _handle: ServerHandle })._handle;
  const { onconnection } = listening;
  listening.onconnection = (status, handle) => {
    if (status === 0) accept(new Inlet(handle, buffer));
    else onconnection.call(listening, status, handle);
  };
}
