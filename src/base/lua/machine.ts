import { addFunction, instantiateLua } from './binary.ts';

/** What the allocator keeps for itself at the end of memory. */
const SLACK_BYTES = 16 * 1024;
/** The allocator's header before the free block, and its list pointers at the start of that block. */
const HEADER_BYTES = 16;
const LUA_OK = 0;
/** Lua 5.4 appends `.0` to a float whose text has only these characters. */
const INTEGER_CHARACTERS = '\0-0123456789\0';
/** How far up the stack an error looks for a function with line numbers. */
const MAX_LEVELS = 30;
/** `LUA_MINSTACK`: how many values a host function may push without asking for room. */
const FREE_SLOTS = 20;
/** Up to this length, a loop copies a string sooner than a call into Node does. */
const SHORT_STRING = 32;

/** Code that does not compile, fails as it runs, or does not fit. */
export class LuaError extends Error {}

/**
 * Thrown by a host function, it becomes a Lua error at the nearest line. It does not extend `Error`, because a script
 * could raise it in a loop and stack traces are slow.
 */
export class ScriptError {
  constructor(readonly message: string) {}
}

/** Lua's arguments as text, where nil is empty. The results are pushed in order, and `undefined` as nil. */
export type HostFunction = (first: string, rest: string[]) => (string | undefined)[];

/** A snapshot of the memory that a machine had in use. */
export interface Image {
  readonly statics: Buffer;
  readonly heap: Buffer;
}

/**
 * One Lua state in a memory of fixed size. Restoring an image undoes everything since, however Lua ended, at the cost
 * of one small copy. In every string here, one character is one byte.
 */
export class LuaMachine {
  readonly #lua = instantiateLua();
  readonly #memory = Buffer.from(this.#lua.memory.buffer);
  // Memory holds static data, then the C stack, which is empty between calls, then the heap.
  readonly #staticsEnd = this.#lua.emscripten_stack_get_end();
  readonly #heapStart = this.#lua.emscripten_stack_get_base();
  readonly #lengthOut: number;
  readonly #state: number;

  constructor() {
    // From here on the allocator owns all memory, and what is not in use is one free block at its end.
    this.#lua.free(this.#allocate(this.#memory.length - this.#heapStart - SLACK_BYTES));
    this.#lengthOut = this.#allocate(4);
    this.#state = this.#lua.luaL_newstate();
    // With that set emptied, `"a" .. 7200 / 2` is `a3600`, as in LuaJIT. No metamethod reaches this conversion.
    this.#memory.writeUInt8(0, this.#memory.lastIndexOf(INTEGER_CHARACTERS, this.#staticsEnd, 'latin1') + 1);
  }

  openLibraries(): void {
    this.#lua.luaL_openlibs(this.#state);
  }

  /** Pushes `code` as a function. Only our own code may be bytecode, since crafted bytecode can break out of Lua. */
  load(name: string, code: string, form: 'text' | 'bytecode' = 'text'): void {
    const label = `=${name}\0`;
    const at = this.#store(`${form === 'text' ? 't' : 'b'}\0${label}${code}`);
    const status = this.#lua.luaL_loadbufferx(this.#state, at + 2 + label.length, code.length, at + 2, at);
    this.#lua.free(at);
    this.#check(status);
  }

  /** If `callback` throws anything but a `ScriptError`, Lua stops at once, and `pcall` cannot catch it. */
  pushFunction(callback: HostFunction): void {
    const pointer = addFunction(this.#lua, (state) => this.#callHost(state, callback));
    this.#lua.lua_pushcclosure(this.#state, pointer, 0);
  }

  /** Pushes the null pointer, which is OpenResty's `ngx.null`. */
  pushNull(): void {
    this.#lua.lua_pushlightuserdata(this.#state, 0);
  }

  pushString(text: string): void {
    this.#push(this.#state, text);
  }

  /** Pushes the value at `index` again. */
  pushCopy(index: number): void {
    this.#lua.lua_pushvalue(this.#state, index);
  }

  /**
   * Calls the function that lies below `args` values, and leaves `results` values in their place. `handler` is the
   * index of a function that turns an error into its message.
   */
  call(args: number, results: number, handler = 0): void {
    this.#check(this.#lua.lua_pcallk(this.#state, args, results, handler, 0, 0));
  }

  topString(): string {
    return this.#read(this.#state, -1);
  }

  capture(): Image {
    const { length } = this.#memory;
    const heapEnd = this.#allocate(length / 2);
    this.#lua.free(heapEnd);
    // This fails if the block was not the last one, so that memory in use follows it.
    this.#lua.free(this.#allocate(length - heapEnd - 2 * SLACK_BYTES));
    return {
      statics: Buffer.from(this.#memory.subarray(0, this.#staticsEnd)),
      heap: Buffer.from(this.#memory.subarray(this.#heapStart, heapEnd + HEADER_BYTES)),
    };
  }

  restore({ statics, heap }: Image): void {
    this.#memory.set(statics, 0);
    this.#memory.set(heap, this.#heapStart);
    this.#lua.stackRestore(this.#heapStart);
  }

  #callHost(state: number, callback: HostFunction): number {
    const count = this.#lua.lua_gettop(state);
    const first = count > 0 ? this.#read(state, 1) : '';
    const rest: string[] = [];
    for (let index = 2; index <= count; index++) rest.push(this.#read(state, index));
    try {
      const results = callback(first, rest);
      if (results.length > FREE_SLOTS && !this.#lua.lua_checkstack(state, results.length)) {
        throw new ScriptError('not enough memory');
      }
      for (const result of results) {
        if (result === undefined) this.#lua.lua_pushnil(state);
        else this.#push(state, result);
      }
      return results.length;
    } catch (thrown) {
      if (!(thrown instanceof ScriptError)) throw thrown;
      this.#push(state, this.#position(state) + thrown.message);
      return this.#lua.lua_error(state);
    }
  }

  /** Such as `main:3: `, from the nearest function that has line numbers. */
  #position(state: number): string {
    let position = '';
    for (let level = 1; level <= MAX_LEVELS && position === ''; level++) {
      this.#lua.luaL_where(state, level);
      position = this.#read(state, -1);
      this.#lua.lua_settop(state, -2);
    }
    return position;
  }

  #check(status: number): void {
    if (status !== LUA_OK) throw new LuaError(this.topString());
  }

  #push(state: number, text: string): void {
    const at = this.#store(text);
    this.#lua.lua_pushlstring(state, at, text.length);
    this.#lua.free(at);
  }

  #read(state: number, index: number): string {
    const at = this.#lua.lua_tolstring(state, index, this.#lengthOut);
    return at === 0 ? '' : this.#memory.toString('latin1', at, at + this.#memory.readUInt32LE(this.#lengthOut));
  }

  #store(text: string): number {
    const at = this.#allocate(text.length);
    if (text.length > SHORT_STRING) this.#memory.write(text, at, 'latin1');
    else for (let i = 0; i < text.length; i++) this.#memory[at + i] = text.charCodeAt(i);
    return at;
  }

  #allocate(bytes: number): number {
    const at = this.#lua.malloc(bytes);
    if (at === 0) throw new LuaError('not enough memory');
    return at;
  }
}

/** Text as Lua sees it: one character for each byte of its UTF-8. */
export function toBytes(text: string): string {
  return Buffer.from(text).toString('latin1');
}

export function fromBytes(bytes: string): string {
  return Buffer.from(bytes, 'latin1').toString();
}
