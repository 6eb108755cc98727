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

/** For what could not be measured. */
export function failedRow(what, cause) {
  const result = `failed: ${cause.replaceAll(/[\s|]+/g, ' ').slice(0, 400)}`;
  return { what, measured: '', result, target: '', met: false, failed: true };
}

/** Markdown. The docs give results alone, and a developer also wants the targets. */
export const TABLES = {
  withTargets: {
    head: '| What | Measured | Result | Target | Met |\n|---|---|---|---|---|',
    line: ({ what, measured, result, target, met }) =>
      `| ${[what, measured, result, target, met ? 'yes' : '**no**'].join(' | ')} |`,
  },
  results: {
    head: '| What | Measured | Result |\n|---|---|---|',
    line: ({ what, measured, result }) => `| ${[what, measured, result].join(' | ')} |`,
  },
};
