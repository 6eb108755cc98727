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

/** A body of up to this size lies at the start of zlib's window, which then never slides. */
const MAX_BODY_BYTES = 32 * 1024;
/** Room for the largest body, even if it does not shrink. */
const OUTPUT_BYTES = MAX_BODY_BYTES + 1024;
/** The hash table is cleared for each body, and this level asks for a quarter of the default size. */
const MEM_LEVEL = 6;
const SAMPLE = Buffer.from('sample');

/** One gzip encoder for all the whole bodies of a thread, since `gzipSync` builds a stream and an encoder for each. */
export class ReusedGzip {
  readonly #stream: Gzip & ZlibReset & Internals;
  readonly #output = Buffer.allocUnsafeSlow(OUTPUT_BYTES);
  readonly #zeros = Buffer.alloc(MAX_BODY_BYTES);
  /** From this offset on, zlib's window holds only zeros. */
  #windowUsed = 0;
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

  /** Undefined if the body is too large, or if this Node's internals differ. */
  encode(body: Buffer): Buffer | undefined {
    if (body.length > MAX_BODY_BYTES) return undefined;
    // A reset leaves the last body in the window, and Node's zlib hashes a byte past the end of its input. The choice of
    // the last match would then reveal a byte of another tenant's response.
    if (this.#windowUsed > body.length) this.#compress(this.#zeros.subarray(0, this.#windowUsed));
    this.#windowUsed = body.length;
    const result = this.#compress(body);
    return result && Buffer.from(result);
  }

  /** The result is valid until the next call. */
  #compress(body: Buffer): Buffer | undefined {
    const stream = this.#stream;
    const { _handle: handle, _writeState: state } = stream;
    if (!this.#works || !handle?.writeSync || !state) return undefined;
    handle.writeSync(constants.Z_FINISH, body, 0, body.length, this.#output, 0, OUTPUT_BYTES);
    if (stream.destroyed) return undefined;
    stream.reset();
    const room = state[0];
    return room ? this.#output.subarray(0, OUTPUT_BYTES - room) : undefined;
  }
}
