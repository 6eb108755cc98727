// The standard channel's CRDs admit almost any text in these places, so nothing reaches the wire unchecked.

/** RFC 9110, section 5.6.2: the syntax of field names, methods and cookie names. */
export function isToken(text: string): boolean {
  return /^[!#$%&'*+\-.^_`|~0-9A-Za-z]+$/.test(text);
}

/** Whether text that `asWireBytes` gave can be a field's value: no control character but tab. */
export function isFieldValue(bytes: string): boolean {
  return /^[\t\x20-\x7e\x80-\xff]*$/.test(bytes);
}

/** A host with an optional port, and nothing that could start a path or user information. */
export function isAuthority(text: string): boolean {
  return /^([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?$/.test(text);
}

/** UTF-8, with one character for each byte, which is how the proxy holds fields. */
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
