import { visibleHeaders } from '../../../base/http/visible-headers.ts';
import type { FilterExchange } from '../filter.ts';
import { ALL_HEADERS, FIELD, FIELDS, type Field, headerPart, type Parts, type ScriptRequest } from './protocol.ts';

/** Copies `parts` of a request for a sandbox. `id` is its `ngx.var.request_id`, or empty. */
export function toScriptRequest(exchange: FilterExchange, id: string, parts: Parts): ScriptRequest {
  const request: ScriptRequest = [parts];
  for (const field of FIELDS) if (parts & (1 << field)) request.push(readField(exchange, id, field));
  if ((parts & ALL_HEADERS) === 0) return request;
  for (const [name, value] of visibleHeaders(exchange.request)) if (parts & headerPart(name)) request.push(name, value);
  return request;
}

function readField(exchange: FilterExchange, id: string, field: Field): string {
  const { request, client } = exchange;
  switch (field) {
    case FIELD.method:
      return request.method;
    case FIELD.hasBody:
      return request.hasBody ? '1' : '';
    case FIELD.clientAddress:
      return exchange.clientAddress;
    case FIELD.hostname:
      return request.hostname;
    case FIELD.scheme:
      return client.scheme;
    case FIELD.version:
      return request.version;
    case FIELD.port:
      return String(exchange.port);
    case FIELD.peerAddress:
      return client.clientAddress;
    case FIELD.localAddress:
      return client.localAddress;
    case FIELD.serverName:
      return client.serverName ?? '';
    case FIELD.startedAt:
      return String(Math.round(Date.now() - (performance.now() - exchange.startedAt)));
    case FIELD.id:
      return id;
    case FIELD.authority:
      return request.authority;
    case FIELD.originalPath:
      return exchange.matchedPath;
    case FIELD.path:
      return request.path;
    case FIELD.query:
      return request.query;
  }
}
