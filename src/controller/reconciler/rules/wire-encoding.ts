// The standard channel's CRDs admit almost any text in header values and paths, so it is encoded before it is sent.

/** UTF-8, with one character for each byte, which is how the proxy holds header values. */
export function asWireBytes(text: string): string {
  return Buffer.from(text).toString('latin1');
}

/** Percent-encodes what RFC 3986 does not allow in a path, and leaves existing escapes alone. */
export function encodePath(path: string): string {
  return asWireBytes(path).replace(
    /%(?![\da-fA-F]{2})|[^\w\-.~!$&'()*+,;=:@/%]/g,
    (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`,
  );
}
