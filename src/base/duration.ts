import { InvalidArgumentError } from 'commander';

const UNIT_MS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const MAX_DURATION_MS = 24 * 3_600_000;

/** In milliseconds. */
export function parseDuration(text: string): number {
  if (!/^(0|(\d+(\.\d+)?(ms|s|m|h))+)$/.test(text)) {
    throw new InvalidArgumentError('Give a duration with its unit, such as 500ms, 5s or 1m30s.');
  }
  let total = 0;
  for (const [, count, unit = ''] of text.matchAll(/([\d.]+)([a-z]+)/g)) total += Number(count) * (UNIT_MS[unit] ?? 0);
  if (total > MAX_DURATION_MS) throw new InvalidArgumentError('Give a duration of 24h or less.');
  return total;
}
