// Envoy's ext_authz protocol, version 3. The numbers are those of its fields.
import { isUtf8 } from 'node:buffer';
import { randomUUID } from 'node:crypto';
import { Headers } from '../../../base/http/headers.ts';
import { Request } from '../../../base/http/request.ts';
import type { Field } from '../../../plugins/api/index.ts';
import { type Approval, type Decision, grouped } from '../../../plugins/auth/decision.ts';
import type { ExternalAuth } from '../../../table/filter.ts';
import type { FilterExchange } from '../filter.ts';
import { Decoded, encode, type Fields } from './protobuf.ts';
import type { AuthProtocol } from './protocol.ts';

const CHECK = '/envoy.service.auth.v3.Authorization/Check';
/** A flag for compression, and a length. */
const FRAME_HEAD = 5;

const CHECK_REQUEST = { attributes: 1 };
const ATTRIBUTES = { source: 1, destination: 2, request: 4, tlsSession: 12 };
const REQUEST = { time: 1, http: 2 };
const HTTP = { id: 1, method: 2, headers: 3, path: 4, host: 5, scheme: 6, size: 9, protocol: 10, body: 11, raw: 12 };
const CHECK_RESPONSE = { status: 1, denied: 2, ok: 3 };
const DENIED = { status: 1, headers: 2, body: 3 };
const OK = { headers: 2, headersToRemove: 5, responseHeaders: 6, queryToSet: 7, queryToRemove: 8 };
const HEADER_OPTION = { header: 1, append: 2 };
const PAIR = { key: 1, value: 2, rawValue: 3 };
/** The first field of a Status, an HttpStatus, a BoolValue or a TLSSession. */
const SOLE = 1;

export function grpcAuth({ requestHeaders, authority }: ExternalAuth, timeoutMs: number): AuthProtocol {
  const sent = new Set(requestHeaders);
  return {
    createRequest(exchange, clientBody) {
      const message = encode([[CHECK_REQUEST.attributes, attributesOf(exchange, sent, clientBody)]]);
      const body = Buffer.concat([Buffer.alloc(FRAME_HEAD), message]);
      body.writeUInt32BE(message.length, 1);
      const headers = Headers.of({ 'content-type': 'application/grpc', 'grpc-timeout': `${timeoutMs}m` });
      const request = new Request('2', 'POST', authority, CHECK, headers);
      request.hasBody = true;
      request.acceptsTrailers = true;
      return { request, body };
    },
    read({ status, headers, body }, trailers, query) {
      const code = trailers?.get('grpc-status') ?? headers.find(([name]) => name === 'grpc-status')?.[1];
      if (status !== 200 || code !== '0') throw new Error(`HTTP status ${status}, gRPC status ${code ?? 'missing'}`);
      const whole = body.length >= FRAME_HEAD && body[0] === 0 && body.readUInt32BE(1) === body.length - FRAME_HEAD;
      if (!whole) throw new Error('it is not one uncompressed message');
      return decisionOf(new Decoded(body.subarray(FRAME_HEAD)), query);
    },
  };
}

function attributesOf(exchange: FilterExchange, sent: ReadonlySet<string>, body: Buffer | undefined): Fields {
  const { request, client } = exchange;
  const { scheme } = client;
  const now = Date.now();
  const target = request.path + request.query;
  const headers = new Map([
    [':authority', request.authority],
    [':method', request.method],
    [':path', target],
    [':scheme', scheme],
  ]);
  request.headers.forEach((name) => {
    if (!headers.has(name)) headers.set(name, request.headers.get(name) ?? '');
  });
  if (sent.has('host')) headers.set('host', request.authority);
  const entries = [...headers].filter(([name]) => sent.size === 0 || sent.has(name));
  const http: Fields = [
    [HTTP.id, randomUUID()],
    [HTTP.method, request.method],
    // A server's parser refuses a string that is not UTF-8, and decoding replaces whatever is not.
    ...entries.map(([name, value]) => [HTTP.headers, pair(name, Buffer.from(value, 'latin1').toString())] as const),
    [HTTP.path, target],
    [HTTP.host, request.authority],
    [HTTP.scheme, scheme],
    [HTTP.size, body?.length ?? (request.hasBody ? request.length : 0)],
    [HTTP.protocol, `HTTP/${request.version}`],
    [HTTP.body, body && isUtf8(body) ? body : undefined],
    [HTTP.raw, body],
  ];
  return [
    [ATTRIBUTES.source, peer(exchange.clientAddress, undefined)],
    [ATTRIBUTES.destination, peer(client.localAddress, exchange.listener?.port)],
    [
      ATTRIBUTES.request,
      [
        [REQUEST.time, pair(Math.floor(now / 1000), (now % 1000) * 1e6)],
        [REQUEST.http, http],
      ],
    ],
    [ATTRIBUTES.tlsSession, client.serverName ? [[SOLE, client.serverName]] : undefined],
  ];
}

function pair(first: string | number, second: string | number): Fields {
  return [
    [PAIR.key, first],
    [PAIR.value, second],
  ];
}

/** A Peer, whose Address holds a SocketAddress. */
function peer(address: string, port: number | undefined): Fields {
  const socketAddress: Fields = [
    [2, address],
    [3, port],
  ];
  return [[1, [[1, socketAddress]]]];
}

function decisionOf(response: Decoded, query: string): Decision {
  const status = response.message(CHECK_RESPONSE.status);
  const denied = response.message(CHECK_RESPONSE.denied);
  const ok = response.message(CHECK_RESPONSE.ok);
  if (denied || status?.integer(SOLE)) {
    const code = denied?.message(DENIED.status)?.integer(SOLE) || 403;
    const headers = grouped(denied?.messages(DENIED.headers).map(fieldOf) ?? []);
    return { type: 'denied', reply: { status: code, headers, body: denied?.bytes(DENIED.body) } };
  }
  if (ok) return approvalOf(ok, query);
  return status ? { type: 'approved', set: [] } : { type: 'undecided', detail: 'its answer is empty' };
}

function approvalOf(ok: Decoded, query: string): Approval {
  const options = ok.messages(OK.headers);
  const appends = (option: Decoded): boolean => Boolean(option.message(HEADER_OPTION.append)?.integer(SOLE));
  return {
    type: 'approved',
    set: options.filter((option) => !appends(option)).map(fieldOf),
    append: options.filter(appends).map(fieldOf),
    remove: ok.list(OK.headersToRemove).map(String),
    toClient: ok.messages(OK.responseHeaders).map(fieldOf),
    query: editQuery(query, ok),
  };
}

function fieldOf(option: Decoded): Field {
  const header = option.message(HEADER_OPTION.header);
  if (!header) throw new Error('a header is empty');
  const text = (number: number): string => header.bytes(number).toString('latin1');
  return [text(PAIR.key).toLowerCase(), text(PAIR.value) || text(PAIR.rawValue)];
}

/** Parameters that it does not name keep their bytes. */
function editQuery(query: string, ok: Decoded): string {
  const set = ok.messages(OK.queryToSet).map((it) => [`${it.bytes(PAIR.key)}`, `${it.bytes(PAIR.value)}`] as const);
  const gone = new Set([...ok.list(OK.queryToRemove).map(String), ...set.map(([name]) => name)]);
  if (gone.size === 0) return query;
  const stays = (part: string): boolean => [...new URLSearchParams(part).keys()].some((name) => !gone.has(name));
  const parts = [...query.slice(1).split('&').filter(stays), ...set.map((it) => it.map(encodeURIComponent).join('='))];
  return parts.length > 0 ? `?${parts.join('&')}` : '';
}
