import { Worker } from 'node:worker_threads';
import { cpuTimeOf } from '../../../base/lua/thread-clock.ts';
import type { Limits } from '../../settings/limits.ts';
import {
  type Batch,
  type BatchResult,
  PHASE,
  PROGRESS,
  type Program,
  type ScriptRequest,
  type ScriptResult,
} from './protocol.ts';

/** Loading happens once for each program, and a megabyte of code takes a while. */
const LOADING_TIME_FACTOR = 20;

/** Requests without a result must be run again. `killed` means that the sandbox was terminated during this batch. */
type Done = (results: (ScriptResult | undefined)[], killed: boolean) => void;

/**
 * The proxy thread's handle on a thread that runs Lua. Only terminating the thread reliably stops a script: no Lua hook
 * interrupts a pattern match, a long built-in, an error handler or a finalizer.
 */
export class SandboxThread {
  readonly #progress = new Int32Array(new SharedArrayBuffer(3 * Int32Array.BYTES_PER_ELEMENT));
  readonly #worker: Worker;
  readonly #idleTimer: NodeJS.Timeout;
  #work: { program: Program; requests: ScriptRequest[]; done: Done } | undefined;
  /** The step that the last check found running, and the thread's CPU time when it was first found. */
  #lastSeen: { step: number; since: number } | undefined;

  constructor(
    entry: URL,
    private readonly limits: Readonly<Limits>,
    private readonly onStop: () => void,
  ) {
    this.#progress[PROGRESS.call] = PHASE.waiting;
    this.#worker = new Worker(entry, {
      workerData: this.#progress,
      env: {},
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: 4, maxOldGenerationSizeMb: 256 },
    });
    this.#worker.on('message', (result: BatchResult) => this.#onResult(result));
    this.#worker.on('error', (error: Error) => this.#kill(`the sandbox failed: ${error.message}`));
    this.#idleTimer = setTimeout(() => this.busy || void this.stop(), limits.scriptIdleTimeout).unref();
  }

  get busy(): boolean {
    return this.#work !== undefined;
  }

  run(program: Program, requests: ScriptRequest[], done: Done): void {
    this.#work = { program, requests, done };
    this.#send({ key: program.key, version: program.version, program: undefined, requests });
  }

  /** Kills a step that exceeds its limit. The limit is in CPU time, so waiting on a busy machine does not count. */
  checkProgress(): 'stalled' | 'moving' | 'stopped' {
    const step = Atomics.load(this.#progress, PROGRESS.step);
    const call = Atomics.load(this.#progress, PROGRESS.call);
    if (call === PHASE.waiting) return 'moving';
    const used = cpuTimeOf(Atomics.load(this.#progress, PROGRESS.threadId));
    if (used === undefined || step !== Atomics.load(this.#progress, PROGRESS.step)) return 'moving';
    if (this.#lastSeen?.step !== step) {
      this.#lastSeen = { step, since: used };
      return 'moving';
    }
    const allowed = this.limits.scriptTime * (call === PHASE.loading ? LOADING_TIME_FACTOR : 1);
    if (used - this.#lastSeen.since <= allowed) return 'stalled';
    this.#kill(`it was stopped after ${allowed} ms of CPU time`, call);
    return 'stopped';
  }

  async stop(): Promise<void> {
    this.#work = undefined;
    clearTimeout(this.#idleTimer);
    this.onStop();
    await this.#worker.terminate();
  }

  #send(batch: Batch): void {
    this.#worker.postMessage(batch);
  }

  #onResult(results: BatchResult): void {
    if (!this.#work) return;
    const { program, requests, done } = this.#work;
    if (results.length === 0) {
      this.#send({ key: program.key, version: program.version, program, requests });
      return;
    }
    this.#work = undefined;
    this.#idleTimer.refresh();
    done(results, false);
  }

  /** Fails the request that was running or, if none was, the whole batch. */
  #kill(error: string, call = Atomics.load(this.#progress, PROGRESS.call)): void {
    const work = this.#work;
    void this.stop();
    work?.done(
      work.requests.map((_, index) => (call < 0 || index === call ? { error } : undefined)),
      true,
    );
  }
}
