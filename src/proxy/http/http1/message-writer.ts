import type { Headers } from '../../../base/http/headers.ts';
import { CHUNKED, type Framing } from '../../../base/http/http1-messages.ts';
import type { Channel } from '../../network/channel.ts';

/** Writes one message after another to a channel, in as few writes as possible. It never retains a chunk. */
export class MessageWriter {
  /** For a fixed-length body, the bytes that remain. */
  #framing: Framing = 0;

  constructor(private readonly channel: Channel) {}

  start(head: string, framing: Framing): void {
    // The previous message is complete, and must not be dropped if this one is aborted.
    this.channel.flush();
    this.channel.writeText(head);
    this.#framing = framing;
  }

  write(chunk: Buffer): boolean {
    const { channel } = this;
    const chunked = this.#framing === CHUNKED;
    if (chunk.length === 0) return true;
    if (this.#framing >= 0) {
      // The peer would read the excess as another message.
      if (chunk.length > this.#framing) return this.#abort();
      this.#framing -= chunk.length;
    }
    if (chunked) channel.writeText(`${chunk.length.toString(16)}\r\n`);
    channel.write(chunk);
    if (chunked) channel.writeText('\r\n');
    return !channel.congested;
  }

  /** The rest of the message is sent at the end of this event loop turn, or when the channel is flushed. */
  end(trailers: Headers | undefined): void {
    if (this.#framing === CHUNKED) this.channel.writeText(`0\r\n${trailers?.toLines() ?? ''}\r\n`);
    if (this.#framing > 0) this.#abort();
    else this.channel.flushSoon();
  }

  /** The body does not match its Content-Length, so the connection cannot be used any further. */
  #abort(): false {
    this.channel.destroy();
    return false;
  }
}
