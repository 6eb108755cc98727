// The demo's backends, by the name of the Service that each stands behind.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import http from 'node:http';
import http2 from 'node:http2';
import https from 'node:https';
import net from 'node:net';

/** A gRPC frame that holds HealthCheckResponse { status: SERVING }. */
const SERVING = Buffer.from([0, 0, 0, 0, 2, 0x08, 0x01]);

function greeter(name) {
  return (request, response) => response.end(`${name} answered ${request.method} ${request.url}\n`);
}

function grpcHealth(request, response) {
  request.resume();
  response.setHeader('content-type', 'application/grpc');
  const known = request.url.endsWith('/Check');
  response.addTrailers({ 'grpc-status': known ? '0' : '12' });
  response.end(known ? SERVING : '');
}

function daytime(socket) {
  socket.on('error', () => socket.destroy());
  socket.resume().end(`daytime answered at ${new Date().toISOString()}\n`);
}

function create(name, keyPair) {
  if (name === 'health') return http2.createServer(grpcHealth);
  if (name === 'vault') return https.createServer(keyPair, greeter(name));
  if (name === 'daytime') return net.createServer(daytime);
  return http.createServer(greeter(name));
}

export async function startBackend(name, port, keyPair) {
  if (name === 'echo') {
    const socket = createSocket('udp4', (message, from) => socket.send(message, from.port, from.address));
    await once(socket.bind(port, '127.0.0.1'), 'listening');
  } else {
    await once(create(name, keyPair).listen(port, '127.0.0.1'), 'listening');
  }
}
