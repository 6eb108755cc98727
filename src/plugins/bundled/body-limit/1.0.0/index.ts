import type { PluginFactory } from 'headgate/plugin';
import { faultIf, mapping } from '../../config.ts';
import { refusal } from '../../refusal.ts';

interface Config {
  maxSize: number | string;
}

const UNITS: Readonly<Record<string, number>> = { '': 1, Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30 };

/** NaN if it is not a size. */
function bytesOf(size: number | string): number {
  const [, amount, unit = ''] = /^(\d{1,15})([KMG]i)?$/.exec(String(size)) ?? [];
  return Number(amount) * (UNITS[unit] ?? Number.NaN);
}

export default (() => ({
  filter: {
    schema: mapping({ maxSize: { type: ['integer', 'string'] } }, 'maxSize'),
    check: ({ maxSize }) =>
      faultIf(Number.isNaN(bytesOf(maxSize)), 'maxSize', 'must be a number of bytes, or a size such as 512Ki or 8Mi'),
    create({ maxSize }) {
      const limit = bytesOf(maxSize);
      const tooLarge = refusal(413, `the body is longer than ${limit} bytes`);
      return {
        onRequest(request) {
          // The proxy enforces a declared length, so only a body without one needs counting.
          if (request.contentLength !== undefined) return request.contentLength > limit ? tooLarge : undefined;
          request.transformBody(async function* (body) {
            let bytes = 0;
            for await (const chunk of body) {
              bytes += chunk.length;
              if (bytes > limit) return request.abort(tooLarge);
              yield chunk;
            }
          });
          return undefined;
        },
      };
    },
  },
})) satisfies PluginFactory<Config>;
