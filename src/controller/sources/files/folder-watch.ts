import { type FSWatcher, statSync, watch } from 'node:fs';

/** Hints that something changed in one of a set of folders. Hints can be lost, so their user must also poll. */
export class FolderWatch {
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
