// Protocol Buffers by field number. The few messages of ext_authz need no generated code.
import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire';

/** A list is a nested message, and a field without a value is left out. */
export type Fields = readonly (readonly [number: number, value: string | number | Uint8Array | Fields | undefined])[];

export function encode(fields: Fields): Uint8Array {
  return write(new BinaryWriter(), fields).finish();
}

function write(writer: BinaryWriter, fields: Fields): BinaryWriter {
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

/** One level of a message. It throws if the bytes are not one, or a field is not of the type that is asked for. */
export class Decoded {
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

  /** A message that comes in several parts is their merger. */
  message(number: number): Decoded | undefined {
    const parts = this.list(number);
    return parts.length > 0 ? new Decoded(Buffer.concat(parts)) : undefined;
  }

  messages(number: number): Decoded[] {
    return this.list(number).map((bytes) => new Decoded(bytes));
  }
}

function readBytes(reader: BinaryReader, type: WireType, number: number): Uint8Array {
  return type === WireType.LengthDelimited ? reader.bytes() : reader.skip(type, number);
}
