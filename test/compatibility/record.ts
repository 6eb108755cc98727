// Records a built checkout in releases/VERSION. `npm run record-release` runs it; see docs/development.md.
import { cpSync, existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { tempFolder } from '../support/serve.ts';
import { RELEASES, ROOT, readText } from './releases.ts';
import { generateServices, listState, serveStored, startSessions, writeState } from './stored-data.ts';
import { READERS } from './surface/all.ts';
import { formatSurface } from './surface.ts';

test('the release is recorded', async () => {
  const checkout = resolve(process.env.HEADGATE_RELEASE ?? ROOT);
  const { version } = JSON.parse(readText(checkout, 'package.json'));
  const target = join(RELEASES, version);
  expect(existsSync(target), `${version} is already recorded; raise the version in package.json`).toBe(false);

  const { path, write } = tempFolder();
  const writeJson = (name: string, value) => write(name, `${JSON.stringify(value, undefined, 2)}\n`);
  for (const read of Object.values(READERS)) {
    for (const [name, surface] of Object.entries(await read(checkout))) write(`${name}.txt`, formatSurface(surface));
  }
  cpSync(join(checkout, 'dist/types'), join(path, 'types'), { recursive: true });

  const serve = await serveStored(checkout, join(path, 'state'), 1);
  await writeState(serve);
  writeJson('state-listing.json', await listState(serve));
  writeJson('sessions.json', await startSessions(serve));
  writeJson('services.json', await generateServices(checkout));
  cpSync(path, target, { recursive: true });
});
