import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/upgrade/**/*.test.ts'],
    // It prints the count of requests, which other reporters may hide when it passes.
    reporters: 'verbose',
    // Generous on purpose: these limits only end a hung test. A hook has to build two images.
    testTimeout: 400_000,
    hookTimeout: 1_200_000,
    expect: { poll: { timeout: 60_000, interval: 100 } },
  },
});
