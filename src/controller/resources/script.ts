import { HEADGATE_GROUP } from './names.ts';
import type { Metadata, NamespacedObject } from './object.ts';

/** A ConfigMap with this label, whatever its value, holds settings for the scripts of its namespace. */
const SCRIPT_CONFIG_LABEL = `${HEADGATE_GROUP}/script-config`;

/** `namespaces` are those that may use scripts. If absent, all may. */
export function holdsScriptSettings({ namespace = '', labels }: Metadata, namespaces?: readonly string[]): boolean {
  return labels?.[SCRIPT_CONFIG_LABEL] !== undefined && (namespaces?.includes(namespace) ?? true);
}

export interface ScriptObject extends NamespacedObject {
  spec: {
    /** The live code. Without it the Script runs nowhere. */
    source?: string;
    /** Code that waits to be made live. */
    staged?: string;
    hostnames?: string[];
    /** The NAME of `require("modules.NAME")`, which can hold characters that an object's name cannot. */
    module?: string;
  };
}
