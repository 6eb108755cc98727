// The values of the variables that templates and conditions name.
import { randomUUID } from 'node:crypto';
import { encodeByte } from '../base/http/decoded-path.ts';
import type { Request } from '../base/http/request.ts';
import type { VARIABLES } from './template.ts';

type Variable = (typeof VARIABLES)[number];

export type CertificateVariable = Extract<Variable, `ssl_client_${string}`>;

/** What variables are read from. An exchange is one. */
export interface VariableSource {
  readonly request: Request;
  readonly client: {
    readonly scheme: 'http' | 'https';
    certificateVariable?(name: CertificateVariable): string;
  };
  readonly clientAddress: string;
  /** The port that the client sees. */
  readonly port: number;
  /** The one that logs and traces show. */
  requestId?: string | undefined;
  /** Set if the proxy has put an id of its own into `X-Request-Id`: the client's value, which may be empty. */
  readonly replacedRequestId?: string | undefined;
  /** What `set` steps have defined. */
  variables?: Map<string, string> | undefined;
  groups?: Groups | undefined;
  /** How much text its variables have given, or been looked for in. */
  variableBytes?: number;
}

/** Those of the last pattern that matched. */
export interface Groups {
  /** From the first group on. */
  values: readonly string[];
  /** Whether they are parts of the decoded path, and so must be encoded for a URL. */
  decoded: boolean;
}

export type VariableReader = (source: VariableSource) => string;

/** A template may repeat a long header, and each `set` may double a variable. */
const MAX_VARIABLE_BYTES = 1024 * 1024;

/** The request must fail. It is thrown once, and variables are empty from then on, so that the error can be sent. */
export class VariableLimitError extends Error {
  constructor() {
    super(`the variables of this request come to more than ${MAX_VARIABLE_BYTES} bytes`);
  }
}

const UUID_LENGTH = 36;
const RESERVED = /[^\w.~-]/g;

const uri: VariableReader = ({ request }) => request.decodedPath;
const args: VariableReader = ({ request }) => request.query.slice(1);
const host: VariableReader = ({ request }) => request.hostname;
const clientAddress: VariableReader = (source) => source.clientAddress;

const READERS: ReadonlyMap<string, VariableReader> = new Map(
  Object.entries({
    host,
    server_name: host,
    http_host: ({ request }) => request.sentAuthority,
    request_uri: ({ request }) => request.sentTarget,
    escaped_request_uri: ({ request }) => request.sentTarget.replace(RESERVED, encodeByte),
    request_uri_without_slash: ({ request: { sentTarget } }) =>
      sentTarget.endsWith('/') ? sentTarget.slice(0, -1) : sentTarget,
    uri,
    document_uri: uri,
    args,
    query_string: args,
    is_args: ({ request }) => (request.query.length > 1 ? '?' : ''),
    scheme: ({ client }) => client.scheme,
    https: ({ client }) => (client.scheme === 'https' ? 'on' : ''),
    server_port: ({ port }) => String(port),
    server_protocol: ({ request: { version } }) => (version === '2' ? 'HTTP/2.0' : `HTTP/${version}`),
    request_method: ({ request }) => request.method,
    content_type: ({ request }) => request.headers.get('content-type') ?? '',
    msec: () => (Date.now() / 1000).toFixed(3),
    remote_addr: clientAddress,
    // It serves only as a key, for which the text is as good as the bytes.
    binary_remote_addr: clientAddress,
    remote_user: remoteUser,
    proxy_add_x_forwarded_for: (source) => source.request.headers.get('x-forwarded-for') ?? source.clientAddress,
    best_http_host: ({ request }) => request.headers.get('x-forwarded-host') ?? request.sentAuthority,
    pass_access_scheme: ({ request, client }) => request.headers.get('x-forwarded-proto') ?? client.scheme,
    pass_port: ({ request, port }) => request.headers.get('x-forwarded-port') ?? String(port),
    original_forwarded_for: ({ request }) => request.sentForwarding?.get('x-forwarded-for') ?? '',
    original_forwarded_host: ({ request }) => request.sentForwarding?.get('x-forwarded-host') ?? '',
    http_x_request_id: sentRequestId,
    req_id: requestId,
    request_id: requestId,
    ssl_client_verify: certificate('ssl_client_verify'),
    ssl_client_s_dn: certificate('ssl_client_s_dn'),
    ssl_client_i_dn: certificate('ssl_client_i_dn'),
    ssl_client_serial: certificate('ssl_client_serial'),
    ssl_client_fingerprint: certificate('ssl_client_fingerprint'),
    ssl_client_escaped_cert: certificate('ssl_client_escaped_cert'),
  } satisfies Record<Variable | 'http_host' | 'http_x_request_id', VariableReader>),
);

/** What it gives counts towards the request's limit. */
export function variableReader(name: string): VariableReader {
  const read = uncountedReader(name);
  return (source) => ((source.variableBytes ?? 0) > MAX_VARIABLE_BYTES ? '' : counted(source, read(source)));
}

function counted(source: VariableSource, text: string): string {
  source.variableBytes = (source.variableBytes ?? 0) + text.length;
  if (source.variableBytes > MAX_VARIABLE_BYTES) throw new VariableLimitError();
  return text;
}

/** An unknown variable is empty. A `set` step may also redefine a known one. */
export function uncountedReader(name: string): VariableReader {
  if (isGroup(name)) {
    const index = Number(name) - 1;
    return ({ groups }) => groups?.values[index] ?? '';
  }
  const read = READERS.get(name) ?? prefixedReader(name);
  return (source) => source.variables?.get(name) ?? read?.(source) ?? '';
}

export function setVariable(source: VariableSource, name: string, value: string): void {
  source.variables ??= new Map();
  source.variables.set(name, value);
}

export function isGroup(name: string): boolean {
  return name.length === 1 && name >= '1' && name <= '9';
}

export function isDecodedPath(name: string): boolean {
  return name === 'uri' || name === 'document_uri';
}

function prefixedReader(name: string): VariableReader | undefined {
  const key = name.slice(name.indexOf('_') + 1).toLowerCase();
  if (name.startsWith('arg_')) return (source) => valueIn(counted(source, args(source)), '&', key);
  if (name.startsWith('cookie_'))
    return (source) => valueIn(counted(source, source.request.headers.get('cookie') ?? ''), ';', key);
  if (!name.startsWith('http_')) return undefined;
  const header = key.replaceAll('_', '-');
  return ({ request }) => request.header(header) ?? '';
}

/** The first value of `key`, whatever the case of its name. */
function valueIn(pairs: string, separator: string, key: string): string {
  if (!pairs) return '';
  for (const pair of pairs.split(separator)) {
    const equals = pair.indexOf('=');
    if (equals > 0 && pair.slice(0, equals).trim().toLowerCase() === key) return pair.slice(equals + 1).trim();
  }
  return '';
}

function certificate(name: CertificateVariable): VariableReader {
  return ({ client }) => client.certificateVariable?.(name) ?? '';
}

function remoteUser({ request }: VariableSource): string {
  const encoded = /^basic +(\S+)$/i.exec(request.headers.get('authorization') ?? '')?.[1] ?? '';
  const credentials = Buffer.from(encoded, 'base64').toString('latin1');
  return credentials.slice(0, Math.max(credentials.indexOf(':'), 0));
}

function sentRequestId({ request, replacedRequestId }: VariableSource): string {
  return replacedRequestId ?? request.headers.get('x-request-id') ?? '';
}

/** The log's UUID loses its hyphens, in the log too, so that both show the same id. */
function requestId(source: VariableSource): string {
  const sent = sentRequestId(source);
  if (sent !== '') return sent;
  const id = source.requestId ?? randomUUID();
  // A client's id is still in the log if a filter has removed its header.
  const ours = source.requestId === undefined || source.replacedRequestId !== undefined;
  source.requestId = ours && id.length === UUID_LENGTH ? withoutHyphens(id) : id;
  return source.requestId;
}

/** Every request through an Ingress comes here, and `replaceAll` costs several times as much. */
function withoutHyphens(uuid: string): string {
  return uuid.slice(0, 8) + uuid.slice(9, 13) + uuid.slice(14, 18) + uuid.slice(19, 23) + uuid.slice(24);
}
