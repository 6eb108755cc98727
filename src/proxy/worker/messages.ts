// Messages between the main thread and a proxy thread.
import type { Span } from '../../base/telemetry/span.ts';
import type { TableChanges } from '../../table/table.ts';
import type { PortRole, SocketState } from '../listeners/ports.ts';
import type { MemoryShare } from '../network/network.ts';
import type { TicketSecrets } from '../network/ticket-keys.ts';
import type { Counters } from '../observation/counters.ts';
import type { RuleErrors } from '../observation/recent-errors.ts';
import type { ProxySettings } from '../settings/settings.ts';

export interface ThreadData {
  settings: ProxySettings;
  /** Its place among the threads, which a replacement takes over. */
  index: number;
  role: PortRole;
  memory: MemoryShare;
  /** The memory of a `Backlog`, for each output that is on. */
  backlogs: Record<'log' | 'lines' | 'spans', SharedArrayBuffer | undefined>;
  /** Where the thread shows which Filter it is running. */
  runningFilter: SharedArrayBuffer;
}

/** From the main thread. Each is answered with `done`, in order. */
export type Command =
  | { type: 'apply'; changes: TableChanges }
  | { type: 'share'; ownedPorts: string[] }
  | { type: 'tickets'; secrets: TicketSecrets }
  | { type: 'compact' }
  | { type: 'drain' }
  | { type: 'close'; graceMs: number };

/** What the main thread can ask of a proxy thread, with the type of each result. */
export interface QueryResults {
  /** Shows that the thread's event loop still turns. */
  ping: true;
  /** The endpoints that the thread has ejected. */
  ejections: [upstream: string, address: string][];
  errors: RuleErrors[];
}

export type QueryName = keyof QueryResults;

/** From the main thread too, but answered at once, ahead of any commands that wait. */
export interface Query {
  type: 'query';
  id: number;
  name: QueryName;
}

/** To the main thread. */
export type ThreadReport =
  | { type: 'done' }
  | { type: 'result'; id: number; result: unknown }
  | { type: 'socket'; key: string; socket: SocketState }
  | { type: 'counters'; counters: Counters }
  | { type: 'spans'; spans: Span[] }
  | { type: 'log'; line: string }
  | { type: 'access'; lines: string };
