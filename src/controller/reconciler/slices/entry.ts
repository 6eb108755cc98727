import type { Section, Sections } from '../../../table/table.ts';
import type { Collection } from '../../engine/collection.ts';

export type Table = { [S in Section]: Collection<Sections[S]> };

/** One entry of one Gateway's slice. `key` is its key in the table. */
export type SliceEntry<S extends Section = Section> = {
  [Each in S]: { gateway: string; section: Each; key: string; value: Sections[Each] };
}[S];

/** Names something of one slice among those of all. Only `key` can hold a space. */
export function entryKey(gateway: string, part: string, key: string): string {
  return `${gateway} ${part} ${key}`;
}

export function parseEntryKey<Part extends string = Section>(
  text: string,
): { gateway: string; part: Part; key: string } {
  const [gateway = '', part, ...rest] = text.split(' ');
  return { gateway, part: part as Part, key: rest.join(' ') };
}
