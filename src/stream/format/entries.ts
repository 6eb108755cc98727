// The table's entries as messages. They are plain JSON, apart from what a plugin's `check` has put into a config.
import { isDeepStrictEqual } from 'node:util';
import { deserialize, serialize } from 'node:v8';
import { SECTIONS, type Section, type TableChanges } from '../../table/table.ts';
import { type EntryMessage, lineOf } from './messages.ts';

const LARGE_LINE_LENGTH = 16 * 1024;

/** Encodes a large entry once for all streams. Otherwise many streams could stall the process, and fill its memory. */
export class EntryEncoder {
  readonly #large = new WeakMap<object, { section: Section; key: string; line: Buffer }>();

  *lines(changes: TableChanges): Iterable<string | Buffer> {
    for (const section of SECTIONS) {
      for (const [key, value] of changes[section] ?? []) yield this.#line(section, key, value);
    }
  }

  #line(section: Section, key: string, value: object | undefined): string | Buffer {
    const known = value && this.#large.get(value);
    if (known?.section === section && known.key === key) return known.line;
    const entry: EntryMessage = { type: 'entry', section, key, value };
    if (value && 'config' in value && !survivesJson(value.config)) {
      entry.value = { ...value, config: undefined };
      entry.config = serialize(value.config).toString('base64');
    }
    const text = lineOf(entry);
    if (!value || text.length < LARGE_LINE_LENGTH) return text;
    const line = Buffer.from(text);
    this.#large.set(value, { section, key, line });
    return line;
  }
}

export function entryValue({ value, config }: EntryMessage): unknown {
  return config === undefined ? value : { ...Object(value), config: deserialize(Buffer.from(config, 'base64')) };
}

function survivesJson(value: unknown): boolean {
  try {
    return isDeepStrictEqual(JSON.parse(JSON.stringify(value)), value);
  } catch {
    return false;
  }
}
