import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { sharedCluster } from './harness/shared-cluster.ts';

const EXAMPLES = fileURLToPath(new URL('../../examples', import.meta.url));

test('an API server accepts every example but the loopback endpoints', async () => {
  const cluster = await sharedCluster();
  const files = readdirSync(EXAMPLES).filter((name) => name.endsWith('.yaml') && name !== 'local-endpoints.yaml');
  const flags = files.map((name) => `--filename=${join(EXAMPLES, name)}`);
  const created = await cluster.kubectl('create', '--dry-run=server', '--namespace=default', '--output=name', ...flags);
  expect(new Set(created.match(/^\w+/gm))).toEqual(
    new Set(['gateway', 'service', 'httproute', 'grpcroute', 'tlsroute', 'tcproute', 'udproute']),
  );
});
