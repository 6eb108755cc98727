// Every undocumented part of Node that Headgate uses. Each has a documented fallback, which is slower or less
// forgiving. `self-test.ts` stops start-up if one of them is still there but has changed its meaning.
import { writeSync } from 'node:fs';
import { type OnReadOpts, type Server, Socket, type SocketConstructorOpts } from 'node:net';

type Handle = SocketConstructorOpts['handle'];
type WriteCallback = (error?: NodeJS.ErrnoException | null) => void;

const ONREAD_KEYS = findOnreadKeys();

/** As a TLS server's `handshakeTimeout`, it saves a timer for each connection. Zero would mean the default. */
export const NO_HANDSHAKE_TIMER = -1;

/** Creates a socket, which reads into the buffer of `onread` if it can, and otherwise emits `data`. */
export type OpenSocket = (onread: OnReadOpts) => Socket;

/**
 * A server has no option to make its sockets read into a shared buffer, so we take each accepted handle and make the
 * socket ourselves. If Node no longer calls this hook, the server emits `connection` as usual.
 */
export function interceptAccepts(server: Server, accept: (open: OpenSocket) => void): void {
  const listening = (server as { _handle?: { onconnection?(status: number, handle: Handle): void } })._handle;
  const onconnection = listening?.onconnection;
  if (!listening || !onconnection) return;
  listening.onconnection = (status, handle) => {
    if (status === 0) accept((onread) => new Socket({ handle, onread, allowHalfOpen: true }).setNoDelay(true));
    else onconnection.call(listening, status, handle);
  };
}

/**
 * Node ignores `onread` for a TLS socket that wraps another, and allocates a buffer for each record. This sets what the
 * option would have set. If any of that is missing, the socket goes on emitting `data`.
 */
export function readInto(socket: Socket, buffer: Buffer, callback: OnReadOpts['callback']): void {
  const handle = (socket as { _handle?: { useUserBuffer?(buffer: Buffer): void } })._handle;
  if (!ONREAD_KEYS || !handle?.useUserBuffer) return;
  Reflect.set(socket, ONREAD_KEYS.buffer, buffer);
  Reflect.set(socket, ONREAD_KEYS.callback, callback);
  handle.useUserBuffer(buffer);
}

/**
 * Node gives each TLS socket's handle a getter, which V8 allocates in the old generation. So the socket outlives every
 * scavenge, and would take its whole connection along. As a `close` listener, this leaves it nothing to hold on to.
 */
export function dropReferences(this: Socket): void {
  this.removeAllListeners().on('error', ignore);
  Reflect.set(this, '_parent', null);
  if (ONREAD_KEYS) Reflect.set(this, ONREAD_KEYS.callback, ignore);
}

function ignore(): void {}

/** The private keys under which a socket keeps its `onread` option. */
function findOnreadKeys(): { buffer: symbol; callback: symbol } | undefined {
  const onread = { buffer: Buffer.alloc(1), callback: () => true };
  const socket = new Socket({ onread });
  const keyOf = (value: unknown) =>
    Object.getOwnPropertySymbols(socket).find((key) => Reflect.get(socket, key) === value);
  const [buffer, callback] = [keyOf(onread.buffer), keyOf(onread.callback)];
  return buffer && callback && { buffer, callback };
}

/** The file descriptor of a TCP socket, or of the one under a TLS socket, or -1. Without one, writes go through the stream. */
export function descriptorOf(socket: Socket): number {
  return (socket as { _handle?: { fd?: number } })._handle?.fd ?? -1;
}

/** An empty write sends nothing, but fails after a reset. TLS would swallow that error, so it goes to the descriptor. */
export function wasReset(socket: Socket): boolean {
  const descriptor = descriptorOf(socket);
  try {
    if (descriptor >= 0) writeSync(descriptor, '');
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== 'EAGAIN';
  }
}

/**
 * Node destroys a socket whose write fails, and the unread bytes with it. After this call, a write that meets a closed
 * peer stays pending, and reading goes on to the end. If Node bypasses these methods, the socket fails as usual.
 */
export function interceptWriteErrors(socket: Socket, onPeerClosed: () => void): void {
  const { _write: write, _writev: writev } = socket;
  const intercept =
    (done: WriteCallback): WriteCallback =>
    (error) => {
      if (error?.code === 'EPIPE' || error?.code === 'ECONNRESET') onPeerClosed();
      else done(error);
    };
  socket._write = (chunk, encoding, done) => write.call(socket, chunk, encoding, intercept(done));
  if (writev) socket._writev = (chunks, done) => writev.call(socket, chunks, intercept(done));
}

/** Node writes to a terminal synchronously, so one that is paused with Ctrl-S, or not being read, would stop the thread. */
export function makeNonBlocking(stream: NodeJS.WriteStream): void {
  (stream as { _handle?: { setBlocking?(blocking: boolean): void } })._handle?.setBlocking?.(false);
}
