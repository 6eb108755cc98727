import { readdirSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { type Image, LuaMachine, toBytes } from '../../../../base/lua/machine.ts';
import type { Program, ScriptRequest, ScriptResult } from '../protocol.ts';
import { Invocation } from './invocation.ts';
import { INCOMPLETE, OriginalRequest } from './original-request.ts';
import { Patterns } from './regex.ts';

const API_FOLDER = new URL('./lua/', import.meta.url);
const CACHE_BYTES = 32 * 1024 * 1024;
/** Where the two functions that api.lua returns stay on Lua's stack. */
const PREPARE = 1;
const DESCRIBE_ERROR = 2;
const EXIT = Symbol('exit');

/** The memory image of a compiled program that has not run yet, with the script on top of the stack, or its load error. */
interface LoadedProgram {
  version: number;
  image: Image | string;
}

/**
 * Runs each request from a fresh copy of the program's memory image. No state survives a request, and no other script
 * is in the memory that a script can reach.
 */
export class Interpreter {
  readonly #machine = new LuaMachine();
  readonly #patterns = new Patterns();
  readonly #bytecode: ReadonlyMap<string, string>;
  readonly #blank: Image;
  /** By key, the least recently used first. */
  readonly #cache = new Map<string, LoadedProgram>();
  #cachedBytes = 0;
  #invocation: Invocation | undefined;

  constructor() {
    const machine = this.#machine;
    machine.openLibraries();
    this.#bytecode = compileApi(machine);
    machine.load('api', this.#bytecode.get('api') ?? '', 'bytecode');
    machine.pushFunction((operation, args) => this.#handleHostCall(operation, args));
    machine.pushNull();
    machine.call(2, 2);
    this.#blank = machine.capture();
  }

  find(key: string, version: number): LoadedProgram | undefined {
    const loaded = this.#cache.get(key);
    if (loaded?.version !== version) return undefined;
    this.#cache.delete(key);
    this.#cache.set(key, loaded);
    return loaded;
  }

  /** Work of a fixed size, which must not count against a program's time. */
  warmUpFor({ source, modules }: Program): void {
    const sources = [source, ...modules.map(([, code]) => (code.state === 'valid' ? code.source : ''))];
    if (sources.some((text) => /\bngx\.re\b/.test(text))) this.#patterns.warmUp();
  }

  load(program: Program): void {
    const loaded = { version: program.version, image: this.#compile(program) };
    this.#evict(program.key);
    this.#cachedBytes += sizeOf(loaded);
    for (const key of this.#cache.keys()) {
      if (this.#cachedBytes <= CACHE_BYTES) break;
      this.#evict(key);
    }
    this.#cache.set(program.key, loaded);
  }

  run({ image }: LoadedProgram, request: ScriptRequest): ScriptResult {
    if (typeof image === 'string') return { error: image };
    const original = new OriginalRequest(request);
    const result = this.#invoke(image, new Invocation(original));
    if (original.isWhole || result.incomplete) result.partsRead = original.partsRead;
    return result;
  }

  #invoke(image: Image, invocation: Invocation): ScriptResult {
    this.#invocation = invocation;
    this.#machine.restore(image);
    try {
      this.#machine.call(0, 0, DESCRIBE_ERROR);
    } catch (thrown) {
      if (thrown === INCOMPLETE) return { incomplete: true };
      // Even a WebAssembly trap or a stack overflow is harmless, since the next request starts from an image.
      if (thrown !== EXIT) return invocation.failure(messageOf(thrown));
    }
    return invocation.finish();
  }

  #compile({ name, source, modules, settings }: Program): Image | string {
    const machine = this.#machine;
    const values = Object.fromEntries(settings.map(([key, json]) => [key, JSON.parse(json)]));
    // A module with no source is one that does not compile.
    const sources = Object.fromEntries(modules.map(([id, code]) => [id, code.state === 'valid' && code.source]));
    machine.restore(this.#blank);
    try {
      machine.pushCopy(PREPARE);
      machine.load(name, toBytes(source));
      machine.load('settings', `return ${luaLiteral(values)}, ${luaLiteral(sources)}`);
      machine.call(0, 2);
      machine.call(3, 1);
      return machine.capture();
    } catch (thrown) {
      return `it could not be loaded with its namespace's modules and settings: ${messageOf(thrown)}`;
    }
  }

  #handleHostCall(operation: string, args: string[]): (string | undefined)[] {
    if (operation === 'bytecode') return [this.#bytecode.get(args[0] ?? '')];
    if (operation === 'regex_search') return this.#patterns.search(args);
    if (operation === 'regex_replace') return this.#patterns.replace(args);
    const values = this.#invocation?.perform(operation, args) ?? [];
    if (this.#invocation?.exited) throw EXIT;
    return values;
  }

  #evict(key: string): void {
    const loaded = this.#cache.get(key);
    if (loaded) this.#cachedBytes -= sizeOf(loaded);
    this.#cache.delete(key);
  }
}

/** Each file's bytecode by name. It has no debug information, which would only add to what each request copies. */
function compileApi(machine: LuaMachine): Map<string, string> {
  const empty = machine.capture();
  const bytecode = new Map<string, string>();
  for (const file of readdirSync(API_FOLDER)) {
    machine.load('dump', 'return string.dump(..., true)');
    machine.load(file, readFileSync(new URL(file, API_FOLDER), 'latin1'));
    machine.call(1, 1);
    bytecode.set(basename(file, '.lua'), machine.topString());
    machine.restore(empty);
  }
  return bytecode;
}

function sizeOf({ image }: LoadedProgram): number {
  return typeof image === 'string' ? image.length : image.statics.length + image.heap.length;
}

function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** A JSON value as a Lua expression. */
function luaLiteral(value: unknown): string {
  if (value === null) return 'nil';
  if (typeof value === 'string') return `"${toBytes(value).replace(/["\\\r\n]/g, decimalEscape)}"`;
  // JSON may hold a number that is too large for a double.
  if (typeof value !== 'object') return String(value).replace('Infinity', '1e999');
  // Items without keys would each take up one of a function's 255 registers while the next is built.
  const fields = Array.isArray(value)
    ? value.map((item, index) => `[${index + 1}]=${luaLiteral(item)}`)
    : Object.entries(value).map(([key, member]) => `[${luaLiteral(key)}]=${luaLiteral(member)}`);
  return `{${fields.join(',')}}`;
}

function decimalEscape(character: string): string {
  return `\\${String(character.charCodeAt(0)).padStart(3, '0')}`;
}
