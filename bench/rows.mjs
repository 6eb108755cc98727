// Rows of the table that the benchmark prints.
import { againstTarget, figure, median, withSpread } from './statistics.mjs';

export const ms = (value) => `${figure(value)} ms`;
export const mib = (value) => `${figure(value)} MiB`;

/** `pairs` has a value and its baseline for each round. A baseline that failed in any round fails the row. */
export function ratioRow(what, measured, pairs, of, target) {
  const failed = pairs.find(([value, baseline]) => !(value > 0 && baseline > 0 && Number.isFinite(baseline)));
  if (failed) return { ...failedRow(what, `measured ${failed[0]} against a baseline of ${failed[1]}`), measured };
  const ratios = pairs.map(([value, baseline]) => value / baseline);
  const result = `${ratios.length > 1 ? withSpread(ratios) : figure(ratios[0])} × ${of}`;
  return { what, measured, result, ...againstTarget(median(ratios), target) };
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
