// The standard channel's CRDs admit almost any text in header values and paths, so it is encoded before it is sent.
import { encodeByte } from '../../../base/http/decoded-path.ts';

/** UTF-8, with one character for each byte, which is how the proxy holds header values. */
export function asWireBytes(text: string): string {
  return Buffer.from(text).toString('latin1');
}

/** Percent-encodes what RFC 3986 does not allow in a path, and leaves existing escapes alone. */
export function encodePath(path: string): string {
  return percentEncode(path, /%(?![\da-fA-F]{2})|[^\w\-.~!$&'()*+,;=:@/%]/g);
}

/** The same for a query or a fragment, which may also hold `?`. */
export function encodeQuery(query: string): string {
  return percentEncode(query, /%(?![\da-fA-F]{2})|[^\w\-.~!$&'()*+,;=:@/%?]/g);
}

function percentEncode(text: string, forbidden: RegExp): string {
  return asWireBytes(text).replace(forbidden, encodeByte);
}
