import { defineConfig } from 'vitest/config';

/** These need no kubelet and send no load, so they can run side by side. */
const WITHOUT_PODS = [
  'test/cluster/api/*.test.ts',
  'test/cluster/{chart,chart-ingress,chart-installs,package,page,schemas}.test.ts',
];

const limits = {
  // Generous on purpose: these limits only end a hung test. A hook may have to install programs first.
  testTimeout: 180_000,
  hookTimeout: 600_000,
  expect: { poll: { timeout: 60_000, interval: 100 } },
};

export default defineConfig({
  test: {
    projects: [
      { test: { ...limits, name: 'api', include: WITHOUT_PODS, maxWorkers: 2, sequence: { groupOrder: 0 } } },
      {
        test: {
          ...limits,
          name: 'pods',
          include: ['test/cluster/**/*.test.ts'],
          exclude: WITHOUT_PODS,
          globalSetup: 'test/cluster/harness/global-setup.ts',
          // Most share one cluster.
          fileParallelism: false,
          sequence: { groupOrder: 1 },
        },
      },
    ],
  },
});
