// What each thing costs before it buffers anything, in resident bytes. docs/memory.md has the method.

import type { Headers } from '../../base/http/headers.ts';

const KIB = 1024;

export const PLAIN_CONNECTION_BYTES = 4 * KIB;
export const TLS_CONNECTION_BYTES = 56 * KIB;
export const TLS_HANDSHAKE_BYTES = 76 * KIB;
/** On top of its connection. */
export const HTTP2_SESSION_BYTES = 8 * KIB;
export const UDP_FLOW_BYTES = 4 * KIB;
/** On top of its headers. It includes its HTTP/2 streams. */
export const REQUEST_BYTES = 4 * KIB;
/** On top of a buffered chunk's length. */
export const CHUNK_BYTES = 256;
const HEADER_BYTES = 96;

export function bytesOfHeaders(headers: Headers | undefined): number {
  let bytes = 0;
  headers?.forEach((name, value) => {
    bytes += name.length + value.length + HEADER_BYTES;
  });
  return bytes;
}

/** A chunk that is safe to keep: a small slice would keep alive the whole read or pool slab that it lies in. */
export function compact(chunk: Buffer): Buffer {
  return chunk.buffer.byteLength > chunk.length + CHUNK_BYTES ? copyToKeep(chunk) : chunk;
}

/** A copy that shares no memory, not even a slab of Node's pool. */
export function copyToKeep(chunk: Buffer): Buffer {
  const copy = Buffer.allocUnsafeSlow(chunk.length);
  copy.set(chunk);
  return copy;
}
