import type { Headers } from '../../../base/http/headers.ts';
import type { BodyTransform, WholeBodyTransform } from '../../../plugins/api/index.ts';
import type { BodySink } from '../../http/message/peers.ts';
import type { BodyStage } from '../filter.ts';
import { BodyPump, toBuffer } from './body-pump.ts';
import type { PluginCall } from './call.ts';

/** Bounds how long one step blocks the thread. The worst input of this size takes gzip or Brotli about a millisecond. */
const MAX_WHOLE_BYTES = 32 * 1024;

/**
 * Transforms a small body in one step, if it ends in the tick in which it began. Any other goes to a `BodyPump`, whose
 * stream and promises cost more than a small body's own work. No chunk is held past its tick, so none is charged here.
 */
export class WholeBodyStage implements BodyStage {
  #output: BodySink | undefined;
  #chunks: Buffer[] = [];
  #bytes = 0;
  #pump: BodyPump | undefined;
  #done = false;

  constructor(
    private readonly call: PluginCall,
    private readonly whole: WholeBodyTransform,
    private readonly transform: BodyTransform,
    private readonly wantMore: () => void,
  ) {}

  start(output: BodySink): void {
    this.#output = output;
  }

  write(chunk: Buffer): boolean {
    if (this.#pump) return this.#pump.write(chunk);
    if (this.#done) return false;
    this.#chunks.push(chunk);
    this.#bytes += chunk.length;
    if (this.#chunks.length === 1) process.nextTick(() => this.#stream());
    return this.#bytes <= MAX_WHOLE_BYTES;
  }

  flush(): void {
    // The end of the tick flushes.
  }

  end(trailers?: Headers): void {
    if (this.#bytes > MAX_WHOLE_BYTES) this.#stream();
    if (this.#pump) this.#pump.end(trailers);
    else if (!this.#done) this.#sendWhole(trailers);
  }

  resume(): void {
    this.#pump?.resume();
  }

  close(): void {
    this.#done = true;
    this.#pump?.close();
  }

  /** Hands what has arrived to a pump. Never from `write`: the pump may ask for more as it starts. */
  #stream(): void {
    if (this.#done || this.#pump || !this.#output) return;
    this.#pump = new BodyPump(this.call, this.transform, this.wantMore);
    this.#pump.write(this.#take());
    this.#pump.start(this.#output);
  }

  #sendWhole(trailers: Headers | undefined): void {
    this.#done = true;
    const body = this.#take();
    let result: Buffer;
    try {
      result = toBuffer(this.call.instance.run(() => this.whole(body)));
    } catch (error) {
      this.call.failOutsideHook(error);
      return;
    }
    // The plugin may have aborted the response, and a write may close it.
    if (result.length > 0 && !this.call.closed) this.#output?.write(result);
    if (!this.call.closed) this.#output?.end(trailers);
  }

  #take(): Buffer {
    const chunks = this.#chunks;
    this.#chunks = [];
    return chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks);
  }
}
