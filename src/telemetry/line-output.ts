import { pino } from 'pino';
import type { Logger } from './logger.ts';

const MAX_BACKLOG = 8 * 1024 * 1024;
const WARNING_INTERVAL = 10_000;

/** Writes lines to standard output without ever waiting for its reader. If that falls far behind, lines are dropped. */
export function createLineOutput(log: Logger): (lines: string) => void {
  const output = pino.destination({ dest: 1, sync: false, maxLength: MAX_BACKLOG });
  let warnedAt = Number.NEGATIVE_INFINITY;
  output.on('drop', () => {
    if (performance.now() - warnedAt < WARNING_INTERVAL) return;
    warnedAt = performance.now();
    log.warn('standard output is not being read fast enough; access log lines are being dropped');
  });
  return (lines) => void output.write(lines);
}
