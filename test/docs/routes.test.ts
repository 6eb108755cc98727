import { expect, test } from 'vitest';
import { codeBlocks, readPage } from '../support/markdown.ts';
import { CLI, startProcess, tempFolder } from '../support/serve.ts';

const GUIDE = readPage('docs/routes.md');
const service = (name) =>
  JSON.stringify({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name, namespace: 'shop' },
    spec: { ports: [{ port: 80 }] },
  });

test("the guide's commands find no error in its manifests, and show the split and the limit", async () => {
  const manifests = [...codeBlocks(GUIDE, 'yaml'), ...['web', 'api', 'api-canary'].map(service)];
  const folder = tempFolder(Object.fromEntries(manifests.map((text, index) => [`manifests/${index}.yaml`, text])));
  const script = `headgate() { node "${CLI}" "$@"; }\n${codeBlocks(GUIDE, 'sh')[0]}`;
  const { exited, printed } = startProcess('bash', ['-eu', '-c', script], { cwd: folder.path });

  expect({ code: await exited, ...printed }).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/Filter shop\/per-client.*90% +shop\/api:80.*10% +shop\/api-canary:80/s),
  });
});
