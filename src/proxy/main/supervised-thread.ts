import { Worker } from 'node:worker_threads';
import type { Logger } from '../../base/telemetry/logger.ts';
import type { Ask, Command, Report, ThreadData } from '../worker/messages.ts';
import { BlockWatch, type OnBlocked } from './block-watch.ts';
import type { Answers, Question } from './questions.ts';

/** A thread that ends sooner than this after its start is replaced only after as long again. */
const RESTART_PAUSE = 1_000;
const ANSWER_TIMEOUT = 1_000;

export interface Supervisor {
  /** The commands that bring a new thread up to date. */
  catchUp(): Command[];
  onBlocked: OnBlocked;
  onReport(report: Exclude<Report, { type: 'done' | 'answer' }>): void;
}

/** One proxy thread, replaced whenever it ends unasked or a plugin blocks it. */
export class SupervisedThread {
  restarts = 0;
  #worker: Worker | undefined;
  /** For each command that is not yet done, whom to tell. */
  #waiting: (() => void)[] = [];
  /** Waiting for commands that went to a thread that died. Its successor's catching up stands in for them. */
  #orphans: (() => void)[] = [];
  readonly #asked = new Map<number, (answer: unknown) => void>();
  #lastAsked = 0;
  #restart: NodeJS.Timeout | undefined;
  #stopping = false;

  constructor(
    private readonly entry: URL,
    private readonly data: ThreadData,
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
  ask<Q extends Question>(question: Q): Promise<Answers[Q] | undefined> {
    const worker = this.#worker;
    if (!worker) return Promise.resolve(undefined);
    const id = ++this.#lastAsked;
    return new Promise((resolve) => {
      const settle = (answer: unknown): void => {
        clearTimeout(timer);
        this.#asked.delete(id);
        resolve(answer as Answers[Q] | undefined);
      };
      const timer = setTimeout(settle, ANSWER_TIMEOUT);
      this.#asked.set(id, settle);
      worker.postMessage({ type: 'ask', id, question } satisfies Ask);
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
    const watch = new BlockWatch((mark, certain) => {
      this.supervisor.onBlocked(mark, certain);
      // A turn later, so that a suspension is in the table before the next thread starts.
      setImmediate(() => void worker.terminate());
    });
    const worker = new Worker(this.entry, { workerData: { ...this.data, marks: watch.memory } });
    worker.on('message', (report: Report) => {
      if (report.type === 'done') this.#waiting.shift()?.();
      else if (report.type === 'answer') this.#asked.get(report.id)?.(report.answer);
      else this.supervisor.onReport(report);
    });
    worker.on('error', (error) => this.log.error({ err: error }, 'a proxy thread crashed'));
    worker.on('exit', () => watch.stop());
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
