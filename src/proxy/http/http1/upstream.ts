import type { Socket } from 'node:net';
import type { Headers } from '../../../base/http/headers.ts';
import { formatRequest, parseResponse, requestFraming } from '../../../base/http/http1-messages.ts';
import type { Request } from '../../../base/http/request.ts';
import type { Failure, Progress } from '../../../table/failure.ts';
import type { ProxyContext } from '../../context.ts';
import { connectFailure, type Dialer } from '../../network/dialer.ts';
import { UNWATCHED, type Watched } from '../../network/watchdog.ts';
import type { Peer, UpstreamListener } from '../message/peers.ts';
import { ProtocolError } from '../message/protocol-error.ts';
import { type BodyConsumer, BodyReader, STEPS_IN_A_TURN } from './body-reader.ts';
import { outliveBrokenWrites } from './broken-writes.ts';
import { UNTIL_CLOSE } from './framing.ts';
import { EMPTY_HEAD, HeadScanner } from './head-scanner.ts';
import { MessageWriter } from './message-writer.ts';

export interface ConnectionOwner {
  /** The connection can take another request. */
  release(connection: Http1Upstream): void;
  discard(connection: Http1Upstream): void;
}

/** An HTTP/1.1 connection to a backend. It carries one request at a time, and stands for that one's upstream. */
export class Http1Upstream implements Peer, BodyConsumer, Watched {
  deadline = Number.POSITIVE_INFINITY;
  slot = UNWATCHED;
  readonly #socket: Socket;
  readonly #scanner: HeadScanner;
  readonly #body: BodyReader;
  readonly #writer: MessageWriter;
  #listener: UpstreamListener | undefined;
  #method = '';
  #upgrading = false;
  #tunnel = false;
  #connected = false;
  #reused = false;
  #heard = false;
  #inBody = false;
  #requestEnded = false;
  #persistent = false;
  #paused = false;
  /** Only a connection that carries a body pays for being `guarded` against a failed write. */
  #writes: 'plain' | 'guarded' | 'broken' = 'plain';
  #idleTimeout: number;
  #keepAliveHint: string | undefined;

  constructor(
    dialer: Dialer,
    private readonly owner: ConnectionOwner,
    private readonly context: ProxyContext,
  ) {
    const buffer = context.readBuffer;
    const callback = (length: number): boolean => {
      this.#receive(buffer, length);
      return true;
    };
    const socket = dialer.dial({ alpn: 'http/1.1', onread: { buffer, callback } }, () => {
      this.#connected = true;
      socket.uncork();
    });
    // Nothing leaves before the backend has proved who it is.
    socket.cork();
    socket.on('drain', () => this.#listener?.onDrain());
    socket.on('end', () => this.#onInputEnd());
    socket.on('error', (error) => this.#onLoss(error));
    socket.on('close', () => this.#onLoss(new Error('the connection closed')));
    this.#socket = socket;
    this.#scanner = new HeadScanner(context.limits.headBytes);
    this.#body = new BodyReader(this, context.limits);
    this.#writer = new MessageWriter(socket);
    this.#idleTimeout = context.limits.poolIdleTimeout;
    context.watchdog.watch(this);
  }

  send(request: Request, listener: UpstreamListener): void {
    this.deadline = Number.POSITIVE_INFINITY;
    this.#listener = listener;
    this.#method = request.method;
    this.#upgrading = request.upgrade !== undefined;
    this.#heard = false;
    this.#requestEnded = false;
    if (request.hasBody && this.#writes === 'plain') this.#guardWrites();
    this.#writer.start(formatRequest(request), requestFraming(request));
  }

  write(chunk: Buffer): boolean {
    return this.#writer.write(chunk);
  }

  flush(): void {
    this.#writer.flush();
  }

  end(trailers?: Headers): void {
    this.#requestEnded = true;
    this.#writer.end(trailers);
    if (this.#tunnel) this.#writer.close();
  }

  pause(): void {
    this.#paused = true;
    this.#socket.pause();
  }

  resume(): void {
    if (!this.#paused) return;
    this.#paused = false;
    this.#socket.resume();
  }

  abort(): void {
    this.#listener = undefined;
    this.context.watchdog.forget(this);
    this.owner.discard(this);
    this.#socket.destroy();
  }

  onDeadline(): void {
    this.abort();
  }

  onBodyBytes(buffer: Buffer, start: number, end: number): void {
    const chunk = buffer.subarray(start, end);
    this.#listener?.onData(this.#listener.keepsChunks ? Buffer.from(chunk) : chunk);
  }

  #guardWrites(): void {
    this.#writes = 'guarded';
    outliveBrokenWrites(this.#socket, () => {
      this.#writes = 'broken';
    });
  }

  #receive(buffer: Buffer, end: number): void {
    const listener = this.#listener;
    if (!listener) {
      // Bytes that no request asked for would be taken for the next one's answer.
      this.abort();
      return;
    }
    this.#heard = true;
    try {
      let steps = 0;
      for (let at = 0; at < end; steps++) {
        at = this.#inBody ? this.#body.step(buffer, at, end) : this.#readHead(buffer, at, end, listener);
        if (this.#listener !== listener) return;
        if (this.#inBody && this.#body.done) {
          this.#endResponse(listener, at === end);
          return;
        }
      }
      if (this.#inBody) listener.onFlush();
      if (steps > STEPS_IN_A_TURN && !this.#paused) {
        this.pause();
        setImmediate(() => this.resume());
      }
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      this.#fail({ cause: 'http_protocol_error', detail: `in the response, ${error.message}` }, 'sent');
    }
  }

  #readHead(buffer: Buffer, start: number, end: number, listener: UpstreamListener): number {
    const stop = this.#scanner.scan(buffer, start, end);
    if (stop < 0) return end;
    const text = this.#scanner.take();
    if (text === EMPTY_HEAD) return stop;
    const parsed = parseResponse(text, this.#method, this.context.limits.headerCount);
    const { response } = parsed;
    if (response.status === 101) {
      if (!this.#upgrading || !response.upgrade) throw new ProtocolError('protocols were switched unasked');
      this.#tunnel = true;
      this.#writer.start('', UNTIL_CLOSE);
    } else if (response.status < 200) {
      listener.onInterim(response);
      return stop;
    }
    if (parsed.keepAliveHint !== this.#keepAliveHint) this.#heed(parsed.keepAliveHint);
    this.#persistent = parsed.persistent;
    this.#inBody = true;
    this.#body.start(parsed.framing);
    listener.onResponse(response);
    return stop;
  }

  /** Leaves a connection well before the backend says that it will, so that no request meets the close. */
  #heed(hint: string | undefined): void {
    this.#keepAliveHint = hint;
    const seconds = /timeout=(\d+)/i.exec(hint ?? '')?.[1];
    if (seconds !== undefined) this.#idleTimeout = Math.min(this.#idleTimeout, Number(seconds) * 1000 - 1000);
  }

  #endResponse(listener: UpstreamListener, clean: boolean): void {
    const { trailers } = this.#body;
    if (clean && this.#persistent && this.#requestEnded && this.#writes !== 'broken' && !this.#socket.destroyed) {
      this.#listener = undefined;
      this.#inBody = false;
      this.#reused = true;
      this.deadline = this.context.watchdog.now + this.#idleTimeout;
      this.resume();
      this.owner.release(this);
    } else {
      this.abort();
    }
    listener.onEnd(trailers);
  }

  #onInputEnd(): void {
    // A broken write has used up the news of a reset, so what looks like a clean end is none.
    const complete = this.#inBody && this.#body.endsAtClose && this.#writes !== 'broken';
    if (this.#listener && complete) this.#endResponse(this.#listener, false);
    else this.#onLoss(new Error('the backend closed the connection'));
  }

  #onLoss(error: Error): void {
    if (!this.#connected) this.#fail(connectFailure(error), 'unsent');
    else
      this.#fail(
        { cause: 'connection_terminated', detail: error.message },
        this.#heard ? 'sent' : this.#reused ? 'stale' : 'unanswered',
      );
  }

  #fail(failure: Failure, progress: Progress): void {
    const listener = this.#listener;
    this.abort();
    listener?.onFailure(failure, progress);
  }
}
