import * as h2 from './frames.ts';
import { Http2Error } from './frames.ts';

const PRIORITY_BYTES = 5;
const SETTING_BYTES = 6;
const PING_BYTES = 8;
/** Far more than the largest allowed block needs, unless its frames are nearly empty. */
const MAX_BLOCK_FRAMES = 512;

/** Gets frames whose size, padding and place have been checked. The bytes are valid only during the call. */
export interface FrameConsumer {
  /** `counted` includes the padding, as flow control does. */
  onData(id: number, bytes: Buffer, start: number, end: number, counted: number, last: boolean): void;
  /** A whole field block, however many frames brought it. */
  onBlock(id: number, bytes: Buffer, start: number, end: number, last: boolean): void;
  onReset(id: number, code: number): void;
  onSettings(settings: [id: number, value: number][]): void;
  onPing(payload: string, ack: boolean): void;
  onGoaway(lastId: number, code: number): void;
  onWindowUpdate(id: number, increment: number): void;
  /** A frame that means nothing to us: a priority, the acknowledgement of our settings, or an unknown type. */
  onIgnored(): void;
}

/** Cuts a connection's bytes into frames, wherever reads happen to split them. Throws an `Http2Error`. */
export class FrameReader {
  #sawSettings = false;
  /** A frame head, or else a whole frame, that is still being filled. */
  #partial: Buffer | undefined;
  #filled = 0;
  #block: { id: number; last: boolean; parts: Buffer[]; bytes: number } | undefined;

  constructor(
    private readonly consumer: FrameConsumer,
    /** What the peer has yet to send before its first frame. */
    private preface: string,
    private readonly maxBlockBytes: number,
  ) {}

  /** Returns about how many frames the chunk held. */
  read(chunk: Buffer): number {
    let frames = 0;
    let at = this.preface === '' ? 0 : this.#skipPreface(chunk);
    for (; at < chunk.length; frames++) {
      if (this.#partial) {
        at = this.#fill(this.#partial, chunk, at);
        continue;
      }
      const size = chunk.length - at < h2.FRAME_HEAD_BYTES ? h2.FRAME_HEAD_BYTES : frameSize(chunk, at);
      if (at + size > chunk.length) {
        this.#partial = Buffer.allocUnsafe(size);
        this.#filled = 0;
      } else {
        this.#frame(chunk, at, at + size);
        at += size;
      }
    }
    return frames;
  }

  #skipPreface(chunk: Buffer): number {
    const text = chunk.toString('latin1', 0, this.preface.length);
    if (!this.preface.startsWith(text)) throw misplaced('the preface is wrong');
    this.preface = this.preface.slice(text.length);
    return text.length;
  }

  #fill(partial: Buffer, chunk: Buffer, at: number): number {
    const copied = chunk.copy(partial, this.#filled, at);
    this.#filled += copied;
    if (this.#filled === partial.length) {
      const size = frameSize(partial, 0);
      this.#partial = size > partial.length ? Buffer.concat([partial], size) : undefined;
      if (!this.#partial) this.#frame(partial, 0, size);
    }
    return at + copied;
  }

  #frame(bytes: Buffer, head: number, end: number): void {
    const type = bytes[head + 3] as number;
    const flags = bytes[head + 4] as number;
    const id = bytes.readInt32BE(head + 5) & h2.MAX_31_BITS;
    const start = head + h2.FRAME_HEAD_BYTES;
    if (!this.#sawSettings && (type !== h2.SETTINGS || flags & h2.ACK)) throw misplaced('SETTINGS must come first');
    this.#sawSettings = true;
    if (this.#block || type === h2.CONTINUATION) this.#continueBlock(type, flags, id, bytes.subarray(start, end));
    else if (type === h2.DATA || type === h2.HEADERS) this.#content(type, flags, id, bytes, start, end);
    else this.#control(type, flags, id, bytes.subarray(start, end));
  }

  #content(type: number, flags: number, id: number, bytes: Buffer, start: number, end: number): void {
    if (id === 0) throw misplaced('DATA or HEADERS names no stream');
    const last = (flags & h2.END_STREAM) !== 0;
    const padded = (flags & h2.PADDED) !== 0;
    const from = start + (padded ? 1 : 0) + (type === h2.HEADERS && flags & h2.HAS_PRIORITY ? PRIORITY_BYTES : 0);
    const to = padded && from <= end ? end - (bytes[start] as number) : end;
    if (from > to) throw misplaced('a frame is shorter than its padding');
    if (type === h2.DATA) this.consumer.onData(id, bytes, from, to, end - start, last);
    else if (flags & h2.END_HEADERS) this.consumer.onBlock(id, bytes, from, to, last);
    else this.#block = { id, last, parts: [Buffer.from(bytes.subarray(from, to))], bytes: to - from };
  }

  #continueBlock(type: number, flags: number, id: number, payload: Buffer): void {
    const block = this.#block;
    if (type !== h2.CONTINUATION || id !== block?.id) throw misplaced('a field block is not continued as it began');
    block.bytes += payload.length;
    // The block cannot be skipped, since the fields after it may refer to it.
    if (block.parts.push(Buffer.from(payload)) > MAX_BLOCK_FRAMES || block.bytes > this.maxBlockBytes) {
      throw new Http2Error(h2.ENHANCE_YOUR_CALM, 'a field block is too large');
    }
    if (!(flags & h2.END_HEADERS)) return;
    this.#block = undefined;
    this.consumer.onBlock(id, Buffer.concat(block.parts), 0, block.bytes, block.last);
  }

  #control(type: number, flags: number, id: number, payload: Buffer): void {
    const { consumer } = this;
    const { length } = payload;
    const ack = (flags & h2.ACK) !== 0;
    switch (type) {
      case h2.WINDOW_UPDATE:
        check(true, length === 4);
        consumer.onWindowUpdate(id, payload.readInt32BE(0) & h2.MAX_31_BITS);
        break;
      case h2.RST_STREAM:
        check(id !== 0, length === 4);
        consumer.onReset(id, payload.readUInt32BE(0));
        break;
      case h2.PING:
        check(id === 0, length === PING_BYTES);
        consumer.onPing(payload.toString('latin1'), ack);
        break;
      case h2.SETTINGS:
        check(id === 0, ack ? length === 0 : length % SETTING_BYTES === 0);
        if (ack) consumer.onIgnored();
        else consumer.onSettings(readSettings(payload));
        break;
      case h2.GOAWAY:
        check(id === 0, length >= 8);
        consumer.onGoaway(payload.readInt32BE(0) & h2.MAX_31_BITS, payload.readUInt32BE(4));
        break;
      case h2.PUSH_PROMISE:
        throw misplaced('pushes are turned off');
      default:
        if (type === h2.PRIORITY) check(id !== 0, length === PRIORITY_BYTES);
        consumer.onIgnored();
    }
  }
}

function frameSize(bytes: Buffer, head: number): number {
  const length = bytes.readUIntBE(head, 3);
  if (length > h2.MAX_PAYLOAD_BYTES) throw new Http2Error(h2.FRAME_SIZE_ERROR, 'a frame is too large');
  return h2.FRAME_HEAD_BYTES + length;
}

function readSettings(payload: Buffer): [number, number][] {
  return Array.from({ length: payload.length / SETTING_BYTES }, (_, i) => {
    const id = payload.readUInt16BE(i * SETTING_BYTES);
    const value = payload.readUInt32BE(i * SETTING_BYTES + 2);
    if (id === h2.INITIAL_WINDOW_SIZE && value > h2.MAX_31_BITS) {
      throw new Http2Error(h2.FLOW_CONTROL_ERROR, 'the initial window is too large');
    }
    if (
      id === h2.MAX_FRAME_SIZE ? value < h2.MAX_PAYLOAD_BYTES || value >= 2 ** 24 : id === h2.ENABLE_PUSH && value > 1
    ) {
      throw misplaced('a setting is out of range');
    }
    return [id, value];
  });
}

function check(rightStream: boolean, rightSize: boolean): void {
  if (!rightStream) throw misplaced('a frame is on the wrong stream');
  if (!rightSize) throw new Http2Error(h2.FRAME_SIZE_ERROR, 'a frame has the wrong size');
}

function misplaced(message: string): Http2Error {
  return new Http2Error(h2.PROTOCOL_ERROR, message);
}
