import { hash } from 'node:crypto';
import type { Logger } from '../../base/telemetry/logger.ts';
import { SECTIONS, type Section, type TableChanges } from '../../table/table.ts';
import { entryValue } from '../format/entries.ts';
import type { EntryMessage } from '../format/messages.ts';
import { supportedForm } from './unsupported.ts';

/** An entry that waits for its commit. `change` is absent if the proxy is to keep what it has. */
interface Staged {
  digest: string | undefined;
  change?: { value: unknown };
}

const bySection = <T>(): Map<Section, Map<string, T>> => new Map(SECTIONS.map((section) => [section, new Map()]));

/** Turns a stream's entries into changes. It remembers a digest of each, so a new snapshot changes only what differs. */
export class ReceivedTable {
  readonly #digests = bySection<string>();
  readonly #unknownSections = new Set<string>();
  /** The entries that this release cannot serve as they are meant, as `section key`. */
  readonly #unsupported = new Set<string>();
  #staged = bySection<Staged>();

  constructor(private readonly log: Logger) {}

  get unsupportedEntries(): number {
    return this.#unsupported.size;
  }

  /** Forgets the entries of a commit that never came. */
  rollBack(): void {
    this.#staged = bySection();
  }

  stage(entry: EntryMessage, line: string): void {
    const section = SECTIONS.find((known) => known === entry.section);
    if (!section) {
      if (this.#unknownSections.has(entry.section)) return;
      this.#unknownSections.add(entry.section);
      this.log.warn({ section: entry.section }, 'ignoring a section of the table from a later release');
      return;
    }
    const digest = entry.value === undefined ? undefined : hash('sha256', line, 'base64');
    const unchanged = digest === this.#digests.get(section)?.get(entry.key);
    this.#staged.get(section)?.set(entry.key, { digest, change: unchanged ? undefined : this.#read(section, entry) });
  }

  commit(snapshot: boolean): TableChanges {
    const sections = [...this.#digests].map(([section, digests]) => {
      const staged = this.#staged.get(section) ?? new Map<string, Staged>();
      for (const key of snapshot ? digests.keys() : []) {
        if (!staged.has(key)) staged.set(key, { digest: undefined, change: { value: undefined } });
      }
      const changes: [string, unknown][] = [];
      for (const [key, { digest, change }] of staged) {
        if (change) changes.push([key, change.value]);
        if (digest) digests.set(key, digest);
        else if (digests.delete(key)) this.#unsupported.delete(`${section} ${key}`);
      }
      return [section, changes];
    });
    this.rollBack();
    return Object.fromEntries(sections);
  }

  #read(section: Section, entry: EntryMessage): Staged['change'] {
    const { key } = entry;
    this.#unsupported.delete(`${section} ${key}`);
    if (entry.value === undefined) return { value: undefined };
    const form = supportedForm(section, () => entryValue(entry));
    if (form.cause) {
      this.#unsupported.add(`${section} ${key}`);
      this.log.error({ section, key, cause: form.cause }, 'this proxy is too old for an entry, which fails closed');
    }
    return 'value' in form ? { value: form.value } : undefined;
  }
}
