import type { SessionOptions } from 'node:http2';
import type { Limits } from '../limits.ts';

/** What one stream may have in flight, and so the most that a stalled one holds in memory. */
const STREAM_WINDOW = 256 * 1024;
export const SESSION_WINDOW = 4 * 1024 * 1024;
const PSEUDO_FIELDS = 5;

export function sessionOptions(limits: Limits): SessionOptions {
  return {
    maxHeaderListPairs: limits.headerCount + PSEUDO_FIELDS,
    maxSendHeaderBlockLength: 2 * limits.headBytes,
    // In megabytes. Backpressure bounds each stream; this must only not refuse a session full of slow ones.
    maxSessionMemory: Math.max(16, limits.streams),
    settings: {
      enablePush: false,
      initialWindowSize: STREAM_WINDOW,
      maxConcurrentStreams: limits.streams,
      maxHeaderListSize: limits.headBytes,
    },
  };
}
