import { STATUS_CODES } from 'node:http';
import { Headers } from '../../../base/http/headers.ts';
import { allowsBody, type Response, UNKNOWN_LENGTH } from '../../../base/http/message.ts';
import type { Cause } from '../../../table/failure.ts';

/** An answer that the proxy makes itself. */
export interface Reply {
  status: number;
  headers?: Headers;
  body?: Buffer;
  /** Set if the answer reports a fault, and absent if it is what a rule asked for. */
  cause?: Cause;
  /** For logs. */
  detail?: string;
}

const GRPC_UNKNOWN = 2;
const GRPC_STATUS: Readonly<Record<number, number>> = {
  400: 13, // INTERNAL
  401: 16, // UNAUTHENTICATED
  403: 7, // PERMISSION_DENIED
  404: 12, // UNIMPLEMENTED
  408: 4, // DEADLINE_EXCEEDED
  413: 8, // RESOURCE_EXHAUSTED
  429: 8,
  421: 14, // UNAVAILABLE
  500: 14,
  502: 14,
  503: 14,
  504: 4,
};

/** A fault's reply. Its text says only what `explanation` does, which must hold no name from the cluster. */
export function errorReply(status: number, cause: Cause, detail: string, explanation?: string): Reply {
  const body = Buffer.from(`${status} ${STATUS_CODES[status]}${explanation ? `: ${explanation}` : ''}\n`);
  return { status, cause, detail, body, headers: Headers.of({ 'content-type': 'text/plain; charset=utf-8' }) };
}

/** A gRPC client gets a refusal as a status of its own, in a trailers-only response. */
export function replyHead(reply: Reply, method: string, grpc: boolean): Response {
  const headers = reply.headers ?? new Headers();
  headers.append('proxy-status', `headgate; error=${reply.cause ?? 'proxy_internal_response'}`);
  const asGrpc = grpc && reply.status >= 400;
  if (asGrpc) {
    headers.set('content-type', 'application/grpc');
    headers.set('grpc-status', String(GRPC_STATUS[reply.status] ?? GRPC_UNKNOWN));
    headers.set('grpc-message', reply.cause ?? STATUS_CODES[reply.status] ?? 'refused');
  }
  const length = asGrpc || !allowsBody('GET', reply.status) ? UNKNOWN_LENGTH : (reply.body?.length ?? 0);
  return {
    status: asGrpc ? 200 : reply.status,
    phrase: undefined,
    headers,
    length,
    hasBody: length > 0 && method !== 'HEAD',
    upgrade: undefined,
  };
}
