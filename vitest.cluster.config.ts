import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** These need no kubelet and send no load, so they can run side by side. */
const WITHOUT_PODS = [
  'test/cluster/api/*.test.ts',
  'test/cluster/{chart,chart-ingress,chart-installs,package,page,schemas}.test.ts',
];

/** Vitest starts the largest files first. This one is small but the slowest, and would end long after the others. */
class PackageFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const rank = ({ moduleId }: TestSpecification) => (moduleId.endsWith('/package.test.ts') ? 0 : 1);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

const limits = {
  // Generous on purpose: these limits only end a hung test. A hook may have to install programs first.
  testTimeout: 180_000,
  hookTimeout: 600_000,
  expect: { poll: { timeout: 60_000, interval: 100 } },
};

export default defineConfig({
  test: {
    sequence: { sequencer: PackageFirst },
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
