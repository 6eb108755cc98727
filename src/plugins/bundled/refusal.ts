import { STATUS_CODES } from 'node:http';
import type { Reply } from 'headgate/plugin';

/** The config field for the status with which a limit refuses. */
export const LIMIT_STATUS = { type: 'integer', minimum: 400, maximum: 599, default: 429 };

/** An error response in the same format as the proxy's own. */
export function refusal(status: number, explanation?: string, headers: Reply['headers'] = {}): Reply {
  return {
    status,
    headers: { 'content-type': 'text/plain; charset=utf-8', ...headers },
    body: `${status} ${STATUS_CODES[status] ?? 'Error'}${explanation ? `: ${explanation}` : ''}\n`,
  };
}
