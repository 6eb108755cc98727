// The operator's plugins folder as it travels to the proxies: gzipped lines of JSON, one for each file or link.
import { createHash } from 'node:crypto';
import { mkdir, readdir, readFile, readlink, realpath, stat, symlink, writeFile } from 'node:fs/promises';
import { dirname, isAbsolute, join, relative, sep } from 'node:path';
import { createInterface } from 'node:readline';
import { pipeline as pipe, Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip, createGzip } from 'node:zlib';
import type { Logger } from '../../base/telemetry/logger.ts';

const MAX_BYTES = 256 * 1024 * 1024;

export interface PluginArchive {
  /** Of the names and contents, so that replicas with the same plugins agree. */
  digest: string;
  parts: Buffer[];
}

type Item = { path: string } & ({ data: string; executable: boolean } | { link: string });

/** It is kept in memory, so that it still matches the loaded plugins if the folder changes. Nothing if that is empty. */
export async function packPlugins(folder: string, log: Logger): Promise<PluginArchive | undefined> {
  const root = await realpath(folder);
  const hash = createHash('sha256');
  const parts: Buffer[] = [];
  let [files, bytes] = [0, 0];

  async function* lines(path: string): AsyncIterable<string> {
    // A mounted ConfigMap keeps its files in a folder named `..` and the time, and shows them through links.
    const names = (await readdir(join(root, path))).filter((name) => !name.startsWith('..') && name !== 'lost+found');
    for (const child of names.sort().map((name) => join(path, name))) {
      const file = join(root, child);
      const target = await realpath(file).then(
        (real) => relative(root, real),
        () => '..',
      );
      const steps = target.split(sep);
      if (steps[0] === '..') {
        log.warn({ file }, 'this link leads out of the plugins folder, so dedicated proxies do not get it');
        continue;
      }
      const stats = await stat(file);
      const isLink = await readlink(file).then(Boolean, () => false);
      if (isLink && !steps.some((step) => step.startsWith('..'))) yield add({ path: child, link: target });
      else if (stats.isDirectory()) yield* lines(child);
      else if (stats.isFile()) {
        bytes += stats.size;
        if (bytes > MAX_BYTES) throw new Error(`--plugins: dedicated proxies take at most ${MAX_BYTES / 2 ** 20} MiB`);
        yield add({ path: child, data: await readFile(file, 'base64'), executable: (stats.mode & 0o100) !== 0 });
      }
    }
  }

  function add(item: Item): string {
    const line = `${JSON.stringify(item)}\n`;
    files++;
    hash.update(line);
    return line;
  }

  await pipeline(lines(''), createGzip(), async (compressed) => {
    for await (const part of compressed) parts.push(part);
  });
  return files === 0 ? undefined : { digest: hash.digest('hex'), parts };
}

/** Rejects if the contents do not have the digest. The caller then removes `folder`. */
export async function unpackPlugins({ digest, parts }: PluginArchive, folder: string): Promise<void> {
  const hash = createHash('sha256');
  const inside = (path: string): string => {
    if (isAbsolute(path) || path.split(sep).includes('..')) throw new Error('a path leads out of the plugins folder');
    return join(folder, path);
  };
  const input = pipe(Readable.from(parts), createGunzip(), () => {});
  for await (const line of createInterface({ input })) {
    hash.update(`${line}\n`);
    const item: Item = JSON.parse(line);
    const file = inside(item.path);
    await mkdir(dirname(file), { recursive: true });
    if ('link' in item) await symlink(relative(dirname(file), inside(item.link)) || '.', file);
    else await writeFile(file, item.data, { encoding: 'base64', mode: item.executable ? 0o755 : 0o644 });
  }
  if (hash.digest('hex') !== digest) throw new Error('the plugins do not match their digest');
}
