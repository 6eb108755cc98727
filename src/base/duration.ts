const UNIT_MS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** The syntaxes in use. Each is part of a released interface, so none can be widened or narrowed. */
const SYNTAX = {
  /** Command-line flags: `0`, `1.5s`, `1m30s`. */
  flag: /^(0|(\d+(\.\d+)?(ms|s|m|h))+)$/,
  /** GEP-2257, which our own CRDs follow too: up to four whole numbers, each with a unit. */
  gateway: /^(\d{1,5}(ms|s|m|h)){1,4}$/,
  /** The bundled plugins' config: one whole number and its unit. */
  plugin: /^\d{1,9}(ms|s|m|h)$/,
};

export function isDuration(text: string, syntax: keyof typeof SYNTAX): boolean {
  return SYNTAX[syntax].test(text);
}

/** In milliseconds. The text must have passed `isDuration`, or a CRD's schema. */
export function parseDuration(text: string): number {
  let total = 0;
  for (const [, count, unit = ''] of text.matchAll(/(\d+(?:\.\d+)?)(ms|s|m|h)/g)) {
    total += Number(count) * (UNIT_MS[unit] ?? 0);
  }
  return total;
}

/** About 25 days. Node fires a timer with a longer delay at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;
