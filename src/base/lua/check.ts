import { Script } from 'node:vm';
import { fromBytes, type Image, LuaError, LuaMachine, toBytes } from './machine.ts';
import { cpuTimeOf, ownThreadId } from './thread-clock.ts';

const MAX_MESSAGE_LENGTH = 300;
/** In milliseconds of CPU time. The compiler is quadratic in places, such as a long chain of `or`. */
const MAX_COMPILE_TIME = 1000;
/** Code this short cannot approach that limit, so it skips the watchdog thread that enforces it. */
const MAX_UNTIMED_LENGTH = 8 * 1024;

export interface LuaProblem {
  /** Absent if the error has no line, as when the code does not fit in memory. */
  line: number | undefined;
  /** Such as `line 3: 'end' expected near <eof>`. */
  message: string;
}

/** Says why `source` does not compile, if it does not. Nothing is run. */
export type CheckLua = (source: string) => LuaProblem | undefined;

/** Lua is loaded at the first check, so making one costs nothing. Keep it, as later checks are cheap. */
export function createLuaCheck(): CheckLua {
  let loaded: { machine: LuaMachine; blank: Image } | undefined;
  return (source) => {
    if (!loaded) {
      const machine = new LuaMachine();
      loaded = { machine, blank: machine.capture() };
    }
    const { machine, blank } = loaded;
    const compile = (): void => {
      machine.restore(blank);
      machine.load('', toBytes(source));
    };
    try {
      if (source.length <= MAX_UNTIMED_LENGTH) compile();
      else if (!finishesInTime(compile)) return { line: undefined, message: 'the code takes too long to compile' };
      return undefined;
    } catch (error) {
      if (error instanceof LuaError) return describe(error.message);
      // The parser recurses, and can use up the thread's own stack before it reaches its limit.
      if (error instanceof RangeError) return { line: undefined, message: 'the code is nested too deeply' };
      throw error;
    }
  };
}

/**
 * `vm` can interrupt WebAssembly, but only by wall-clock time. Work that timed out while waiting for a CPU is retried.
 */
function finishesInTime(work: () => void): boolean {
  const threadId = ownThreadId();
  for (let timeout = 1.25 * MAX_COMPILE_TIME; ; timeout *= 2) {
    const before = cpuTimeOf(threadId) ?? 0;
    try {
      new Script('work()').runInNewContext({ work }, { timeout, displayErrors: false });
      return true;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
      if ((cpuTimeOf(threadId) ?? Number.POSITIVE_INFINITY) - before >= MAX_COMPILE_TIME) return false;
    }
  }
}

function describe(error: string): LuaProblem {
  const text = fromBytes(error.slice(0, MAX_MESSAGE_LENGTH)).replace(/\p{Cc}+/gu, ' ');
  const [, line, cause] = /^:(\d+): (.*)/s.exec(text) ?? [];
  return line ? { line: Number(line), message: `line ${line}: ${cause}` } : { line: undefined, message: text };
}
