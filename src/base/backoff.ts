const FIRST_DELAY_MS = 200;

/** Exponential backoff after `failures` consecutive failures, with jitter so that replicas do not retry together. */
export function backoffMs(failures: number, maxMs: number): number {
  const ceiling = Math.min(FIRST_DELAY_MS * 2 ** (failures - 1), maxMs);
  return ceiling * (0.5 + Math.random() / 2);
}
