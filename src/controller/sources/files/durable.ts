// Changes to one file that a crash or a power cut leaves either undone or whole.
import { randomBytes } from 'node:crypto';
import { mkdir, open, rename, rm, unlink } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';

export async function replaceFile(file: string, text: string): Promise<void> {
  const folder = resolve(dirname(file));
  await makeFolder(folder);
  // Hidden, so that a scan passes over one that a crash has left.
  const draft = join(folder, `.${randomBytes(8).toString('hex')}.tmp`);
  const handle = await open(draft, 'wx', 0o600);
  try {
    await handle.writeFile(text);
    await handle.sync();
    await handle.close();
    await rename(draft, file);
  } catch (error) {
    await Promise.allSettled([handle.close(), rm(draft, { force: true })]);
    throw error;
  }
  await syncFolder(folder);
}

export async function removeFile(file: string): Promise<void> {
  await unlink(file);
  await syncFolder(dirname(file));
}

/** A new folder is an entry in its parent, which has to reach the disk too. */
async function makeFolder(folder: string): Promise<void> {
  const first = await mkdir(folder, { recursive: true });
  for (let made = folder; first !== undefined && made.startsWith(first); made = dirname(made)) {
    await syncFolder(dirname(made));
  }
}

async function syncFolder(folder: string): Promise<void> {
  if (process.platform === 'win32') return;
  const handle = await open(folder, 'r');
  await handle.sync().finally(() => handle.close());
}
