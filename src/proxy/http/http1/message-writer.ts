import type { Socket } from 'node:net';
import type { Headers } from '../../../base/http/headers.ts';
import { Outlet } from '../../network/channel.ts';
import { CHUNKED, type Framing } from './framing.ts';

/** Frames one message after another onto a socket, in as few writes as it can. It keeps no chunk. */
export class MessageWriter {
  /** For a counted body, the bytes still owed. */
  #framing: Framing = 0;

  readonly #outlet: Outlet;

  constructor(socket: Socket) {
    this.#outlet = new Outlet(socket);
  }

  get congested(): boolean {
    return this.#outlet.congested;
  }

  start(head: string, framing: Framing): void {
    // The message before is whole, and must not be dropped with this one.
    this.flush();
    this.#outlet.addText(head);
    this.#framing = framing;
  }

  write(chunk: Buffer): boolean {
    const outlet = this.#outlet;
    const chunked = this.#framing === CHUNKED;
    if (chunk.length === 0) return true;
    if (this.#framing >= 0) {
      // The peer would read the excess as another message.
      if (chunk.length > this.#framing) return this.#giveUp();
      this.#framing -= chunk.length;
    }
    if (chunked) outlet.addText(`${chunk.length.toString(16)}\r\n`);
    outlet.addBytes(chunk);
    if (chunked) outlet.addText('\r\n');
    return !this.congested;
  }

  flush(): void {
    this.#outlet.flush();
  }

  /** What is left of the message goes at the end of this turn of the event loop, or with a `flush`. */
  end(trailers: Headers | undefined): void {
    if (this.#framing === CHUNKED) this.#outlet.addText(`0\r\n${trailers?.toLines() ?? ''}\r\n`);
    if (this.#framing > 0) this.#giveUp();
    else this.#outlet.flushSoon();
  }

  /** Ends our side of the connection, after all that has been written. */
  close(): void {
    this.#outlet.end();
  }

  /** The body does not match the length that was promised, so the connection can carry nothing more. */
  #giveUp(): false {
    this.#outlet.discard();
    return false;
  }
}
