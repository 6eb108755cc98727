import { fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { installTools } from '../tools.mjs';
import { eventually, run } from './command.mjs';

/**
 * A handle on a running test cluster. Clusters are known by name, and any number can run side by side.
 * Commands run on the node's network as the administrator, with the cluster's own kubeconfig and never the user's.
 */
export class Cluster {
  #record;
  #env;

  /** Starts a cluster. It is removed when the process `owner` ends; with no owner, only by `stop`. */
  static async start(name, { owner } = {}) {
    if (Cluster.find(name)) throw new Error(`The cluster "${name}" is already running.`);
    installTools('kubernetes', 'helm', 'pods');
    const folder = folderOf(name);
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { mode: 0o700 });
    const logFile = join(folder, 'keeper.log');
    const log = openSync(logFile, 'w');
    const keeper = fork(new URL('keeper.mjs', import.meta.url), [folder, String(owner ?? '')], {
      detached: true,
      execArgv: [],
      stdio: ['ignore', log, log, 'ipc'],
    });
    closeSync(log);
    const [message] = await Promise.race([once(keeper, 'message'), once(keeper, 'exit')]);
    if (message !== 'ready') {
      throw new Error(`The cluster did not start. Its logs are in ${folder}.\n${readFileSync(logFile, 'utf8')}`);
    }
    keeper.disconnect();
    keeper.unref();
    return Cluster.find(name);
  }

  /** The running cluster of that name, if there is one. */
  static find(name) {
    const folder = folderOf(name);
    try {
      const record = JSON.parse(readFileSync(join(folder, 'cluster.json'), 'utf8'));
      // The process id may have been reused since the record was written.
      const alive = readFileSync(`/proc/${record.keeper}/cmdline`, 'utf8').includes(folder);
      return alive ? new Cluster(folder, record) : undefined;
    } catch (error) {
      if (error.code === 'ENOENT') return undefined;
      throw error;
    }
  }

  constructor(folder, record) {
    /** Holds the kubeconfig and, under logs/, what the daemons and the Pods wrote. */
    this.folder = folder;
    this.#record = record;
    const inherited = Object.entries(installTools('kubernetes', 'helm').env);
    this.#env = {
      // A proxy is out of reach from the node, and Helm's variables could name another cluster.
      ...Object.fromEntries(inherited.filter(([name]) => !/^HELM_|^(https?|all)_proxy$/i.test(name))),
      KUBECONFIG: join(folder, 'kubeconfig'),
      KUBECACHEDIR: join(folder, 'kubectl-cache'),
    };
  }

  /** Runs a command to its end, and returns what it printed. */
  run(command, options) {
    return run(this.onNode(command), { env: this.#env, ...options });
  }

  /** Starts a command, and returns its ChildProcess. */
  spawn(command, options) {
    const [program, ...args] = this.onNode(command);
    return spawn(program, args, { env: this.#env, ...options });
  }

  kubectl(...args) {
    return this.run(['kubectl', ...args]);
  }

  /** `kubectl get`, parsed. */
  async get(...args) {
    return JSON.parse(await this.kubectl('get', ...args, '--output=json'));
  }

  /** Applies YAML text, or one object. */
  apply(manifests, ...args) {
    const input = typeof manifests === 'string' ? manifests : JSON.stringify(manifests);
    return this.run(['kubectl', 'apply', '--filename=-', ...args], { input });
  }

  /** Makes an image available to Pods, also as `alias`. Their pull policy must not be Always. */
  async load({ name, archive }, alias = undefined) {
    const ctr = ['ctr', `--address=${this.#record.containerd}`, '--namespace=k8s.io', 'images'];
    const present = (await this.run([...ctr, 'list', '--quiet'])).split('\n');
    if (!present.includes(name)) await this.run([...ctr, 'import', '--no-unpack', archive]);
    if (alias) await this.run([...ctr, 'tag', '--force', name, alias]);
  }

  async stop() {
    process.kill(this.#record.keeper, 'SIGTERM');
    await eventually('the cluster to stop', () => {
      if (existsSync(this.folder)) throw new Error(`see ${join(this.folder, 'keeper.log')}`);
    });
  }

  /** The command that runs `command` in the cluster's network. */
  onNode(command) {
    return ['nsenter', `--target=${this.#record.node}`, '--net', '--', ...command];
  }
}

function folderOf(name) {
  if (!/^[\w-]{1,40}$/.test(name))
    throw new Error(`"${name}" is not a valid cluster name: use letters, digits and hyphens.`);
  return join(tmpdir(), `headgate-cluster-${name}`);
}
