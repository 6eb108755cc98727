import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    exclude: ['test/cluster/**', 'test/faults/**', 'test/interop/**', 'test/upgrade/**'],
    // One more than the cores, to use the time that tests spend waiting. Many more would starve those with short timeouts.
    maxWorkers: availableParallelism() + 1,
    // A process for each file would load the product and compile its schemas again: a quarter of the CPU time.
    isolate: false,
    // Generous on purpose: these limits only end a hung test, and never measure speed.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000, interval: 20 } },
  },
});
