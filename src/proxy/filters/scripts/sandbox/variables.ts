// The values of `ngx.var`.
import { randomBytes } from 'node:crypto';
import ipaddr from 'ipaddr.js';
import { parseVariable, type Variable } from '../../../../base/lua/ngx-variables.ts';
import { FIELD } from '../protocol.ts';
import { decodeBase64, percentDecode } from './functions.ts';
import { type EditedRequest, hyphenated } from './request.ts';
import { formatTime } from './time.ts';

/** Backends disagree on where `/a/..%2Fb` or `/a%00b` leads, so any value could mislead a script that guards a path. */
export const AMBIGUOUS_PATH = Symbol('ambiguous path');

type Value = string | undefined | typeof AMBIGUOUS_PATH;
type PlainName = Extract<Variable, { family: undefined }>['name'];

const PLAIN: Readonly<Record<PlainName, (request: EditedRequest) => Value>> = {
  args,
  binary_remote_addr: ({ original }) =>
    String.fromCharCode(...ipaddr.parse(original.field(FIELD.clientAddress)).toByteArray()),
  content_length: (request) => request.header('content-length'),
  content_type: (request) => request.header('content-type'),
  document_uri: uri,
  host: ({ hostname }) => hostname,
  http2: ({ original }) =>
    original.field(FIELD.version) !== '2' ? '' : original.field(FIELD.scheme) === 'https' ? 'h2' : 'h2c',
  https: ({ original }) => (original.field(FIELD.scheme) === 'https' ? 'on' : ''),
  is_args: ({ query }) => (query === '' ? '' : '?'),
  msec: () => (Date.now() / 1000).toFixed(3),
  // The proxy has already added its peer to the header.
  proxy_add_x_forwarded_for: (request) =>
    request.header('x-forwarded-for') ?? request.original.field(FIELD.clientAddress),
  query_string: args,
  realip_remote_addr: ({ original }) => original.field(FIELD.peerAddress),
  remote_addr: ({ original }) => original.field(FIELD.clientAddress),
  remote_user: basicAuthUser,
  request: (request) => `${request.original.field(FIELD.method)} ${requestUri(request)} ${protocol(request)}`,
  request_id: requestId,
  request_method: ({ original }) => original.field(FIELD.method),
  request_time: ({ original }) => (Math.max(Date.now() - Number(original.field(FIELD.startedAt)), 0) / 1000).toFixed(3),
  request_uri: requestUri,
  scheme: ({ original }) => original.field(FIELD.scheme),
  server_addr: ({ original }) => original.field(FIELD.localAddress),
  server_port: ({ original }) => original.field(FIELD.port),
  server_protocol: protocol,
  ssl_server_name: ({ original }) => original.field(FIELD.serverName) || undefined,
  time_iso8601: () => formatTime('iso8601', Date.now() / 1000),
  time_local: () => formatTime('log', Date.now() / 1000),
  uri,
};

export function readVariable(request: EditedRequest, text: string): Value {
  const variable = parseVariable(text);
  if (!variable) return undefined;
  switch (variable.family) {
    case undefined:
      return PLAIN[variable.name](request);
    case 'http':
      return request.header(hyphenated(variable.name));
    case 'sent_http':
      return request.responseHeader(hyphenated(variable.name)).join(', ') || undefined;
    case 'arg':
      return findPair(request.query.split('&'), variable.name, /^([^=]*)=(.*)$/s);
    case 'cookie':
      // Backends ignore blanks around a cookie's name, so those must not hide it.
      return findPair(request.header('cookie')?.split(';') ?? [], variable.name, /^[ \t]*([^= \t]+)[ \t]*= *(.*)$/s);
  }
}

function findPair(pairs: string[], name: string, form: RegExp): string | undefined {
  for (const pair of pairs) {
    const [, key, value] = form.exec(pair) ?? [];
    if (key?.toLowerCase() === name) return value;
  }
  return undefined;
}

function args({ query }: EditedRequest): Value {
  return query || undefined;
}

/** Decoded and with single slashes, so that no other encoding of a path bypasses a check. */
function uri({ path }: EditedRequest): Value {
  const decoded = percentDecode(path).replace(/\/{2,}/g, '/');
  return /\/\.\.?(?:\/|$)|\0/.test(decoded) ? AMBIGUOUS_PATH : decoded;
}

function requestUri({ original }: EditedRequest): string {
  return original.field(FIELD.originalPath) + original.field(FIELD.query);
}

function protocol({ original }: EditedRequest): string {
  return `HTTP/${original.field(FIELD.version) === '2' ? '2.0' : original.field(FIELD.version)}`;
}

function requestId({ original, result }: EditedRequest): string {
  result.requestId ??= original.field(FIELD.id) || randomBytes(16).toString('hex');
  return result.requestId;
}

function basicAuthUser(request: EditedRequest): Value {
  const [, encoded = ''] = /^basic +(.*)$/i.exec(request.header('authorization') ?? '') ?? [];
  return /^([^:]+):/.exec(decodeBase64(encoded) ?? '')?.[1];
}
