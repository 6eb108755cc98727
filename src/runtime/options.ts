// What the flags of `run`, `serve` and `proxy` set.
import type { LogLevel } from '../base/telemetry/logger.ts';
import type { ServiceType } from '../controller/resources/gateway-parameters.ts';
import type { IngressOptions } from '../controller/resources/ingress.ts';
import type { Limits } from '../proxy/settings/limits.ts';

export const DEFAULT_METRICS_PORT = 9090;
export const DEFAULT_ADMIN_PORT = 1995;

export function isOtlpEndpoint(text: string): boolean {
  return /^https?:\/\/[^?#]+$/.test(text) && URL.canParse(text);
}

export function parseTraceRatio(text: string): number | undefined {
  return text.trim() !== '' && Number(text) >= 0 && Number(text) <= 1 ? Number(text) : undefined;
}

export interface ServingOptions {
  /** Absent for every interface. */
  bind?: string;
  threads: number;
  /** Where the proxy runs. Each overrides what the cluster says. */
  zone?: string;
  node?: string;
  accessLog?: boolean;
  otlpEndpoint?: string;
  traceRatio?: number;
  /** An absent host is that of `bind`. */
  metrics?: { host?: string; port: number };
  trustedProxies?: string[];
  trustForwardedHost?: boolean;
  proxyProtocol?: string[];
  limit?: Partial<Limits>;
  logLevel: LogLevel;
  /** Both in milliseconds. */
  drainDelay: number;
  drainTimeout: number;
}

export interface ProxyOptions extends ServingOptions {
  controller: { host: string; port: number };
  controllerHostname: string;
  credentials: string;
  gateway?: string;
  pluginsDigest?: string;
  scratch: string;
  allowLocalUpstreams?: boolean;
}

export interface RuntimeOptions extends ServingOptions {
  plugins?: string;
  /** An absent host is loopback. */
  admin?: { host?: string; port: number } | 'off';
  confHash?: string;
  /** Absent if no Ingress is served. */
  ingress?: IngressOptions;
}

export interface RunOptions extends RuntimeOptions {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  controllerName: string;
  /** Absent for every namespace. */
  watchNamespaces?: string[];
  /** JSON, which has not been checked yet. */
  gatewayDefaults?: string;
  /** Where the proxies' streams are served. An absent host is that of `bind`. */
  dedicatedProxies?: { host?: string; port: number };
  proxyService: string;
  /** Where other replicas are answered. An absent host is that of `bind`. */
  peers?: { host?: string; port: number };
  peerService: string;
  expose: 'service' | 'host';
  serviceType: ServiceType;
  podSelector: Record<string, string>;
  allowExternalName?: boolean;
  scriptNamespaces?: string[];
  allowLocalUpstreams?: boolean;
  /** An absent host is that of `bind`. */
  webhook?: { host?: string; port: number };
  webhookName: string;
  webhookSecret?: string;
}

export interface ServeOptions extends RuntimeOptions {
  state: string;
  allowExternalName?: boolean;
}
