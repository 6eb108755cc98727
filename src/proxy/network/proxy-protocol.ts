// The header that a load balancer puts before a client's bytes, in versions 1 and 2 of HAProxy's PROXY protocol.
import { isIP } from 'node:net';
import { canonicalAddress } from '../../base/addresses/address.ts';

type ProxyHeader =
  | { state: 'incomplete' }
  | { state: 'invalid' }
  /** Without an address, the connection is the load balancer's own, such as a health check. */
  | { state: 'complete'; length: number; address: string | undefined; destinationPort?: number };

const INCOMPLETE: ProxyHeader = { state: 'incomplete' };
const INVALID: ProxyHeader = { state: 'invalid' };

const TEXT_SIGNATURE = Buffer.from('PROXY ');
const MAX_TEXT_BYTES = 107;
const TEXT = /^PROXY (?:UNKNOWN(?: [ -~]*)?|TCP([46]) (\S+) (\S+) (0|[1-9]\d*) (0|[1-9]\d*))$/;

const BINARY_SIGNATURE = Buffer.from('\r\n\r\n\0\r\nQUIT\n');
const BINARY_PREAMBLE = 16;
/** Room for the TLVs that load balancers add, which we skip. */
const MAX_BINARY_BYTES = 4096;
const LOCAL_COMMAND = 0x20;
const PROXY_COMMAND = 0x21;
const TCP_OVER_IPV4 = 0x11;
const TCP_OVER_IPV6 = 0x21;
/** Unspecified, UDP and Unix sockets: valid, but with no TCP client to name. */
const OTHER_TRANSPORTS: ReadonlySet<number> = new Set([0x00, 0x12, 0x22, 0x31, 0x32]);
const PORT_BYTES = 4;

export function readProxyHeader(bytes: Buffer): ProxyHeader {
  if (mayStartWith(bytes, TEXT_SIGNATURE)) return readText(bytes);
  return mayStartWith(bytes, BINARY_SIGNATURE) ? readBinary(bytes) : INVALID;
}

function mayStartWith(bytes: Buffer, signature: Buffer): boolean {
  const length = Math.min(bytes.length, signature.length);
  return signature.compare(bytes, 0, length, 0, length) === 0;
}

function readText(bytes: Buffer): ProxyHeader {
  const end = bytes.subarray(0, MAX_TEXT_BYTES).indexOf('\r\n');
  if (end < 0) return bytes.length < MAX_TEXT_BYTES ? INCOMPLETE : INVALID;
  const line = TEXT.exec(bytes.toString('latin1', 0, end));
  if (!line) return INVALID;
  const [, family, source = '', destination = '', ...ports] = line;
  if (family === undefined) return { state: 'complete', length: end + 2, address: undefined };
  const address = canonicalAddress(source);
  const fitting = [source, destination].every((each) => isIP(each) === Number(family));
  if (address === undefined || !fitting || ports.some((port) => Number(port) > 0xffff)) return INVALID;
  return { state: 'complete', length: end + 2, address, destinationPort: Number(ports[1]) };
}

function readBinary(bytes: Buffer): ProxyHeader {
  if (bytes.length < BINARY_PREAMBLE) return INCOMPLETE;
  const command = bytes.readUInt8(12);
  const transport = bytes.readUInt8(13);
  const length = BINARY_PREAMBLE + bytes.readUInt16BE(14);
  if ((command !== LOCAL_COMMAND && command !== PROXY_COMMAND) || length > MAX_BINARY_BYTES) return INVALID;
  if (bytes.length < length) return INCOMPLETE;
  if (command === LOCAL_COMMAND || OTHER_TRANSPORTS.has(transport)) {
    return { state: 'complete', length, address: undefined };
  }
  if (transport !== TCP_OVER_IPV4 && transport !== TCP_OVER_IPV6) return INVALID;
  const size = transport === TCP_OVER_IPV4 ? 4 : 16;
  if (length < BINARY_PREAMBLE + 2 * size + PORT_BYTES) return INVALID;
  const source = bytes.subarray(BINARY_PREAMBLE, BINARY_PREAMBLE + size);
  const text = size === 4 ? source.join('.') : source.toString('hex').replace(/.{4}(?!$)/g, '$&:');
  const destinationPort = bytes.readUInt16BE(BINARY_PREAMBLE + 2 * size + 2);
  return { state: 'complete', length, address: canonicalAddress(text), destinationPort };
}
