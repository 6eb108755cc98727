import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/faults/**/*.test.ts'],
    // One scenario's flood must not be another's fault.
    fileParallelism: false,
    // Each scenario prints its counts, which other reporters may hide when it passes.
    reporters: 'verbose',
    disableConsoleIntercept: true,
    // Generous on purpose: these limits only end a hung test. A hook may have to install programs first.
    testTimeout: 900_000,
    hookTimeout: 600_000,
    expect: { poll: { timeout: 60_000, interval: 100 } },
  },
});
