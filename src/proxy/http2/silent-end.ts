import type { Http2Session } from 'node:http2';
import type { Socket } from 'node:net';
import type { Watchdog, Watched } from '../watchdog.ts';

const CHECK_INTERVAL = 500;

/** A frame that changes nothing. `send` gives false if none can be sent now. */
export interface Probe {
  send(session: Http2Session): boolean;
  answerBytes: number;
}

/** Not a PING, because gRPC servers punish those. */
export const BACKEND_PROBE: Probe = {
  send(session) {
    session.settings({});
    return true;
  },
  answerBytes: 9,
};

/** Not SETTINGS, because Node ends a session that leaves ten unanswered, as a slow reader may. */
export const CLIENT_PROBE: Probe = { send: (session) => session.ping(() => {}), answerBytes: 17 };

/**
 * On a peer's protocol error, nghttp2 may end the session. Node then reports nothing and stops reading, so every
 * stream would hang. The only sign is that nothing more is written: when a session falls quiet, it is given a
 * probe to write.
 */
export class SilentEndCheck implements Watched {
  deadline = 0;
  #moved = -1;
  /** The session was alive after reading this much. */
  #vouchedFor = 0;
  #probing = false;

  constructor(
    private readonly session: Http2Session,
    private readonly socket: Socket & { _handle?: { writeQueueSize: number } },
    private readonly watchdog: Watchdog,
    private readonly probe: Probe,
  ) {}

  onDeadline(): void {
    const { session, socket } = this;
    this.deadline = this.watchdog.now + CHECK_INTERVAL;
    // A write that waits for the peer holds up all others, and only the handle knows of it.
    if (session.connecting || session.destroyed || socket._handle?.writeQueueSize) return;
    const moved = socket.bytesRead + socket.bytesWritten;
    if (moved !== this.#moved) {
      this.#moved = moved;
      this.#probing = false;
    } else if (this.#probing) {
      session.destroy(new Error('the peer broke the rules of HTTP/2'));
      socket.destroy();
    } else if (socket.bytesRead > this.#vouchedFor) {
      this.#vouchedFor = socket.bytesRead + this.probe.answerBytes;
      this.#probing = this.probe.send(session);
    }
  }
}
