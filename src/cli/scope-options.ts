import { type Command, Option } from 'commander';
import type { ClusterChoice } from '../controller/kube/credentials.ts';
import type { Scope } from '../inspect/load/cluster-scope.ts';
import { namespaceOption } from './offline-options.ts';

export interface ScopeFlags extends ClusterChoice {
  namespace?: string;
  allNamespaces?: boolean;
}

/** `-n` and `-A`, as kubectl has them. `conflicts` are the options that read files instead. */
export function addScopeOptions(command: Command, description: string, conflicts: string[] = []): Command {
  const all = new Option('-A, --all-namespaces', 'read all namespaces, and fail if you may not');
  return command.addOption(namespaceOption(description)).addOption(all.conflicts(['namespace', ...conflicts]));
}

export function scopeOf({ namespace, allNamespaces }: ScopeFlags, otherwise: Scope): Scope {
  if (allNamespaces) return 'all';
  return namespace === undefined ? otherwise : 'namespace';
}
