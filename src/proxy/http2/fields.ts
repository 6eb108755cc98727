import type { OutgoingHttpHeaders } from 'node:http2';
import { isFramingField } from '../../table/filter.ts';
import { Headers } from '../message/headers.ts';

/** The ordinary fields of a raw list. nghttp2 has refused names and values that HTTP/1.1 could misread. */
export function readFields(raw: readonly string[]): Headers {
  const headers = new Headers();
  let cookie: string | undefined;
  for (let i = 0; i < raw.length; i += 2) {
    const name = raw[i] as string;
    const value = raw[i + 1] as string;
    // RFC 9113, 8.2.3: a cookie may arrive in pieces, and must leave whole.
    if (name === 'cookie') cookie = cookie === undefined ? value : `${cookie}; ${value}`;
    else if (!name.startsWith(':') && name !== 'host' && !isFramingField(name)) headers.append(name, value);
  }
  if (cookie !== undefined) headers.append('cookie', cookie);
  return headers;
}

/** Calls `send` with the pseudo-fields in `own` and then `headers`, in the form that `node:http2` takes. */
export function sendFields<T>(own: OutgoingHttpHeaders, headers: Headers, send: (fields: OutgoingHttpHeaders) => T): T {
  const fields: Record<string, string | string[]> = Object.assign(Object.create(null), own);
  headers.forEach((name, value) => {
    const earlier = fields[name];
    fields[name] = earlier === undefined ? value : [earlier, value].flat();
  });
  try {
    return send(fields);
  } catch (error) {
    // Node will not repeat a field that it holds to be single, but a proxy must pass on what it was given.
    if ((error as NodeJS.ErrnoException).code !== 'ERR_HTTP2_HEADER_SINGLE_VALUE') throw error;
    for (const [name, value] of Object.entries(fields)) {
      if (Array.isArray(value) && name !== 'set-cookie') fields[name] = value.join(', ');
    }
    return send(fields);
  }
}
