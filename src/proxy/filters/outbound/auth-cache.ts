import { createHash } from 'node:crypto';
import type { Field } from '../../../plugins/api/index.ts';
import { compileTemplate, type Expand } from '../../../table/compile-template.ts';
import type { AuthRequest } from '../../../table/filter.ts';
import type { VariableSource } from '../../../table/variables.ts';
import { Charge, type Holder } from '../../memory/account.ts';
import type { FilterScope } from '../filter.ts';

const MAX_BYTES = 4 * 1024 * 1024;
const ENTRY_BYTES = 400;

/** A service's answer, with only the headers that are used. Their names are in lower case. */
export interface AuthAnswer {
  status: number;
  headers: readonly Field[];
}

interface Entry {
  answer: AuthAnswer;
  expires: number;
  bytes: number;
}

/** The answers that one rule keeps on one thread. When it is full, the oldest go first. */
export class AuthCache implements Holder {
  readonly sheds = 'filter_work';
  readonly #entries = new Map<string, Entry>();
  readonly #variables: readonly Expand[];
  readonly #lifetimes: ReadonlyMap<number, number>;
  readonly #charge: Charge;
  #released = false;

  constructor({ key, lifetimes }: NonNullable<AuthRequest['cache']>, scope: FilterScope) {
    // The key's literal parts are the same for every request.
    this.#variables = key.flatMap((part) => (typeof part === 'string' ? [] : compileTemplate([part])));
    this.#lifetimes = new Map(lifetimes);
    this.#charge = new Charge(scope.network.memory.openAccount("an auth service's cached answers"), this);
    scope.onRelease(() => {
      this.#released = true;
      this.shed();
    });
  }

  /** There is none if all its variables are empty: those clients may have signed in by other means, as anybody. */
  keyOf(source: VariableSource): string | undefined {
    const values = this.#variables.map((expand) => expand(source));
    if (values.length > 0 && values.every((value) => value === '')) return undefined;
    return createHash('sha256')
      .update(JSON.stringify([source.request.hostname, values]))
      .digest('base64');
  }

  get(key: string): AuthAnswer | undefined {
    const entry = this.#entries.get(key);
    if (entry && entry.expires > performance.now()) return entry.answer;
    this.#delete(key);
    return undefined;
  }

  set(key: string, { status, headers }: AuthAnswer): void {
    const lifetime = this.#lifetimes.get(status);
    if (!lifetime || this.#released) return;
    // A value is a slice of its whole response head, which it would keep alive.
    const kept = headers.flatMap(([name, value]): Field[] =>
      name === 'set-cookie' ? [] : [[copy(name), copy(value)]],
    );
    const bytes = kept.reduce((sum, [name, value]) => sum + name.length + value.length, ENTRY_BYTES);
    const now = performance.now();
    this.#delete(key);
    for (const [oldest, { expires }] of this.#entries) {
      if (expires > now && this.#charge.bytes + bytes <= MAX_BYTES) break;
      this.#delete(oldest);
    }
    if (!this.#charge.account.allows('filter_work', bytes)) return;
    this.#entries.set(key, { answer: { status, headers: kept }, expires: now + lifetime, bytes });
    this.#charge.set(this.#charge.bytes + bytes);
  }

  shed(): void {
    this.#entries.clear();
    this.#charge.set(0);
  }

  #delete(key: string): void {
    const entry = this.#entries.get(key);
    if (!entry) return;
    this.#entries.delete(key);
    this.#charge.set(this.#charge.bytes - entry.bytes);
  }
}

function copy(text: string): string {
  return Buffer.from(text, 'latin1').toString('latin1');
}
