// A message's headers as its recipient will get them. The parser lifts the framing and hop-by-hop headers out of
// `headers`, so a guard that read only those would see less than the backend does.
import { type Message, UNKNOWN_LENGTH, usuallyHasBody } from './message.ts';

/** A request or a response. */
export interface VisibleMessage extends Message {
  readonly acceptsTrailers?: boolean;
  readonly method?: string;
  readonly status?: number;
}

/** The headers that are generated from a message's properties, always in their HTTP/1.1 form. */
const GENERATED_HEADERS = ['content-length', 'transfer-encoding', 'connection', 'upgrade', 'te'] as const;

/** `name` is in lower case. The values of a repeated header are joined. A request's `Host` is its `authority`. */
export function visibleHeader(message: VisibleMessage, name: string): string | undefined {
  switch (name) {
    case 'content-length':
      if (message.length !== UNKNOWN_LENGTH) return String(message.length);
      return !message.hasBody && usuallyHasBody(message.method ?? '') ? '0' : undefined;
    case 'transfer-encoding':
      return message.hasBody && message.length === UNKNOWN_LENGTH && message.status !== 101 ? 'chunked' : undefined;
    case 'connection':
      if (message.upgrade !== undefined) return 'Upgrade';
      return message.acceptsTrailers ? 'TE' : undefined;
    case 'upgrade':
      return message.upgrade;
    case 'te':
      return message.acceptsTrailers && message.upgrade === undefined ? 'trailers' : undefined;
    default:
      return message.headers.get(name);
  }
}

/** A copy of every header but a request's `Host`, in order, with names in lower case. */
export function visibleHeaders(message: VisibleMessage): [name: string, value: string][] {
  const entries: [string, string][] = [];
  message.headers.forEach((name, value) => void entries.push([name, value]));
  for (const name of GENERATED_HEADERS) {
    const value = visibleHeader(message, name);
    if (value !== undefined) entries.push([name, value]);
  }
  return entries;
}
