// HTTP/2 clients and backends on loopback: Node's own, and one that writes frames by hand.
import { once } from 'node:events';
import { connect, createServer } from 'node:http2';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { listen } from './backends.ts';
import { connectRaw } from './clients.ts';

export const H2C = { appProtocol: 'kubernetes.io/h2c' };

/** By prior knowledge or, given TLS options, by ALPN. The session is destroyed when the test ends. */
export function connectHttp2(port: number, tls = undefined) {
  const session = connect(`${tls ? 'https' : 'http'}://127.0.0.1:${port}`, { maxHeaderListPairs: 1000, ...tls });
  onTestFinished(() => session.destroy());
  return session.on('error', () => {});
}

/** One whole exchange. It rejects if the stream is reset. */
export async function fetchHttp2(session, fields = {}, body = undefined) {
  const stream = session.request({ ':authority': 'app.test', ...fields }, { endStream: body === undefined });
  if (body !== undefined) stream.end(body);
  const closed = closing(stream).then(() => [undefined]);
  const [headers, flags] = await Promise.race([once(stream, 'response'), closed]);
  if (!headers) throw new Error(`The stream closed with code ${stream.rstCode} and no response`);
  const text = (await buffer(stream)).toString();
  return { status: headers[':status'], headers, flags, text };
}

/** Resolves when a stream or socket closes, with or without an error. */
export function closing(emitter): Promise<void> {
  return new Promise((resolve) => emitter.on('error', () => {}).once('close', resolve));
}

/** `handler` takes a request and a response, as for HTTP/1.1. */
export async function http2Backend(handler, options = {}) {
  const server = createServer(options, handler);
  const sessions = [];
  server.on('session', (session) => sessions.push(session));
  return Object.assign(await listen(server), { sessions });
}

export const FRAME = {
  data: 0,
  headers: 1,
  priority: 2,
  reset: 3,
  settings: 4,
  push: 5,
  ping: 6,
  goaway: 7,
  window: 8,
  continuation: 9,
};
export const ACK = 1;
export const END_STREAM = 1;
export const END_HEADERS = 4;
export const PREFACE = 'PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n';

export function frame(type: number, flags: number, stream: number, payload = ''): string {
  const head = Buffer.from([0, 0, 0, type, flags, 0, 0, 0, 0]);
  head.writeUInt32BE(stream, 5);
  head.writeUIntBE(payload.length, 0, 3);
  return head.toString('latin1') + payload;
}

/** Short headers as HPACK literals, unchecked. */
export function headersFrame(stream: number, fields: string[][], flags = 0): string {
  const literal = (text: string) => String.fromCharCode(text.length) + text;
  const block = fields.map(([name, value]) => `\0${literal(name)}${literal(value)}`).join('');
  return frame(FRAME.headers, END_HEADERS | flags, stream, block);
}

/** Reads frames up to the first of one of `types`. */
export async function nextFrame(wire, ...types: number[]) {
  for (;;) {
    const head = Buffer.from(await wire.read(9), 'latin1');
    const payload = Buffer.from(await wire.read(head.readUIntBE(0, 3)), 'latin1');
    if (types.includes(head[3])) return { type: head[3], flags: head[4], stream: head.readUInt32BE(5), payload };
  }
}

export async function connectFrames(port: number) {
  return (await connectRaw(port)).send(PREFACE + frame(FRAME.settings, 0, 0));
}
