import type { Logger } from '../../../base/telemetry/logger.ts';
import type { Limits } from '../../settings/limits.ts';
import type { ScriptQueue } from './queue.ts';
import { SandboxThread } from './sandbox-thread.ts';

/** One does the work. The second starts only to get round a slow script. */
const MAX_SANDBOXES = 2;
const BATCH_SIZE = 64;
const INSPECTION_INTERVAL = 20;

export interface PoolOptions {
  /** The built `sandbox/main.ts`. */
  entry: URL;
  limits: Readonly<Limits>;
  log: Logger;
}

/** TrafficSplit one proxy thread's sandboxes: namespaces take turns, and within each its scripts do. */
export class SandboxPool {
  readonly #sandboxes = new Set<SandboxThread>();
  /** By namespace. Maps and sets keep the order of insertion, which is the order of turns. */
  readonly #waiting = new Map<string, Set<ScriptQueue>>();
  #inspector: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(private readonly options: PoolOptions) {}

  /** Gives the queue a turn, if it has jobs. */
  offer(queue: ScriptQueue): void {
    if (!queue.running && queue.length > 0) {
      const { namespace } = queue.program;
      this.#waiting.set(namespace, (this.#waiting.get(namespace) ?? new Set<ScriptQueue>()).add(queue));
    }
    this.#dispatch();
  }

  stopIdle(): void {
    for (const sandbox of this.#sandboxes) if (!sandbox.busy) void sandbox.stop();
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#inspector);
    await Promise.all([...this.#sandboxes].map((sandbox) => sandbox.stop()));
  }

  #dispatch(): void {
    if (this.#closed || this.#waiting.size === 0) return;
    if (this.#sandboxes.size === 0) this.#grow();
    // The oldest first, so that a second one falls idle and stops.
    for (const sandbox of this.#sandboxes) {
      while (!sandbox.busy) {
        const queue = this.#nextLane();
        if (!queue) return;
        this.#run(sandbox, queue);
      }
    }
  }

  #nextLane(): ScriptQueue | undefined {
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
    this.#inspector ??= setInterval(() => this.#inspect(), INSPECTION_INTERVAL);
    const calls = jobs.map(({ call }) => call);
    sandbox.run(queue.program, calls, (results, lost) => {
      queue.running = false;
      queue.settle(jobs, results);
      if (lost) queue.charge();
      this.offer(queue);
    });
  }

  #inspect(): void {
    const busy = [...this.#sandboxes].filter((sandbox) => sandbox.busy);
    if (busy.length === 0) {
      clearInterval(this.#inspector);
      this.#inspector = undefined;
      return;
    }
    const stalled = busy.filter((sandbox) => sandbox.inspect() === 'stalled');
    if (this.#waiting.size === 0 || stalled.length < this.#sandboxes.size || stalled.length >= MAX_SANDBOXES) return;
    this.#grow();
    this.#dispatch();
  }

  #grow(): void {
    const { entry, limits } = this.options;
    const sandbox: SandboxThread = new SandboxThread(entry, limits, () => this.#sandboxes.delete(sandbox));
    this.#sandboxes.add(sandbox);
  }
}
