import type { Logger } from '../base/telemetry/logger.ts';
import {
  PROXY_CREDENTIALS_FOLDER,
  PROXY_METRICS_PORT,
  PROXY_SCRATCH_FOLDER,
} from '../controller/resources/dedicated-proxy.ts';
import { isTimeLimit } from '../proxy/settings/limits.ts';
import type { RunOptions } from './options.ts';
import type { TracingSettings } from './tracing-settings.ts';

interface Install {
  /** The name in the stream's certificate. */
  hostname: string;
  pluginsDigest: string | undefined;
  tracing: TracingSettings;
}

/**
 * The flags that make `headgate proxy` behave as the embedded proxy does, apart from `--controller` and `--threads`.
 * Every replica must reach the same. Tenants can read them, so they hold no secret.
 */
export function proxyArguments(options: RunOptions, install: Install, log: Logger): string[] {
  const limits = Object.entries(options.limit ?? {})
    // It was chosen for the controller's Pod. A proxy derives its own from its container's limit.
    .filter(([name]) => name !== 'memoryBytes')
    .map(([name, value]) => `--limit=${name}=${value}${isTimeLimit(name) ? 'ms' : ''}`);
  const endpoint = publicEndpoint(install.tracing.url, log);
  const flags: Record<string, string | number | boolean | undefined> = {
    'controller-hostname': install.hostname,
    credentials: PROXY_CREDENTIALS_FOLDER,
    scratch: PROXY_SCRATCH_FOLDER,
    metrics: `:${PROXY_METRICS_PORT}`,
    'plugins-digest': install.pluginsDigest,
    'log-level': options.logLevel,
    'drain-delay': `${options.drainDelay}ms`,
    'drain-timeout': `${options.drainTimeout}ms`,
    'access-log': options.accessLog,
    'otlp-endpoint': endpoint,
    'trace-ratio': install.tracing.url && install.tracing.ratio,
    'trusted-proxies': options.trustedProxies?.join(','),
    'trust-forwarded-host': options.trustForwardedHost,
    'proxy-protocol': options.proxyProtocol?.join(','),
    'allow-local-upstreams': options.allowLocalUpstreams,
  };
  const given = Object.entries(flags).flatMap(([name, value]) => {
    if (value === undefined || value === false) return [];
    return value === true ? `--${name}` : `--${name}=${value}`;
  });
  return [...given, ...limits.sort()];
}

/** Some collectors take their key as a password, in the query or in the path, so only a bare address is passed on. */
function publicEndpoint(tracesUrl: string | undefined, log: Logger): string | undefined {
  if (!tracesUrl) return undefined;
  const { href, origin } = new URL(tracesUrl);
  if (href === `${origin}/v1/traces`) return origin;
  log.warn(
    'dedicated proxies do not get the OTLP endpoint, since its user, path or query may hold a secret; ' +
      "give them OTEL_EXPORTER_OTLP_ENDPOINT in the proxy.env of the class's GatewayParameters",
  );
  return undefined;
}
