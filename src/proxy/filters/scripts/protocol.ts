// Messages between a proxy thread and its sandbox threads. Request text is latin1: one character for each byte.
import type { Script, ScriptSettings } from '../../../table/script.ts';

/** A script with its modules and settings. A change to any of them makes a new program. */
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

/**
 * A set of a request's parts, as bits: one for each `FIELD`, and the rest for headers, by the length of their name.
 * Copying a whole request to a sandbox costs more than a short script does, and most scripts read little of it.
 */
export type Parts = number;

/** The parts that were sent: the fields in order, then the lower-case name and the value of each header but `Host`. */
export type ScriptRequest = [parts: Parts, ...texts: string[]];

/** The number of each field's bit. */
export const FIELD = {
  method: 0,
  /** `1`, or empty. */
  hasBody: 1,
  clientAddress: 2,
  hostname: 3,
  scheme: 4,
  version: 5,
  port: 6,
  /** The other end of the connection, which may be a trusted proxy. */
  peerAddress: 7,
  localAddress: 8,
  /** The SNI name, or empty. */
  serverName: 9,
  /** In whole milliseconds since the epoch. */
  startedAt: 10,
  /** Empty until a script has read `ngx.var.request_id`. */
  id: 11,
  authority: 12,
  /** As the client sent it. */
  originalPath: 13,
  path: 14,
  query: 15,
} as const;

export type Field = (typeof FIELD)[keyof typeof FIELD];

export const FIELDS: readonly Field[] = Object.values(FIELD);
/** As many as V8 keeps in a small integer. */
const PART_COUNT = 30;
export const ALL_PARTS: Parts = (1 << PART_COUNT) - 1;
export const ALL_HEADERS: Parts = ALL_PARTS - ((1 << FIELDS.length) - 1);

/** A header's aliases are as long as its name, so they are in the same part. */
export function headerPart(name: string): Parts {
  return 1 << (FIELDS.length + (name.length % (PART_COUNT - FIELDS.length)));
}

/** By lower-case name. Each replaces all values of its name. */
export type HeaderChanges = Map<string, { spelling: string; values: string[] }>;

export type LogLine = [level: 'warn' | 'info' | 'debug', text: string];

/** A script's effects, already validated. Only what it changed is present. */
export interface ScriptResult {
  /** What the script read or tried to. It is left out if the request had been cut down, and had all of that. */
  partsRead?: Parts;
  /** Set if the run was abandoned, because the script needs a part that was not sent. It then has no effects. */
  incomplete?: true;
  /** If set, `logs` is its only effect. */
  error?: string;
  logs?: LogLine[];
  authority?: string;
  path?: string;
  query?: string;
  requestHeaders?: HeaderChanges;
  responseHeaders?: HeaderChanges;
  /** The names that it looked up, if the client could use an alias or a trailer in their place. */
  headersRead?: Set<string>;
  requestId?: string;
  reply?: { status: number; body: string | undefined };
}

/** Requests for one program. The program itself is sent only after the sandbox has reported that it lacks it. */
export interface Batch {
  key: string;
  version: number;
  program: Program | undefined;
  requests: ScriptRequest[];
}

/** The results of as many requests as fitted in the time slice. Empty means that the sandbox needs the program. */
export type BatchResult = ScriptResult[];

/** Indexes into the shared array where a sandbox records its progress, readable even while it is stuck. */
export const PROGRESS = {
  /** Incremented at the start of each run or load. */
  step: 0,
  /** The running request's index in its batch, or a `PHASE`. */
  call: 1,
  /** The kernel's thread ID, or zero. */
  threadId: 2,
} as const;

export const PHASE = { waiting: -1, loading: -2 } as const;
