// What a Gateway's parameters set for all its listeners, and the names that they may use.
import { isAlias } from '../base/http/header-names.ts';
import type { TlsSettings } from './listener-tls-settings.ts';

/** An absent field leaves the proxy's own setting in force. */
export interface ListenerSettings {
  clients?: Partial<ClientSettings>;
  tls?: TlsSettings;
  accessLog?: AccessLogSettings;
}

/** Who stands in front of a Gateway. */
export interface ClientSettings {
  /** The networks whose `X-Forwarded-For` is trusted. */
  trustedProxies: readonly string[];
  /** Whether their `X-Forwarded-Host` is trusted too. */
  trustForwardedHost?: boolean;
  /** The networks whose connections must begin with a PROXY protocol header. */
  proxyProtocol: readonly string[];
  /** Whether such a header with the destination port 443 means that the client used HTTPS. */
  proxiedHttps?: boolean;
}

export interface AccessLogSettings {
  enabled?: boolean;
  fields?: AccessLogField[];
  /** In lower case. */
  requestHeaders?: string[];
  responseHeaders?: string[];
}

/** In the order of a line. */
export const DEFAULT_LOG_FIELDS = [
  'time',
  'request_id',
  'client',
  'protocol',
  'method',
  'host',
  'path',
  'status',
  'duration_ms',
  'bytes_in',
  'bytes_out',
  'gateway',
  'kind',
  'namespace',
  'route',
  'rule',
  'backend',
  'endpoint',
  'grpc_status',
  'trace_id',
  'error',
  'detail',
] as const;

export const LOG_FIELDS = [...DEFAULT_LOG_FIELDS, 'user_agent', 'referrer', 'backend_duration_ms'] as const;

export type AccessLogField = (typeof LOG_FIELDS)[number];

const CREDENTIAL_HEADERS = ['authorization', 'proxy-authorization', 'cookie', 'set-cookie'];

/** Whether a header with this lower-case name may never be logged. */
export function isCredentialHeader(name: string): boolean {
  return CREDENTIAL_HEADERS.some((it) => isAlias(name, it));
}

/** Each field that the Gateway sets replaces the flag, even with an empty list. */
export function clientSettingsOf(settings: ListenerSettings | undefined, flags: ClientSettings): ClientSettings {
  const own = settings?.clients;
  return {
    trustedProxies: own?.trustedProxies ?? flags.trustedProxies,
    trustForwardedHost: own?.trustForwardedHost ?? flags.trustForwardedHost,
    proxyProtocol: own?.proxyProtocol ?? flags.proxyProtocol,
  };
}
