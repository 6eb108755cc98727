import { Readable } from 'node:stream';
import type { Headers } from '../../../base/http/headers.ts';
import type { BodyTransform } from '../../../plugins/api/index.ts';
import type { BodySink } from '../../http/message/peers.ts';
import type { BodyStage } from '../filter.ts';
import type { PluginCall } from './call.ts';

const READ_AHEAD_BYTES = 64 * 1024;

/** Runs a body through a plugin's transform, at the pace of whoever takes the result. */
export class BodyPump implements BodyStage {
  readonly #input: Readable;
  #trailers: Headers | undefined;
  #wake: (() => void) | undefined;
  #closed = false;

  constructor(
    private readonly call: PluginCall,
    private readonly transform: BodyTransform,
    wantMore: () => void,
  ) {
    this.#input = new Readable({ highWaterMark: READ_AHEAD_BYTES, read: wantMore });
  }

  start(output: BodySink): void {
    this.#pump(output).catch((error: unknown) => {
      if (!this.#closed) this.call.abandon(error);
    });
  }

  write(chunk: Buffer): boolean {
    return !this.#input.destroyed && this.#input.push(chunk);
  }

  flush(): void {
    // Each chunk is passed on as it comes.
  }

  end(trailers?: Headers): void {
    this.#trailers = trailers;
    this.#input.push(null);
  }

  /** The output has room again. */
  resume(): void {
    this.#wake?.();
    this.#wake = undefined;
  }

  /** The transform's input throws, so that it cannot take a part for the whole. */
  close(): void {
    this.#closed = true;
    this.#input.destroy();
    this.resume();
  }

  async #pump(output: BodySink): Promise<void> {
    for await (const piece of this.#pieces()) {
      if (this.#closed) return;
      const chunk = toBuffer(piece);
      if (chunk.length === 0) continue;
      const room = output.write(chunk) ? undefined : new Promise<void>((resolve) => (this.#wake = resolve));
      output.flush();
      if (room) await room;
      if (this.#closed) return;
    }
    if (!this.#closed) output.end(this.#trailers);
  }

  /** The transform's output, with each step under the plugin's mark. */
  #pieces(): AsyncIterable<Uint8Array | string> {
    const { instance } = this.call;
    const source = instance.run(() => this.transform(this.#input)[Symbol.asyncIterator]());
    return {
      [Symbol.asyncIterator]: () => ({
        next: () => instance.run(() => source.next()),
        return: async () => (await instance.run(() => source.return?.())) ?? { done: true, value: undefined },
      }),
    };
  }
}

function toBuffer(piece: Uint8Array | string): Buffer {
  if (typeof piece === 'string') return Buffer.from(piece);
  if (piece instanceof Uint8Array) return Buffer.from(piece.buffer, piece.byteOffset, piece.byteLength);
  throw new TypeError('a transform must yield text or bytes');
}
