// Clients for servers on loopback: Node's own, and one that speaks raw bytes.
import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import { connect, type Socket } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** One request, on a connection of its own unless an `agent` is given. The path is sent as it is. */
export async function request(port: number, path = '/', { body = undefined, ...options } = {}) {
  const outgoing = httpRequest({ host: '127.0.0.1', port, path, agent: false, maxHeaderSize: 1 << 20, ...options });
  const [response] = await once(outgoing.on('error', () => {}).end(body), 'response');
  const bytes = await buffer(response);
  return {
    status: response.statusCode,
    headers: response.headers,
    trailers: response.trailers,
    bytes,
    text: bytes.toString(),
    /** What an echo backend saw. */
    get echo() {
      if (!response.headers['x-backend']) throw new Error(`No backend answered: ${response.statusCode} ${bytes}`);
      return JSON.parse(bytes.toString());
    },
  };
}

/** Either end of a connection, as text in which one character is one byte. */
export class Wire {
  /** All that has come. */
  received = '';
  ended = false;
  error: NodeJS.ErrnoException | undefined;
  /** Resolves with `received` once the other side has ended or reset the connection. */
  readonly closed: Promise<string>;
  #at = 0;

  constructor(readonly socket: Socket) {
    socket.on('data', (chunk) => {
      this.received += chunk.toString('latin1');
      socket.emit('progress');
    });
    socket.on('error', (error) => {
      this.error = error;
    });
    this.closed = new Promise((resolve) => {
      const finish = () => {
        this.ended = true;
        socket.emit('progress');
        resolve(this.received);
      };
      socket.on('end', finish).on('close', finish);
    });
  }

  send(text: string): this {
    this.socket.write(text, 'latin1');
    return this;
  }

  /** Takes the unread text up to and including `mark`, or that many bytes. */
  async read(mark: string | number): Promise<string> {
    for (;;) {
      const found = typeof mark === 'number' ? this.#at : this.received.indexOf(mark, this.#at);
      const end = found + (typeof mark === 'number' ? mark : mark.length);
      if (found >= 0 && end <= this.received.length) {
        const text = this.received.slice(this.#at, end);
        this.#at = end;
        return text;
      }
      if (this.ended) throw new Error(`It closed before ${JSON.stringify(mark)}, after:\n${this.received}`);
      await new Promise((resolve) => this.socket.once('progress', resolve));
    }
  }

  /** Takes a head. `status` is a number only for a response. */
  async head() {
    const [line, ...fields] = (await this.read('\r\n\r\n')).trimEnd().split('\r\n');
    const headers = {};
    for (const [, spelling, value] of fields.map((field) => /^([^:]+): ?(.*)$/s.exec(field))) {
      const name = spelling.toLowerCase();
      headers[name] = name in headers ? `${headers[name]}, ${value}` : value;
    }
    return { line, status: Number(line.split(' ')[1]), headers };
  }

  /** Takes a head and its counted or chunked body. */
  async message() {
    const head = await this.head();
    if (!head.headers['transfer-encoding']) {
      return { ...head, body: await this.read(Number(head.headers['content-length'] ?? 0)) };
    }
    let body = '';
    for (;;) {
      const size = Number.parseInt(await this.read('\r\n'), 16);
      if (size === 0) break;
      body += (await this.read(size + 2)).slice(0, size);
    }
    while ((await this.read('\r\n')) !== '\r\n');
    return { ...head, body };
  }
}

/** The connection is destroyed when the test ends. */
export async function connectRaw(port: number, options = {}): Promise<Wire> {
  const socket = connect({ host: '127.0.0.1', port, noDelay: true, ...options });
  onTestFinished(() => void socket.destroy());
  const wire = new Wire(socket);
  await once(socket, 'connect');
  return wire;
}

/** An HTTP/1.1 request head for the host `app.test`, such as `head('GET /', 'Accept: text/html')`. */
export function head(methodAndTarget: string, ...fields: string[]): string {
  return [`${methodAndTarget} HTTP/1.1`, 'Host: app.test', ...fields, '', ''].join('\r\n');
}
