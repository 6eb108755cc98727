import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { CACHE } from '../tools.mjs';

const FOLDER = join(CACHE, 'images');
const KEPT = 16;

export function digest(...parts) {
  return parts.reduce((hash, part) => hash.update(part).update('\0'), createHash('sha256')).digest('hex');
}

/**
 * Returns the path of a docker-archive. `key` must cover all that goes into it.
 * On a miss, `build(archive, scratch)` writes the archive, and may use the scratch folder.
 */
export async function cachedArchive(key, build) {
  const archive = join(FOLDER, `${key}.tar`);
  if (existsSync(archive)) {
    utimesSync(archive, new Date(), new Date());
    return archive;
  }
  mkdirSync(FOLDER, { recursive: true });
  const scratch = mkdtempSync(join(FOLDER, 'build-'));
  try {
    await build(join(scratch, 'image.tar'), scratch);
    renameSync(join(scratch, 'image.tar'), archive);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
  dropLeastRecentlyUsed();
  return archive;
}

function dropLeastRecentlyUsed() {
  const archives = readdirSync(FOLDER)
    .filter((name) => name.endsWith('.tar'))
    .map((name) => join(FOLDER, name))
    .sort((a, b) => statSync(b).mtimeMs - statSync(a).mtimeMs);
  for (const archive of archives.slice(KEPT)) rmSync(archive, { force: true });
}
