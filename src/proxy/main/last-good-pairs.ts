import { X509Certificate } from 'node:crypto';
import type { Logger } from '../../base/telemetry/logger.ts';
import { applySection } from '../../table/apply.ts';
import type { KeyPair, Listener, SecretId, Termination } from '../../table/listener.ts';
import type { TableChanges } from '../../table/table.ts';

/** Timers neither follow the wall clock nor reach as far as a certificate's expiry. */
const MAX_TIMER = 60_000;
const NO_SECRETS: Omit<Termination, 'mode'> = { keyPairs: [] };

interface KnownSecret {
  /** The keys of the listeners that name it. When the last has gone, so has the pair. */
  listeners: Set<string>;
  pair: (KeyPair & SecretId) | undefined;
  /** Of `pair`. It is read only once the Secret is invalid. */
  expiry: number | undefined;
  /** What the log last said of it. */
  state: 'valid' | 'last good' | 'none';
}

/** One listener's use of a Secret that holds no usable pair. */
export interface InvalidSecretUse {
  gateway: string;
  /** A `listenerKey`. */
  listener: string;
  secret: string;
  /** When the last good pair expires, in milliseconds. Undefined if none is being served. */
  expiry: number | undefined;
}

/**
 * Serves a Secret's last good key pair while the Secret holds an unusable one, until that certificate expires. It is
 * kept here and not in the reconciler, whose table must follow from the resources alone.
 */
export class LastGoodPairs {
  /** By `idOf`. */
  readonly #secrets = new Map<string, KnownSecret>();
  /** The IDs of the Secrets that each listener names. */
  readonly #named = new Map<string, string[]>();
  /** The listeners that have an invalid Secret, as the table gives them. */
  readonly #affected = new Map<string, Listener>();
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly log: Logger,
    /** Takes the listeners whose last good pair has expired. */
    private readonly onExpiry: (changes: TableChanges) => void,
  ) {}

  /** The same changes, with each invalid Secret replaced by its last good pair, or left out. */
  substitute(changes: TableChanges): TableChanges {
    if (!changes.listeners?.length) return changes;
    const released = changes.listeners.flatMap(([key]) => this.#named.get(key) ?? []);
    applySection(changes, 'listeners', this.log, (key, listener) => this.#set(key, listener));
    // Only after the whole step, in which a Secret may pass from one listener to another.
    for (const id of released) if (this.#secrets.get(id)?.listeners.size === 0) this.#secrets.delete(id);
    const listeners = new Map([...changes.listeners, ...this.#review()]);
    for (const [key] of changes.listeners) {
      const affected = this.#affected.get(key);
      if (affected) listeners.set(key, this.#served(affected));
    }
    return { ...changes, listeners: [...listeners] };
  }

  *invalidSecrets(): Iterable<InvalidSecretUse> {
    for (const [key, listener] of this.#affected) {
      for (const invalid of terminationOf(listener)?.invalidSecrets ?? []) {
        const { pair, expiry } = this.#secrets.get(idOf(invalid)) ?? {};
        yield { gateway: listener.gateway, listener: key, secret: invalid.secret, expiry: pair && expiry };
      }
    }
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  #set(key: string, listener: Listener | undefined): void {
    const { keyPairs, invalidSecrets = [] } = (listener && terminationOf(listener)) ?? NO_SECRETS;
    // A malformed entry throws here, before anything has changed.
    const ids = [...keyPairs, ...invalidSecrets].map(idOf);
    for (const id of this.#named.get(key) ?? []) this.#secrets.get(id)?.listeners.delete(key);
    for (const id of ids) this.#known(id).listeners.add(key);
    if (ids.length > 0) this.#named.set(key, ids);
    else this.#named.delete(key);
    if (listener && invalidSecrets.length > 0) this.#affected.set(key, listener);
    else this.#affected.delete(key);
    for (const pair of keyPairs) {
      const known = this.#known(idOf(pair));
      if (known.state !== 'valid') this.log.info({ secret: pair.secret }, "a listener's Secret is valid again");
      Object.assign(known, { pair, expiry: undefined, state: 'valid' });
    }
  }

  #known(id: string): KnownSecret {
    const known = this.#secrets.get(id) ?? { listeners: new Set(), pair: undefined, expiry: undefined, state: 'valid' };
    this.#secrets.set(id, known);
    return known;
  }

  /** Drops the pairs that have expired, and returns the listeners of every Secret whose state has changed. */
  #review(): [string, Listener][] {
    const changed = new Set<KnownSecret>();
    const entries: [string, Listener][] = [];
    let nextExpiry = Number.POSITIVE_INFINITY;
    for (const [key, listener] of this.#affected) {
      const secrets = (terminationOf(listener)?.invalidSecrets ?? []).map((invalid) => {
        const known = this.#known(idOf(invalid));
        if (this.#advance(known, invalid.secret)) changed.add(known);
        if (known.pair && known.expiry) nextExpiry = Math.min(nextExpiry, known.expiry);
        return known;
      });
      if (secrets.some((known) => changed.has(known))) entries.push([key, this.#served(listener)]);
    }
    this.stop();
    if (Number.isFinite(nextExpiry)) {
      this.#timer = setTimeout(() => this.#onTimer(), Math.min(nextExpiry - Date.now(), MAX_TIMER)).unref();
    }
    return entries;
  }

  #onTimer(): void {
    const listeners = this.#review();
    if (listeners.length > 0) this.onExpiry({ listeners });
  }

  /** Brings an invalid Secret's state up to date, and logs a change. Returns whether there was one. */
  #advance(known: KnownSecret, secret: string): boolean {
    known.expiry ??= known.pair && expiryOf(known.pair);
    const expiry = known.expiry ?? 0;
    const state = expiry > Date.now() ? 'last good' : 'none';
    if (state === known.state) return false;
    known.state = state;
    if (state === 'last good') {
      const expires = new Date(expiry).toISOString();
      this.log.warn({ secret, expires }, "a listener's Secret is invalid; serving its last good certificate");
      return true;
    }
    const cause = known.pair ? 'its last good certificate has expired' : 'this proxy has no last good certificate';
    this.log.warn({ secret }, `a listener's Secret is invalid, and ${cause}`);
    known.pair = undefined;
    known.expiry = undefined;
    return true;
  }

  #served(listener: Listener): Listener {
    const termination = terminationOf(listener);
    if (!termination) return listener;
    const { invalidSecrets = [], ...tls } = termination;
    const slots: (Termination['keyPairs'][number] | undefined)[] = [...tls.keyPairs];
    for (const invalid of invalidSecrets) slots.splice(invalid.index, 0, this.#secrets.get(idOf(invalid))?.pair);
    const keyPairs = slots.filter((pair) => pair !== undefined);
    return { ...listener, tls: keyPairs.length > 0 ? { ...tls, keyPairs } : { mode: 'refuse' } };
  }
}

function terminationOf({ tls }: Listener): Termination | undefined {
  return tls?.mode === 'terminate' ? tls : tls?.mode === 'refuse' ? tls.withLastGood : undefined;
}

function idOf({ secret, uid = '' }: SecretId): string {
  return `${secret} ${uid}`;
}

/** A certificate that cannot be read counts as expired, so that it cannot stop the rest of a change. */
function expiryOf({ certificate }: KeyPair): number {
  try {
    return Date.parse(new X509Certificate(certificate).validTo);
  } catch {
    return 0;
  }
}
