import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { isIPv6 } from 'node:net';
import { networkInterfaces } from 'node:os';
import type { ProxyContext } from '../context.ts';
import type { Binding, BindRequest } from '../listeners/binding.ts';
import { ignore } from '../listeners/connection.ts';
import { Flows } from '../tcp-udp/flows.ts';

export async function bindUdp({ address, port, site }: BindRequest, context: ProxyContext): Promise<Binding> {
  const own = addressesUnder(address);
  const sockets = [await open(address, port, false)];
  if (own.length > 0) {
    // That bind proved the port free. A wildcard socket may answer from another address than the one that was
    // asked, so each of the host's addresses gets a socket of its own beside it.
    await once((sockets.pop() as Socket).close(), 'close');
    sockets.push(await open(address, port, true));
    for (const result of await Promise.allSettled(own.map((each) => open(each, port, true)))) {
      if (result.status === 'fulfilled') sockets.push(result.value);
    }
  }
  const flows = new Flows(context);
  for (const [id, socket] of sockets.entries()) {
    socket.on('message', (datagram, client) => {
      // Nothing can be sent to port zero.
      if (client.port !== 0) flows.receive(datagram, client, socket, id, site());
    });
  }
  return {
    close() {
      flows.clear();
      for (const socket of sockets) socket.close();
    },
  };
}

async function open(address: string, port: number, reuseAddr: boolean): Promise<Socket> {
  const socket = createSocket({ type: isIPv6(address) ? 'udp6' : 'udp4', reuseAddr });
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
