// Checked here, although the resource's schema is checked too, so that a message names the field as it was sent.
import { isIP } from 'node:net';
import { Refusal } from '../../controller/resources/editor.ts';
import type { UpstreamServer } from '../../controller/resources/upstream.ts';

const MAX_SERVERS = 1000;
const MAX_COUNT = 1_000_000;
const MAX_SECONDS = 86_400;
const DNS_NAME = /^(\w[\w-]*\.)*[A-Za-z][\w-]*\.?$/;
const SERVER_FIELDS = ['host', 'port', 'weight', 'max_fails', 'fail_timeout', 'backup'];

/** What was left out is left to the resource's defaults. */
export interface UpstreamBody {
  servers: (Pick<UpstreamServer, 'host' | 'port'> & Partial<UpstreamServer>)[];
  enable: boolean;
}

type Parser<T> = (value: unknown, path: string) => T;

export function parseUpstreamBody(text: string): UpstreamBody {
  const { servers, enable } = fieldsOf(parseJson(text), 'the body', ['servers', 'enable']);
  if (!Array.isArray(servers) || servers.length === 0 || servers.length > MAX_SERVERS) {
    refuse('servers', `must be a list of 1 to ${MAX_SERVERS} servers, such as [{"host":"10.0.0.7","port":8080}]`);
  }
  return {
    servers: servers.map((server, i) => parseServer(server, `servers[${i}]`)),
    enable: enable === undefined || flag(enable, 'enable'),
  };
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    refuse('the body', `is not JSON: ${(error as SyntaxError).message}`);
  }
}

function parseServer(value: unknown, path: string): UpstreamBody['servers'][number] {
  const fields = fieldsOf(value, path, SERVER_FIELDS);
  const optional = <T>(name: string, parse: Parser<T>) =>
    fields[name] === undefined ? undefined : parse(fields[name], `${path}.${name}`);
  return {
    host: host(fields.host, `${path}.host`),
    port: integer(1, 65_535)(fields.port, `${path}.port`),
    weight: optional('weight', integer(0, MAX_COUNT)),
    maxFails: optional('max_fails', integer(0, MAX_COUNT)),
    failTimeout: optional('fail_timeout', duration),
    backup: optional('backup', flag),
  };
}

function fieldsOf(value: unknown, path: string, known: readonly string[]): Record<string, unknown> {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) refuse(path, 'must be a JSON object');
  const stray = Object.keys(value).find((name) => !known.includes(name));
  if (stray !== undefined) refuse(path, `has an unknown field "${stray}"; it takes ${known.join(', ')}`);
  return { ...value };
}

function host(value: unknown, path: string): string {
  const text = typeof value === 'string' && value.length <= 253 ? value : '';
  if (DNS_NAME.test(text) || (isIP(text) && !text.includes('%'))) return text;
  refuse(path, 'must be an IP address or a DNS name, with no scheme, port or brackets');
}

function integer(min: number, max: number): Parser<number> {
  return (value, path) => {
    if (typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max) return value;
    refuse(path, `must be a whole number from ${min} to ${max}`);
  };
}

function duration(value: unknown, path: string): string {
  if (typeof value !== 'number' || value < 0 || value > MAX_SECONDS) {
    refuse(path, `must be a number of seconds from 0 to ${MAX_SECONDS}`);
  }
  const total = Math.round(value * 1000);
  return `${Math.floor(total / 1000)}s${total % 1000 ? `${total % 1000}ms` : ''}`;
}

function flag(value: unknown, path: string): boolean {
  if (typeof value === 'boolean') return value;
  refuse(path, 'must be true or false');
}

function refuse(path: string, problem: string): never {
  throw new Refusal(400, `${path} ${problem}`);
}
