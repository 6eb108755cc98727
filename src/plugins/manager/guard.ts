// Time limits for plugin code on the main thread, which, unlike a proxy thread, cannot be restarted.
import { type Context, createContext, Script } from 'node:vm';

const MAX_BLOCKING_MS = 3_000;

export function messageOf(error: unknown): string {
  return (error instanceof Error ? error.message : String(error)).split('\n')[0] ?? '';
}

/** Rejects if `pending` has not settled after `limit` milliseconds. */
export async function within<T>(limit: number, pending: T | Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_resolve, reject) => {
    timer = setTimeout(() => reject(new Error(`it did not finish within ${limit} ms`)), limit);
  });
  try {
    return await Promise.race([pending, late]);
  } finally {
    clearTimeout(timer);
  }
}

/** Interrupts a synchronous call that does not return. The `vm` timeout is Node's only way to do that. */
export class Guard {
  readonly #script = new Script('call()');
  #context: Context | undefined;

  run<T>(call: () => T): T {
    this.#context ??= createContext();
    this.#context.call = call;
    try {
      return this.#script.runInContext(this.#context, { timeout: MAX_BLOCKING_MS });
    } catch (error) {
      const timedOut = Object(error).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT';
      throw timedOut ? new Error(`it blocked the main thread for ${MAX_BLOCKING_MS} ms`) : error;
    } finally {
      this.#context.call = undefined;
    }
  }
}
