import { type FSWatcher, statSync, watch } from 'node:fs';
import { basename, join, relative, sep } from 'node:path';
import type { Sources } from '../../engine/collection.ts';
import type { Resources } from '../../resources/kinds.ts';
import type { Manifest } from './manifest.ts';
import { ManifestReader, type ReadResult } from './manifest-reader.ts';
import { ManifestSet } from './manifest-set.ts';
import { type ManifestProblem, UnreadableError } from './problem.ts';
import { refusedPolicies } from './refused-policies.ts';
import { type FileState, isManifestName, readText, type Scan, scan, stateOf } from './scan.ts';

/** Debounce and polling delays, in milliseconds. A file must stay unchanged for its delay before it is read. */
export interface FileDelays {
  written: number;
  /** Some editors move a file away and then create it again. */
  deleted: number;
  /** Others truncate it first, and so does a shell that is waiting for `helm template`. */
  emptied: number;
  /** Between scans, for file systems that send no events. */
  poll: number;
}

export interface FileSourceOptions {
  /** Folders that this process writes to, one object per file. If `paths` define the same object, theirs wins. */
  state?: readonly string[];
  delays?: FileDelays;
  /** Without it, Ingresses are skipped like any other foreign kind. */
  ingresses?: boolean;
}

interface FileRead extends ReadResult {
  /** What to use of a file that has problems and no last good content. */
  standIns?: Manifest[];
}

const DEFAULT_DELAYS: FileDelays = { written: 30, deleted: 300, emptied: 3000, poll: 2000 };
/** The polling interval is at least this many times the duration of a scan, which matters for large trees. */
const POLL_INTERVAL_FACTOR = 50;

/**
 * Syncs the store with the manifests under some paths. A file is applied entirely or not at all: while it has an error,
 * its last good content stays, because half a file could be a route without the policy that guards it.
 */
export class FileSource {
  readonly manifests: ManifestSet;
  readonly reader: ManifestReader;
  readonly #state: readonly string[];
  readonly #delays: FileDelays;
  readonly #stamps = new Map<string, string>();
  readonly #pending = new Map<string, { stamp: string | undefined; due: number }>();
  readonly #broken = new Map<string, ManifestProblem[]>();
  /** The files whose content in `manifests` is a good one, and not stand-ins. */
  readonly #applied = new Set<string>();
  #pathProblems: ManifestProblem[] = [];
  #watch: FolderWatch | undefined;
  #onChange = (): void => {};
  #timer: NodeJS.Timeout | undefined;
  #nextScan = Number.POSITIVE_INFINITY;

  constructor(
    private readonly paths: readonly string[],
    store: Sources<Resources>,
    { state = [], delays = DEFAULT_DELAYS, ingresses = false }: FileSourceOptions = {},
  ) {
    this.reader = new ManifestReader({ ingresses });
    this.#state = state;
    this.#delays = delays;
    this.manifests = new ManifestSet(store, (file) => this.#isState(file));
  }

  /** Everything that is wrong at present. */
  get problems(): ManifestProblem[] {
    return [...this.#pathProblems, ...[...this.#broken.values()].flat(), ...this.manifests.duplicates()];
  }

  /** Reads every file, once. */
  load(): void {
    const found = scan(this.paths, this.#state);
    this.#commit([...found.files.keys()], found.files);
    this.#notePaths(found);
  }

  /** Reads a state file immediately. These files are replaced atomically, so they need no debounce. */
  refresh(file: string): void {
    const { files } = scan([file]);
    if (files.get(file)?.stamp === this.#stamps.get(file)) return;
    this.#pending.delete(file);
    this.#commit([file], files);
    this.#onChange();
  }

  /** Follows edits from now on. `onChange` is called whenever the store or the problems may have changed. */
  follow(onChange: () => void): void {
    this.#onChange = onChange;
    const named = new Set(this.paths.map((path) => basename(path)));
    this.#watch = new FolderWatch((name, renamed) => {
      if (renamed || !name || isManifestName(name) || named.has(name)) this.#rescanIn(this.#delays.written);
    });
    this.#rescan();
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#watch?.follow([]);
  }

  #rescanIn(delay: number): void {
    const time = performance.now() + delay;
    if (time >= this.#nextScan) return;
    this.#nextScan = time;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#rescan(), Math.ceil(delay));
  }

  #rescan(): void {
    this.#nextScan = Number.POSITIVE_INFINITY;
    const start = performance.now();
    const found = scan(this.paths, this.#state);
    this.#watch?.follow(found.folders);
    const now = performance.now();
    this.#debounce(found, now);
    const ready = [...this.#pending].filter(([, { due }]) => due <= start).map(([file]) => file);
    for (const file of ready) this.#pending.delete(file);
    this.#commit(ready, found.files);
    this.#notePaths(found);
    this.#rescanIn(Math.max(this.#delays.poll, (now - start) * POLL_INTERVAL_FACTOR));
    for (const { due } of this.#pending.values()) this.#rescanIn(Math.max(0, due - performance.now()));
    this.#onChange();
  }

  /** Starts the debounce delay of each file that changed since the last scan. */
  #debounce({ files, blocked }: Scan, now: number): void {
    const changed: string[] = [];
    for (const file of new Set([...files.keys(), ...this.#stamps.keys(), ...this.#pending.keys()])) {
      const stamp = files.get(file)?.stamp;
      const hidden = blocked.some((problem) => isWithin(file, problem.file));
      const pending = this.#pending.get(file);
      if (hidden || stamp === this.#stamps.get(file)) this.#pending.delete(file);
      else if (!pending || pending.stamp !== stamp) changed.push(file);
    }
    // Files that change along with a deletion wait as long as it does, so that a rename is one step.
    const { written, deleted, emptied } = this.#delays;
    const wait = changed.some((file) => !files.has(file)) ? deleted : written;
    for (const file of changed) {
      const state = files.get(file);
      this.#pending.set(file, { stamp: state?.stamp, due: now + (state?.size === 0 ? emptied : wait) });
    }
  }

  #commit(files: readonly string[], found: Scan['files']): void {
    const contents = new Map<string, readonly Manifest[]>();
    for (const file of files) {
      const state = found.get(file);
      const read: FileRead | undefined = state ? this.#read(file, state) : { manifests: [], problems: [] };
      if (!read) continue;
      if (state) this.#stamps.set(file, state.stamp);
      else this.#stamps.delete(file);
      const { manifests, problems } = read;
      if (problems.length > 0) {
        this.#broken.set(file, problems);
        if (read.standIns) contents.set(file, read.standIns);
        continue;
      }
      this.#broken.delete(file);
      contents.set(file, manifests);
      if (state) this.#applied.add(file);
      else this.#applied.delete(file);
    }
    this.manifests.update(contents);
  }

  #notePaths({ blocked, missing }: Scan): void {
    this.#pathProblems = [...blocked, ...missing.filter(({ file }) => !this.#pending.has(file))];
  }

  #isState(file: string): boolean {
    return this.#state.some((folder) => file.startsWith(join(folder, '/')));
  }

  #read(file: string, state: FileState): FileRead | undefined {
    try {
      const text = readText(file, state);
      // A write that began since the scan may have been caught half done. The next scan will see it.
      if (this.#watch && stateOf(statSync(file)).stamp !== state.stamp) return undefined;
      const applied = this.#applied.has(file);
      const read = this.reader.read(file, text, applied ? this.manifests.inFile(file) : []);
      const empty = read.manifests.length === 0 && read.problems.length === 0;
      if (empty && this.#isState(file)) throw new UnreadableError('holds no object; write it again, or remove it');
      if (applied || read.problems.length === 0) return read;
      return { ...read, standIns: refusedPolicies(file, text) };
    } catch (error) {
      // With no descriptor to spare, the file is not at fault. The next scan will try again.
      if (this.#watch && /^E[MN]FILE\b/.test((error as Error).message)) return undefined;
      // Whatever goes wrong with one file must not end the process that serves the others.
      const line = error instanceof UnreadableError ? error.line : undefined;
      return { manifests: [], problems: [{ type: 'unreadable', file, line, message: (error as Error).message }] };
    }
  }
}

/** Not by prefix, because the files of `.` are named without it. */
function isWithin(file: string, path: string): boolean {
  return relative(path, file).split(sep)[0] !== '..';
}

/** Watches a set of folders for changes. Events can be lost, so the caller must also poll. */
class FolderWatch {
  /** By inode as well as path, because a watch follows a folder that is renamed away, and not its replacement. */
  readonly #watchers = new Map<string, FSWatcher>();

  constructor(private readonly onEvent: (name: string | null, renamed: boolean) => void) {}

  follow(folders: Iterable<string>): void {
    const stale = new Set(this.#watchers.keys());
    for (const folder of folders) {
      try {
        const { ino, birthtimeMs } = statSync(folder);
        const key = `${ino} ${birthtimeMs} ${folder}`;
        stale.delete(key);
        if (!this.#watchers.has(key)) this.#watchers.set(key, this.#open(folder, key));
      } catch {
        // The folder has just gone, or the system is out of watches. Polling covers both.
      }
    }
    for (const key of stale) this.#close(key);
  }

  #open(folder: string, key: string): FSWatcher {
    return watch(folder, (event, name) => this.onEvent(name, event === 'rename')).on('error', () => this.#close(key));
  }

  #close(key: string): void {
    this.#watchers.get(key)?.close();
    this.#watchers.delete(key);
  }
}
