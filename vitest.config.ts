import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    exclude: ['test/cluster/**', 'test/faults/**', 'test/interop/**', 'test/upgrade/**'],
    // Tests mostly wait, so a small machine need not keep a core free.
    maxWorkers: '100%',
    // Generous on purpose: these limits only end a hung test, and never measure speed.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000, interval: 20 } },
  },
});
