import type { Duplex } from 'node:stream';
import type { Logger } from '../../../base/telemetry/logger.ts';
import type { Answer, Call, Destination, Filter, Plugin, SecretKey } from '../../../plugins/api/index.ts';
import { unverifiedHeaders } from '../../../plugins/auth/identity.ts';
import { namespacedKey } from '../../../table/keys.ts';
import { encodedSecret, type PluginFilter } from '../../../table/plugin-filter.ts';
import type { Network } from '../../network/network.ts';
import { KnownNames } from '../headers-view.ts';
import type { HttpClient } from './http-client.ts';
import { RunningFilter } from './running-filter.ts';
import { allocateSharedMemory, RetiredMemory } from './shared-memory.ts';
import type { TcpClient } from './tcp-client.ts';

/** How long a Filter whose `create` failed waits before a request may try it again. */
const RETRY_DELAY = 5_000;

/** How a proxy thread loads plugins. */
export interface PluginAccess {
  /** Returns the thread's single instance of that version. */
  load(name: string, version: string): Promise<Plugin>;
  isBundled(name: string, version: string): boolean;
}

const NO_PLUGINS: PluginAccess = {
  load: () => Promise.reject(new Error('this proxy has no plugins')),
  isBundled: () => false,
};

/** One version of a Filter. After the Filter changes, it lives until its requests have finished. */
export class FilterInstance {
  /** Absent until `ready` has resolved, and after it if the plugin failed. */
  filter: Filter | undefined = undefined;
  /** What to remove from a request that skips the filter. */
  unverified: readonly string[] = [];
  failedAt: number | undefined = undefined;
  readonly ready: Promise<void>;
  readonly log: Logger;
  readonly headerNames = new KnownNames();
  readonly #filterId: number;
  readonly #bundled: boolean;
  /** The table holds one reference, and each request another. */
  #refCount = 1;
  #httpClient: Promise<HttpClient> | undefined;
  #tcpClient: Promise<TcpClient> | undefined;

  constructor(
    readonly spec: PluginFilter,
    plugins: PluginAccess,
    private readonly runningFilter: RunningFilter,
    private readonly network: Network,
  ) {
    const { plugin, version } = spec;
    this.log = network.log.child({ plugin, version, filter: namespacedKey(spec) });
    this.#filterId = spec.shared?.id ?? 0;
    this.#bundled = plugins.isBundled(plugin, version);
    this.ready = this.#create(plugins).catch((err) => {
      this.failedAt = performance.now();
      this.log.error({ err }, 'a plugin could not set up its filter');
    });
  }

  /** Every call of the plugin's code goes through here. */
  run<T>(call: () => T): T {
    if (!this.#bundled) this.runningFilter.recordLastRun(this.#filterId);
    return this.runningFilter.run(this.#filterId, call);
  }

  hold(): void {
    this.#refCount++;
  }

  /** Never rejects. */
  release(): Promise<void> | undefined {
    if (--this.#refCount > 0) return undefined;
    return this.ready
      .then(() => this.run(() => this.filter?.dispose?.()))
      .catch((err) => this.log.error({ err }, 'a plugin could not dispose of its filter'))
      .then(async () => {
        (await this.#httpClient)?.close();
        (await this.#tcpClient)?.close();
      });
  }

  async #call(call: Call): Promise<Answer> {
    this.#httpClient ??= import('./http-client.ts').then(({ HttpClient }) => new HttpClient(this.network, this.log));
    return (await this.#httpClient).call(call);
  }

  async #connect(destination: Destination): Promise<Duplex> {
    if (this.#refCount === 0) throw new Error('the Filter has been changed or removed');
    this.#tcpClient ??= import('./tcp-client.ts').then(({ TcpClient }) => new TcpClient(this.network));
    return (await this.#tcpClient).connect(destination);
  }

  async #create(plugins: PluginAccess): Promise<void> {
    const { plugin, version, namespace, name, config, secrets, shared, memoryBytes } = this.spec;
    this.runningFilter.startHeartbeat();
    if (!this.#bundled) {
      this.runningFilter.tracePromises();
      this.runningFilter.recordLastRun(this.#filterId);
    }
    const { filter: definition } = await plugins.load(plugin, version);
    if (!definition) throw new Error('the plugin has no filter on a proxy thread');
    const secret = (ref: SecretKey): Buffer => Buffer.from(encodedSecret(secrets, ref), 'base64');
    const memory = shared?.memory ?? allocateSharedMemory(memoryBytes);
    const call = (it: Call): Promise<Answer> => this.#call(it);
    const connect = (it: Destination): Promise<Duplex> => this.#connect(it);
    const filter = await this.run(() =>
      definition.create(config, { namespace, name, log: this.log, memory, secret, call, connect }),
    );
    if (typeof filter !== 'object' || filter === null) throw new Error('create must return an object');
    this.unverified = unverifiedHeaders(filter.identityHeaders);
    this.filter = filter;
  }
}

/**
 * A thread's Filters. They start in the background, so a slow plugin delays only its own requests, not table updates.
 * A Filter starts only once a route or a listener refers to it.
 */
export class FilterInstances {
  readonly #specs = new Map<string, PluginFilter>();
  /** How many compiled filters refer to each key. */
  readonly #references = new Map<string, number>();
  readonly #retired = new RetiredMemory();
  readonly #current = new Map<string, FilterInstance>();
  readonly #runningFilter: RunningFilter;

  constructor(
    private readonly network: Network,
    private readonly plugins = NO_PLUGINS,
    runningFilter: SharedArrayBuffer,
  ) {
    this.#runningFilter = new RunningFilter(runningFilter);
  }

  /** It also starts a Filter that nothing refers to, since a request may outlive the rule that it matched. */
  get(key: string): FilterInstance | undefined {
    const instance = this.#current.get(key);
    if (instance && (instance.failedAt === undefined || performance.now() - instance.failedAt < RETRY_DELAY)) {
      return instance;
    }
    this.#stop(key);
    return this.#start(key);
  }

  pluginOf(key: string): string | undefined {
    return this.#specs.get(key)?.plugin;
  }

  set(key: string, spec: PluginFilter | undefined): void {
    const previous = this.#specs.get(key)?.shared;
    if (previous?.id !== spec?.shared?.id) this.#retired.add(previous?.memory);
    this.#stop(key);
    if (spec) this.#specs.set(key, spec);
    else this.#specs.delete(key);
    if (this.#references.has(key)) this.#start(key);
  }

  acquire(key: string): void {
    this.#references.set(key, (this.#references.get(key) ?? 0) + 1);
    if (!this.#current.has(key)) this.#start(key);
  }

  /** A Filter that has started keeps running, with its state, until it changes. */
  release(key: string): void {
    const left = (this.#references.get(key) ?? 0) - 1;
    if (left > 0) this.#references.set(key, left);
    else this.#references.delete(key);
  }

  async close(): Promise<void> {
    const last = [...this.#current.values()];
    this.#specs.clear();
    this.#current.clear();
    await Promise.all(last.map((instance) => instance.release()));
  }

  #start(key: string): FilterInstance | undefined {
    const spec = this.#specs.get(key);
    const instance = spec && new FilterInstance(spec, this.plugins, this.#runningFilter, this.network);
    if (instance) this.#current.set(key, instance);
    return instance;
  }

  #stop(key: string): void {
    this.#current.get(key)?.release();
    this.#current.delete(key);
  }
}
