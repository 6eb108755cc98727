import { type FSWatcher, statSync, watch } from 'node:fs';
import { basename, join, relative, sep } from 'node:path';
import type { Sources } from '../../engine/collection.ts';
import type { Resources } from '../../resources/kinds.ts';
import type { Manifest } from './manifest.ts';
import { ManifestReader, type ReadResult } from './manifest-reader.ts';
import { ManifestSet } from './manifest-set.ts';
import { type Problem, UnreadableError } from './problem.ts';
import { type FileState, isManifestName, readText, type Scan, scan, stateOf } from './scan.ts';

/** How long a file must look the same before it is believed, in milliseconds. */
export interface FileDelays {
  written: number;
  /** Some editors move a file away and then write it anew. */
  deleted: number;
  /** Others truncate it first, and so does a shell that is waiting for `helm template`. */
  emptied: number;
  /** Between looks, for file systems that send no events. */
  poll: number;
}

export interface FileSourceOptions {
  /** Folders that this process writes to, one object to a file. An object that `paths` define too is theirs. */
  state?: readonly string[];
  delays?: FileDelays;
}

const DEFAULT_DELAYS: FileDelays = { written: 30, deleted: 300, emptied: 3000, poll: 2000 };
/** Polling a large tree slows down until it takes no more than one part in this many of the time. */
const POLL_DUTY = 50;

/**
 * Keeps the store in step with the manifests under some paths. A file counts whole or not at all: while anything in it
 * is wrong, its last good content stays, because half a file could be a route without the policy that guards it.
 */
export class FileSource {
  readonly manifests: ManifestSet;
  readonly reader = new ManifestReader();
  readonly #state: readonly string[];
  readonly #delays: FileDelays;
  readonly #stamps = new Map<string, string>();
  readonly #pending = new Map<string, { stamp: string | undefined; due: number }>();
  readonly #broken = new Map<string, Problem[]>();
  #pathProblems: Problem[] = [];
  #watch: FolderWatch | undefined;
  #onChange = (): void => {};
  #timer: NodeJS.Timeout | undefined;
  #nextLook = Number.POSITIVE_INFINITY;

  constructor(
    private readonly paths: readonly string[],
    store: Sources<Resources>,
    { state = [], delays = DEFAULT_DELAYS }: FileSourceOptions = {},
  ) {
    this.#state = state;
    this.#delays = delays;
    this.manifests = new ManifestSet(store, (file) => this.#isState(file));
  }

  /** Everything that is wrong at present. */
  get problems(): Problem[] {
    return [...this.#pathProblems, ...[...this.#broken.values()].flat(), ...this.manifests.duplicates()];
  }

  /** Reads every file, once. */
  load(): void {
    const found = scan(this.paths, this.#state);
    this.#commit([...found.files.keys()], found.files);
    this.#notePaths(found);
  }

  /** Takes in a file of the state at once, as it is now. Such files are replaced whole, so need no delays. */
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
      if (renamed || !name || isManifestName(name) || named.has(name)) this.#lookIn(this.#delays.written);
    });
    this.#look();
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#watch?.follow([]);
  }

  #lookIn(delay: number): void {
    const time = performance.now() + delay;
    if (time >= this.#nextLook) return;
    this.#nextLook = time;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#look(), Math.ceil(delay));
  }

  #look(): void {
    this.#nextLook = Number.POSITIVE_INFINITY;
    const start = performance.now();
    const found = scan(this.paths, this.#state);
    this.#watch?.follow(found.folders);
    const now = performance.now();
    this.#notice(found, now);
    const ready = [...this.#pending].filter(([, { due }]) => due <= start).map(([file]) => file);
    for (const file of ready) this.#pending.delete(file);
    this.#commit(ready, found.files);
    this.#notePaths(found);
    this.#lookIn(Math.max(this.#delays.poll, (now - start) * POLL_DUTY));
    for (const { due } of this.#pending.values()) this.#lookIn(Math.max(0, due - performance.now()));
    this.#onChange();
  }

  /** Starts the wait of each file that looks different from last time. */
  #notice({ files, blocked }: Scan, now: number): void {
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
      const read = state ? this.#read(file, state) : { manifests: [], problems: [] };
      if (!read) continue;
      if (state) this.#stamps.set(file, state.stamp);
      else this.#stamps.delete(file);
      const { manifests, problems } = read;
      if (problems.length > 0) this.#broken.set(file, problems);
      else {
        this.#broken.delete(file);
        contents.set(file, manifests);
      }
    }
    this.manifests.update(contents);
  }

  #notePaths({ blocked, missing }: Scan): void {
    this.#pathProblems = [...blocked, ...missing.filter(({ file }) => !this.#pending.has(file))];
  }

  #isState(file: string): boolean {
    return this.#state.some((folder) => file.startsWith(join(folder, '/')));
  }

  #read(file: string, state: FileState): ReadResult | undefined {
    try {
      const text = readText(file, state);
      // A write that began since the scan may have been caught half done. The next look will see it.
      if (this.#watch && stateOf(statSync(file)).stamp !== state.stamp) return undefined;
      const read = this.reader.read(file, text, this.manifests.inFile(file));
      const empty = read.manifests.length === 0 && read.problems.length === 0;
      if (empty && this.#isState(file)) throw new UnreadableError('holds no object; write it again, or remove it');
      return read;
    } catch (error) {
      // With no descriptor to spare, the file is not at fault. The next look will try again.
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

/** Hints that something changed in one of a set of folders. Hints can be lost, so their user must also poll. */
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
