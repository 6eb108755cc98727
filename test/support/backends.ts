// Backends on loopback. Each stops when its test ends.
import { once } from 'node:events';
import { createServer as createHttpServer, type RequestListener } from 'node:http';
import { createServer, type Server, type Socket } from 'node:net';
import { onTestFinished } from 'vitest';
import { Wire } from './clients.ts';
import { unusedPort } from './serve.ts';

/** Opens any TCP server on a free port, and counts its connections: `accepted` in all, and those still `open`. */
export async function listen<S extends Server>(server: S, address = '127.0.0.1') {
  const backend = { server, address, port: 0, accepted: 0, open: new Set<Socket>() };
  server.on('connection', (socket) => {
    backend.accepted++;
    backend.open.add(socket);
    socket.on('error', () => {}).on('close', () => backend.open.delete(socket));
  });
  onTestFinished(() => {
    server.close();
    for (const socket of backend.open) socket.destroy();
  });
  await once(server.listen(0, address), 'listening');
  backend.port = server.address().port;
  return backend;
}

export function httpBackend(handler: RequestListener, address?: string) {
  const options = { maxHeaderSize: 1 << 20, keepAliveTimeout: 120_000, noDelay: true };
  return listen(createHttpServer(options, handler), address);
}

/** Answers with its name in `x-backend` and with what it saw as JSON, which it also keeps in `requests`. */
export async function echoBackend(name = 'app', { headers = {}, address = undefined } = {}) {
  const requests = [];
  const backend = await httpBackend((request, response) => {
    let body = '';
    request.setEncoding('latin1').on('data', (text) => {
      body += text;
    });
    request.on('end', () => {
      const { method, url, rawHeaders, trailers } = request;
      const seen = { backend: name, method, url, headers: request.headers, rawHeaders, body, trailers };
      requests.push(seen);
      for (const field of Object.entries({ 'x-backend': name, ...headers })) response.setHeader(...field);
      response.end(JSON.stringify(seen));
    });
  }, address);
  return Object.assign(backend, { requests });
}

/**
 * Runs `script` on each connection, numbered from 0; it stops where it reads from one that has closed.
 * Without a script, the test takes each connection in turn from `next()`.
 */
export async function rawBackend(script?: (wire: Wire, index: number) => unknown) {
  const wires: Wire[] = [];
  let taken = 0;
  const server = createServer({ noDelay: true }, async (socket) => {
    const wire = new Wire(socket);
    wires.push(wire);
    try {
      await script?.(wire, wires.length - 1);
    } catch (error) {
      if (!wire.ended) throw error;
    }
  });
  async function next(): Promise<Wire> {
    const index = taken++;
    while (wires.length <= index) await once(server, 'connection');
    return wires[index];
  }
  return Object.assign(await listen(server), { wires, next });
}

/** An endpoint at which nothing listens. */
export async function deadBackend() {
  return { port: await unusedPort() };
}

/** A whole 200 response, as text. */
export function ok(body = 'ok', ...fields: string[]): string {
  return ['HTTP/1.1 200 OK', `Content-Length: ${body.length}`, ...fields, '', body].join('\r\n');
}
