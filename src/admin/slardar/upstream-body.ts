// The resource's own schema is checked later. This one is checked first, so that an error names the field as it was sent.
import { isIP } from 'node:net';
import { Ajv, type ErrorObject } from 'ajv';
import { Refusal } from '../../controller/resources/editor.ts';
import type { UpstreamServer } from '../../controller/resources/upstream.ts';

const MAX_SERVERS = 1000;
const MAX_COUNT = 1_000_000;
const MAX_SECONDS = 86_400;
const DNS_NAME = /^(\w[\w-]*\.)*[A-Za-z][\w-]*\.?$/;

/** An omitted field takes the resource's default. */
interface UpstreamBody {
  servers: (Pick<UpstreamServer, 'host' | 'port'> & Partial<UpstreamServer>)[];
  enable: boolean;
}

interface SlardarBody {
  servers: {
    host: string;
    port: number;
    weight?: number;
    max_fails?: number;
    fail_timeout?: number;
    backup?: boolean;
  }[];
  enable?: boolean;
}

// Each schema's `description` completes the error message "FIELD must be ...".
const BOOLEAN = { type: 'boolean', description: 'true or false' };

function integer(minimum: number, maximum: number): object {
  return { type: 'integer', minimum, maximum, description: `a whole number from ${minimum} to ${maximum}` };
}

function object(properties: Record<string, object>): object {
  return { type: 'object', properties, additionalProperties: false, description: 'a JSON object' };
}

/** A missing field becomes null, and so fails with its own description. Ajv's `required` would hide a misspelled name. */
function required(schema: object): object {
  return { ...schema, default: null };
}

const SERVER = object({
  host: required({
    type: 'string',
    maxLength: 253,
    format: 'host',
    description: 'an IP address or a DNS name, with no scheme, port or brackets',
  }),
  port: required(integer(1, 65_535)),
  weight: integer(0, MAX_COUNT),
  max_fails: integer(0, MAX_COUNT),
  fail_timeout: {
    type: 'number',
    minimum: 0,
    maximum: MAX_SECONDS,
    description: `a number of seconds from 0 to ${MAX_SECONDS}`,
  },
  backup: BOOLEAN,
});

const BODY = object({
  servers: required({
    type: 'array',
    minItems: 1,
    maxItems: MAX_SERVERS,
    items: SERVER,
    description: `a list of 1 to ${MAX_SERVERS} servers, such as [{"host":"10.0.0.7","port":8080}]`,
  }),
  enable: BOOLEAN,
});

const validate = new Ajv({
  verbose: true,
  useDefaults: true,
  meta: false,
  validateSchema: false,
  formats: { host: (text) => DNS_NAME.test(text) || (isIP(text) !== 0 && !text.includes('%')) },
}).compile<SlardarBody>(BODY);

export function parseUpstreamBody(text: string): UpstreamBody {
  const body = parseJson(text);
  if (!validate(body)) throw new Refusal(400, (validate.errors ?? []).map(describe).join('; '));
  return {
    servers: body.servers.map(({ host, port, weight, max_fails, fail_timeout, backup }) => ({
      host,
      port,
      weight,
      maxFails: max_fails,
      failTimeout: fail_timeout === undefined ? undefined : formatSeconds(fail_timeout),
      backup,
    })),
    enable: body.enable ?? true,
  };
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Refusal(400, `the body is not JSON: ${(error as SyntaxError).message}`);
  }
}

function describe({ instancePath, keyword, params, parentSchema }: ErrorObject): string {
  const field =
    instancePath
      .slice(1)
      .replace(/\/(\d+)/, '[$1]')
      .replace('/', '.') || 'the body';
  if (keyword !== 'additionalProperties') return `${field} must be ${parentSchema?.description}`;
  const known = Object.keys(parentSchema?.properties).join(', ');
  return `${field} has an unknown field "${params.additionalProperty}"; it takes ${known}`;
}

/** A Gateway API duration has no fractions. */
function formatSeconds(seconds: number): string {
  const total = Math.round(seconds * 1000);
  return `${Math.floor(total / 1000)}s${total % 1000 ? `${total % 1000}ms` : ''}`;
}
