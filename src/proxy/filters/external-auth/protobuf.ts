// Protocol Buffers by field number. The few messages of ext_authz need no generated code.
import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire';

/** A list is a nested message, and a field without a value is left out. */
export type MessageFields = readonly (readonly [
  number: number,
  value: string | number | Uint8Array | MessageFields | undefined,
])[];

export function encode(fields: MessageFields): Uint8Array {
  return write(new BinaryWriter(), fields).finish();
}

function write(writer: BinaryWriter, fields: MessageFields): BinaryWriter {
  for (const [number, value] of fields) {
    if (value === undefined) continue;
    writer.tag(number, typeof value === 'number' ? WireType.Varint : WireType.LengthDelimited);
    if (typeof value === 'number') writer.int64(value);
    else if (typeof value === 'string') writer.string(value);
    else if (value instanceof Uint8Array) writer.bytes(value);
    else write(writer.fork(), value).join();
  }
  return writer;
}

/** Decodes one level of a message. Throws on invalid bytes, or on reading a field as the wrong type. */
export class DecodedMessage {
  readonly #fields = new Map<number, (number | Uint8Array)[]>();

  constructor(bytes: Uint8Array) {
    const reader = new BinaryReader(bytes);
    while (reader.pos < reader.len) {
      const [number, type] = reader.tag();
      const values = this.#fields.get(number) ?? [];
      this.#fields.set(number, values);
      values.push(type === WireType.Varint ? reader.int32() : readBytes(reader, type, number));
    }
  }

  integer(number: number): number {
    const value = this.#fields.get(number)?.at(-1) ?? 0;
    if (typeof value !== 'number') throw new Error(`field ${number} is not an integer`);
    return value;
  }

  list(number: number): Buffer[] {
    return (this.#fields.get(number) ?? []).map((value) => {
      if (typeof value === 'number') throw new Error(`field ${number} is an integer`);
      return Buffer.from(value);
    });
  }

  bytes(number: number): Buffer {
    return this.list(number).at(-1) ?? Buffer.alloc(0);
  }

  /** Protobuf merges repeated occurrences of a message field. */
  message(number: number): DecodedMessage | undefined {
    const parts = this.list(number);
    return parts.length > 0 ? new DecodedMessage(Buffer.concat(parts)) : undefined;
  }

  messages(number: number): DecodedMessage[] {
    return this.list(number).map((bytes) => new DecodedMessage(bytes));
  }
}

function readBytes(reader: BinaryReader, type: WireType, number: number): Uint8Array {
  return type === WireType.LengthDelimited ? reader.bytes() : reader.skip(type, number);
}
