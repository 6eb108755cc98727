import type { Endpoint } from '../../../table/upstream.ts';
import type { HealthChecker } from './checker.ts';

/** How late a check may be before the checker counts as stalled. */
const STALL_THRESHOLD_MS = 5_000;

export interface ProbeListener {
  /** A check has ended. `changed` says whether it moved the state. */
  onChecked(probe: Probe, changed: boolean): void;
}

/** Health-checks one address at an interval, and tracks its state. */
export class Probe {
  state: 'passing' | 'failing' | undefined;
  /** Why the last failed check failed. */
  cause: string | undefined;
  /** How many consecutive results have disagreed with `state`. */
  #consecutiveResults = 0;
  #dueAt = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    public server: Endpoint,
    readonly address: string,
    private checker: HealthChecker,
    private readonly listener: ProbeListener,
    delay: number,
  ) {
    this.#schedule(delay);
  }

  get overdue(): boolean {
    return performance.now() > this.#dueAt + this.checker.settings.timeout + STALL_THRESHOLD_MS;
  }

  /** The state is kept until the new checker's results reach a threshold. */
  setChecker(checker: HealthChecker, delay: number): void {
    this.checker = checker;
    this.#consecutiveResults = 0;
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
    const cause = await this.checker.run(this.server, this.address);
    // Stopped, or given another checker, in the meantime.
    if (timer !== this.#timer) return;
    this.#schedule(Math.max(0, startedAt + this.checker.settings.interval - performance.now()));
    this.listener.onChecked(this, this.#record(cause));
  }

  #record(cause: string | undefined): boolean {
    const { healthyThreshold, unhealthyThreshold } = this.checker.settings;
    const result = cause === undefined ? 'passing' : 'failing';
    this.cause = cause ?? this.cause;
    this.#consecutiveResults = result === this.state ? 0 : this.#consecutiveResults + 1;
    // A new server already receives traffic, so one pass is enough to mark it as passing.
    const needed = result === 'failing' ? unhealthyThreshold : this.state ? healthyThreshold : 1;
    if (this.#consecutiveResults < needed) return false;
    this.state = result;
    this.#consecutiveResults = 0;
    return true;
  }
}
