import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';

const contents = (folder) =>
  Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'utf8')]));

test("the chart's CRDs are those of crds/; `npm run schemas` copies them", () => {
  expect(contents('charts/headgate/definitions')).toEqual(contents('crds'));
});

test('the chart holds no symbolic link, which Flux would drop', () => {
  const entries = readdirSync('charts', { recursive: true, withFileTypes: true });
  expect(entries.filter((entry) => entry.isSymbolicLink()).map(({ name }) => name)).toEqual([]);
});
