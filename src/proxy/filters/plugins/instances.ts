import type { Logger } from '../../../base/telemetry/logger.ts';
import type { Answer, Call, Filter, Plugin, SecretKey } from '../../../plugins/api/index.ts';
import { type PluginFilter, secretId } from '../../../table/plugin-filter.ts';
import type { ProxyContext } from '../../context.ts';
import type { Caller } from './caller.ts';
import { Marks } from './marks.ts';

/** How long a Filter whose `create` failed waits before a request may try it again. */
const RETRY_PAUSE = 5_000;

/** How a thread reaches the manager's catalogue. */
export interface PluginAccess {
  /** Gives the thread's one instance of that version. */
  load(name: string, version: string): Promise<Plugin>;
  isBundled(name: string, version: string): boolean;
}

const NO_PLUGINS: PluginAccess = {
  load: () => Promise.reject(new Error('this proxy has no plugins')),
  isBundled: () => false,
};

/** One Filter as it stood at one time. It outlives a change for as long as its requests do. */
export class Instance {
  /** Absent until `ready` has resolved, and after it if the plugin failed. */
  filter: Filter | undefined = undefined;
  failedAt: number | undefined = undefined;
  readonly ready: Promise<void>;
  readonly log: Logger;
  readonly #mark: number;
  readonly #bundled: boolean;
  /** The table is one user, and each request another. */
  #users = 1;
  #caller: Promise<Caller> | undefined;

  constructor(
    readonly spec: PluginFilter,
    access: PluginAccess,
    private readonly marks: Marks,
    log: Logger,
    private readonly proxy: ProxyContext | undefined,
  ) {
    const { plugin, version, namespace, name } = spec;
    this.log = log.child({ plugin, version, filter: `${namespace}/${name}` });
    this.#mark = spec.shared?.mark ?? 0;
    this.#bundled = access.isBundled(plugin, version);
    this.ready = this.#create(access).catch((err) => {
      this.failedAt = performance.now();
      this.log.error({ err }, 'a plugin could not set up its filter');
    });
  }

  /** Every call of the plugin's code goes through here. */
  run<T>(call: () => T): T {
    if (!this.#bundled) this.marks.suspect(this.#mark);
    return this.marks.run(this.#mark, call);
  }

  hold(): void {
    this.#users++;
  }

  /** Never rejects. */
  release(): Promise<void> | undefined {
    if (--this.#users > 0) return undefined;
    return this.ready
      .then(() => this.run(() => this.filter?.dispose?.()))
      .catch((err) => this.log.error({ err }, 'a plugin could not dispose of its filter'))
      .then(async () => (await this.#caller)?.close());
  }

  async #call(call: Call): Promise<Answer> {
    const { proxy } = this;
    if (!proxy) throw new Error('this filter belongs to no proxy');
    this.#caller ??= import('./caller.ts').then(({ Caller }) => new Caller(proxy, this.log));
    return (await this.#caller).call(call);
  }

  async #create(access: PluginAccess): Promise<void> {
    const { plugin, version, namespace, name, config, secrets, shared, memoryBytes } = this.spec;
    this.marks.startBeating();
    if (!this.#bundled) {
      this.marks.tracePromises();
      this.marks.suspect(this.#mark);
    }
    const { filter: definition } = await access.load(plugin, version);
    if (!definition) throw new Error('the plugin has no filter on a proxy thread');
    const secret = (ref: SecretKey): Buffer => {
      const value = secrets[secretId(ref)];
      if (value === undefined) throw new Error(`secrets() did not name ${secretId(ref)}`);
      return Buffer.from(value, 'base64');
    };
    const memory = shared?.memory ?? new SharedArrayBuffer(memoryBytes);
    const call = (it: Call): Promise<Answer> => this.#call(it);
    const filter = await this.run(() =>
      definition.create(config, { namespace, name, log: this.log, memory, secret, call }),
    );
    if (typeof filter !== 'object' || filter === null) throw new Error('create must return an object');
    this.filter = filter;
  }
}

/** A thread's Filters. They start in the background, so a slow plugin delays its own requests and no change. */
export class Instances {
  readonly #current = new Map<string, Instance>();
  readonly #marks: Marks;
  #proxy: ProxyContext | undefined;

  constructor(
    private readonly log: Logger,
    private readonly access = NO_PLUGINS,
    marks?: SharedArrayBuffer,
  ) {
    this.#marks = new Marks(marks);
  }

  /** Names the proxy whose limits and guards apply to the filters' own calls. */
  callThrough(proxy: ProxyContext): void {
    this.#proxy = proxy;
  }

  get(key: string): Instance | undefined {
    const instance = this.#current.get(key);
    if (instance?.failedAt === undefined || performance.now() - instance.failedAt < RETRY_PAUSE) return instance;
    this.set(key, instance.spec);
    return this.#current.get(key);
  }

  set(key: string, spec: PluginFilter | undefined): void {
    this.#current.get(key)?.release();
    if (spec) this.#current.set(key, new Instance(spec, this.access, this.#marks, this.log, this.#proxy));
    else this.#current.delete(key);
  }

  async close(): Promise<void> {
    const last = [...this.#current.values()];
    this.#current.clear();
    await Promise.all(last.map((instance) => instance.release()));
  }
}
