import type { Rate, Reading, RuleReading } from '../../table/reading.ts';
import { lineOf, MAX_PROXY_MESSAGE_BYTES } from '../format/messages.ts';

const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));
const fits = (reading: Reading): boolean =>
  Buffer.byteLength(lineOf({ type: 'reading', ...reading })) <= MAX_PROXY_MESSAGE_BYTES;

/**
 * A message over the limit would end the stream. Older errors go first, and then what is healthy and quiet. A
 * Gateway's own rates stay whole.
 */
export function fitReading(whole: Reading): Reading {
  const reading = { ...whole, gateways: whole.gateways.map((it) => ({ ...it, rules: it.rules.map(roundRule) })) };
  if (fits(reading)) return reading;
  for (const { rules } of reading.gateways) {
    for (const rule of rules) rule.errors = rule.errors.slice(0, 1);
    rules.sort((a, b) => b.failed - a.failed || b.total - a.total);
  }
  reading.endpoints = reading.endpoints.toSorted(([, a], [, b]) => b.failing - a.failing);
  const lists = [reading.endpoints, ...reading.gateways.map(({ rules }) => rules)];
  while (!fits(reading) && lists.some(({ length }) => length > 0)) {
    const largest = lists.reduce((a, b) => (bytesOf(b) > bytesOf(a) ? b : a));
    largest.length = Math.floor(largest.length * 0.75);
    reading.truncated = true;
  }
  return reading;
}

function roundRule(rule: RuleReading): RuleReading {
  return { ...rule, ...round(rule), backends: rule.backends.map(round) };
}

function round({ total, failed }: Rate): Rate {
  return { total: Number(total.toFixed(3)), failed: Number(failed.toFixed(3)) };
}
