import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  generateSchemas,
  generateStandardSchemas,
  SCHEMA_FILE,
  STANDARD_SCHEMA_FILE,
} from '../../scripts/generate-schemas.mjs';
import { gatewayApiCrds } from '../../scripts/tools.mjs';
import { ManifestReader } from '../../src/controller/sources/files/manifest-reader.ts';
import { formatProblem } from '../../src/controller/sources/files/problem.ts';

const crds = gatewayApiCrds({ channel: 'experimental' });
const reader = new ManifestReader({ channel: 'experimental' });

/** Reads a folder of the Gateway API's own release. */
function readUpstream(path) {
  const folder = join(crds, '../../..', path);
  const files = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith('.yaml'));
  expect(files.length).toBeGreaterThan(20);
  return files.map((file) => ({ file, ...reader.read(file, readFileSync(join(folder, file), 'utf8')) }));
}

test('the committed schemas are what the CRDs give; `npm run schemas` renews them', () => {
  expect(JSON.parse(readFileSync(SCHEMA_FILE, 'utf8'))).toEqual(JSON.parse(generateSchemas(crds)));
  const standard = generateStandardSchemas(gatewayApiCrds({ channel: 'standard' }));
  expect(JSON.parse(readFileSync(STANDARD_SCHEMA_FILE, 'utf8'))).toEqual(JSON.parse(standard));
});

test("every one of the Gateway API's examples is accepted", () => {
  expect(readUpstream('examples').flatMap(({ problems }) => problems.map(formatProblem))).toEqual([]);
});

test("every one of the Gateway API's invalid examples is refused", () => {
  const accepted = readUpstream('hack/invalid-examples').filter(({ problems }) => problems.length === 0);
  expect(accepted.map(({ file }) => file)).toEqual([]);
});
