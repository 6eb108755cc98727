// Limits on plugin code that runs on the main thread, which cannot be replaced as a proxy thread can.
import { type Context, createContext, Script } from 'node:vm';

const BLOCKING_LIMIT = 3_000;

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

/** Interrupts a call that does not return. The timeout of `vm` is the only means that Node has for that. */
export class Guard {
  readonly #script = new Script('call()');
  #context: Context | undefined;

  run<T>(call: () => T): T {
    this.#context ??= createContext();
    this.#context.call = call;
    try {
      return this.#script.runInContext(this.#context, { timeout: BLOCKING_LIMIT });
    } catch (error) {
      const timedOut = Object(error).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT';
      throw timedOut ? new Error(`it blocked the main thread for ${BLOCKING_LIMIT} ms`) : error;
    } finally {
      this.#context.call = undefined;
    }
  }
}
