import type { Logger } from '../../../base/telemetry/logger.ts';
import type { Limits } from '../../settings/limits.ts';
import type { ScriptQueue } from './queue.ts';
import { SandboxThread } from './sandbox-thread.ts';

/** Normally one sandbox runs. A second starts only while a slow script blocks the first. */
const MAX_SANDBOXES = 2;
const BATCH_SIZE = 64;
const CHECK_INTERVAL = 20;

export interface PoolOptions {
  /** The built `sandbox/main.ts`. */
  entry: URL;
  limits: Readonly<Limits>;
  log: Logger;
}

/** Schedules one proxy thread's sandboxes: round robin over namespaces, and within each over its scripts. */
export class SandboxPool {
  readonly #sandboxes = new Set<SandboxThread>();
  /** By namespace. The insertion order of the map and the sets is the round-robin order. */
  readonly #waiting = new Map<string, Set<ScriptQueue>>();
  #checkTimer: NodeJS.Timeout | undefined;
  #dispatchScheduled = false;
  #closed = false;
  readonly #onTurnEnd = (): void => {
    this.#dispatchScheduled = false;
    this.#dispatch();
  };

  constructor(private readonly options: PoolOptions) {}

  /**
   * Waking a sandbox costs more than several runs do. So a busy script's requests wait for the end of this turn of the
   * event loop, or until their batch is full. A request that comes alone goes at once.
   */
  schedule(queue: ScriptQueue): void {
    this.#enqueue(queue);
    if (!queue.batching || queue.length >= Math.min(BATCH_SIZE, this.options.limits.scriptQueue)) {
      this.#dispatch();
    } else if (!this.#dispatchScheduled) {
      this.#dispatchScheduled = true;
      setImmediate(this.#onTurnEnd);
    }
  }

  stopIdle(): void {
    for (const sandbox of this.#sandboxes) if (!sandbox.busy) void sandbox.stop();
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#checkTimer);
    await Promise.all([...this.#sandboxes].map((sandbox) => sandbox.stop()));
  }

  #enqueue(queue: ScriptQueue): void {
    if (queue.running || queue.length === 0) return;
    const { namespace } = queue.program;
    const queues = this.#waiting.get(namespace);
    if (queues) queues.add(queue);
    else this.#waiting.set(namespace, new Set([queue]));
  }

  #dispatch(): void {
    if (this.#closed || this.#waiting.size === 0) return;
    if (this.#sandboxes.size === 0) this.#addSandbox();
    // Prefer the oldest sandbox, so that a second one becomes idle and stops.
    for (const sandbox of this.#sandboxes) {
      while (!sandbox.busy) {
        const queue = this.#nextQueue();
        if (!queue) return;
        this.#run(sandbox, queue);
      }
    }
  }

  #nextQueue(): ScriptQueue | undefined {
    for (const [namespace, queues] of this.#waiting) {
      for (const queue of queues) {
        queues.delete(queue);
        this.#waiting.delete(namespace);
        if (queues.size > 0) this.#waiting.set(namespace, queues);
        return queue;
      }
    }
    return undefined;
  }

  #run(sandbox: SandboxThread, queue: ScriptQueue): void {
    let jobs = queue.take(BATCH_SIZE);
    while (jobs.length === 0 && queue.length > 0) jobs = queue.take(BATCH_SIZE);
    if (jobs.length === 0) return;
    queue.running = true;
    queue.batching = jobs.length > 1;
    this.#checkTimer ??= setInterval(() => this.#checkProgress(), CHECK_INTERVAL);
    const requests = jobs.map((job) => queue.requestOf(job));
    sandbox.run(queue.program, requests, (results, killed) => {
      queue.running = false;
      queue.settle(jobs, results);
      if (killed) queue.recordKill();
      this.#enqueue(queue);
      this.#dispatch();
    });
  }

  #checkProgress(): void {
    const busy = [...this.#sandboxes].filter((sandbox) => sandbox.busy);
    if (busy.length === 0) {
      clearInterval(this.#checkTimer);
      this.#checkTimer = undefined;
      return;
    }
    const stalled = busy.filter((sandbox) => sandbox.checkProgress() === 'stalled');
    if (this.#waiting.size === 0 || stalled.length < this.#sandboxes.size || stalled.length >= MAX_SANDBOXES) return;
    this.#addSandbox();
    this.#dispatch();
  }

  #addSandbox(): void {
    const { entry, limits } = this.options;
    const sandbox: SandboxThread = new SandboxThread(entry, limits, () => this.#sandboxes.delete(sandbox));
    this.#sandboxes.add(sandbox);
  }
}
