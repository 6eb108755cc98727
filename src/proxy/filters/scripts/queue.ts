import type { Logger } from '../../../base/telemetry/logger.ts';
import type { FilterExchange } from '../filter.ts';
import {
  ALL_PARTS,
  type LogLine,
  type Parts,
  type Program,
  type ScriptRequest,
  type ScriptResult,
} from './protocol.ts';
import { toScriptRequest } from './script-request.ts';

const LOG_LINES_PER_SECOND = 20;
/**
 * A leaky bucket limits thread restarts: each kill adds this many milliseconds, and a script above the maximum is
 * paused.
 */
const KILL_PENALTY = 5_000;
const MAX_PENALTY = 2 * KILL_PENALTY;

interface Job {
  exchange: FilterExchange;
  requestId: string;
  /** Set after an incomplete run, so that no request has two. */
  needsAllParts: boolean;
  resolve(result: ScriptResult): void;
}

/** The requests that wait for one program, and its penalty. New code gets a new queue, and so no penalty. */
export class ScriptQueue {
  /** Whether a sandbox is running its jobs. Only one may, so that an endless loop blocks only one sandbox. */
  running = false;
  /** Whether its last batch had several requests, so that the next one is worth waiting for. */
  batching = false;
  #jobs: Job[] = [];
  /** All that the program has read of any request. Until one has run, requests are sent whole. */
  #partsRead: Parts | undefined;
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

  /** The job's request, cut down to what the program is likely to read. */
  requestOf({ exchange, requestId, needsAllParts }: Job): ScriptRequest {
    return toScriptRequest(exchange, requestId, needsAllParts ? ALL_PARTS : (this.#partsRead ?? ALL_PARTS));
  }

  /** Resolves the jobs that ran to the end, and requeues the rest. A rerun is safe, as scripts have no side effects. */
  settle(jobs: readonly Job[], results: readonly (ScriptResult | undefined)[]): void {
    this.#jobs.unshift(...jobs.filter((_, index) => !results[index] || results[index].incomplete));
    for (const [index, job] of jobs.entries()) {
      const result = results[index];
      if (!result) continue;
      if (result.partsRead !== undefined) this.#partsRead = (this.#partsRead ?? 0) | result.partsRead;
      if (result.incomplete) {
        job.needsAllParts = true;
        continue;
      }
      for (const line of result.logs ?? []) this.#log(line);
      if (result.error !== undefined) this.#log(['warn', `the script failed: ${result.error}`]);
      job.resolve(result);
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
