// Nothing that a proxy sends is trusted. Each error here closes its connection.
import type { PortReport } from '../../controller/resources/dedicated-proxy.ts';
import { type ProxyMessage, parseLine } from '../format/messages.ts';
import { parseReading, printable } from '../readings/parse.ts';

const SOCKET_KEY = /^(tcp|udp)\/[1-9]\d{0,4}$/;
const MAX_TOKEN_LENGTH = 12 * 1024;
const MAX_NAME_LENGTH = 320;

/** Gives nothing for a type that a later release has added. */
export function readProxyMessage(line: string): ProxyMessage | undefined {
  const message = parseLine(line);
  const { type } = message;
  switch (type) {
    case 'hello': {
      const { versions, token, gateway, plugins, readings } = message;
      if (!Array.isArray(versions) || !versions.every(Number.isInteger)) throw invalid('list of versions');
      return {
        type,
        versions,
        token: readToken(token),
        gateway: readName(gateway),
        plugins: readName(plugins),
        readings: readings === true,
      };
    }
    case 'token':
      return { type, token: readToken(message.token) };
    case 'ack':
      if (!Number.isSafeInteger(message.number)) throw invalid('acknowledgement');
      return { type, number: Number(message.number) };
    case 'ports':
      return { type, ...readPorts(message) };
    case 'reading':
      return { type, ...parseReading(message) };
    case 'ping':
      return { type };
    default:
      return undefined;
  }
}

function invalid(what: string): Error {
  return new Error(`it sent an invalid ${what}`);
}

function readToken(token: unknown): string {
  if (typeof token === 'string' && token.length <= MAX_TOKEN_LENGTH && /^[!-~]+$/.test(token)) return token;
  throw invalid('token');
}

function readName(name: unknown): string | undefined {
  if (name === undefined) return undefined;
  if (typeof name === 'string' && name.length <= MAX_NAME_LENGTH && /^[\w./-]+$/.test(name)) return name;
  throw invalid('name');
}

/** Sorted, so that equal reports have equal text. A socket of a transport that we do not know is left out. */
function readPorts({ open, failed }: Record<string, unknown>): PortReport {
  if (!Array.isArray(open) || typeof failed !== 'object' || failed === null) throw invalid('port report');
  const isSocket = (key: unknown): key is string => typeof key === 'string' && SOCKET_KEY.test(key);
  const causes = Object.entries(failed).flatMap(([key, cause]): [string, string][] => {
    if (typeof cause !== 'string') throw invalid('port report');
    return isSocket(key) ? [[key, printable(cause)]] : [];
  });
  return {
    open: [...new Set(open.filter(isSocket))].sort(),
    failed: Object.fromEntries(causes.sort(([a], [b]) => (a < b ? -1 : 1))),
  };
}
