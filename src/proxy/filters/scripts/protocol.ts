// What a proxy thread and its sandbox threads tell each other. In a request's text, one character is one byte.
import type { Script, ScriptSettings } from '../../../table/script.ts';

/** A script with all that it can load and read. Any change to these makes a new program. */
export interface Program {
  /** The Script's `namespace/name`. */
  key: string;
  namespace: string;
  name: string;
  version: number;
  source: string;
  modules: [name: string, code: Script['code']][];
  settings: ScriptSettings;
}

export type Field = [name: string, value: string];

/** A request, as a script gets it. */
export interface ScriptRequest {
  method: string;
  scheme: string;
  version: string;
  authority: string;
  hostname: string;
  port: number;
  clientAddress: string;
  /** As the client sent it. */
  originalPath: string;
  path: string;
  query: string;
  fields: Field[];
}

/** Each replaces all values of its name. */
export type FieldEdits = Map<string, string[]>;

export type LogLine = [level: 'warn' | 'info' | 'debug', text: string];

/** What a script did, checked so that it can go on the wire. Only what it touched is present. */
export interface ScriptResult {
  /** If set, nothing else counts but the logs. */
  error?: string;
  logs?: LogLine[];
  authority?: string;
  path?: string;
  query?: string;
  requestFields?: FieldEdits;
  responseFields?: FieldEdits;
  reply?: { status: number; body: string | undefined };
}

/** Calls of one program, which is sent along only after the sandbox has said that it lacks it. */
export interface Batch {
  key: string;
  version: number;
  program: Program | undefined;
  calls: ScriptRequest[];
}

/** The results of the first calls, as many as fitted in a turn. None means that the program is wanted. */
export type BatchResult = ScriptResult[];

/** The slots of the shared array in which a sandbox shows what it is doing, even while it is stuck. */
export const PROGRESS = {
  /** Rises at each start of a call or a load. */
  step: 0,
  /** The running call's place in its batch, or a `PHASE`. */
  call: 1,
  /** The kernel's number for the thread, or zero. */
  threadId: 2,
} as const;

export const PHASE = { waiting: -1, loading: -2 } as const;
