const FIRST_DELAY_MS = 200;

/** The wait after `failures` failures in a row. It is jittered, so that replicas and informers fall out of step. */
export function backoffMs(failures: number, maxMs: number): number {
  const ceiling = Math.min(FIRST_DELAY_MS * 2 ** (failures - 1), maxMs);
  return ceiling * (0.5 + Math.random() / 2);
}
