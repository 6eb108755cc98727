// Rows of the table that the benchmark prints.
import { againstTarget, figure } from './statistics.mjs';

export const ms = (value) => `${figure(value)} ms`;
export const mib = (value) => `${figure(value)} MiB`;

export function ratioRow(what, measured, ratio, of, target) {
  return { what, measured, result: `${figure(ratio)} × ${of}`, ...againstTarget(ratio, target) };
}

export function memoryRow(what, measured, value, atMost) {
  return { what, measured, result: mib(value), ...againstTarget(value, { atMost }) };
}
