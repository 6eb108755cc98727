import type { Http2Stream } from 'node:http2';
import type { Headers } from '../message/headers.ts';
import type { Peer, PeerListener } from '../message/peers.ts';
import { readFields, sendFields } from './fields.ts';

/** What a client's stream and a backend's have in common: bodies, trailers and flow control. */
export abstract class StreamPeer<Stream extends Http2Stream, Listener extends PeerListener> implements Peer {
  protected listener: Listener | undefined;
  protected error: Error | undefined;
  #incomingTrailers: Headers | undefined;
  /** Whether the peer has sent END_STREAM. */
  #whole = false;

  constructor(protected readonly stream: Stream) {
    stream.on('error', (error: Error) => {
      this.error = error;
    });
    stream.on('drain', () => this.listener?.onDrain());
    if (!stream.endAfterHeaders) this.#watchEnd();
  }

  write(chunk: Buffer): boolean {
    return !this.stream.writable || this.stream.write(chunk);
  }

  flush(): void {
    // The session gathers frames by itself.
  }

  end(trailers?: Headers): void {
    const { stream } = this;
    if (!stream.writable) return;
    if (trailers) stream.once('wantTrailers', () => sendFields({}, trailers, (fields) => stream.sendTrailers(fields)));
    stream.end();
  }

  pause(): void {
    if (!this.#whole) this.stream.pause();
  }

  resume(): void {
    this.stream.resume();
  }

  /** Not with `close()`, which first ends an open body, so that the peer would take the part for the whole. */
  abstract abort(): void;

  protected readBody(): void {
    const { stream } = this;
    stream.on('data', (chunk: Buffer) => {
      this.listener?.onData(chunk);
      this.listener?.onFlush();
    });
    stream.on('trailers', (_fields: unknown, _flags: number, raw: string[]) => {
      this.#incomingTrailers = readFields(raw);
    });
    stream.on('end', () => {
      // A connection's first read may end a stream before it is handed to us.
      if (this.#whole || !stream.closed) this.bodyEnded(this.#incomingTrailers);
    });
  }

  protected abstract bodyEnded(trailers: Headers | undefined): void;

  protected release(): Listener | undefined {
    const { listener } = this;
    this.listener = undefined;
    return listener;
  }

  /**
   * Node ends the readable side alike for END_STREAM and for a reset with NO_ERROR. Only the order tells them apart:
   * a body is whole if its end is pushed while the stream is still open.
   */
  #watchEnd(): void {
    const { stream } = this;
    const { push } = stream;
    stream.push = (chunk: Buffer | null) => {
      if (chunk === null && !this.#whole) this.#onInputEnd();
      return push.call(stream, chunk);
    };
  }

  #onInputEnd(): void {
    const { stream } = this;
    this.#whole = !stream.closed;
    // Later, because Node is not done with the stream yet.
    if (!this.#whole) process.nextTick(() => stream.destroy());
    // What a paused stream holds is at most one window, and would be lost if its connection closed now.
    else if (stream.isPaused()) stream.resume();
  }
}
