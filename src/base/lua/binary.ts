// Loads wasmoon's build of Lua 5.4 without wasmoon's JavaScript, which would give Lua a file system, child processes
// and up to 2 GiB of memory. Every import but those below throws, so the sandbox does not depend on Lua's libraries.
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

/** The part of Lua's C API, and of Emscripten's runtime, that we call. Pointers are offsets into `memory`. */
export interface LuaExports {
  memory: { buffer: ArrayBuffer };
  __indirect_function_table: {
    get(index: number): (a: number, b: number) => void;
    grow(by: number, value: unknown): number;
  };
  __wasm_call_ctors(): void;
  emscripten_stack_init(): void;
  emscripten_stack_get_base(): number;
  emscripten_stack_get_end(): number;
  stackSave(): number;
  stackRestore(pointer: number): void;
  setThrew(threw: number, value: number): void;
  malloc(bytes: number): number;
  free(pointer: number): void;
  luaL_newstate(): number;
  luaL_openlibs(state: number): void;
  luaL_loadbufferx(state: number, code: number, length: number, name: number, mode: number): number;
  lua_pcallk(state: number, args: number, results: number, handler: number, context: 0, continuation: 0): number;
  lua_checkstack(state: number, slots: number): number;
  lua_error(state: number): number;
  lua_gettop(state: number): number;
  lua_pushlightuserdata(state: number, pointer: number): void;
  lua_pushnil(state: number): void;
  luaL_where(state: number, level: number): void;
  lua_pushcclosure(state: number, index: number, upvalues: number): void;
  lua_pushlstring(state: number, text: number, length: number): number;
  lua_pushvalue(state: number, index: number): void;
  lua_settop(state: number, index: number): void;
  lua_tolstring(state: number, index: number, lengthOut: number): number;
}

const LONG_JUMP = Symbol('longjmp');

/** A module that exports the `(i32) -> i32` function that it imports as `e.f`, as a table holds no JS function. */
const WRAPPER = '0061736d01000000' + '01060160017f017f' + '020701016501660000' + '07050101660000';

export function instantiateLua(): LuaExports {
  const module = new WebAssembly.Module(readFileSync(locateBinary()));
  const stubs = WebAssembly.Module.imports(module).map(({ name }) => [
    name,
    () => {
      throw new Error(`Lua called ${name}, which the sandbox does not have`);
    },
  ]);
  // Reading the table is a call into V8's runtime, and every `pcall` would make one.
  const functions = new Map<number, (a: number, b: number) => void>();
  const imports = {
    ...Object.fromEntries(stubs),
    // Memory stays at its first 16 MiB, which is the cap.
    emscripten_resize_heap: () => 0,
    emscripten_date_now: Date.now,
    // Any error number leaves the environment empty.
    environ_sizes_get: () => 1,
    // Emscripten's setjmp and longjmp, which Lua uses for errors.
    _emscripten_throw_longjmp() {
      throw LONG_JUMP;
    },
    invoke_vii(index: number, a: number, b: number) {
      const stack = lua.stackSave();
      try {
        functionAt(index)(a, b);
      } catch (thrown) {
        if (thrown !== LONG_JUMP) throw thrown;
        lua.stackRestore(stack);
        lua.setThrew(1, 0);
      }
    },
  };
  function functionAt(index: number): (a: number, b: number) => void {
    const found = functions.get(index) ?? lua.__indirect_function_table.get(index);
    functions.set(index, found);
    return found;
  }
  const lua = new WebAssembly.Instance(module, { env: imports, wasi_snapshot_preview1: imports }).exports as LuaExports;
  lua.emscripten_stack_init();
  lua.__wasm_call_ctors();
  return lua;
}

/** Returns the pointer by which C calls `callback`. */
export function addFunction(lua: LuaExports, callback: (state: number) => number): number {
  const wrapper = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(WRAPPER, 'hex')), { e: { f: callback } });
  return lua.__indirect_function_table.grow(1, (wrapper.exports as { f: unknown }).f);
}

/** The build copies it beside the bundle. The sources find it in its package. */
function locateBinary(): URL | string {
  const shipped = new URL('./lua.wasm', import.meta.url);
  return existsSync(shipped) ? shipped : createRequire(import.meta.url).resolve('wasmoon/dist/glue.wasm');
}
