import { fromBytes, type Image, LuaError, LuaMachine, toBytes } from './machine.ts';

const MAX_MESSAGE_LENGTH = 300;

export interface LuaProblem {
  /** Absent if the fault is on no one line, as when the code does not fit in memory. */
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
    loaded.machine.restore(loaded.blank);
    try {
      loaded.machine.load('', toBytes(source));
      return undefined;
    } catch (error) {
      if (error instanceof LuaError) return describe(error.message);
      // The parser recurses, and can use up the thread's own stack before it reaches its limit.
      if (error instanceof RangeError) return { line: undefined, message: 'the code is nested too deeply' };
      throw error;
    }
  };
}

function describe(error: string): LuaProblem {
  const text = fromBytes(error.slice(0, MAX_MESSAGE_LENGTH)).replace(/\p{Cc}+/gu, ' ');
  const [, line, cause] = /^:(\d+): (.*)/s.exec(text) ?? [];
  return line ? { line: Number(line), message: `line ${line}: ${cause}` } : { line: undefined, message: text };
}
