import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/cluster/**/*.test.ts'],
    globalSetup: 'test/cluster/harness/global-setup.ts',
    // Each file runs real servers, and some share one cluster.
    fileParallelism: false,
    // Generous on purpose: these limits only end a hung test. A hook may have to install programs first.
    testTimeout: 180_000,
    hookTimeout: 600_000,
    expect: { poll: { timeout: 60_000, interval: 100 } },
  },
});
