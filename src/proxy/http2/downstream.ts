import { constants, type IncomingHttpHeaders, type OutgoingHttpHeaders, type ServerHttp2Stream } from 'node:http2';
import type { ProxyContext } from '../context.ts';
import { Exchange } from '../exchange/exchange.ts';
import type { Connection } from '../listeners/connection.ts';
import type { Headers } from '../message/headers.ts';
import { type Response, UNKNOWN_LENGTH } from '../message/message.ts';
import type { Downstream, DownstreamListener } from '../message/peers.ts';
import { ProtocolError } from '../message/protocol-error.ts';
import { errorReply, replyHead } from '../message/reply.ts';
import { Request } from '../message/request.ts';
import { readFields, sendFields } from './fields.ts';
import { StreamPeer } from './stream-peer.ts';

const HIGHEST_STATUS = 599;

/** One stream from an HTTP/2 client. */
export class Http2Downstream extends StreamPeer<ServerHttp2Stream, DownstreamListener> implements Downstream {
  serve(fields: IncomingHttpHeaders, raw: string[], connection: Connection, context: ProxyContext): void {
    let request: Request;
    try {
      request = readRequest(fields, raw, !this.stream.endAfterHeaders);
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      connection.refused(error);
      this.#refuse(error, fields[':method'] ?? 'GET', context.watchdog.date);
      return;
    }
    const exchange = new Exchange(request, this, connection, context);
    this.listener = exchange;
    this.stream.on('close', () => this.release()?.onClose());
    if (request.hasBody) this.readBody();
    else exchange.onEnd(undefined);
    exchange.start();
    if (request.hasBody) this.listener?.onFlush();
  }

  interim({ status, headers }: Response): void {
    const { stream } = this;
    if (stream.writable && !stream.closed) {
      sendFields({ ':status': status }, headers, (fields) => stream.additionalHeaders(fields));
    }
  }

  respond({ status, headers, length, hasBody, mayHaveTrailers }: Response): void {
    const { stream } = this;
    if (stream.destroyed || stream.closed) return;
    // RFC 9110, 15: a status beyond the defined range is to be read as a server error.
    const own: OutgoingHttpHeaders = { ':status': status > HIGHEST_STATUS ? 500 : status };
    if (length !== UNKNOWN_LENGTH) own['content-length'] = length;
    const options = { endStream: !hasBody, waitForTrailers: hasBody && mayHaveTrailers };
    sendFields(own, headers, (fields) => stream.respond(fields, options));
  }

  override end(trailers?: Headers): void {
    const { stream } = this;
    this.listener = undefined;
    super.end(trailers);
    if (stream.endAfterHeaders || stream.readableEnded) return;
    // RFC 9113, 8.1: once its answer is whole, a client that is still sending is asked to stop.
    stream.resume();
    stream.once('finish', () => setImmediate(() => this.#stopUpload()));
  }

  abort(): void {
    this.listener = undefined;
    this.stream.destroy(new Error('the response was cut short'));
  }

  protected bodyEnded(trailers: Headers | undefined): void {
    this.listener?.onEnd(trailers);
  }

  #stopUpload(): void {
    const { stream } = this;
    if (stream.destroyed || stream.closed) return;
    if (stream.state.localClose) stream.close(constants.NGHTTP2_NO_ERROR);
    else stream.once('data', () => this.#stopUpload());
  }

  #refuse({ status, message }: ProtocolError, method: string, date: string): void {
    const reply = errorReply(status, 'http_request_error', message, message);
    const response = replyHead(reply, method, false);
    response.headers.append('date', date);
    this.respond(response);
    if (response.hasBody && reply.body) this.write(reply.body);
    this.end();
  }
}

function readRequest(fields: IncomingHttpHeaders, raw: string[], hasBody: boolean): Request {
  const authority = fields[':authority'] ?? fields.host ?? '';
  if (fields.host !== undefined && fields.host.toLowerCase() !== authority.toLowerCase()) {
    throw new ProtocolError('Host and :authority differ');
  }
  const request = new Request('2', fields[':method'] ?? '', authority, fields[':path'] ?? '', readFields(raw));
  const length = fields['content-length'];
  if (length !== undefined) request.length = Number(length);
  if (!Number.isSafeInteger(request.length) || (request.length > 0 && !hasBody)) {
    throw new ProtocolError('Content-Length does not match the body');
  }
  request.hasBody = hasBody;
  request.mayHaveTrailers = hasBody;
  request.acceptsTrailers = fields.te !== undefined;
  return request;
}
