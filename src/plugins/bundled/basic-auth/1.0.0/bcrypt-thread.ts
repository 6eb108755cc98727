import { once } from 'node:events';
import { Worker } from 'node:worker_threads';

const IDLE_TIMEOUT_MS = 30_000;

/** Runs bcrypt on a worker thread, one comparison at a time. The thread exits when idle. */
export class BcryptThread {
  #worker: Worker | undefined;
  #last: Promise<unknown> = Promise.resolve();
  #idle: NodeJS.Timeout | undefined;

  constructor(private readonly entry: URL) {}

  compare(password: string, hash: string): Promise<boolean> {
    const result = this.#last.then(() => this.#run(password, hash));
    this.#last = result.catch(() => this.#stop());
    return result;
  }

  async #run(password: string, hash: string): Promise<boolean> {
    clearTimeout(this.#idle);
    this.#worker ??= new Worker(this.entry);
    this.#worker.unref();
    this.#worker.postMessage([password, hash]);
    const [matches] = await once(this.#worker, 'message');
    this.#idle = setTimeout(() => this.#stop(), IDLE_TIMEOUT_MS).unref();
    return matches === true;
  }

  #stop(): void {
    void this.#worker?.terminate();
    this.#worker = undefined;
  }
}
