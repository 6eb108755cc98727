import { Readable } from 'node:stream';
import type { Headers } from '../../../base/http/headers.ts';
import type { BodyTransform } from '../../../plugins/api/index.ts';
import type { BodySink } from '../../http/message/peers.ts';
import { Charge } from '../../memory/account.ts';
import { CHUNK_BYTES, compact } from '../../memory/costs.ts';
import type { BodyStage } from '../filter.ts';
import type { PluginCall } from './call.ts';

const READ_AHEAD_BYTES = 64 * 1024;

/** Streams a body through a plugin's transform, with backpressure. */
export class BodyPump implements BodyStage {
  readonly #input: Readable;
  #trailers: Headers | undefined;
  #onDrain: (() => void) | undefined;
  #closed = false;
  /** How many chunks have been added to the input since it was last empty. */
  #chunks = 0;
  readonly #charge: Charge;

  constructor(
    private readonly call: PluginCall,
    private readonly transform: BodyTransform,
    wantMore: () => void,
  ) {
    this.#input = new Readable({ highWaterMark: READ_AHEAD_BYTES, read: wantMore });
    const { payer } = call.exchange.body;
    this.#charge = new Charge(payer.account, payer);
  }

  start(output: BodySink): void {
    this.#pump(output).catch((error: unknown) => {
      if (!this.#closed) this.call.failOutsideHook(error);
    });
  }

  write(chunk: Buffer): boolean {
    if (this.#input.destroyed) return false;
    if (this.#input.readableLength === 0) this.#chunks = 0;
    const wantsMore = this.#input.push(this.#chunks++ === 0 ? chunk : compact(chunk));
    this.#recount();
    return wantsMore;
  }

  flush(): void {
    // Each chunk is passed on as it comes.
  }

  end(trailers?: Headers): void {
    this.#trailers = trailers;
    this.#input.push(null);
  }

  resume(): void {
    this.#onDrain?.();
    this.#onDrain = undefined;
  }

  /** Makes the transform's input throw, so that a truncated body does not look complete. */
  close(): void {
    this.#closed = true;
    this.#input.destroy();
    this.#charge.set(0);
    this.resume();
  }

  #recount(): void {
    this.#charge.moveTo(this.call.exchange.account);
    this.#charge.touch();
    const bytes = this.#input.readableLength;
    this.#charge.set(bytes && bytes + this.#chunks * CHUNK_BYTES);
  }

  async #pump(output: BodySink): Promise<void> {
    for await (const item of this.#transformOutput()) {
      if (this.#closed) return;
      this.#recount();
      const chunk = toBuffer(item);
      if (chunk.length === 0) continue;
      const drained = output.write(chunk) ? undefined : new Promise<void>((resolve) => (this.#onDrain = resolve));
      output.flush();
      if (drained) await drained;
      if (this.#closed) return;
    }
    if (!this.#closed) output.end(this.#trailers);
  }

  /** Each step runs through `instance.run`, so that a blocked thread is attributed to this plugin. */
  #transformOutput(): AsyncIterable<Uint8Array | string> {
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

export function toBuffer(item: Uint8Array | string): Buffer {
  if (typeof item === 'string') return Buffer.from(item);
  if (item instanceof Uint8Array) return Buffer.from(item.buffer, item.byteOffset, item.byteLength);
  throw new TypeError('a transform must yield text or bytes');
}
