import { constants, createGzip, type Gzip, gunzipSync, type ZlibReset } from 'node:zlib';

/** Undocumented: what `gzipSync` uses inside, before it closes its encoder. */
interface Internals {
  _handle?: {
    writeSync?(
      flush: number,
      input: Buffer,
      inputStart: number,
      inputLength: number,
      output: Buffer,
      outputStart: number,
      outputLength: number,
    ): void;
  } | null;
  /** After a write, its first number is the room left in the output. */
  _writeState?: Uint32Array;
}

/** Room for the largest whole body, even if it does not shrink. */
const OUTPUT_BYTES = 33 * 1024;
/** The hash table is cleared for each body. At this level it has 16 KiB, a quarter of the default. */
const MEM_LEVEL = 6;
const SAMPLE = Buffer.from('sample');

/** One gzip encoder for all the whole bodies of a thread, since `gzipSync` builds a stream and an encoder for each. */
export class ReusedGzip {
  readonly #stream: Gzip & ZlibReset & Internals;
  readonly #output = Buffer.allocUnsafeSlow(OUTPUT_BYTES);
  #works = true;

  constructor(level: number) {
    this.#stream = createGzip({ level, memLevel: MEM_LEVEL }) as Gzip & ZlibReset;
    this.#stream.on('error', () => {
      this.#works = false;
    });
    try {
      const zipped = this.encode(SAMPLE);
      this.#works = zipped !== undefined && gunzipSync(zipped).equals(SAMPLE);
    } catch {
      this.#works = false;
    }
  }

  /** Undefined if the result does not fit, or if this Node's internals differ. */
  encode(body: Buffer): Buffer | undefined {
    const stream = this.#stream;
    const { _handle: handle, _writeState: state } = stream;
    if (!this.#works || !handle?.writeSync || !state) return undefined;
    handle.writeSync(constants.Z_FINISH, body, 0, body.length, this.#output, 0, OUTPUT_BYTES);
    if (stream.destroyed) return undefined;
    stream.reset();
    const room = state[0];
    return room ? Buffer.from(this.#output.subarray(0, OUTPUT_BYTES - room)) : undefined;
  }
}
