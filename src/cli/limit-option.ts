// `--limit NAME=VALUE`, which sets one of the proxy's limits.
import { InvalidArgumentError } from 'commander';
import { isDuration, parseDuration } from '../base/duration.ts';
import { DEFAULT_LIMITS, isTimeLimit, type Limits } from '../proxy/settings/limits.ts';

const SIZE_UNITS: Readonly<Record<string, number>> = { '': 1, Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30 };
const MAX_NUMBER = 2 ** 30;
const MAX_MEMORY_BYTES = 2 ** 40;
const MAX_DURATION_MS = 24 * 3_600_000;

/** In milliseconds. */
export function parseDurationFlag(text: string): number {
  if (!isDuration(text, 'flag')) {
    throw new InvalidArgumentError('Give a duration with its unit, such as 500ms, 5s or 1m30s.');
  }
  const duration = parseDuration(text);
  if (duration > MAX_DURATION_MS) throw new InvalidArgumentError('Give a duration of 24h or less.');
  return duration;
}

export function parseLimit(text: string, earlier: Partial<Limits> = {}): Partial<Limits> {
  const [, name = '', value = ''] = /^([^=]*)=(.*)$/.exec(text) ?? [];
  if (!Object.hasOwn(DEFAULT_LIMITS, name)) {
    throw new InvalidArgumentError(
      `Give NAME=VALUE, with one of these names: ${Object.keys(DEFAULT_LIMITS).join(', ')}.`,
    );
  }
  const amount = isTimeLimit(name) ? parseDurationFlag(value) : parseNumber(value, name);
  if (amount < 1) throw new InvalidArgumentError(`Give ${name} a value above zero.`);
  return { ...earlier, [name]: amount };
}

function parseNumber(text: string, name: string): number {
  const isSize = name.endsWith('Bytes');
  const [, digits, unit = ''] = (isSize ? /^(\d+)(Ki|Mi|Gi)?$/ : /^(\d+)$/).exec(text) ?? [];
  const amount = Number(digits) * (SIZE_UNITS[unit] ?? 1);
  if (amount <= (name === 'memoryBytes' ? MAX_MEMORY_BYTES : MAX_NUMBER)) return amount;
  if (name === 'memoryBytes') throw new InvalidArgumentError('Give a size, such as 512Mi or 2Gi.');
  throw new InvalidArgumentError(isSize ? 'Give a size up to 1024Mi, such as 4096 or 256Ki.' : 'Give a whole number.');
}
