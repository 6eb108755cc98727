import { type Command, InvalidArgumentError, Option } from 'commander';
import type { ClusterChoice } from '../controller/kube/credentials.ts';
import type { Scope } from '../inspect/load/cluster-scope.ts';

export interface ScopeFlags extends ClusterChoice {
  namespace?: string;
  allNamespaces?: boolean;
}

/** `-n` and `-A`, as kubectl has them. `conflicts` are the options that read files instead. */
export function addScopeOptions(command: Command, description: string, conflicts: string[] = []): Command {
  const all = new Option('-A, --all-namespaces', 'read all namespaces, and fail if you may not');
  return command
    .addOption(new Option('-n, --namespace <name>', description).argParser(parseNamespace))
    .addOption(all.conflicts(['namespace', ...conflicts]));
}

export function scopeOf({ namespace, allNamespaces }: ScopeFlags, otherwise: Scope): Scope {
  if (allNamespaces) return 'all';
  return namespace === undefined ? otherwise : 'namespace';
}

function parseNamespace(text: string): string {
  if (/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(text)) return text;
  throw new InvalidArgumentError('Give a name of up to 63 lower-case letters, digits and hyphens.');
}
