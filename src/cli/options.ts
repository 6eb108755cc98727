// The flags that `run`, `serve` and `proxy` share.
import { isIP } from 'node:net';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { CidrSet } from '../base/addresses/cidr-set.ts';
import { LOG_LEVELS } from '../base/telemetry/logger.ts';
import {
  DEFAULT_ADMIN_PORT,
  DEFAULT_METRICS_PORT,
  isOtlpEndpoint,
  parseTraceRatio,
  type RuntimeOptions,
} from '../runtime/options.ts';
import { addIngressOptions, requireClassAndGateway } from './ingress-options.ts';
import { parseDurationFlag, parseLimit } from './limit-option.ts';

const MAX_THREADS = 256;

interface Defaults {
  bind?: string;
  drainDelay: string;
}

/** For the commands that have a control plane. */
export function addRuntimeOptions(command: Command, defaults: Defaults): Command {
  return addIngressOptions(addServingOptions(command, defaults))
    .hook('preAction', requireClassAndGateway)
    .option('--plugins <dir>', 'folder of plugin packages, in addition to the bundled ones')
    .option(
      '--admin <address:port>',
      `where to serve the admin API, or "off" (default: 127.0.0.1:${DEFAULT_ADMIN_PORT})`,
      (text) => (text === 'off' ? text : parseAddressAndPort(text)),
    )
    .option('--conf-hash <label>', "a label for this configuration, reported by the admin API's /status");
}

export function addServingOptions(command: Command, defaults: Defaults): Command {
  const bindHelp = `IP address that listeners open on${defaults.bind ? '' : ' (default: every interface)'}`;
  return command
    .option('--bind <address>', bindHelp, parseAddress, defaults.bind)
    .option('--threads <n>', 'proxy threads; more than one needs Node 22.12', parseThreads, 1)
    .option(
      '--zone <name>',
      "prefer the endpoints that are meant for this zone (default: in a cluster, the Pod's)",
      parsePlace,
    )
    .option(
      '--node <name>',
      "prefer the endpoints that are meant for this node (default: in a cluster, the Pod's)",
      parsePlace,
    )
    .option('--access-log', 'write a JSON line for each request to standard output')
    .option(
      '--otlp-endpoint <url>',
      'export spans by OTLP over HTTP, such as to http://collector:4318 (env: OTEL_EXPORTER_OTLP_ENDPOINT)',
      parseEndpoint,
    )
    .option(
      '--trace-ratio <share>',
      'share of new traces to sample, from 0 to 1 (default: 1, env: OTEL_TRACES_SAMPLER_ARG)',
      parseRatio,
    )
    .option(
      '--metrics <address:port>',
      `where to serve /metrics, /healthz and /readyz (default: port ${DEFAULT_METRICS_PORT} of the --bind address)`,
      parseAddressAndPort,
    )
    .option('--trusted-proxies <networks>', 'trust X-Forwarded-For from these networks', parseRanges)
    .option('--trust-forwarded-host', 'also keep the X-Forwarded-Host of the trusted proxies')
    .hook('preAction', requireTrustedProxies)
    .option('--proxy-protocol <networks>', 'require a PROXY protocol header from these networks', parseRanges)
    .option('--limit <name=value>', "change one of the proxy's limits, such as headBytes=256Ki; repeatable", parseLimit)
    .addOption(new Option('--log-level <level>', 'least severe level to log').choices(LOG_LEVELS).default('info'))
    .addOption(duration('--drain-delay', 'on SIGTERM, how long to keep accepting while unready', defaults.drainDelay))
    .addOption(duration('--drain-timeout', 'after the drain delay, how long to wait for open requests', '20s'));
}

function requireTrustedProxies(command: Command): void {
  const { trustForwardedHost, trustedProxies } = command.opts<RuntimeOptions>();
  if (trustForwardedHost && !trustedProxies) {
    command.error('error: --trust-forwarded-host has no effect alone; list the proxies in --trusted-proxies');
  }
}

function duration(flag: string, help: string, fallback: string): Option {
  return new Option(`${flag} <duration>`, help)
    .argParser(parseDurationFlag)
    .default(parseDurationFlag(fallback), fallback);
}

function parseRanges(text: string, earlier: string[] = []): string[] {
  const ranges = text.split(',').map((range) => range.trim());
  try {
    new CidrSet(ranges);
  } catch (error) {
    throw new InvalidArgumentError(`${(error as Error).message}. Give a list such as 10.0.0.0/8,2001:db8::/32.`);
  }
  return [...earlier, ...ranges];
}

/** Empty turns tracing off, whatever the environment says. */
function parseEndpoint(text: string): string {
  if (text === '' || isOtlpEndpoint(text)) return text;
  throw new InvalidArgumentError('Give an http or https URL with no query, such as http://collector:4318.');
}

function parseRatio(text: string): number {
  const ratio = parseTraceRatio(text);
  if (ratio !== undefined) return ratio;
  throw new InvalidArgumentError('Give a number from 0 to 1, such as 0.01.');
}

function parsePlace(text: string): string {
  if (/^[A-Za-z0-9][\w.-]{0,252}$/.test(text)) return text;
  throw new InvalidArgumentError('Give the name as EndpointSlices have it, such as eu-west-1a.');
}

function parseThreads(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_THREADS) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from 1 to ${MAX_THREADS}.`);
}

function parseAddress(text: string): string {
  const address = text === 'localhost' ? '127.0.0.1' : text.replace(/^\[(.*)\]$/, '$1');
  if (isIP(address)) return address;
  throw new InvalidArgumentError('Give an IP address with no port, such as 127.0.0.1, 0.0.0.0 or ::.');
}

export function parseAddressAndPort(text: string): RuntimeOptions['metrics'] {
  const [, host, port] = /^(?:(\[.*\]|[^:]*):)?(\d{1,5})$/.exec(text) ?? [];
  if (!port || Number(port) > 65535) {
    throw new InvalidArgumentError('Give an address and a port, such as 127.0.0.1:9090, [::1]:9090 or :9090.');
  }
  return { host: host ? parseAddress(host) : undefined, port: Number(port) };
}
