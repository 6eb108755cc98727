import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, mkdirSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { Cgroup } from './cgroup.mjs';
import { run } from './command.mjs';

const NAMESPACES = ['--net', '--mount', '--uts', '--ipc', '--cgroup'];

/**
 * Private network, mount, process and cgroup namespaces, with no route out.
 * Everything in it ends when it is stopped, or when the process that started it ends.
 */
export class Sandbox {
  #holder;
  #ended;
  #cgroup;
  #logs;
  #env;

  /** Daemons get `env`, and write their logs under `folder`. */
  static async start({ folder, env }) {
    if (process.platform !== 'linux' || process.getuid() !== 0) {
      throw new Error('The cluster tests make namespaces and cgroups of their own. Run them on Linux, as root.');
    }
    const sandbox = new Sandbox(folder, env);
    try {
      await sandbox.#prepare();
    } catch (error) {
      await sandbox.stop();
      throw error;
    }
    return sandbox;
  }

  constructor(folder, env) {
    this.#env = env;
    this.#logs = join(folder, 'logs');
    mkdirSync(this.#logs, { recursive: true });
    this.#cgroup = new Cgroup(`headgate-${randomUUID()}`);
    // The first process reaps orphans, and ends when its input closes. The kernel then ends all the others.
    const first = ['bash', '-c', 'echo; read -r'];
    const unshare = ['unshare', ...NAMESPACES, '--pid', '--mount-proc', '--kill-child', ...first];
    const [program, ...args] = this.#cgroup.confine(unshare);
    this.#holder = spawn(program, args, { env, stdio: ['pipe', 'pipe', 'inherit'] });
    this.#ended = once(this.#holder, 'exit');
  }

  /** A process in the sandbox's network and mount namespaces, for `nsenter --target`. */
  get pid() {
    return this.#holder.pid;
  }

  run(command, options) {
    return run(this.#inside(command), { env: this.#env, ...options });
  }

  /** Starts a program that runs for as long as the sandbox does. */
  daemon(command) {
    const log = openSync(join(this.#logs, `${command[0]}.log`), 'a');
    const [program, ...args] = this.#inside(command);
    spawn(program, args, { env: this.#env, stdio: ['ignore', log, log] });
    closeSync(log);
  }

  async stop() {
    this.#holder.stdin.destroy();
    await this.#ended;
    await this.#cgroup.remove();
  }

  async #prepare() {
    const started = await Promise.race([once(this.#holder.stdout, 'data'), this.#ended.then(() => false)]);
    if (!started) throw new Error('unshare could not make the namespaces.');
    this.#cgroup.delegate();
    for (const command of [
      // unshare has cut the link to the host's mounts. Containers need propagation among those that are left.
      ['mount', '--make-rshared', '/'],
      ['mount', '-t', 'sysfs', 'none', '/sys'],
      ...this.#cgroup.mounts(),
      ...['/run', '/var/log'].map((folder) => ['mount', '-t', 'tmpfs', 'none', folder]),
      ['ip', 'link', 'set', 'lo', 'up'],
    ]) {
      await this.run(command);
    }
  }

  #inside(command) {
    const processes = `--pid=/proc/${this.pid}/ns/pid_for_children`;
    return this.#cgroup.confine(['nsenter', `--target=${this.pid}`, ...NAMESPACES, processes, '--', ...command]);
  }
}
