import type { Socket } from 'node:net';
import type { Headers } from '../message/headers.ts';
import { Outlet } from '../sockets/outlet.ts';
import { CHUNKED, type Framing } from './framing.ts';

/** Up to this size, copying a chunk into the text around it is cheaper than a write of its own. */
const INLINE_BYTES = 8192;

/** Frames one message after another onto a socket, in as few writes as it can. It keeps no chunk. */
export class MessageWriter {
  #text = '';
  /** For a counted body, the bytes still owed. */
  #framing: Framing = 0;

  readonly #outlet: Outlet;

  constructor(private readonly socket: Socket) {
    this.#outlet = new Outlet(socket);
  }

  get congested(): boolean {
    return this.#outlet.congested;
  }

  start(head: string, framing: Framing): void {
    this.#text += head;
    this.#framing = framing;
  }

  write(chunk: Buffer): boolean {
    const chunked = this.#framing === CHUNKED;
    if (chunk.length === 0) return true;
    if (this.#framing >= 0) {
      // The peer would read the excess as another message.
      if (chunk.length > this.#framing) return this.#giveUp();
      this.#framing -= chunk.length;
    }
    if (chunked) this.#text += `${chunk.length.toString(16)}\r\n`;
    if (chunk.length <= INLINE_BYTES) {
      this.#text += chunked ? `${chunk.toString('latin1')}\r\n` : chunk.toString('latin1');
    } else {
      this.flush();
      this.#outlet.writeBytes(chunk);
      if (chunked) this.#text = '\r\n';
    }
    return !this.congested;
  }

  flush(): void {
    if (this.#text === '') return;
    this.#outlet.writeText(this.#text);
    this.#text = '';
  }

  end(trailers: Headers | undefined): void {
    if (this.#framing === CHUNKED) this.#text += `0\r\n${trailers?.toLines() ?? ''}\r\n`;
    if (this.#framing > 0) this.#giveUp();
    this.flush();
  }

  /** The body does not match the length that was promised, so the connection can carry nothing more. */
  #giveUp(): false {
    this.#text = '';
    this.socket.destroy();
    return false;
  }
}
