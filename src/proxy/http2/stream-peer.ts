import { constants, type Http2Stream } from 'node:http2';
import type { Headers } from '../message/headers.ts';
import type { Peer, PeerListener } from '../message/peers.ts';
import { readFields, sendFields } from './fields.ts';

/** What a client's stream and a backend's have in common: bodies, trailers and flow control. */
export abstract class StreamPeer<Stream extends Http2Stream, Listener extends PeerListener> implements Peer {
  protected listener: Listener | undefined;
  protected error: Error | undefined;
  #incomingTrailers: Headers | undefined;

  constructor(protected readonly stream: Stream) {
    stream.on('error', (error: Error) => {
      this.error = error;
    });
    stream.on('drain', () => this.listener?.onDrain());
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
    stream.once('wantTrailers', () => {
      if (trailers) sendFields({}, trailers, (fields) => stream.sendTrailers(fields));
      else stream.sendTrailers({});
    });
    stream.end();
  }

  pause(): void {
    this.stream.pause();
  }

  resume(): void {
    this.stream.resume();
  }

  abort(): void {
    this.listener = undefined;
    // close() would first end an open body, and the peer would take the part for the whole.
    if (this.stream.writableEnded) this.stream.close(constants.NGHTTP2_CANCEL);
    else this.stream.destroy(new Error('aborted'));
    this.stream.resume();
  }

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
      // Node ends the readable side of a stream that was reset, too.
      if (!stream.rstCode) this.bodyEnded(this.#incomingTrailers);
    });
  }

  protected abstract bodyEnded(trailers: Headers | undefined): void;

  protected release(): Listener | undefined {
    const { listener } = this;
    this.listener = undefined;
    return listener;
  }
}
