import type { LogLevel } from '../../base/telemetry/logger.ts';
import type { ClientSettings } from '../../table/listener-settings.ts';
import type { Limits } from './limits.ts';

/** What the operator has set for the whole proxy. It is plain data, since each thread gets a copy. */
export interface ProxySettings extends ClientSettings {
  /** The IP address that listeners open on. */
  bind: string;
  limits: Readonly<Limits>;
  /** Whether requests are logged. A Gateway's own settings go over this, and over those for clients. */
  accessLog?: boolean;
  /** Whether endpoints and filters' outbound calls may be loopback or link-local addresses. */
  allowLocal: boolean;
  reserved: ReservedSocket | undefined;
  /** The share of new traces to sample, if spans are exported. */
  traceRatio: number;
  logLevel: LogLevel;
}

/** A socket of this process that no route may lead to: the admin port. The address is as the kernel reports it. */
export interface ReservedSocket {
  address: string;
  port: number;
}
