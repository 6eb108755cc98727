import { asksToSignIn } from '../../../base/http/connection-auth.ts';
import { HeadScanner, isEmptyHead } from '../../../base/http/head-scanner.ts';
import type { Headers } from '../../../base/http/headers.ts';
import {
  endsConnection,
  formatRequest,
  parseResponse,
  requestFraming,
  UNTIL_CLOSE,
} from '../../../base/http/http1-messages.ts';
import { ProtocolError } from '../../../base/http/message.ts';
import type { Request } from '../../../base/http/request.ts';
import { mayBeginResponse } from '../../../base/http/response-repair.ts';
import type { Failure } from '../../../table/failure.ts';
import type { Channel, ChannelListener } from '../../network/channel.ts';
import { closeDetail, connectFailure, type Dialer } from '../../network/dialer.ts';
import type { Network } from '../../network/network.ts';
import { UNWATCHED, type Watched } from '../../network/watchdog.ts';
import type { Peer, Progress, UpstreamListener } from '../message/peers.ts';
import { type BodyConsumer, BodyReader, MAX_STEPS_PER_READ } from './body-reader.ts';
import { MessageWriter } from './message-writer.ts';

/** How long a backend gets to answer a withdrawn request, or to close its connection. */
const WITHDRAW_TIMEOUT = 30_000;

export interface ConnectionOwner {
  /** The connection can take another request. */
  release(connection: Http1Upstream): void;
  discard(connection: Http1Upstream): void;
}

/** An HTTP/1.1 connection to a backend. It carries one request at a time, and is that request's upstream `Peer`. */
export class Http1Upstream implements Peer, ChannelListener, BodyConsumer, Watched {
  deadline = Number.POSITIVE_INFINITY;
  slot = UNWATCHED;
  /** Whether the backend has asked for NTLM or Negotiate on this connection. */
  challenged = false;
  readonly #channel: Channel;
  readonly #scanner: HeadScanner;
  readonly #body: BodyReader;
  readonly #writer: MessageWriter;
  #listener: UpstreamListener | undefined;
  #method = '';
  #upgrading = false;
  #tunnel = false;
  #reused = false;
  #responseStarted = false;
  #inBody = false;
  #requestEnded = false;
  /** Once false, it stays so. */
  #persistent = true;
  #idleTimeout: number;
  #keepAliveHint: string | undefined;
  readonly #network: Network;

  constructor(
    dialer: Dialer,
    public owner: ConnectionOwner,
  ) {
    const { network } = dialer;
    this.#network = network;
    this.#channel = dialer.dial('http/1.1', this);
    this.#scanner = new HeadScanner(network.limits.headBytes, 'backend');
    this.#body = new BodyReader(this, network.limits, 'backend');
    this.#writer = new MessageWriter(this.#channel);
    this.#idleTimeout = network.limits.poolIdleTimeout;
    network.watchdog.watch(this);
  }

  get heldBytes(): number {
    return this.#scanner.heldBytes + this.#body.heldBytes;
  }

  send(request: Request, listener: UpstreamListener): void {
    this.deadline = Number.POSITIVE_INFINITY;
    this.#listener = listener;
    this.#channel.chargeTo(listener);
    this.#method = request.method;
    this.#upgrading = request.upgrade !== undefined;
    this.#persistent &&= !endsConnection(request);
    this.#responseStarted = false;
    this.#requestEnded = false;
    // Only connections that send a body pay for this.
    if (request.hasBody) this.#channel.keepReadingAfterWriteError();
    this.#writer.start(formatRequest(request), requestFraming(request));
  }

  write(chunk: Buffer): boolean {
    return this.#writer.write(chunk);
  }

  flush(): void {
    this.#channel.flush();
  }

  end(trailers?: Headers): void {
    this.#writer.end(trailers);
    // In a tunnel, the first end is that of the request, whose body a 101 may overtake.
    if (this.#tunnel && this.#requestEnded) this.#channel.end();
    else if (this.#tunnel) this.#writer.start('', UNTIL_CLOSE);
    this.#requestEnded = true;
  }

  pause(): void {
    this.#channel.pause();
  }

  resume(): void {
    this.#channel.resume();
  }

  abort(): void {
    this.#listener = undefined;
    this.#network.watchdog.unwatch(this);
    this.owner.discard(this);
    this.#channel.destroy();
  }

  /** The backend reads the same EOF as after a close. Its next bytes, or its own EOF, then abort the connection. */
  withdraw(onStopped: () => void): void {
    const channel = this.#channel;
    if (!channel.connected || channel.destroyed || channel.unsent > 0) {
      this.abort();
      onStopped();
      return;
    }
    this.#listener = undefined;
    this.deadline = this.#network.watchdog.now + WITHDRAW_TIMEOUT;
    channel.chargeTo(undefined);
    channel.whenClosed(onStopped);
    channel.resume();
    channel.end();
  }

  onDeadline(): void {
    this.abort();
  }

  onBodyBytes(buffer: Buffer, start: number, end: number): void {
    const chunk = buffer.subarray(start, end);
    this.#listener?.onData(this.#listener.keepsChunks ? Buffer.from(chunk) : chunk);
  }

  onWritable(): void {
    this.#listener?.onDrain();
  }

  onInputEnd(): void {
    // After a failed write, the kernel reports EOF instead of ECONNRESET. Treat it as a reset.
    const complete = this.#inBody && this.#body.endsAtClose && !this.#channel.writeFailed;
    if (this.#listener && complete) this.#endResponse(this.#listener, false);
    else this.#onTerminated('the backend closed the connection');
  }

  onClosed(error: Error | undefined): void {
    if (this.#channel.connected) this.#onTerminated(closeDetail(error));
    else this.#fail(connectFailure(error), 'unsent');
  }

  onBytes(buffer: Buffer): void {
    const end = buffer.length;
    const listener = this.#listener;
    if (!listener) {
      // Unsolicited bytes would be mistaken for the next request's response.
      this.abort();
      return;
    }
    this.#responseStarted = true;
    try {
      let steps = 0;
      for (let at = 0; at < end; steps++) {
        at = this.#inBody ? this.#body.step(buffer, at, end) : this.#readHead(buffer, at, end, listener);
        if (this.#listener !== listener) return;
        if (this.#inBody && this.#body.done) {
          this.#endResponse(listener, at === end && !this.#body.irregular);
          return;
        }
      }
      if (this.#inBody) listener.onFlush();
      if (steps > MAX_STEPS_PER_READ) this.#channel.yieldTurn();
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      this.#fail({ cause: 'http_protocol_error', detail: `in the response, ${error.message}` }, 'sent');
    }
  }

  #readHead(buffer: Buffer, start: number, end: number, listener: UpstreamListener): number {
    const isFirstRead = !this.#scanner.started;
    const stop = this.#scanner.scan(buffer, start, end);
    if (stop < 0) {
      // A server of another protocol sends its greeting and waits, so the empty line would never come.
      if (isFirstRead && !mayBeginResponse(buffer, start)) throw new ProtocolError('the status line is not valid');
      return end;
    }
    const head = this.#scanner.take();
    if (isEmptyHead(head.text)) return stop;
    const parsed = parseResponse(head, this.#scanner.irregular, this.#method, this.#network.limits.headerCount);
    const { response } = parsed;
    if (response.status === 101) {
      if (!this.#upgrading || !response.upgrade) throw new ProtocolError('the 101 does not match an upgrade request');
      this.#tunnel = true;
      if (this.#requestEnded) this.#writer.start('', UNTIL_CLOSE);
    } else if (response.status < 200) {
      this.#persistent &&= !parsed.repaired;
      listener.onInterim(response);
      return stop;
    }
    if (parsed.keepAliveHint !== this.#keepAliveHint) this.#applyKeepAliveHint(parsed.keepAliveHint);
    this.#persistent &&= parsed.persistent;
    this.challenged ||= asksToSignIn(response);
    this.#inBody = true;
    this.#body.start(parsed.framing);
    listener.onResponse(response);
    return stop;
  }

  /**
   * Closes an idle connection a second before the backend's `Keep-Alive` timeout, so that no request races the close.
   */
  #applyKeepAliveHint(hint: string | undefined): void {
    this.#keepAliveHint = hint;
    const seconds = /timeout=(\d+)/i.exec(hint ?? '')?.[1];
    if (seconds !== undefined) this.#idleTimeout = Math.min(this.#idleTimeout, Number(seconds) * 1000 - 1000);
  }

  #endResponse(listener: UpstreamListener, clean: boolean): void {
    const trailers = this.#body.takeTrailers();
    if (clean && this.#persistent && this.#requestEnded && !this.#channel.writeFailed && !this.#channel.destroyed) {
      this.#listener = undefined;
      this.#inBody = false;
      this.#reused = true;
      this.#channel.chargeTo(undefined);
      this.deadline = this.#network.watchdog.now + this.#idleTimeout;
      this.resume();
      this.owner.release(this);
    } else {
      this.abort();
    }
    listener.onEnd(trailers);
  }

  #onTerminated(detail: string): void {
    const unanswered = this.#reused ? 'stale' : 'unanswered';
    this.#fail({ cause: 'connection_terminated', detail }, this.#responseStarted ? 'sent' : unanswered);
  }

  #fail(failure: Failure, progress: Progress): void {
    const listener = this.#listener;
    this.abort();
    listener?.onFailure(failure, progress);
  }
}
