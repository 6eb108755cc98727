import { once } from 'node:events';
import { createServer } from 'node:net';
import { networkInterfaces } from 'node:os';

const LISTEN_CAUSES: Readonly<Record<string, string>> = {
  EADDRINUSE: 'the port is in use',
  EADDRNOTAVAIL: 'this machine has no such address',
  EAFNOSUPPORT: 'this machine has no IPv6',
  EACCES: 'permission denied',
};

export function listenCause(error: unknown): string {
  const { code = '', message } = error as NodeJS.ErrnoException;
  return LISTEN_CAUSES[code] ?? message;
}

export function formatAddress(host: string, port: number): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

async function tryListening(host: string): Promise<string> {
  const server = createServer();
  await once(server.listen(0, host), 'listening');
  server.close();
  return host;
}

/** Checks `--bind`. The default is every interface: `::` is dual-stack, if the machine has IPv6. */
export async function resolveBind(bind: string | undefined): Promise<string> {
  if (bind === undefined) return tryListening('::').catch(() => '0.0.0.0');
  return tryListening(bind).catch((error) => {
    throw new Error(`cannot listen on --bind ${bind}: ${listenCause(error)}`);
  });
}

/** Where clients reach listeners that are opened on `bind`, for a Gateway's status. */
export function hostAddresses(bind: string | undefined): string[] {
  if (bind !== undefined && bind !== '::' && bind !== '0.0.0.0') return [bind];
  const addresses = Object.values(networkInterfaces())
    .flatMap((entries) => entries ?? [])
    .filter((entry) => !entry.internal && (entry.family === 'IPv4' || (bind !== '0.0.0.0' && entry.scopeid === 0)))
    .sort((a, b) => a.family.localeCompare(b.family))
    .map(({ address }) => address);
  return addresses.length > 0 ? addresses : ['127.0.0.1'];
}
