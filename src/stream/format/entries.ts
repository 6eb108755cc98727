// The table's entries as messages. They are plain JSON, apart from what a plugin's `check` has put into a config.
import { isDeepStrictEqual } from 'node:util';
import { deserialize, serialize } from 'node:v8';
import { SECTIONS, type TableChanges } from '../../table/table.ts';
import { type EntryMessage, lineOf } from './messages.ts';

export function* entryLines(changes: TableChanges): Iterable<string> {
  for (const section of SECTIONS) {
    for (const [key, value] of changes[section] ?? []) {
      const entry: EntryMessage = { type: 'entry', section, key, value };
      if (value && 'config' in value && !survivesJson(value.config)) {
        entry.value = { ...value, config: undefined };
        entry.config = serialize(value.config).toString('base64');
      }
      yield lineOf(entry);
    }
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
