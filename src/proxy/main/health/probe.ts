import type { Endpoint } from '../../../table/upstream.ts';
import type { Check } from './check.ts';

/** How late a check may be before the checker counts as stalled. */
const LATENESS_MS = 5_000;

export interface ProbeListener {
  /** A check has ended. `changed` says whether it moved the state. */
  onChecked(probe: Probe, changed: boolean): void;
}

/** Checks one address again and again, and keeps the state. */
export class Probe {
  state: 'passing' | 'failing' | undefined;
  /** Of the last check that failed. */
  cause: string | undefined;
  /** How many checks in a row have gone against the state. */
  #contraryResults = 0;
  #dueAt = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    public server: Endpoint,
    readonly address: string,
    private check: Check,
    private readonly listener: ProbeListener,
    delay: number,
  ) {
    this.#schedule(delay);
  }

  get overdue(): boolean {
    return performance.now() > this.#dueAt + this.check.settings.timeout + LATENESS_MS;
  }

  /** The state stands until the new check has overturned it. */
  use(check: Check, delay: number): void {
    this.check = check;
    this.#contraryResults = 0;
    this.#schedule(delay);
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #schedule(delay: number): void {
    this.stop();
    this.#dueAt = performance.now() + delay;
    this.#timer = setTimeout(() => void this.#run(), delay).unref();
  }

  async #run(): Promise<void> {
    const timer = this.#timer;
    const startedAt = performance.now();
    const cause = await this.check.run(this.server, this.address);
    // Stopped, or given another check, in the meantime.
    if (timer !== this.#timer) return;
    this.#schedule(Math.max(0, startedAt + this.check.settings.interval - performance.now()));
    this.listener.onChecked(this, this.#record(cause));
  }

  #record(cause: string | undefined): boolean {
    const { healthyThreshold, unhealthyThreshold } = this.check.settings;
    const result = cause === undefined ? 'passing' : 'failing';
    this.cause = cause ?? this.cause;
    this.#contraryResults = result === this.state ? 0 : this.#contraryResults + 1;
    // A new server takes traffic already, so one pass only confirms that.
    const needed = result === 'failing' ? unhealthyThreshold : this.state ? healthyThreshold : 1;
    if (this.#contraryResults < needed) return false;
    this.state = result;
    this.#contraryResults = 0;
    return true;
  }
}
