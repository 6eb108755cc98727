import { finished } from 'node:stream/promises';
import { brotliCompressSync, constants, createBrotliCompress, createGzip, gzipSync } from 'node:zlib';

export type Encoding = 'br' | 'gzip';

/** Fast levels, for both gzip and Brotli. */
const LEVEL = 4;
/** Brotli's window is this much less than a power of two (RFC 7932, 9.1). */
const BROTLI_WINDOW_GAP = 16;
/** zlib looks back this much less than its window. It also keeps the window at its minimum of 9 bits. */
const GZIP_WINDOW_GAP = 262;
/** A quarter of zlib's default hash table, which is cleared for each body. */
const SMALL_MEM_LEVEL = 6;
/** Small enough to come from Node's buffer pool. The default of 16 KiB is a new allocation each time. */
const OUTPUT_CHUNK_BYTES = 2048;

/** A small window: each response under way has an encoder of its own. Every write is flushed. */
const ENCODERS = {
  gzip: () => createGzip({ level: LEVEL, flush: constants.Z_SYNC_FLUSH }),
  br: () =>
    createBrotliCompress({
      flush: constants.BROTLI_OPERATION_FLUSH,
      params: { [constants.BROTLI_PARAM_QUALITY]: LEVEL, [constants.BROTLI_PARAM_LGWIN]: 18 },
    }),
};

/**
 * Each compresses a whole body in one step, with tables that are sized for a small one. No encoder is reused: after a
 * reset, zlib's output can depend on the body before, which may be another tenant's.
 */
export const WHOLE_ENCODERS: Record<Encoding, (body: Buffer) => Buffer> = {
  gzip: (body) =>
    gzipSync(body, {
      level: LEVEL,
      memLevel: SMALL_MEM_LEVEL,
      windowBits: gzipWindowBits(body),
      chunkSize: OUTPUT_CHUNK_BYTES,
    }),
  br(body) {
    const windowBits = Math.ceil(Math.log2(body.length + BROTLI_WINDOW_GAP));
    const params = {
      [constants.BROTLI_PARAM_QUALITY]: LEVEL,
      [constants.BROTLI_PARAM_LGWIN]: Math.max(windowBits, constants.BROTLI_MIN_WINDOW_BITS),
      [constants.BROTLI_PARAM_SIZE_HINT]: body.length,
    };
    return brotliCompressSync(body, { params, chunkSize: OUTPUT_CHUNK_BYTES });
  },
};

function gzipWindowBits({ length }: Buffer): number {
  return Math.min(Math.ceil(Math.log2(length + GZIP_WINDOW_GAP)), constants.Z_MAX_WINDOWBITS);
}

/** The most that an encoder takes, with its buffers. */
export const ENCODER_BYTES = { gzip: 384 * 1024, br: 1024 * 1024 };

/**
 * The offered encoding with the highest q-value, and the first offered on a tie (RFC 9110, 12.5.3). `negotiator` reads
 * repeated entries and malformed weights differently, and a released version keeps its behaviour.
 */
export function negotiate(acceptEncoding: string | undefined, offers: readonly Encoding[]): Encoding | undefined {
  const weights = new Map<string, number>();
  for (const item of acceptEncoding?.toLowerCase().split(',') ?? []) {
    const [coding = '', ...parameters] = item.split(';').map((part) => part.trim());
    const weight = parameters.find((parameter) => parameter.startsWith('q='))?.slice(2) ?? '1';
    weights.set(coding === 'x-gzip' ? 'gzip' : coding, Number(weight) || 0);
  }
  const weigh = (coding: string): number => weights.get(coding) ?? weights.get('*') ?? 0;
  const [best] = offers.toSorted((a, b) => weigh(b) - weigh(a));
  return best && weigh(best) > 0 && weigh(best) >= weigh('identity') ? best : undefined;
}

/** Flushes after each chunk, so that the client can decode it before the next one is read. */
export async function* encode(encoding: Encoding, body: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  const encoder = ENCODERS[encoding]();
  const output: Buffer[] = [];
  encoder.on('data', (piece: Buffer) => output.push(piece));
  let onFailure: (error: unknown) => void = () => {};
  encoder.on('error', (error) => onFailure(error));
  try {
    for await (const chunk of body) {
      await new Promise((resolve, reject) => {
        onFailure = reject;
        encoder.write(chunk, resolve);
      });
      // Reading hands what is still buffered to the listener.
      while (encoder.read() !== null);
      yield Buffer.concat(output.splice(0));
    }
    await finished(encoder.end());
    yield Buffer.concat(output);
  } finally {
    encoder.destroy();
  }
}
