// The route table: plain data, and all that the controller and the proxy share.
import type { Listener } from './listener.ts';
import type { PluginFilter } from './plugin-filter.ts';
import type { Route } from './route.ts';
import type { Script, ScriptSettings } from './script.ts';
import type { TlsHost } from './tls-host.ts';
import type { Upstream } from './upstream.ts';

export interface Sections {
  /** Keyed by Gateway and listener. Routes name these keys. */
  listeners: Listener;
  /** Keyed by hostname. Apart from the listeners, so that one of thousands can change alone. */
  tlsHosts: TlsHost;
  /** Keyed `Kind/namespace/name`. */
  routes: Route;
  /** Apart from the routes, so that Pod churn touches none of them. */
  upstreams: Upstream;
  /** Keyed `namespace/name`. */
  filters: PluginFilter;
  /** Keyed `namespace/name`. */
  scripts: Script;
  /** Keyed by namespace. */
  scriptSettings: ScriptSettings;
}

export type Section = keyof Sections;

export const SECTIONS: readonly Section[] = [
  'listeners',
  'tlsHosts',
  'routes',
  'upstreams',
  'filters',
  'scripts',
  'scriptSettings',
];

/** Applied as one step. An `undefined` value removes its key. */
export type TableChanges = { [S in Section]?: readonly (readonly [key: string, value: Sections[S] | undefined])[] };
