// What may go on the wire, whether a route or a script asks for it.

/** RFC 9110, section 5.6.2: the syntax of field names, methods and cookie names. */
export function isToken(text: string): boolean {
  return /^[!#$%&'*+\-.^_`|~0-9A-Za-z]+$/.test(text);
}

/** Whether text with one character for each byte can be a field's value: no control character but tab. */
export function isFieldValue(bytes: string): boolean {
  return /^[\t\x20-\x7e\x80-\xff]*$/.test(bytes);
}

/** A host with an optional port, and nothing that could start a path or user information. */
export function isAuthority(text: string): boolean {
  return /^([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?$/.test(text);
}
