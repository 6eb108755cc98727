// What a request says about how far it may travel.
import type { Headers } from '../../base/http/headers.ts';
import type { Request } from '../../base/http/request.ts';
import { errorReply, type Reply } from '../http/message/reply.ts';

/** More than any real chain of Gateways has. */
export const MAX_PASSES = 10;
const NAME = 'headgate';

/**
 * Marks a request that has come through a proxy (RFC 8586), so that a route which leads back to its own Gateway does
 * not use up every connection. `Via` could serve, but it turns off compression in nginx backends.
 */
export function markPass(headers: Headers): Reply | undefined {
  const passes = headers.get('cdn-loop')?.split(',') ?? [];
  if (passes.filter((pass) => pass.trim() === NAME).length >= MAX_PASSES) {
    return errorReply(502, 'proxy_loop_detected', 'the request keeps coming back; a backend leads to the Gateway');
  }
  headers.append('cdn-loop', NAME, 'CDN-Loop');
  return undefined;
}

/** RFC 9110, 7.6.2. Gives the answer if the request may go no further. A TRACE is not echoed, as it holds cookies. */
export function countDown({ method, headers }: Request): Reply | undefined {
  if (method !== 'OPTIONS' && method !== 'TRACE') return undefined;
  const left = headers.get('max-forwards') ?? '';
  if (!/^\d+$/.test(left)) return undefined;
  if (Number(left) === 0) return { status: method === 'OPTIONS' ? 200 : 501 };
  headers.set('max-forwards', String(Math.min(Number(left) - 1, 2 ** 31 - 1)));
  return undefined;
}
