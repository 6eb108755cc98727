import type { PluginFactory } from './plugin.ts';
export type * from './call.ts';
export type * from './control.ts';
export type * from './filter.ts';
export type * from './http.ts';
export type * from './plugin.ts';
/** Returns its argument. It gives a plugin that is written in JavaScript its types. */
export declare function definePlugin<Config = unknown, State = unknown>(factory: PluginFactory<Config, State>): PluginFactory<Config, State>;
