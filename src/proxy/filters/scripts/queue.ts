import type { Logger } from '../../../base/telemetry/logger.ts';
import type { LogLine, Program, ScriptRequest, ScriptResult } from './protocol.ts';

const LOG_LINES_PER_SECOND = 20;
/**
 * A leaky bucket limits thread restarts: each kill adds this many milliseconds, and a script above the maximum is
 * paused.
 */
const KILL_PENALTY = 5_000;
const MAX_PENALTY = 2 * KILL_PENALTY;

interface Job {
  request: ScriptRequest;
  /** One that has been answered meanwhile needs no run. */
  exchange: { readonly answered: boolean };
  resolve(result: ScriptResult): void;
}

/** The requests that wait for one program, and its penalty. New code gets a new queue, and so no penalty. */
export class ScriptQueue {
  /** Whether a sandbox is running its jobs. Only one may, so that an endless loop blocks only one sandbox. */
  running = false;
  /** Whether its last batch had several requests, so that the next one is worth waiting for. */
  batching = false;
  #jobs: Job[] = [];
  #penaltyUntil = 0;
  #logWindowEnd = 0;
  #logged = 0;
  #dropped = 0;

  constructor(
    readonly program: Program,
    private readonly log: Logger,
  ) {}

  get length(): number {
    return this.#jobs.length;
  }

  add(job: Job): void {
    if (this.#penaltyUntil - performance.now() > MAX_PENALTY)
      job.resolve({ error: 'it is paused after repeatedly exceeding its limits' });
    else this.#jobs.push(job);
  }

  take(count: number): Job[] {
    const active: Job[] = [];
    for (const job of this.#jobs.splice(0, count)) {
      if (job.exchange.answered) job.resolve({ error: 'the request had ended' });
      else active.push(job);
    }
    return active;
  }

  /** Resolves the jobs that have a result, and requeues the rest. A rerun is safe, as scripts have no side effects. */
  settle(jobs: readonly Job[], results: readonly (ScriptResult | undefined)[]): void {
    this.#jobs.unshift(...jobs.filter((_, index) => !results[index]));
    for (const [index, result] of results.entries()) {
      if (!result) continue;
      for (const line of result.logs ?? []) this.#log(line);
      if (result.error !== undefined) this.#log(['warn', `the script failed: ${result.error}`]);
      jobs[index]?.resolve(result);
    }
  }

  /** Records that this program got a sandbox killed. If that pauses it, its queued jobs fail too. */
  recordKill(): void {
    const now = performance.now();
    this.#penaltyUntil = Math.max(now, this.#penaltyUntil) + KILL_PENALTY;
    const pause = Math.ceil(this.#penaltyUntil - now - MAX_PENALTY);
    if (pause <= 0) return;
    this.log.warn(
      { script: this.program.key },
      `the script keeps exceeding its limits; its requests get 500 for ${pause} ms`,
    );
    for (const job of this.#jobs.splice(0)) this.add(job);
  }

  #log([level, text]: LogLine): void {
    if (!this.log.isLevelEnabled(level)) return;
    const now = performance.now();
    if (now >= this.#logWindowEnd) {
      this.#logWindowEnd = now + 1000;
      this.#logged = 0;
    }
    if (this.#logged++ >= LOG_LINES_PER_SECOND) {
      this.#dropped++;
      return;
    }
    this.log[level]({ script: this.program.key, droppedLines: this.#dropped || undefined }, '%s', text);
    this.#dropped = 0;
  }
}
