// A reading may come from a tenant's proxy or from another release, so it is rebuilt field by field.
import { type EndpointSummary, MAX_ENDPOINTS_SHOWN } from '../../table/endpoint-summary.ts';
import {
  type GatewayReading,
  MAX_RECENT_ERRORS,
  type ProxyReading,
  type Rate,
  type Reading,
  type RuleError,
  type RuleReading,
} from '../../table/reading.ts';

type Fields = Record<string, unknown>;

const MAX_TEXT_LENGTH = 200;
const MAX_KEY_LENGTH = 512;
/** Beyond any proxy, and low enough that no sum overflows. */
const MAX_RATE = 1e9;

export function printable(text: string): string {
  return text.slice(0, MAX_TEXT_LENGTH).replace(/[^ -~]/g, '?');
}

export function parseReading({ process, gateways, endpoints, truncated }: Fields): Reading {
  return {
    process: text(process),
    gateways: list(gateways).map(parseGateway),
    endpoints: list(endpoints).map(({ 0: upstream, 1: summary }) => [key(upstream), parseSummary(Object(summary))]),
    truncated: truncated === true,
  };
}

/** What another replica answers. */
export function parseProxyReadings(readings: unknown): ProxyReading[] {
  return list(readings).map(({ proxy, gateway, reading, cause }) => ({
    proxy: key(proxy),
    gateway: gateway === undefined ? undefined : key(gateway),
    ...(reading === undefined ? { cause: text(cause) } : { reading: parseReading(Object(reading)) }),
  }));
}

function parseGateway(row: Fields): GatewayReading {
  const unmatched = parseRate(Object(row.unmatched));
  return { gateway: key(row.gateway), ...parseRate(row), unmatched, rules: list(row.rules).map(parseRule) };
}

function parseRule(row: Fields): RuleReading {
  return {
    route: key(row.route),
    rule: count(row.rule),
    ...parseRate(row),
    backends: list(row.backends).map(parseRate),
    errors: list(row.errors).slice(0, MAX_RECENT_ERRORS).map(parseError),
  };
}

function parseRate({ total, failed }: Fields): Rate {
  return { total: rate(total), failed: Math.min(rate(failed), rate(total)) };
}

function parseError({ time, answer, cause, message, endpoint }: Fields): RuleError {
  return {
    time: Math.min(count(time), Date.now()),
    answer: text(answer),
    cause: text(cause),
    message: text(message),
    endpoint: endpoint === undefined ? undefined : text(endpoint),
  };
}

function parseSummary({ total, failing, shown }: Fields): EndpointSummary {
  return {
    total: count(total),
    failing: count(failing),
    shown: list(shown)
      .slice(0, MAX_ENDPOINTS_SHOWN)
      .map(({ address, state, cause }) => ({
        address: text(address),
        state: state === 'ok' || state === 'err' ? state : 'unchecked',
        cause: cause === undefined ? undefined : text(cause),
      })),
  };
}

function fail(): never {
  throw new Error('it sent an invalid reading');
}

function list(value: unknown): Fields[] {
  return Array.isArray(value) ? value.map(Object) : fail();
}

function key(value: unknown): string {
  return typeof value === 'string' && value.length <= MAX_KEY_LENGTH ? value : fail();
}

function text(value: unknown): string {
  return typeof value === 'string' ? printable(value) : fail();
}

function count(value: unknown): number {
  return Number.isSafeInteger(value) && Number(value) >= 0 ? Number(value) : fail();
}

function rate(value: unknown): number {
  return typeof value === 'number' && value >= 0 && value <= MAX_RATE ? value : fail();
}
