import type { Logger } from '../base/telemetry/logger.ts';
import type { Trust } from './clients/trust.ts';
import type { Exchange } from './exchange/exchange.ts';
import type { Instances } from './filters/plugins/instances.ts';
import type { Scripts } from './filters/scripts/scripts.ts';
import type { ProtocolError } from './http/message/protocol-error.ts';
import type { Connection } from './listeners/connection.ts';
import type { Watchdog } from './network/watchdog.ts';
import type { Meters } from './observation/meters.ts';
import type { Limits } from './settings/limits.ts';
import type { ReservedSocket } from './upstreams/reserved-socket.ts';

export interface ExchangeObserver {
  /** Runs before any filter. */
  started?(exchange: Exchange): void;
  /** Runs once for every exchange, however it ended. `duration` is in milliseconds. */
  finished(exchange: Exchange, duration: number): void;
  /** Hears of what could not be read as a request, and so became no exchange. */
  refused?(connection: Connection, error: ProtocolError): void;
}

/** What all parts of one proxy thread share. */
export interface ProxyContext {
  readonly limits: Readonly<Limits>;
  readonly watchdog: Watchdog;
  readonly log: Logger;
  readonly trust: Trust;
  readonly reserved: ReservedSocket | undefined;
  /** Whether a filter's own calls may go to loopback and link-local addresses. */
  readonly allowLocal: boolean;
  readonly plugins: Instances;
  readonly scripts: Scripts;
  readonly meters: Meters;
  readonly observers: readonly ExchangeObserver[];
  /** Every HTTP/1.1 and TCP connection to a backend reads into this, and must be done with it before it returns. */
  readonly readBuffer: Buffer;
  /** The same for clients' connections. */
  readonly clientBuffer: Buffer;
}
