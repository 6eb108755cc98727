import type { Channel } from '../../network/channel.ts';
import * as h2 from './frames.ts';
import { NO_TABLE } from './hpack-encoder.ts';

/** Backpressure: above this much unsent output, streams queue their data. */
const CONGESTED_BYTES = 256 * 1024;

function uint32(value: number): string {
  return String.fromCharCode(value >>> 24, (value >> 16) & 0xff, (value >> 8) & 0xff, value & 0xff);
}

/** Writes a connection's frames. Those of one turn of the event loop are sent together. */
export class FrameWriter {
  /** Body bytes sent so far, which timeouts use to detect progress. */
  dataBytes = 0;
  #firstBlockPrefix = NO_TABLE;

  constructor(
    private readonly channel: Channel,
    preface: string,
  ) {
    channel.writeText(preface);
  }

  get congested(): boolean {
    return this.channel.unsent > CONGESTED_BYTES;
  }

  block(id: number, encoded: string, last: boolean): void {
    const block = this.#firstBlockPrefix + encoded;
    this.#firstBlockPrefix = '';
    let type = h2.HEADERS;
    let flags = last ? h2.END_STREAM : 0;
    let at = 0;
    for (; block.length - at > h2.MAX_PAYLOAD_BYTES; at += h2.MAX_PAYLOAD_BYTES) {
      this.#frame(type, flags, id, block.slice(at, at + h2.MAX_PAYLOAD_BYTES));
      type = h2.CONTINUATION;
      flags = 0;
    }
    this.#frame(type, flags | h2.END_HEADERS, id, at === 0 ? block : block.slice(at));
  }

  /** The caller enforces the flow-control windows and the maximum frame size. */
  data(id: number, payload: Buffer): void {
    this.dataBytes += payload.length;
    this.#frameHeader(h2.DATA, 0, id, payload.length);
    this.channel.writeBytes(payload);
  }

  endStream(id: number): void {
    this.#frameHeader(h2.DATA, h2.END_STREAM, id, 0);
  }

  reset(id: number, code: number): void {
    this.#frame(h2.RST_STREAM, 0, id, uint32(code));
  }

  windowUpdate(id: number, increment: number): void {
    this.#frame(h2.WINDOW_UPDATE, 0, id, uint32(increment));
  }

  settings(settings: [id: number, value: number][]): void {
    this.#frame(h2.SETTINGS, 0, 0, settings.map(([id, value]) => String.fromCharCode(0, id) + uint32(value)).join(''));
  }

  acknowledgeSettings(): void {
    this.#frameHeader(h2.SETTINGS, h2.ACK, 0, 0);
  }

  ping(payload: string, ack: boolean): void {
    this.#frame(h2.PING, ack ? h2.ACK : 0, 0, payload);
  }

  goaway(lastId: number, code: number, reason = ''): void {
    this.#frame(h2.GOAWAY, 0, 0, uint32(lastId) + uint32(code) + reason);
  }

  #frame(type: number, flags: number, id: number, payload: string): void {
    this.#frameHeader(type, flags, id, payload.length);
    this.channel.writeText(payload);
  }

  #frameHeader(type: number, flags: number, id: number, length: number): void {
    // biome-ignore format: the nine bytes of a frame header, in one call
    this.channel.writeText(String.fromCharCode(
      0, length >> 8, length & 0xff, type, flags, id >>> 24, (id >> 16) & 0xff, (id >> 8) & 0xff, id & 0xff,
    ));
    this.channel.flushSoon();
  }
}
