// Finds out what a new connection speaks, and hands it to that protocol.
import type { Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import type { ProxyContext } from '../context.ts';
import { Http1Downstream } from '../http/http1/downstream.ts';
import { Http2Session } from '../http/http2/downstream-session.ts';
import { readClientHello } from '../network/client-hello.ts';
import { readProxyHeader } from '../network/proxy-protocol.ts';
import type { LiveListener } from '../routing/live-listener.ts';
import { relay } from '../tcp-udp/relay.ts';
import type { Connection } from './connection.ts';

/** Enough of HTTP/2's preface to tell it from every HTTP/1.1 method. */
const HTTP2_MARK = 'PRI ';
/** A fatal `unrecognized_name` alert (RFC 6066, 3). */
const UNRECOGNIZED_NAME = Buffer.from([21, 3, 3, 0, 2, 2, 112]);

export function dispatch(connection: Connection, context: ProxyContext): void {
  if (context.trust.proxyProtocol.has(connection.clientAddress)) {
    peek(connection.socket, (bytes) => openProxied(bytes, connection, context), context);
  } else {
    open(connection, context);
  }
}

function open(connection: Connection, context: ProxyContext): void {
  switch (connection.site.opening) {
    case 'http':
      peek(connection.socket, (bytes) => openHttp(bytes, connection, context), context);
      break;
    case 'tls':
      peek(connection.socket, (bytes) => openTls(bytes, connection, context), context);
      break;
    case 'raw':
      relay(connection.socket, connection, connection.site.listeners.best(''), '', context);
  }
}

/** Shows `decide` all the bytes so far, until it returns true. */
function peek(socket: Socket, decide: (bytes: Buffer) => boolean, { log }: ProxyContext): void {
  let seen: Buffer | undefined;
  const giveUp = (): void => void socket.destroy();
  const onData = (chunk: Buffer): void => {
    seen = seen ? Buffer.concat([seen, chunk]) : chunk;
    socket.off('end', giveUp);
    try {
      if (!decide(seen)) socket.once('data', onData).on('end', giveUp);
    } catch (error) {
      log.error({ err: error }, 'a connection could not be opened');
      giveUp();
    }
  };
  socket.once('data', onData).on('end', giveUp).resume();
}

function putBack(socket: Socket, bytes: Buffer): void {
  socket.pause();
  socket.unshift(bytes);
}

/** The header is required, because guessing would let a client behind the load balancer write its own. */
function openProxied(bytes: Buffer, connection: Connection, context: ProxyContext): boolean {
  const header = readProxyHeader(bytes);
  if (header.state === 'incomplete') return false;
  if (header.state === 'invalid') {
    context.log.debug({ client: connection.clientAddress }, 'refused a connection: no valid PROXY protocol header');
    connection.socket.destroy();
    return true;
  }
  if (header.address !== undefined) connection.identify(header.address);
  putBack(connection.socket, bytes.subarray(header.length));
  open(connection, context);
  return true;
}

function openHttp(bytes: Buffer, connection: Connection, context: ProxyContext): boolean {
  const { socket } = connection;
  const start = bytes.toString('latin1', 0, HTTP2_MARK.length);
  if (start === HTTP2_MARK) {
    putBack(socket, bytes);
    connection.handOver(new Http2Session(socket, connection, context));
    return true;
  }
  if (HTTP2_MARK.startsWith(start)) return false;
  const http1 = new Http1Downstream(socket, connection, context);
  connection.handOver(http1);
  http1.receive(bytes);
  return true;
}

function openTls(bytes: Buffer, connection: Connection, context: ProxyContext): boolean {
  const { socket } = connection;
  const hello = readClientHello(bytes);
  if (hello.state === 'incomplete') return false;
  if (hello.state === 'invalid') {
    socket.destroy();
    return true;
  }
  const { serverName } = hello;
  const listener = connection.site.listeners.best(serverName);
  if (!listener || listener.spec.tls?.mode === 'refuse') {
    context.meters.connection(connection.site, undefined, undefined);
    // An alert tells an HTTPS client more, but the conformance suite wants a TLS listener to reject by closing.
    if (connection.site.hasTlsListener) socket.destroy();
    else socket.end(UNRECOGNIZED_NAME);
    return true;
  }
  putBack(socket, bytes);
  if (listener.terminator) {
    listener.terminator.handshake(socket, serverName, (secure) =>
      onSecure(secure, serverName, listener, connection, context),
    );
  } else {
    relay(socket, connection, listener, serverName, context);
  }
  return true;
}

function onSecure(
  secure: TLSSocket,
  serverName: string,
  listener: LiveListener,
  connection: Connection,
  context: ProxyContext,
): void {
  // The CAs may have changed during the handshake.
  if (!connection.site.listeners.best(serverName)?.admitsLike(listener)) connection.shutdown();
  connection.secured(secure, serverName);
  if (listener.spec.protocol === 'TLS') relay(secure, connection, listener, serverName, context);
  else if (secure.alpnProtocol === 'h2') connection.handOver(new Http2Session(secure, connection, context));
  else connection.handOver(new Http1Downstream(secure, connection, context));
}
