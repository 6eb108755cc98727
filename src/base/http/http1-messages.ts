// Parses and formats HTTP/1.1 message heads. Framing headers are always regenerated, never copied.
import { STATUS_CODES } from 'node:http';
import { type Head, headOf } from './head-scanner.ts';
import { HeaderBlock } from './header-block.ts';
import { allowsBody, ProtocolError, type Response, UNKNOWN_LENGTH, usuallyHasBody } from './message.ts';
import { Request } from './request.ts';
import { repairResponseHead } from './response-repair.ts';
import { TOKEN_CHARACTER } from './syntax.ts';

const REQUEST_LINE = new RegExp(`^(${TOKEN_CHARACTER}+) ([^ \\r]+) HTTP/(\\d\\.\\d)\\r`);
const ABSOLUTE_FORM = /^https?:\/\/([^/?]+)\/?(.*)$/i;
const STATUS_LINE = /^HTTP\/1\.[01] [1-9]\d\d[ \r]/;
/** An upgrade to another HTTP version or to TLS would let later requests bypass routing, as in h2c smuggling. */
const FORBIDDEN_UPGRADE = /(?:^|,)\s*(?:h2c?|http|tls)\s*(?:$|[,/])/i;

/** How a body ends: after this many bytes, or in one of the two ways below. */
export type Framing = number;

export const CHUNKED: Framing = -1;
export const UNTIL_CLOSE: Framing = -2;

interface ParsedRequest {
  request: Request;
  framing: Framing;
  persistent: boolean;
}

export function parseRequest(head: Head, maxHeaders: number): ParsedRequest {
  const line = REQUEST_LINE.exec(head.text);
  if (!line) throw new ProtocolError('the request line is not valid');
  const version = line[3];
  if (version !== '1.1' && version !== '1.0') throw new ProtocolError('the HTTP version is not supported', 505);
  const block = new HeaderBlock(head, line[0].length + 1, maxHeaders, 'client');
  if (version === '1.1' && block.host === undefined) throw new ProtocolError('Host is missing');
  if (version === '1.0' && block.chunked) throw new ProtocolError('HTTP/1.0 has no Transfer-Encoding');

  let target = line[2] as string;
  let authority = block.host ?? '';
  const absolute = target.startsWith('/') ? null : ABSOLUTE_FORM.exec(target);
  if (absolute) {
    // RFC 9112, 3.2.2: the target's authority overrides Host.
    authority = absolute[1] as string;
    target = `/${absolute[2]}`;
  }

  const request = new Request(version, line[1] as string, authority, target, block.headers);
  request.length = block.length;
  request.hasBody = block.chunked || block.length > 0;
  request.acceptsTrailers = block.acceptsTrailers;
  request.awaitsContinue = block.expectsContinue && request.hasBody && version === '1.1';
  if (block.connectionUpgrade && block.upgrade && version === '1.1') {
    if (!FORBIDDEN_UPGRADE.test(block.upgrade)) request.upgrade = block.upgrade;
  }
  return {
    request,
    framing: block.chunked ? CHUNKED : Math.max(block.length, 0),
    persistent: !block.close && (version === '1.1' || block.keepAlive),
  };
}

interface ParsedResponse {
  response: Response;
  framing: Framing;
  persistent: boolean;
  repaired: boolean;
  keepAliveHint: string | undefined;
}

/**
 * `irregular` is the scanner's finding. After a head that needed repair, the backend may disagree with us on where its
 * response ends, so the connection is not `persistent`.
 */
export function parseResponse(head: Head, irregular: boolean, method: string, maxHeaders: number): ParsedResponse {
  try {
    if (!irregular) return parseStrictResponse(head, method, maxHeaders);
  } catch (error) {
    if (!(error instanceof ProtocolError)) throw error;
  }
  const repaired = headOf(repairResponseHead(head.text));
  return { ...parseStrictResponse(repaired, method, maxHeaders), persistent: false, repaired: true };
}

function parseStrictResponse(head: Head, method: string, maxHeaders: number): ParsedResponse {
  const { text } = head;
  if (!STATUS_LINE.test(text)) throw new ProtocolError('the status line is not valid');
  const isHttp11 = text[7] === '1';
  const status = Number(text.slice(9, 12));
  const lineEnd = text.indexOf('\r', 12);
  const block = new HeaderBlock(head, lineEnd + 2, maxHeaders, 'backend');
  if (!isHttp11 && block.chunked) throw new ProtocolError('HTTP/1.0 has no Transfer-Encoding');

  let framing: Framing = 0;
  if (status === 101) framing = UNTIL_CLOSE;
  else if (allowsBody(method, status)) {
    framing = block.chunked ? CHUNKED : block.length === UNKNOWN_LENGTH ? UNTIL_CLOSE : block.length;
  }
  // If the body that a 204 announces did follow, it would be taken for the next response.
  const doubtful = status === 204 && (block.chunked || block.length > 0);
  return {
    response: {
      status,
      phrase: text.slice(13, lineEnd),
      headers: block.headers,
      length: status < 200 || status === 204 ? UNKNOWN_LENGTH : block.length,
      hasBody: framing !== 0,
      upgrade: status === 101 || status === 426 ? block.upgrade : undefined,
    },
    framing,
    persistent: framing !== UNTIL_CLOSE && !doubtful && !block.close && (isHttp11 || block.keepAlive),
    repaired: false,
    keepAliveHint: block.keepAliveHint,
  };
}

export function requestFraming(request: Request): Framing {
  if (!request.hasBody) return 0;
  return request.length === UNKNOWN_LENGTH ? CHUNKED : request.length;
}

/**
 * Whether no request may follow this one on a backend connection. Some servers that decline an upgrade, such as uvicorn,
 * would otherwise parse its body as the next request, which no rule or filter has seen.
 */
export function endsConnection(request: Request): boolean {
  return request.upgrade !== undefined && request.hasBody;
}

export function formatRequest(request: Request): string {
  let framingLines = '';
  if (request.length !== UNKNOWN_LENGTH) framingLines = `Content-Length: ${request.length}\r\n`;
  else if (request.hasBody) framingLines = 'Transfer-Encoding: chunked\r\n';
  else if (usuallyHasBody(request.method)) framingLines = 'Content-Length: 0\r\n';
  if (request.upgrade !== undefined) {
    const close = endsConnection(request) ? ', close' : '';
    framingLines += `Connection: Upgrade${close}\r\nUpgrade: ${request.upgrade}\r\n`;
  } else if (request.acceptsTrailers) {
    framingLines += 'Connection: TE\r\nTE: trailers\r\n';
  }
  const { method, path, query, authorityToSend, headers } = request;
  return `${method} ${path}${query} HTTP/1.1\r\nHost: ${authorityToSend}\r\n${headers.toLines()}${framingLines}\r\n`;
}

/** `framingLines` holds the framing and `Connection` headers. */
export function formatResponse({ status, phrase, headers, upgrade }: Response, framingLines: string): string {
  const upgradeLines = upgrade === undefined ? '' : `Connection: Upgrade\r\nUpgrade: ${upgrade}\r\n`;
  return `HTTP/1.1 ${status} ${phrase ?? STATUS_CODES[status] ?? ''}\r\n${headers.toLines()}${upgradeLines}${framingLines}\r\n`;
}
