import type { LogLevel } from '../../base/telemetry/logger.ts';
import type { Span } from '../../base/telemetry/span.ts';
import type { TableChanges } from '../../table/table.ts';
import type { TrustSettings } from '../clients/trust.ts';
import type { PortRole, SocketState } from '../listeners/ports.ts';
import type { Question } from '../main/questions.ts';
import type { Cell } from '../observation/cell.ts';
import type { Limits } from '../settings/limits.ts';
import type { ReservedSocket } from '../upstreams/reserved-socket.ts';

export interface ProxySettings {
  bind: string;
  reserved?: ReservedSocket;
  allowLocal?: boolean;
  /** The share of new traces to sample, if spans are exported. */
  traceRatio: number;
  logLevel: LogLevel;
  /** For the thread's entry point, which loads plugins from it. */
  catalogue?: unknown;
  limits?: Partial<Limits>;
  trust?: TrustSettings;
}

export interface ThreadData extends ProxySettings {
  role: PortRole;
  /** The memory of a `Backlog`, for each output that is on. */
  backlogs: { lines: SharedArrayBuffer | undefined; spans: SharedArrayBuffer | undefined };
  /** Where the thread shows which Filter it is running. */
  marks?: SharedArrayBuffer;
}

/** From the main thread. Each is answered with `done`, in order. */
export type Command =
  | { type: 'apply'; changes: TableChanges }
  | { type: 'share'; held: string[] }
  | { type: 'drain' }
  | { type: 'close'; graceMs: number };

/** From the main thread too, but answered at once, ahead of any commands that wait. */
export interface Ask {
  type: 'ask';
  id: number;
  question: Question;
}

/** To the main thread. */
export type Report =
  | { type: 'done' }
  | { type: 'answer'; id: number; answer: unknown }
  | { type: 'socket'; key: string; socket: SocketState }
  | { type: 'cell'; cell: Cell }
  | { type: 'spans'; spans: Span[] }
  | { type: 'access'; lines: string };
