import type { Headers } from '../../../base/http/headers.ts';
import type { BodySink } from './peers.ts';

/** Gets a copy of a body, and has no say in its pace. */
export interface BodyTap extends BodySink {
  /** The body will not be completed. */
  abort(): void;
}

/** Each chunk that is kept pins its framing too, so a body in tiny chunks must not count by its bytes alone. */
const MAX_KEPT_CHUNKS = 1024;

/** A request's body on its way to a backend. The start is kept, so that another attempt can have it too. */
export class RequestBody {
  ended = false;
  bytes = 0;
  /** False once a part has been passed on and forgotten. */
  replayable = true;
  /** Whether the client was asked to pause, because no backend has taken what it sent. */
  blocked = false;
  #kept: Buffer[] | undefined;
  #trailers: Headers | undefined;
  #sink: BodySink | undefined;
  #taps: BodyTap[] | undefined;

  #readers: { bytes: number; resolve(prefix: Buffer): void }[] | undefined;

  /** `source` is the client, or the transform that this body comes out of. */
  constructor(
    readonly keepBytes: number,
    private readonly source: { resume(): void },
  ) {}

  /** Whether a filter is waiting for more of it. */
  get awaited(): boolean {
    return this.#readers !== undefined;
  }

  resume(): void {
    this.source.resume();
  }

  /** Reads ahead, before there is a sink. It never settles if the exchange ends first. */
  prefix(bytes: number): Promise<Buffer> {
    return new Promise((resolve) => {
      this.#readers = [...(this.#readers ?? []), { bytes, resolve }];
      this.#serveReaders();
      if (this.awaited) this.resume();
    });
  }

  /** False asks the client to pause: the sink is full, or there is none yet. */
  push(chunk: Buffer): boolean {
    this.bytes += chunk.length;
    if (this.#sink && (this.bytes > this.keepBytes || (this.#kept?.length ?? 0) >= MAX_KEPT_CHUNKS)) this.forget();
    if (this.replayable) {
      this.#kept ??= [];
      if (this.#kept.push(chunk) > MAX_KEPT_CHUNKS) this.#kept = [Buffer.concat(this.#kept)];
    }
    if (this.#taps) for (const tap of this.#taps) tap.write(chunk);
    if (this.#readers) this.#serveReaders();
    this.blocked = !(this.#sink?.write(chunk) ?? this.awaited);
    return !this.blocked;
  }

  flush(): void {
    if (this.#taps) for (const tap of this.#taps) tap.flush();
    this.#sink?.flush();
  }

  end(trailers: Headers | undefined): void {
    this.ended = true;
    this.#trailers = trailers;
    if (this.#readers) this.#serveReaders();
    if (this.#taps) for (const tap of this.#taps) tap.end(trailers);
    this.#taps = undefined;
    this.#sink?.end(trailers);
  }

  /** Gives `sink` the body so far and from now on. */
  attach(sink: BodySink): void {
    this.#sink = sink;
    this.blocked = !this.#replay(sink);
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

  #serveReaders(): void {
    const kept = this.#kept;
    const unserved = this.#readers?.filter(({ bytes, resolve }) => {
      if (this.bytes < bytes && !this.ended) return true;
      resolve(Buffer.concat(kept ?? [], Math.min(bytes, this.bytes)));
      return false;
    });
    this.#readers = unserved?.length ? unserved : undefined;
  }

  #replay(sink: BodySink): boolean {
    let room = true;
    if (this.#kept) for (const chunk of this.#kept) room = sink.write(chunk);
    if (this.ended) sink.end(this.#trailers);
    return room;
  }
}
