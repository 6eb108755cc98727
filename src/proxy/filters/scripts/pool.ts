import type { Logger } from '../../../base/telemetry/logger.ts';
import type { Limits } from '../../settings/limits.ts';
import type { Lane } from './lane.ts';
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

/** Shares one proxy thread's sandboxes: namespaces take turns, and within each its scripts do. */
export class SandboxPool {
  readonly #sandboxes = new Set<SandboxThread>();
  /** By namespace. Maps and sets keep the order of insertion, which is the order of turns. */
  readonly #waiting = new Map<string, Set<Lane>>();
  #inspector: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(private readonly options: PoolOptions) {}

  /** Gives the lane a turn, if it has jobs. */
  offer(lane: Lane): void {
    if (!lane.running && lane.length > 0) {
      const { namespace } = lane.program;
      this.#waiting.set(namespace, (this.#waiting.get(namespace) ?? new Set<Lane>()).add(lane));
    }
    this.#dispatch();
  }

  rest(): void {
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
        const lane = this.#nextLane();
        if (!lane) return;
        this.#run(sandbox, lane);
      }
    }
  }

  #nextLane(): Lane | undefined {
    for (const [namespace, lanes] of this.#waiting) {
      for (const lane of lanes) {
        lanes.delete(lane);
        this.#waiting.delete(namespace);
        if (lanes.size > 0) this.#waiting.set(namespace, lanes);
        return lane;
      }
    }
    return undefined;
  }

  #run(sandbox: SandboxThread, lane: Lane): void {
    let jobs = lane.take(BATCH_SIZE);
    while (jobs.length === 0 && lane.length > 0) jobs = lane.take(BATCH_SIZE);
    if (jobs.length === 0) return;
    lane.running = true;
    this.#inspector ??= setInterval(() => this.#inspect(), INSPECTION_INTERVAL);
    const calls = jobs.map(({ call }) => call);
    sandbox.run(lane.program, calls, (outcomes, lost) => {
      lane.running = false;
      lane.settle(jobs, outcomes);
      if (lost) lane.charge();
      this.offer(lane);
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
