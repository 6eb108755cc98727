/// <reference types="node" preserve="true" />
// biome-ignore lint/suspicious/noTsIgnore: only a JSDoc directive is copied to the published declarations.
/** @ts-ignore The client is an optional peer dependency. Without it, `KubeConfig` is untyped. */
import type { KubeConfig } from '@kubernetes/client-node';
import type { Admission, ChangeEvent, Manifest, Reporter, Supply } from './control.ts';
import type { FilterDefinition } from './filter.ts';

export type Awaitable<T> = T | Promise<T>;

/** What is wrong with an object or a config. */
export interface Fault {
  /** Such as `rules[0].pattern`. Absent if the error is not in one field. */
  field?: string;
  /** The cause, and how to fix it. */
  message: string;
}

export interface LogMethod {
  (message: string): void;
  (fields: object, message: string): void;
}

/** Writes to Headgate's log. Each line names the plugin. */
export interface Logger {
  debug: LogMethod;
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
}

export interface Host {
  /** From the plugin's package.json. */
  readonly name: string;
  readonly version: string;
  readonly thread: 'main' | 'proxy';
  readonly log: Logger;
  /** Headgate's own credentials. Present on the main thread of `headgate run`, and nowhere else. */
  readonly kubeConfig: KubeConfig | undefined;
}

/** The extension points that a plugin implements. Filters run on the proxy threads, and the rest on the main thread. */
export interface Plugin<Config = unknown, State = unknown> {
  filter?: FilterDefinition<Config, State>;
  /** Edits an object in place, before the API server stores it. */
  mutate?(object: Manifest, admission: Admission): Awaitable<void>;
  /** The object is rejected if any fault is returned. */
  validate?(object: Manifest, admission: Admission): Awaitable<readonly Fault[] | undefined>;
  /** Receives each existing resource and status, and then each change. If it falls behind, it gets only the latest. */
  listen?(event: ChangeEvent): Awaitable<void>;
  reporter?: Reporter;
  /** Called once. Start-up waits up to 5 s for it to return. It may go on supplying until `signal` aborts. */
  source?(supply: Supply, signal: AbortSignal): Awaitable<void>;
}

/** A plugin's default export. It is called once on each thread that needs the plugin. */
export type PluginFactory<Config = unknown, State = unknown> = (host: Host) => Awaitable<Plugin<Config, State>>;
