import { readdirSync, readFileSync } from 'node:fs';
import { load } from 'js-yaml';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { KINDS } from '../../../src/controller/resources/kinds.ts';
import { ManifestReader } from '../../../src/controller/sources/files/manifest-reader.ts';
import { startApiServer } from '../support/api-server.ts';

const EXAMPLES = new URL('../../../examples/', import.meta.url);
const FILES = readdirSync(EXAMPLES).filter((name) => name.endsWith('.yaml') && name !== 'local-endpoints.yaml');
const reader = new ManifestReader();
let api;

beforeAll(async () => {
  api = await startApiServer();
  await api.installCrds();
  await vi.waitFor(() => api.get('/api/v1/namespaces/default'), { timeout: 60_000 });
});
afterAll(() => api?.stop());

test.each(FILES)('an API server accepts %s, and gives it the defaults that `serve` does', async (file) => {
  const { manifests, problems } = reader.read(file, readFileSync(new URL(file, EXAMPLES), 'utf8'));
  expect(problems).toEqual([]);
  expect(manifests).not.toEqual([]);
  for (const { kind, object, document } of manifests) {
    const written = load(document.text);
    const base = written.apiVersion === 'v1' ? '/api/v1' : `/apis/${written.apiVersion}`;
    const path = `${base}/namespaces/default/${KINDS[kind].plural}?dryRun=All&fieldValidation=Strict`;
    const { spec, data } = await api.create(path, written);
    // A Service also gets a cluster address and other fields that mean nothing without a cluster.
    if (kind === 'Service') expect(spec).toMatchObject(object.spec);
    else expect({ spec, data }).toEqual({ spec: object.spec, data: object.data });
  }
});
