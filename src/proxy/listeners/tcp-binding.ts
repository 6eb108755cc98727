import { once } from 'node:events';
import { createServer } from 'node:net';
import type { ProxyContext } from '../context.ts';
import { acceptInlets, type Inlet } from '../network/tcp-server.ts';
import type { Binding, BindRequest } from './binding.ts';

const BACKLOG = 4096;

/** Rejects if any socket has the port. With `reusePort` a bind would succeed, and share a stranger's traffic. */
export async function probeTcp({ address, port }: BindRequest): Promise<void> {
  const probe = createServer((socket) => socket.destroy()).listen({ host: address, port });
  await once(probe, 'listening');
  await once(probe.close(), 'close');
}

export async function bindTcp(
  { address, port }: BindRequest,
  reusePort: boolean,
  accept: (inlet: Inlet) => void,
  { log, clientBuffer }: ProxyContext,
): Promise<Binding> {
  const server = createServer();
  await once(server.listen({ host: address, port, reusePort, backlog: BACKLOG }), 'listening');
  // No connection is accepted before the event loop turns again.
  acceptInlets(server, clientBuffer, accept);
  server.on('error', (error) => log.warn({ port, detail: error.message }, 'a connection could not be accepted'));
  return { close: () => void server.close() };
}
