import { constants } from 'node:os';

/** Under `npm` or `npx`, one Ctrl-C arrives twice: from the terminal, and passed on by npm. */
const ECHO_MS = 250;

const STOP_SIGNALS = ['SIGTERM', 'SIGINT'] as const;

/** As a container's first process, Node would ignore these signals for as long as nothing listens for them. */
export function exitOnEarlySignal(): void {
  for (const signal of STOP_SIGNALS) {
    process.once(signal, () => {
      if (process.listenerCount(signal) === 0) process.exit(128 + constants.signals[signal]);
    });
  }
}

/** Calls `stop` on the first SIGTERM or SIGINT. A second one ends the process at once. */
export function onStopSignal(stop: (signal: NodeJS.Signals) => void): void {
  let first: number | undefined;
  for (const signal of STOP_SIGNALS) {
    process.on(signal, () => {
      if (first === undefined) {
        first = performance.now();
        stop(signal);
      } else if (performance.now() - first > ECHO_MS) {
        process.exit(128 + constants.signals[signal]);
      }
    });
  }
}
