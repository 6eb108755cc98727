import type { Socket } from 'node:net';

type Done = (error?: NodeJS.ErrnoException | null) => void;

/**
 * A backend that refuses an upload may answer and close at once (RFC 9112, 9.6). Node destroys a socket whose write
 * fails, and the unread answer with it. After this call such a write stays pending, and reading finds the end.
 */
export function outliveBrokenWrites(socket: Socket, onBroken: () => void): void {
  const { _write: write, _writev: writev } = socket;
  const unlessBroken =
    (done: Done): Done =>
    (error) => {
      if (error?.code === 'EPIPE' || error?.code === 'ECONNRESET') onBroken();
      else done(error);
    };
  socket._write = (chunk, encoding, done) => write.call(socket, chunk, encoding, unlessBroken(done));
  if (writev) socket._writev = (chunks, done) => writev.call(socket, chunks, unlessBroken(done));
}
