import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { Link } from '../format/link.ts';
import { type ControllerMessage, type Hello, type ProxyMessage, parseLine, VERSIONS } from '../format/messages.ts';

/** An entry is one line. A Filter's may hold several Secrets, of 1 MiB each. */
const MAX_LINE_BYTES = 64 * 1024 * 1024;
/** An address that has just left the Service may drop packets, and another replica is only one attempt away. */
const CONNECT_TIMEOUT_MS = 3_000;
/** Longer than the controller takes to give up on a review. */
const WELCOME_TIMEOUT_MS = 20_000;
export const MAX_BACKOFF_MS = 5_000;

export interface ControllerAccess {
  host: string;
  port: number;
  /** The name in the controller's certificate. */
  serverName: string;
  /** The folder of `token` and `ca.crt`, which are read again for each connection. */
  credentials: string;
  /** The Gateway to expect, as `namespace/name`. */
  gateway?: string;
  heartbeatMs?: number;
}

export interface Credentials {
  token: string;
  ca: string;
}

export async function readCredentials({ credentials: folder }: ControllerAccess): Promise<Credentials> {
  const read = async (name: string): Promise<string> => {
    const text = (await readFile(join(folder, name), 'utf8')).trim();
    // Given no CA, Node would trust the public ones.
    if (!text) throw new Error(`${join(folder, name)} is empty`);
    return text;
  };
  return { token: await read('token'), ca: await read('ca.crt') };
}

/** `receive` gets each message from the welcome on, with its line. A refusal closes the link, with its reason. */
export function dial(
  access: ControllerAccess,
  { token, ca, plugins }: Credentials & Pick<Hello, 'plugins'>,
  receive: (message: ControllerMessage, line: string) => void,
): Link<ProxyMessage> {
  const { host, port, serverName: servername, gateway, heartbeatMs } = access;
  const socket = connect({ host, port, servername, ca, minVersion: 'TLSv1.3', rejectUnauthorized: true });
  const link = new Link<ProxyMessage>(socket, { maxLineBytes: MAX_LINE_BYTES, heartbeatMs });
  const connecting = setTimeout(() => socket.connecting && link.close('connecting timed out'), CONNECT_TIMEOUT_MS);
  const waiting = setTimeout(() => link.close('the controller did not answer'), WELCOME_TIMEOUT_MS);
  void link.closed.then(() => [connecting, waiting].map(clearTimeout));
  socket.once('secureConnect', () =>
    link.send({ type: 'hello', versions: VERSIONS, token, gateway, plugins, readings: true }),
  );
  link.onLine = (line) => {
    // The controller has been authenticated, and is trusted to keep to the version that it chose.
    const message = parseLine(line) as ControllerMessage;
    if (message.type === 'refused') throw new Error(`refused: ${message.reason}`);
    if (message.type === 'welcome') {
      if (!VERSIONS.includes(message.version)) throw new Error(`the controller chose version ${message.version}`);
      clearTimeout(waiting);
    }
    receive(message, line);
  };
  return link;
}
