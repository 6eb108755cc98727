/** A version 2 header of the PROXY protocol. */
export function binaryHeader(command: number, transport: number, payload: Iterable<number>): Buffer {
  const bytes = [...payload];
  const preamble = [command, transport, bytes.length >> 8, bytes.length & 0xff];
  return Buffer.concat([Buffer.from('\r\n\r\n\0\r\nQUIT\n'), Buffer.from([...preamble, ...bytes])]);
}
