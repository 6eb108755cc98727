// From a URL and curl's flags to the request that the proxy would see.
import { domainToASCII } from 'node:url';
import { HeadScanner } from '../../base/http/head-scanner.ts';
import { parseRequest } from '../../base/http/http1-messages.ts';
import { ProtocolError } from '../../base/http/message.ts';
import { resolveDotSegments } from '../../base/http/path.ts';
import { hostnameOf, isGrpcContentType, type Request } from '../../base/http/request.ts';
import { TOKEN_CHARACTER } from '../../base/http/syntax.ts';
import type { RequestFacts } from '../../table/candidate.ts';
import { CAUSE_STATUS } from '../../table/failure.ts';
import { FORWARDING_LOOP, isReservedHeader, type Sender, setForwardedHeaders } from '../../table/forwarded.ts';
import type { Listener } from '../../table/listener.ts';
import type { VariableSource } from '../../table/variables.ts';
import { assumeClient } from './assumed-client.ts';

export interface Question {
  url: string;
  method?: string;
  /** Each as curl's `-H` takes it. */
  headers?: readonly string[];
  /** `namespace/name`, or a name. */
  gateway?: string;
  /** Takes the client for a trusted proxy whose `X-Forwarded-Host` is kept, unless the Gateway's settings differ. */
  trustForwardedHost?: boolean;
}

export interface AskedRequest extends RequestFacts {
  protocol: Listener['protocol'];
  port: number;
  /** The URL's host, which is also the TLS server name. A `Host` header may differ from it. */
  serverName: string;
  /** Empty, or starting with `?`. */
  query: string;
  /** The answer if the request is not valid HTTP. No listener is then chosen for it. */
  refusal: Refusal | undefined;
  /** The answer if its forwarding headers show a loop. */
  loop: Refusal | undefined;
  /** Whether the question has forwarding headers, which the proxy replaces. */
  forwarded: boolean;
  /** The request as filters read and change it. Absent if it is not valid HTTP. */
  source: VariableSource | undefined;
}

interface Refusal {
  status: number;
  message: string;
}

/** A question that cannot be understood. The message says how to ask it. */
export class QuestionError extends Error {}

type Header = [lowerCaseName: string, value: string];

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
  /^(?:([a-z][a-z0-9+.-]*):\/\/|(?![^/?#]*:\/\/))(?:[^/?#]*@)?(\[[^\]/?#]*\]|[^:/?#]*)(?::(\d*))?([/?][^#]*)?(?:#.*)?$/is;
const NOT_IN_HOST = /[\s!"$&'(),;<=>\\^`{|}]|\.\.|^\.|^\[[^\]]*$/;
/** Such as `http:/shop`, `https//shop` and `http://http://shop`, which would each read as the host `http`. */
const MISTYPED_SCHEME = /^(?:\w+:\/(?!\/)|\w+\/\/|\w+:\/\/\w+:\/\/|(?:http|ws|grpc)s?(?:\/|:?$))/i;
const HEADER_LINE = new RegExp(`^(${TOKEN_CHARACTER}+)(?::([^\\0\\r\\n]*)|(;))$`);

export function readQuestion(
  { url, method: given, headers = [] }: Question,
  client = assumeClient(undefined),
): AskedRequest {
  const [, name = 'http', host, portText, rest = ''] = URL_PARTS.exec(url.trim()) ?? [];
  if (!host || NOT_IN_HOST.test(host) || MISTYPED_SCHEME.test(url.trim())) {
    throw new QuestionError('the URL is not valid; give one such as https://shop.example.com/cart');
  }
  const scheme = SCHEMES.get(name.toLowerCase());
  if (!scheme) throw new QuestionError(`the scheme ${name} is not known; use one of ${[...SCHEMES.keys()].join(', ')}`);
  const port = portText ? Number(portText) : scheme.port;
  if (!port || port > 65535) throw new QuestionError('the URL needs a port from 1 to 65535');

  const ascii = /^[!-~]*$/.test(host) ? host : domainToASCII(host) || host;
  const own = readHeaders(headers);
  const hostHeader: Header = ['host', port === scheme.port ? ascii : `${ascii}:${port}`];
  const defaults = [hostHeader, ...readHeaders(scheme.headers ?? [])];
  const sent = [...defaults.filter(([name]) => !own.some(([other]) => other === name)), ...own];
  const method = given || scheme.method || 'GET';
  const target = (rest.startsWith('/') ? rest : `/${rest}`).replace(/[^!-~]+/g, percentEncode);
  const mark = target.includes('?') ? target.indexOf('?') : target.length;

  const { request, refusal } = parse(method, target, sent);
  const sender: Sender = { ...client, scheme: scheme.protocol === 'HTTPS' ? 'https' : 'http' };
  const forwarded = request && setForwardedHeaders(request, sender, String(port));
  const { cause, detail } = FORWARDING_LOOP;
  return {
    protocol: scheme.protocol,
    port,
    serverName: hostnameOf(ascii),
    hostname: hostnameOf(sent.find(([name]) => name === 'host')?.[1] ?? ''),
    method,
    path: resolveDotSegments(target.slice(0, mark)),
    rawPath: target.slice(0, mark),
    query: target.slice(mark),
    // Such a client is taken to speak HTTP/2, as gRPC demands.
    isGrpc: isGrpcContentType(request?.header('content-type')),
    refusal,
    loop: forwarded?.loops ? { status: CAUSE_STATUS[cause], message: detail } : undefined,
    forwarded: own.some(([name]) => isReservedHeader(name)),
    source: request && forwarded && { request, client: sender, clientAddress: forwarded.clientAddress, port },
    header: (name) => request?.header(name),
    queryParameter: (name) => request?.queryParameter(name),
  };
}

/** The request whose route is chosen again. It gets back the host that chose its listener. */
export function afterRewrite(asked: AskedRequest): AskedRequest {
  if (!asked.source) return asked;
  const { request } = asked.source;
  request.authority = request.sentAuthority;
  return {
    ...asked,
    path: request.path,
    rawPath: request.rawPath,
    decodedPath: request.decodedPath,
    query: request.query,
  };
}

/** Clients send no server name for an IP address (RFC 6066, 3). */
export function sentServerName({ serverName }: AskedRequest): string {
  return /^[\d.]+$|^\[/.test(serverName) ? '' : serverName;
}

/** Reads the request with the proxy's own parser. The size limits are flags of a running proxy, so none applies. */
function parse(method: string, target: string, headers: readonly Header[]): { request?: Request; refusal?: Refusal } {
  // The parser would stop at a blank line, and so read a different request from the one that was asked about.
  if (/[\r\n]/.test(method)) return { refusal: new ProtocolError('the method holds a line break') };
  const lines = headers.map(([name, value]) => `${name}: ${value}\r\n`);
  const bytes = Buffer.from(`${method} ${target} HTTP/1.1\r\n${lines.join('')}\r\n`);
  const scanner = new HeadScanner(bytes.length);
  try {
    scanner.scan(bytes, 0, bytes.length);
    return parseRequest(scanner.take(), headers.length);
  } catch (error) {
    if (error instanceof ProtocolError) return { refusal: error };
    throw error;
  }
}

function percentEncode(text: string): string {
  return Buffer.from(text).toString('hex').toUpperCase().replace(/../g, '%$&');
}

/** As in curl, `Name:` sends nothing and `Name;` sends an empty value. */
function readHeaders(lines: readonly string[]): Header[] {
  return lines.flatMap((line): Header[] => {
    const [, name, text = '', empty] = HEADER_LINE.exec(line) ?? [];
    if (!name) throw new QuestionError('a header is not valid; write each as "Name: value"');
    const value = text.replace(/^[ \t]+/, '').trimEnd();
    return value === '' && !empty ? [] : [[name.toLowerCase(), value]];
  });
}
