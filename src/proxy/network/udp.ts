import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { isIPv6 } from 'node:net';
import { networkInterfaces } from 'node:os';
import type { Endpoint } from '../../table/upstream.ts';
import type { ListenOptions, OpenPort } from './tcp-server.ts';

/** Datagrams that may wait for a backend's socket to connect. */
const MAX_WAITING = 64;

/** Where a datagram came from, and the way back. */
export interface UdpClient {
  /** The same for all datagrams of one flow. */
  readonly key: string;
  readonly address: string;
  send(datagram: Buffer): void;
}

export interface UdpBackend {
  send(datagram: Buffer): void;
  close(): void;
}

export async function listenUdp(
  { host, port }: ListenOptions,
  onDatagram: (datagram: Buffer, client: UdpClient) => void,
): Promise<OpenPort> {
  const own = addressesUnder(host);
  const sockets = [await bind(host, port, false)];
  if (own.length > 0) {
    // That bind proved the port free. A wildcard socket may reply from a different address than the client sent to, so
    // each of the host's addresses also gets its own socket.
    await once((sockets.pop() as Socket).close(), 'close');
    sockets.push(await bind(host, port, true));
    for (const result of await Promise.allSettled(own.map((each) => bind(each, port, true)))) {
      if (result.status === 'fulfilled') sockets.push(result.value);
    }
  }
  for (const [id, socket] of sockets.entries()) {
    socket.on('message', (datagram, { address, port: clientPort }) => {
      // Nothing can be sent to port zero.
      if (clientPort === 0) return;
      const send = (reply: Buffer): void => socket.send(reply, clientPort, address, ignore);
      onDatagram(datagram, { key: `${id} ${address} ${clientPort}`, address, send });
    });
  }
  return {
    port,
    close() {
      for (const socket of sockets) socket.close();
    },
  };
}

export function connectUdp(
  { host, port }: Endpoint,
  onDatagram: (datagram: Buffer) => void,
  onError: (error: Error) => void,
): UdpBackend {
  const socket = createUdpSocket(host, false).on('message', onDatagram).on('error', onError);
  let waiting: Buffer[] | undefined = [];
  socket.once('connect', () => {
    for (const datagram of waiting ?? []) socket.send(datagram, ignore);
    waiting = undefined;
  });
  socket.connect(port, host);
  return {
    send(datagram) {
      if (!waiting) socket.send(datagram, ignore);
      else if (waiting.length < MAX_WAITING) waiting.push(datagram);
    },
    close: () => void socket.off('error', onError).on('error', ignore).close(),
  };
}

function createUdpSocket(address: string, reuseAddr: boolean): Socket {
  return createSocket({ type: isIPv6(address) ? 'udp6' : 'udp4', reuseAddr });
}

async function bind(address: string, port: number, reuseAddr: boolean): Promise<Socket> {
  const socket = createUdpSocket(address, reuseAddr);
  try {
    await once(socket.bind(port, address), 'listening');
    return socket.on('error', ignore);
  } catch (error) {
    socket.close();
    throw error;
  }
}

function addressesUnder(wildcard: string): string[] {
  if (wildcard !== '0.0.0.0' && wildcard !== '::') return [];
  return Object.values(networkInterfaces())
    .flatMap((addresses) => addresses ?? [])
    .filter(({ family, scopeid }) => family === 'IPv4' || (wildcard === '::' && !scopeid))
    .map(({ address }) => address);
}

/** UDP promises no delivery, so a datagram that cannot be sent is just lost. */
function ignore(): void {}
