import { expect, test } from 'vitest';
import { codeBlocks, readPage } from '../support/markdown.ts';
import { CLI, startProcess, tempFolder } from '../support/serve.ts';

const GUIDE = readPage('docs/routes.md');
const SERVICES = ['web', 'api', 'api-canary'].map((name) =>
  JSON.stringify({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name, namespace: 'shop' },
    spec: { ports: [{ port: 80 }] },
  }),
);

test("the guide's commands accept its manifests, explain the split, and catch the loss of the limit", async () => {
  const manifests = [...codeBlocks(GUIDE, 'yaml'), ...SERVICES];
  const files = manifests.flatMap((text, index) => [
    [`base/manifests/${index}.yaml`, text],
    [`change/manifests/${index}.yaml`, text.includes('kind: TrafficPolicy') ? '' : text],
  ]);
  const { path } = tempFolder(Object.fromEntries(files));
  async function shell(folder, commands) {
    const script = `headgate() { node "${CLI}" "$@"; }\n${commands}`;
    const { exited, printed } = startProcess('bash', ['-eu', '-c', script], { cwd: `${path}/${folder}` });
    return { code: await exited, ...printed };
  }

  const [check, review] = codeBlocks(GUIDE, 'sh');
  expect(await Promise.all([shell('base', check), shell('change', review)])).toMatchObject([
    { code: 0, stdout: expect.stringMatching(/Filter shop\/per-client.*90% +shop\/api:80.*10% +shop\/api-canary:80/s) },
    { code: 1, stdout: expect.stringMatching(/^::error .*per-client/m) },
  ]);
});
