import type { Headers } from '../../../base/http/headers.ts';
import { CHUNKED, type Framing } from '../../../base/http/http1-messages.ts';
import type { Channel } from '../../network/channel.ts';

/** Frames one message after another onto a channel, in as few writes as it can. It keeps no chunk. */
export class MessageWriter {
  /** For a counted body, the bytes still owed. */
  #framing: Framing = 0;

  constructor(private readonly channel: Channel) {}

  start(head: string, framing: Framing): void {
    // The message before is whole, and must not be dropped with this one.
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
      if (chunk.length > this.#framing) return this.#giveUp();
      this.#framing -= chunk.length;
    }
    if (chunked) channel.writeText(`${chunk.length.toString(16)}\r\n`);
    channel.write(chunk);
    if (chunked) channel.writeText('\r\n');
    return !channel.congested;
  }

  /** What is left of the message goes at the end of this turn of the event loop, or with a flush of the channel. */
  end(trailers: Headers | undefined): void {
    if (this.#framing === CHUNKED) this.channel.writeText(`0\r\n${trailers?.toLines() ?? ''}\r\n`);
    if (this.#framing > 0) this.#giveUp();
    else this.channel.flushSoon();
  }

  /** The body does not match the length that was promised, so the connection can carry nothing more. */
  #giveUp(): false {
    this.channel.destroy();
    return false;
  }
}
