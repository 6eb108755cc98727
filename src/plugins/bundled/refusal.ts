import { STATUS_CODES } from 'node:http';
import type { Reply } from 'headgate/plugin';

/** An error response in the same format as the proxy's own. */
export function refusal(status: number, explanation?: string, headers: Reply['headers'] = {}): Reply {
  return {
    status,
    headers: { 'content-type': 'text/plain; charset=utf-8', ...headers },
    body: `${status} ${STATUS_CODES[status]}${explanation ? `: ${explanation}` : ''}\n`,
  };
}
