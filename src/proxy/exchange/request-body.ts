import type { Headers } from '../message/headers.ts';
import type { BodySink } from '../message/peers.ts';

/** Gets a copy of a body, and has no say in its pace. */
export interface BodyTap extends BodySink {
  /** The body will not be completed. */
  abort(): void;
}

/** A request's body on its way to a backend. The start is kept, so that another attempt can have it too. */
export class RequestBody {
  ended = false;
  bytes = 0;
  /** False once a part has been passed on and forgotten. */
  replayable = true;
  #kept: Buffer[] | undefined;
  #trailers: Headers | undefined;
  #sink: BodySink | undefined;
  #taps: BodyTap[] | undefined;

  constructor(private readonly keepBytes: number) {}

  /** False asks the client to pause: the sink is full, or there is none yet. */
  push(chunk: Buffer): boolean {
    this.bytes += chunk.length;
    if (this.#sink && this.bytes > this.keepBytes) this.forget();
    if (this.replayable) {
      this.#kept ??= [];
      this.#kept.push(chunk);
    }
    if (this.#taps) for (const tap of this.#taps) tap.write(chunk);
    return this.#sink?.write(chunk) ?? false;
  }

  flush(): void {
    if (this.#taps) for (const tap of this.#taps) tap.flush();
    this.#sink?.flush();
  }

  end(trailers: Headers | undefined): void {
    this.ended = true;
    this.#trailers = trailers;
    if (this.#taps) for (const tap of this.#taps) tap.end(trailers);
    this.#taps = undefined;
    this.#sink?.end(trailers);
  }

  /** Gives `sink` the body so far and from now on. Returns false if the sink is already full. */
  attach(sink: BodySink): boolean {
    this.#sink = sink;
    return this.#replay(sink);
  }

  detach(): void {
    this.#sink = undefined;
  }

  tap(tap: BodyTap): void {
    if (!this.ended) this.#taps = [...(this.#taps ?? []), tap];
    this.#replay(tap);
  }

  /** There will be no other attempt. */
  forget(): void {
    this.replayable = false;
    this.#kept = undefined;
  }

  /** The exchange is over, whether or not the body is. */
  close(): void {
    if (this.#taps) for (const tap of this.#taps) tap.abort();
    this.#taps = undefined;
    this.#sink = undefined;
  }

  #replay(sink: BodySink): boolean {
    let room = true;
    if (this.#kept) for (const chunk of this.#kept) room = sink.write(chunk);
    if (this.ended) sink.end(this.#trailers);
    return room;
  }
}
