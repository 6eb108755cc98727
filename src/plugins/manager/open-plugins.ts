import { createRequire } from 'node:module';
import type { KubeConfig } from '@kubernetes/client-node';
import type { Logger } from '../../base/telemetry/logger.ts';
import { type ManagerOptions, PluginManager } from './manager.ts';

/** The build's `config-schema` entry point, which is controller/schemas/config-schema.ts. */
type ConfigSchema = Pick<ManagerOptions, 'compileSchema'>;
type SharedClient = typeof import('../shared/kubernetes.ts');

export interface PluginSettings {
  /** The value of `--plugins`. */
  folder?: string;
  log: Logger;
  kubeConfig?: Pick<KubeConfig, 'clusters' | 'users' | 'contexts' | 'currentContext'>;
  /** The built product's folder, for code that runs from outside it. */
  built?: URL;
}

/** Creates the process's plugin manager. */
export function openPlugins({ folder, log, kubeConfig, built = new URL('./', import.meta.url) }: PluginSettings) {
  // Both modules are large, seldom needed, and first needed by callers that cannot wait for an import.
  const load = createRequire(built);
  let shared: KubeConfig | undefined;
  return PluginManager.start({
    folder,
    log,
    built,
    compileSchema: (schema) => (load('./config-schema.js') as ConfigSchema).compileSchema(schema),
    kubeConfig: () => {
      if (shared || !kubeConfig) return shared;
      shared = new (load('./shared-kubernetes.js') as SharedClient).KubeConfig();
      shared.loadFromOptions(kubeConfig);
      return shared;
    },
  });
}
