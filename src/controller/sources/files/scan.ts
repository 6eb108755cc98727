import { existsSync, readdirSync, readFileSync, realpathSync, type Stats, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { type ManifestProblem, UnreadableError } from './problem.ts';

export const MAX_FILE_BYTES = 64 * 2 ** 20;

export interface FileState {
  size: number;
  /** Changes whenever the content may have changed. */
  stamp: string;
}

export interface Scan {
  files: Map<string, FileState>;
  /** The folders to watch. */
  folders: Set<string>;
  /** Paths that were asked for and do not exist. */
  missing: ManifestProblem[];
  /** Paths that exist but could not be read. */
  blocked: ManifestProblem[];
}

const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: 'no such file or folder',
  ENOTDIR: 'no such file or folder',
  EACCES: 'permission denied',
  ELOOP: 'too many levels of symbolic links',
};

function causeOf(error: unknown): string {
  const { code = '', message } = error as NodeJS.ErrnoException;
  return CAUSES[code] ?? message;
}

/** Hidden names are editors' scratch files, `.git`, and the timestamped folders behind a mounted ConfigMap's links. */
function isHidden(name: string): boolean {
  return name.startsWith('.') || name === 'node_modules';
}

/** A plugin may be kept beside the manifests that use it. */
export function isManifestName(name: string): boolean {
  return /\.(ya?ml|json)$/i.test(name) && !/^package(-lock)?\.json$/.test(name);
}

/** The root of the Git repository that holds the folder, given as an absolute path. */
export function repositoryOf(folder: string): string | undefined {
  if (existsSync(join(folder, '.git'))) return folder;
  return dirname(folder) === folder ? undefined : repositoryOf(dirname(folder));
}

export function stateOf({ ino, size, mtimeMs, ctimeMs }: Stats): FileState {
  return { size, stamp: [ino, size, mtimeMs, ctimeMs].join() };
}

/**
 * Finds the manifests under `paths`, following links. A file that is reached by two paths is listed once.
 * The `state` folders come first, so their files keep those names. They need not exist.
 */
export function scan(paths: readonly string[], state: readonly string[] = []): Scan {
  const result: Scan = { files: new Map(), folders: new Set(), missing: [], blocked: [] };
  const seen = new Set<string>();

  const add = (path: string, real: string, stats: Stats): void => {
    if (stats.isDirectory()) {
      result.folders.add(real);
      for (const name of readdirSync(path).sort()) if (!isHidden(name)) visit(join(path, name), false);
    } else if (stats.isFile()) {
      result.folders.add(dirname(real));
      result.files.set(path, stateOf(stats));
    } else {
      result.blocked.push({ type: 'unreadable', file: path, message: 'not a regular file or a folder' });
    }
  };

  const visit = (path: string, named: boolean): void => {
    try {
      const stats = statSync(path);
      if (!named && !stats.isDirectory() && !isManifestName(path)) return;
      const real = stats.isFile() || stats.isDirectory() ? realpathSync.native(path) : path;
      if (seen.has(real)) return;
      seen.add(real);
      add(path, real, stats);
    } catch (error) {
      const problem: ManifestProblem = { type: 'unreadable', file: path, message: causeOf(error) };
      if (problem.message !== CAUSES.ENOENT) result.blocked.push(problem);
      else if (named) result.missing.push(problem);
    }
  };

  for (const folder of state) visit(folder, false);
  // State folders are not watched: their writer calls `refresh`, and a watch would add a scan to each write.
  result.folders.clear();
  for (const path of paths) {
    result.folders.add(dirname(resolve(path)));
    visit(path, true);
  }
  return result;
}

/** Throws `UnreadableError`. An oversized file is refused by its `size`, unread. */
export function readText(file: string, { size }: FileState): string {
  if (size > MAX_FILE_BYTES) {
    throw new UnreadableError(`larger than the limit of ${MAX_FILE_BYTES / 2 ** 20} MiB; split it into several files`);
  }
  let bytes: Buffer;
  try {
    bytes = readFileSync(file);
  } catch (error) {
    throw new UnreadableError(causeOf(error));
  }
  return decodeText(bytes);
}

/** Throws `UnreadableError`, with the line of the first byte that is not valid. */
export function decodeText(bytes: Buffer): string {
  const encoding = yamlEncoding(bytes);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const [valid = ''] = new TextDecoder(encoding).decode(bytes).split('\ufffd', 1);
    throw new UnreadableError('not UTF-8 or UTF-16 text; save it as UTF-8', valid.split('\n').length);
  }
}

/** YAML 1.2, section 5.2: UTF-16 starts with a byte order mark, or with an ASCII character and so a zero byte. */
function yamlEncoding([first, second]: Buffer): string {
  if ((first === 0xfe && second === 0xff) || first === 0) return 'utf-16be';
  return (first === 0xff && second === 0xfe) || second === 0 ? 'utf-16le' : 'utf-8';
}
