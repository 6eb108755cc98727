import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from './command.mjs';

const ROOT = '/sys/fs/cgroup';

/** A cgroup subtree for one sandbox. A kubelet deletes the Pod cgroups that it does not know, so two cannot share. */
export class Cgroup {
  #unified = existsSync(join(ROOT, 'cgroup.controllers'));
  /** Version 1 has a hierarchy for each controller, and version 2 one for all. */
  #hierarchies;
  #leaf = '';

  constructor(name) {
    this.#hierarchies = this.#unified ? [{ folder: join(ROOT, name) }] : legacyHierarchies(name);
    for (const { folder, controllers } of this.#hierarchies) {
      mkdirSync(folder);
      if (controllers !== 'cpuset') continue;
      // A new cpuset is empty, and admits no process.
      for (const file of ['cpuset.cpus', 'cpuset.mems']) {
        writeFileSync(join(folder, file), readFileSync(join(folder, '..', file)));
      }
    }
  }

  /** Wraps a command so that it runs in the subtree. */
  confine(command) {
    const files = this.#hierarchies.map(({ folder }) => join(folder, this.#leaf, 'cgroup.procs'));
    const script = 'while [ "$1" != -- ]; do echo $$ >"$1" || exit; shift; done; shift; exec "$@"';
    return ['sh', '-c', script, 'sh', ...files, '--', ...command];
  }

  /** Version 2 lets a cgroup hold processes or pass controllers on, but not both. So ours move down into a leaf. */
  delegate() {
    if (!this.#unified) return;
    const [{ folder }] = this.#hierarchies;
    const words = (file) => readFileSync(join(folder, file), 'utf8').match(/\S+/g) ?? [];
    this.#leaf = 'daemons';
    mkdirSync(join(folder, this.#leaf));
    for (const pid of words('cgroup.procs')) writeFileSync(join(folder, this.#leaf, 'cgroup.procs'), pid);
    for (const name of words('cgroup.controllers')) writeFileSync(join(folder, 'cgroup.subtree_control'), `+${name}`);
  }

  /** The commands that, inside the sandbox, show the subtree as the whole of /sys/fs/cgroup. */
  mounts() {
    if (this.#unified) return [['mount', '-t', 'cgroup2', 'none', ROOT]];
    return [
      ['mount', '-t', 'tmpfs', 'none', ROOT],
      ...this.#hierarchies.map(({ controllers, mountPoint }) => {
        const options = controllers.startsWith('name=') ? `none,${controllers}` : controllers;
        return ['mount', '--mkdir', '-t', 'cgroup', '-o', options, 'none', mountPoint];
      }),
    ];
  }

  async remove() {
    for (const { folder } of this.#hierarchies) await eventually(`${folder} to empty`, () => removeTree(folder));
  }
}

/** Each subtree lies under this process's own cgroup, and so within its limits. */
function legacyHierarchies(name) {
  return [...readFileSync('/proc/self/cgroup', 'utf8').matchAll(/^\d+:([^:]+):(.*)$/gm)].map(([, controllers, own]) => {
    const mountPoint = join(ROOT, controllers.replace('name=', ''));
    return { controllers, mountPoint, folder: join(mountPoint, own, name) };
  });
}

function removeTree(folder) {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) removeTree(join(folder, entry.name));
  }
  rmdirSync(folder);
}
