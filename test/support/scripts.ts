// Short builders of Scripts and their settings.
import { manifest } from './manifests.ts';

export function script(id: string, source: string | undefined, spec = {}, metadata = {}) {
  return manifest('headgate.dev/v1alpha1', 'Script', id, { spec: { source, ...spec } }, metadata);
}

/** The filter that runs a Script. */
export function scriptRef(name: string) {
  return { type: 'ExtensionRef', extensionRef: { group: 'headgate.dev', kind: 'Script', name } };
}

export function scriptSettings(id: string, data: Record<string, string>) {
  return manifest('v1', 'ConfigMap', id, { data }, { labels: { 'headgate.dev/script-config': 'true' } });
}
