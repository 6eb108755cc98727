import { setFlagsFromString } from 'node:v8';

/**
 * V8 sizes its heaps for a program that has the machine to itself. Compiling a large table makes each thread's young
 * generation grow to 100 MiB, and garbage may then reach three times what is live. Both stay resident.
 */
const FLAGS = [
  // Young generations keep the size that they start with: small on this thread, and 2 × 8 MiB on a proxy thread.
  '--semi-space-growth-factor=1',
  '--min-semi-space-size=8',
  // At these sizes, waking helper threads costs more than they save.
  '--no-parallel-scavenge',
  '--heap-growing-percent=30',
];

/** Call it before any thread starts. It does nothing for a user who has given Node sizes of their own. */
export function limitHeapGrowth(): void {
  const given = [...process.execArgv, process.env.NODE_OPTIONS].join(' ').replaceAll('_', '-');
  if (/semi-space|heap-growing/.test(given)) return;
  for (const flag of FLAGS) setFlagsFromString(flag);
}
