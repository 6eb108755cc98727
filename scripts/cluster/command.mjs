import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';

/** Runs `[program, ...args]` and returns its standard output. A failure's message holds all that it printed. */
export function run([program, ...args], { input = '', ...options } = {}) {
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { maxBuffer: 2 ** 28, ...options }, (error, stdout) => {
      if (!error) return resolve(stdout);
      error.message += stdout;
      reject(error);
    });
    // A program may end without reading its input. Its exit code tells whether that was a failure.
    child.stdin.on('error', () => {}).end(input);
  });
}

/** Repeats `attempt` until it stops throwing, and returns its result. */
export async function eventually(what, attempt, timeoutMs = 120_000) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    try {
      return await attempt();
    } catch (cause) {
      if (Date.now() > deadline) throw new Error(`Gave up waiting for ${what}: ${cause.message}`, { cause });
      await sleep(250);
    }
  }
}
