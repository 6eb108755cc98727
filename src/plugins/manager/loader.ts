import { createRequire } from 'node:module';
import { sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Logger } from '../../base/telemetry/logger.ts';
import type { Host, Plugin } from '../api/index.ts';
import { type Package, packageId } from './catalogue.ts';
import { within } from './guard.ts';
import { shareHostModules } from './sharing.ts';

const LOAD_TIMEOUT_MS = 10_000;

export const POINTS = ['filter', 'mutate', 'validate', 'listen', 'reporter', 'source'] as const;
export type Point = (typeof POINTS)[number];

export interface LoaderOptions {
  thread: Host['thread'];
  packages: readonly Package[];
  /** The URL of the built product's folder. */
  built: string;
  log: Logger;
  /** Called only if a plugin asks, because it loads the whole client. */
  kubeConfig?(): Host['kubeConfig'];
  /** Wraps the call of a plugin's factory. */
  guard?<T>(call: () => T): T;
}

/** Loads and initialises each package at most once on its thread. */
export class Loader {
  readonly #plugins = new Map<string, Promise<Plugin>>();
  /** Plugins load one at a time, because `require` fails on a shared module while an `import` of it is in progress. */
  #lastLoad: Promise<unknown> = Promise.resolve();
  #prepared = false;

  constructor(private readonly options: LoaderOptions) {}

  load(name: string, version: string): Promise<Plugin> {
    const id = packageId({ name, version });
    const plugin = this.#plugins.get(id) ?? this.#enqueue(id);
    this.#plugins.set(id, plugin);
    return plugin;
  }

  /** For a caller that cannot wait. Bundled plugins allow it: they import nothing, and start synchronously. */
  loadBundled(found: Package): Plugin {
    return asPlugin(this.#initialise(found, createRequire(found.entry)(found.entry)));
  }

  #enqueue(id: string): Promise<Plugin> {
    const plugin = this.#lastLoad.then(() => this.#import(id));
    this.#lastLoad = plugin.catch(() => {});
    return plugin;
  }

  async #import(id: string): Promise<Plugin> {
    const found = this.options.packages.find((candidate) => packageId(candidate) === id);
    if (!found) throw new Error(`${id} is not in the catalogue`);
    if (!found.bundled) this.#prepare();
    const started = import(pathToFileURL(found.entry).href).then((exported) => this.#initialise(found, exported));
    return asPlugin(await within(LOAD_TIMEOUT_MS, started));
  }

  #initialise({ name, version }: Package, exported: unknown): unknown {
    const { thread, kubeConfig, log, guard = (call) => call() } = this.options;
    // A compiler's CommonJS output has its default export one level further down.
    const outer = Object(exported).default;
    const factory = typeof outer === 'function' ? outer : Object(outer).default;
    if (typeof factory !== 'function') throw new Error('its default export must be a function that returns the plugin');
    const host: Host = {
      name,
      version,
      thread,
      log: log.child({ plugin: name, version }),
      get kubeConfig() {
        return kubeConfig?.();
      },
    };
    return guard(() => factory(host));
  }

  #prepare(): void {
    if (this.#prepared) return;
    this.#prepared = true;
    shareHostModules(this.options.built);
    process.on('uncaughtException', this.#onUncaughtError);
  }

  /**
   * An uncaught error from a plugin's timer, socket or promise is only logged, although its stack may not name the
   * plugin. An error whose stack has Headgate's code and no plugin's still ends the thread.
   */
  readonly #onUncaughtError = (err: unknown): void => {
    const stack = String(Object(err).stack);
    const owner = this.options.packages.find(
      ({ folder }) => stack.includes(folder + sep) || stack.includes(`${pathToFileURL(folder).href}/`),
    );
    if (!owner && stack.includes(this.options.built)) throw err;
    this.options.log.error({ err, plugin: owner?.name, version: owner?.version }, 'an error was left uncaught');
  };
}

function asPlugin(value: unknown): Plugin {
  const plugin: Plugin = Object(value);
  if (POINTS.every((point) => plugin[point] === undefined)) {
    throw new Error(`its default export must return an object with one of: ${POINTS.join(', ')}`);
  }
  const { filter, reporter, mutate, validate, listen, source } = plugin;
  const hooks = {
    'filter.create': filter && (filter.create ?? null),
    'reporter.report': reporter && (reporter.report ?? null),
    ...{ mutate, validate, listen, source },
  };
  for (const [name, hook] of Object.entries(hooks)) {
    if (hook !== undefined && typeof hook !== 'function') throw new Error(`${name} must be a function`);
  }
  return plugin;
}
