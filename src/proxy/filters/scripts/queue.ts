import type { Logger } from '../../../base/telemetry/logger.ts';
import type { LogLine, Program, ScriptRequest, ScriptResult } from './protocol.ts';

const LOG_LINES_PER_SECOND = 20;
/** Each stop costs a thread's restart. A program may owe two stops, and works off one in this many milliseconds. */
const STOP_COST = 5_000;
const MAX_DEBT = 2 * STOP_COST;

export interface Job {
  call: ScriptRequest;
  /** Whether the request has ended meanwhile. */
  abandoned(): boolean;
  resolve(result: ScriptResult): void;
}

/** The requests that wait for one program, and its record. New code gets a new queue, and so a clean record. */
export class ScriptQueue {
  /** Whether a sandbox has some of its jobs. Only one may, so that a runaway holds up only one. */
  running = false;
  #jobs: Job[] = [];
  #debtUntil = 0;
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
    if (this.#debtUntil - performance.now() > MAX_DEBT)
      job.resolve({ error: 'it is paused, as it keeps running away' });
    else this.#jobs.push(job);
  }

  take(count: number): Job[] {
    const wanted: Job[] = [];
    for (const job of this.#jobs.splice(0, count)) {
      if (job.abandoned()) job.resolve({ error: 'the request had ended' });
      else wanted.push(job);
    }
    return wanted;
  }

  /** Settles the jobs that have an result. The stopIdle go back to the front: a script has no effects but its result. */
  settle(jobs: readonly Job[], results: readonly (ScriptResult | undefined)[]): void {
    this.#jobs.unshift(...jobs.filter((_, index) => !results[index]));
    for (const [index, result] of results.entries()) {
      if (!result) continue;
      for (const line of result.logs ?? []) this.#write(line);
      if (result.error !== undefined) this.#write(['warn', `the script failed: ${result.error}`]);
      jobs[index]?.resolve(result);
    }
  }

  /** Records that a sandbox was lost to this program. If that pauses it, the jobs that wait fail too. */
  charge(): void {
    const now = performance.now();
    this.#debtUntil = Math.max(now, this.#debtUntil) + STOP_COST;
    const pause = Math.ceil(this.#debtUntil - now - MAX_DEBT);
    if (pause <= 0) return;
    this.log.warn({ script: this.program.key }, `the script keeps running away; its requests get 500 for ${pause} ms`);
    for (const job of this.#jobs.splice(0)) this.add(job);
  }

  #write([level, text]: LogLine): void {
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
