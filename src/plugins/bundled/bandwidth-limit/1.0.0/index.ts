import { setTimeout as sleep } from 'node:timers/promises';
import type { PluginFactory } from 'headgate/plugin';
import { faultIf, mapping } from '../../config.ts';
import { bytesOf, checkSize, SIZE } from '../../sizes.ts';

interface Config {
  rate: number | string;
  after: number | string;
}

/** One write holds this many milliseconds' worth of bytes. A response that was held up may also catch up that much. */
const SLICE_MS = 100;

async function* paced(body: AsyncIterable<Buffer>, rate: number, after: number): AsyncIterable<Buffer> {
  const sliceBytes = Math.ceil((rate * SLICE_MS) / 1000);
  let free = after;
  let due = performance.now();
  for await (const chunk of body) {
    const start = Math.min(free, chunk.length);
    free -= start;
    if (start > 0) yield chunk.subarray(0, start);
    for (let at = start; at < chunk.length; at += sliceBytes) {
      const now = performance.now();
      if (due > now) await sleep(due - now);
      const slice = chunk.subarray(at, at + sliceBytes);
      due = Math.max(due, now - SLICE_MS) + (slice.length * 1000) / rate;
      yield slice;
    }
  }
}

export default (() => ({
  filter: {
    schema: mapping({ rate: SIZE, after: { ...SIZE, default: 0 } }, 'rate'),
    check: ({ rate, after }) => [
      ...checkSize('rate', rate),
      ...faultIf(bytesOf(rate) === 0, 'rate', 'must be more than zero'),
      ...checkSize('after', after),
    ],
    create(config) {
      const rate = bytesOf(config.rate);
      const after = bytesOf(config.after);
      return {
        onResponse(response) {
          if (response.contentLength !== undefined && response.contentLength <= after) return;
          response.transformBody((body) => paced(body, rate, after), { keepsLength: true });
        },
      };
    },
  },
})) satisfies PluginFactory<Config>;
