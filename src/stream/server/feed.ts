import { SECTIONS, type Section, type TableChanges } from '../../table/table.ts';
import type { EntryEncoder } from '../format/entries.ts';
import type { Link } from '../format/link.ts';
import { type ControllerMessage, lineOf } from '../format/messages.ts';
import type { StreamLimits } from './limits.ts';

/**
 * Sends one proxy its snapshot and changes. Changes that arrive while it is still reading are merged by key, and encoded
 * only when it has room, so a slow proxy costs references to entries and one chunk.
 */
export class Feed {
  readonly #merged = new Map<Section, Map<string, unknown>>();
  readonly #waiters = new Set<{ number: number; resolve(): void }>();
  #newest = 1;
  #sent = 0;
  #acknowledged = 0;
  #sending = false;
  /** When it last made progress while it had something to acknowledge. */
  #owingSince = performance.now();

  constructor(
    private readonly link: Link<ControllerMessage>,
    snapshot: TableChanges,
    private readonly encoder: EntryEncoder,
    private readonly limits: Pick<StreamLimits, 'sendTimeout' | 'ackTimeout'>,
  ) {
    void link.closed.then(() => this.#release(Number.POSITIVE_INFINITY));
    void this.#send(snapshot);
  }

  /** Whether it has owed an acknowledgement for too long. */
  get lagging(): boolean {
    return this.#acknowledged < this.#newest && performance.now() - this.#owingSince > this.limits.ackTimeout;
  }

  push(changes: TableChanges): void {
    if (this.#acknowledged === this.#newest) this.#owingSince = performance.now();
    this.#newest++;
    if (!this.#sending) {
      void this.#send(changes);
      return;
    }
    for (const section of SECTIONS) {
      const entries = this.#merged.get(section) ?? new Map();
      this.#merged.set(section, entries);
      for (const [key, value] of changes[section] ?? []) entries.set(key, value);
    }
  }

  acknowledge(number: number): void {
    if (number <= this.#acknowledged || number > this.#sent) throw new Error('it acknowledged a change out of turn');
    this.#acknowledged = number;
    this.#owingSince = performance.now();
    this.#release(number);
  }

  /** Resolves once the proxy serves what has been pushed so far, or after the timeout. A lagging one is not awaited. */
  async live(): Promise<void> {
    if (this.#acknowledged === this.#newest || this.lagging) return;
    const waiter = { number: this.#newest, resolve() {} };
    const timer = setTimeout(() => waiter.resolve(), this.limits.ackTimeout);
    await new Promise<void>((resolve) => this.#waiters.add(Object.assign(waiter, { resolve })));
    clearTimeout(timer);
    this.#waiters.delete(waiter);
  }

  #release(upTo: number): void {
    for (const { number, resolve } of this.#waiters) if (number <= upTo) resolve();
  }

  async #send(first: TableChanges): Promise<void> {
    this.#sending = true;
    try {
      await this.#commit(first);
      while (this.link.open && this.#sent < this.#newest) await this.#commit(this.#takeMerged());
    } catch (error) {
      this.link.close(`cannot encode its table: ${(error as Error).message}`);
    }
    this.#sending = false;
  }

  #commit(changes: TableChanges): Promise<void> {
    const commit = lineOf({ type: 'commit', number: this.#newest, snapshot: this.#sent === 0 || undefined });
    this.#sent = this.#newest;
    const entries = this.encoder.lines(changes);
    function* lines(): Iterable<string | Buffer> {
      yield* entries;
      yield commit;
    }
    return this.link.sendAll(lines(), this.limits.sendTimeout);
  }

  #takeMerged(): TableChanges {
    const changes = Object.fromEntries([...this.#merged].map(([section, entries]) => [section, [...entries]]));
    this.#merged.clear();
    return changes;
  }
}
