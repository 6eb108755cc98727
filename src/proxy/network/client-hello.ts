const HANDSHAKE_RECORD = 22;
const CLIENT_HELLO = 1;
const SERVER_NAME_EXTENSION = 0;
const HOST_NAME = 0;
const RECORD_HEADER = 5;
const HANDSHAKE_HEADER = 4;
const VERSION_AND_RANDOM = 34;
/** Several times the largest hello that clients send, post-quantum keys included. */
export const MAX_HELLO_BYTES = 32 * 1024;
/** The records are walked again on every read, so a hello in tiny records would take quadratic time. */
const MAX_RECORDS = 64;
const SERVER_NAME = /^[\w.-]{1,255}$/;

export type Hello = { state: 'incomplete' } | { state: 'invalid' } | { state: 'complete'; serverName: string };

const INCOMPLETE: Hello = { state: 'incomplete' };
const INVALID: Hello = { state: 'invalid' };

/** Reads the server name from the first bytes of a TLS connection (RFC 8446, 4.1.2). It is empty if there is none. */
export function readClientHello(bytes: Buffer): Hello {
  // The message may be split over records, just as the records may be over reads.
  const fragments: Buffer[] = [];
  let gathered = 0;
  let needed = Number.POSITIVE_INFINITY;
  for (let at = 0; gathered < needed; ) {
    if (at < bytes.length && bytes[at] !== HANDSHAKE_RECORD) return INVALID;
    if (at + RECORD_HEADER > bytes.length) return INCOMPLETE;
    const start = at + RECORD_HEADER;
    at = start + bytes.readUInt16BE(at + 3);
    if (at === start || at > MAX_HELLO_BYTES || fragments.length === MAX_RECORDS) return INVALID;
    if (at > bytes.length) return INCOMPLETE;
    fragments.push(bytes.subarray(start, at));
    gathered += at - start;
    if (needed === Number.POSITIVE_INFINITY && gathered >= HANDSHAKE_HEADER) {
      const header = join(fragments);
      needed = HANDSHAKE_HEADER + header.readUIntBE(1, 3);
      if (header[0] !== CLIENT_HELLO || needed > MAX_HELLO_BYTES) return INVALID;
    }
  }
  try {
    return { state: 'complete', serverName: findServerName(new Cursor(join(fragments), HANDSHAKE_HEADER, needed)) };
  } catch (error) {
    if (error instanceof RangeError) return INVALID;
    throw error;
  }
}

function join(fragments: Buffer[]): Buffer {
  return fragments.length === 1 && fragments[0] ? fragments[0] : Buffer.concat(fragments);
}

function findServerName(hello: Cursor): string {
  hello.skip(VERSION_AND_RANDOM);
  hello.vector(1); // session id
  hello.vector(2); // cipher suites
  hello.vector(1); // compression methods
  if (hello.done) return '';
  let name: string | undefined;
  for (const extensions = hello.vector(2); !extensions.done; ) {
    const type = extensions.number(2);
    const data = extensions.vector(2);
    if (type !== SERVER_NAME_EXTENSION) continue;
    const list = data.vector(2);
    const kind = list.number(1);
    const text = list.text(list.number(2));
    // With two names, we and a backend might pick different ones.
    if (name !== undefined || !list.done || kind !== HOST_NAME || !SERVER_NAME.test(text)) throw new RangeError();
    name = text;
  }
  return (name ?? '').toLowerCase().replace(/\.$/, '');
}

/** Throws a `RangeError` on reading past its end. It moves by offsets, since a slice for each field is slow. */
class Cursor {
  constructor(
    private readonly bytes: Buffer,
    private at: number,
    private readonly end: number,
  ) {}

  get done(): boolean {
    return this.at === this.end;
  }

  /** Returns where the skipped bytes start. */
  skip(length: number): number {
    if (this.at + length > this.end) throw new RangeError();
    this.at += length;
    return this.at - length;
  }

  number(size: number): number {
    return this.bytes.readUIntBE(this.skip(size), size);
  }

  text(length: number): string {
    return this.bytes.toString('latin1', this.skip(length), this.at);
  }

  /** A field that is preceded by its length. */
  vector(lengthSize: number): Cursor {
    return new Cursor(this.bytes, this.skip(this.number(lengthSize)), this.at);
  }
}
