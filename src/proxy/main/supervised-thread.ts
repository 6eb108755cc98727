import type { Logger } from '../../base/telemetry/logger.ts';
import type { Command, Query, QueryName, QueryResults, ThreadReport } from '../worker/messages.ts';
import { BlockedThreadDetector, type OnBlocked } from './blocked-thread.ts';

/** A thread that ends sooner than this after its start is replaced only after as long again. */
const RESTART_PAUSE = 1_000;
const QUERY_TIMEOUT = 1_000;

/** The part of a `Worker` that is used. */
export interface ThreadHandle {
  postMessage(message: Command | Query): void;
  on(event: 'message', listener: (report: ThreadReport) => void): unknown;
  on(event: 'error', listener: (error: Error) => void): unknown;
  on(event: 'exit', listener: () => void): unknown;
  terminate(): Promise<unknown>;
}

export interface Supervisor {
  /** `runningFilter` is the memory in which the new thread shows which Filter it is running. */
  start(runningFilter: SharedArrayBuffer): ThreadHandle;
  /** The commands that bring a new thread up to date. */
  catchUp(): Command[];
  onBlocked: OnBlocked;
  onReport(report: Exclude<ThreadReport, { type: 'done' | 'result' }>): void;
}

/** One proxy thread, replaced whenever it ends unasked or a plugin blocks it. */
export class SupervisedThread {
  restarts = 0;
  #worker: ThreadHandle | undefined;
  /** For each command that is not yet done, whom to tell. */
  #waiting: (() => void)[] = [];
  /** Waiting for commands that went to a thread that died. Its successor's catching up stands in for them. */
  #orphans: (() => void)[] = [];
  readonly #queries = new Map<number, (result: unknown) => void>();
  #lastQuery = 0;
  #restart: NodeJS.Timeout | undefined;
  #stopping = false;

  constructor(
    private readonly supervisor: Supervisor,
    private readonly log: Logger,
  ) {
    this.#start();
  }

  send(command: Command): Promise<void> {
    return new Promise((resolve) => {
      if (this.#worker) {
        this.#waiting.push(resolve);
        this.#worker.postMessage(command);
      } else if (this.#stopping) {
        resolve();
      } else {
        this.#orphans.push(resolve);
      }
    });
  }

  /** Gives nothing if the thread is being replaced, or is too slow. */
  query<Q extends QueryName>(name: Q): Promise<QueryResults[Q] | undefined> {
    const worker = this.#worker;
    if (!worker) return Promise.resolve(undefined);
    const id = ++this.#lastQuery;
    return new Promise((resolve) => {
      const settle = (result: unknown): void => {
        clearTimeout(timer);
        this.#queries.delete(id);
        resolve(result as QueryResults[Q] | undefined);
      };
      const timer = setTimeout(settle, QUERY_TIMEOUT);
      this.#queries.set(id, settle);
      worker.postMessage({ type: 'query', id, name } satisfies Query);
    });
  }

  async stop(graceMs: number): Promise<void> {
    this.#stopping = true;
    clearTimeout(this.#restart);
    const worker = this.#worker;
    // A thread that is stuck cannot keep its own time.
    const timer = setTimeout(() => void worker?.terminate(), graceMs + RESTART_PAUSE);
    await this.send({ type: 'close', graceMs });
    clearTimeout(timer);
    await worker?.terminate();
  }

  #start(): void {
    const startedAt = performance.now();
    const detector = new BlockedThreadDetector((filterId, certain) => {
      this.supervisor.onBlocked(filterId, certain);
      // A turn later, so that a suspension is in the table before the next thread starts.
      setImmediate(() => void worker.terminate());
    });
    const worker = this.supervisor.start(detector.memory);
    worker.on('message', (report) => {
      if (report.type === 'done') this.#waiting.shift()?.();
      else if (report.type === 'result') this.#queries.get(report.id)?.(report.result);
      else this.supervisor.onReport(report);
    });
    worker.on('error', (error) => this.log.error({ err: error }, 'a proxy thread crashed'));
    worker.on('exit', () => detector.stop());
    worker.on('exit', () => this.#onExit(performance.now() - startedAt));
    this.#worker = worker;
    const orphans = this.#orphans.splice(0);
    void Promise.all(this.supervisor.catchUp().map((command) => this.send(command))).then(() => release(orphans));
  }

  #onExit(lifetime: number): void {
    this.#worker = undefined;
    this.#orphans.push(...this.#waiting.splice(0));
    if (this.#stopping) {
      release(this.#orphans.splice(0));
      return;
    }
    this.restarts++;
    this.log.warn('replacing a proxy thread');
    this.#restart = setTimeout(() => this.#start(), lifetime < RESTART_PAUSE ? RESTART_PAUSE : 0);
  }
}

function release(waiting: (() => void)[]): void {
  for (const resolve of waiting) resolve();
}
