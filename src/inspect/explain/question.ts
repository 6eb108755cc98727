// From a URL and curl's flags to the request that the proxy would see.
import { domainToASCII } from 'node:url';
import { resolveDotSegments } from '../../base/http/path.ts';
import type { RequestFacts } from '../../table/candidate.ts';
import { isFramingField } from '../../table/filter.ts';
import type { Listener } from '../../table/listener.ts';
import {
  hostnameOf,
  isGrpcContentType,
  queryParameterOf,
  type Refusal,
  refusalOf,
  valueSeparator,
} from '../../table/request-facts.ts';

export interface Question {
  url: string;
  method?: string;
  /** Each as curl's `-H` takes it. */
  headers?: readonly string[];
  /** `namespace/name`, or a name. */
  gateway?: string;
}

export interface AskedRequest extends RequestFacts {
  protocol: Listener['protocol'];
  port: number;
  /** The URL's host, which is also the TLS server name. A `Host` header may differ from it. */
  serverName: string;
  /** Empty, or starting with `?`. */
  query: string;
  refusal: Refusal | undefined;
}

/** A question that cannot be understood. The message says how to ask it. */
export class QuestionError extends Error {}

interface Scheme {
  protocol: Listener['protocol'];
  port?: number;
  method?: string;
  headers?: readonly string[];
}

const WEBSOCKET = { headers: ['connection: upgrade', 'upgrade: websocket'] };
const GRPC = { method: 'POST', headers: ['content-type: application/grpc'] };
const SCHEMES: ReadonlyMap<string, Scheme> = new Map<string, Scheme>([
  ['http', { protocol: 'HTTP', port: 80 }],
  ['https', { protocol: 'HTTPS', port: 443 }],
  ['ws', { protocol: 'HTTP', port: 80, ...WEBSOCKET }],
  ['wss', { protocol: 'HTTPS', port: 443, ...WEBSOCKET }],
  ['grpc', { protocol: 'HTTP', port: 80, ...GRPC }],
  ['grpcs', { protocol: 'HTTPS', port: 443, ...GRPC }],
  ['tls', { protocol: 'TLS', port: 443 }],
  ['tcp', { protocol: 'TCP' }],
  ['udp', { protocol: 'UDP' }],
]);

/** Not `new URL`, which would tidy the very bytes that are to be explained. */
const URL_PARTS =
  /^(?:([a-z][a-z0-9+.-]*):\/\/)?(?:[^/?#]*@)?(\[[^\]/?#]*\]|[^:/?#]*)(?::(\d*))?([/?][^#]*)?(?:#.*)?$/is;
const HEADER_LINE = /^([!#$%&'*+.^`|~\w-]+)(?::([^\0\r\n]*)|(;))$/;

export function readQuestion({ url, method: given, headers = [] }: Question): AskedRequest {
  const [, name = 'http', host, portText, rest = ''] = URL_PARTS.exec(url.trim()) ?? [];
  if (!host) throw new QuestionError('the URL is not valid; give one such as https://shop.example.com/cart');
  const scheme = SCHEMES.get(name.toLowerCase());
  if (!scheme) throw new QuestionError(`the scheme ${name} is not known; use one of ${[...SCHEMES.keys()].join(', ')}`);
  const port = portText ? Number(portText) : scheme.port;
  if (!port || port > 65535) throw new QuestionError('the URL needs a port from 1 to 65535');

  const ascii = /^[!-~]*$/.test(host) ? host : domainToASCII(host) || host;
  const fields = new Map([...readFields(scheme.headers ?? []), ...readFields(headers)]);
  const authority = fields.get('host') ?? (port === scheme.port ? ascii : `${ascii}:${port}`);
  const method = given || scheme.method || 'GET';
  const target = (rest.startsWith('/') ? rest : `/${rest}`).replace(/[^!-~]+/g, percentEncode);
  const mark = target.includes('?') ? target.indexOf('?') : target.length;
  const query = target.slice(mark);
  const seen = asReceived(fields, { authority, port, secure: scheme.protocol === 'HTTPS' });
  return {
    protocol: scheme.protocol,
    port,
    serverName: hostnameOf(ascii),
    hostname: hostnameOf(authority),
    method,
    path: resolveDotSegments(target.slice(0, mark)),
    query,
    // Such a client is taken to speak HTTP/2, as gRPC demands.
    isGrpc: isGrpcContentType(seen.get('content-type')),
    refusal: refusalOf(method, authority, target),
    header: (field) => seen.get(field),
    queryParameter: (parameter) => queryParameterOf(query, parameter),
  };
}

function percentEncode(text: string): string {
  return Buffer.from(text).toString('hex').toUpperCase().replace(/../g, '%$&');
}

/** As in curl, `Name:` sends nothing and `Name;` sends an empty value. */
function readFields(lines: readonly string[]): Map<string, string> {
  const fields = new Map<string, string>();
  for (const line of lines) {
    const [, spelling, text = '', empty] = HEADER_LINE.exec(line) ?? [];
    if (!spelling) throw new QuestionError('a header is not valid; write each as "Name: value"');
    const name = spelling.toLowerCase();
    const value = Buffer.from(text.replace(/^[ \t]+/, '').trimEnd()).toString('latin1');
    if (value === '' && !empty) continue;
    const earlier = fields.get(name);
    fields.set(name, earlier === undefined ? value : earlier + valueSeparator(name) + value);
  }
  return fields;
}

/** Rules see neither what belongs to the connection nor what a client claims about forwarding. */
function asReceived(fields: Map<string, string>, via: { authority: string; port: number; secure: boolean }) {
  const options = (fields.get('connection') ?? '').split(',').map((option) => option.trim().toLowerCase());
  const hidden = (name: string): boolean =>
    name === 'upgrade' ? !options.includes(name) : isFramingField(name) || options.includes(name);
  const seen = new Map([...fields].filter(([name]) => !hidden(name)));
  seen.delete('forwarded');
  return seen
    .set('host', via.authority)
    .set('x-forwarded-host', via.authority)
    .set('x-forwarded-port', String(via.port))
    .set('x-forwarded-proto', via.secure ? 'https' : 'http');
}
