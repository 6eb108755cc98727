import type { TableChanges } from '../../table/table.ts';
import type { LogLevel } from '../../telemetry/logger.ts';
import type { Limits } from '../limits.ts';
import type { PortRole, SocketState } from '../listeners/ports.ts';

export interface ProxySettings {
  bind: string;
  accessLog: boolean;
  logLevel: LogLevel;
  limits?: Partial<Limits>;
}

export interface ThreadData extends ProxySettings {
  role: PortRole;
}

/** From the main thread. Each is answered with `done`, in order. */
export type Command =
  | { type: 'apply'; changes: TableChanges }
  | { type: 'share'; held: string[] }
  | { type: 'drain' }
  | { type: 'close'; graceMs: number };

/** To the main thread. */
export type Report =
  { type: 'done' } | { type: 'socket'; key: string; socket: SocketState } | { type: 'access'; lines: string };
