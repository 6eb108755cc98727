// Finds and merges kubeconfig files by kubectl's rules. The library lets the last file win, and fails on a missing one.
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve, sep } from 'node:path';
import { load } from 'js-yaml';

export interface ClusterEntry {
  server?: string;
  'certificate-authority'?: string;
  'certificate-authority-data'?: string;
  'insecure-skip-tls-verify'?: boolean;
  'tls-server-name'?: string;
  'proxy-url'?: string;
  extensions?: { name: string; extension: unknown }[];
}

export interface ExecEntry {
  apiVersion?: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  interactiveMode?: 'Never' | 'IfAvailable' | 'Always';
  provideClusterInfo?: boolean;
}

export interface UserEntry {
  token?: string;
  tokenFile?: string;
  'client-certificate'?: string;
  'client-key'?: string;
  exec?: ExecEntry;
  as?: string;
  'as-uid'?: string;
  'as-groups'?: string[];
  'as-user-extra'?: Record<string, string[]>;
}

export interface Kubeconfig {
  'current-context'?: string;
  clusters: { name: string; cluster?: ClusterEntry }[];
  users: { name: string; user?: UserEntry }[];
  contexts: { name: string; context?: { cluster?: string; user?: string; namespace?: string } }[];
}

/** From `file` alone; without one, from those of `$KUBECONFIG` or `~/.kube/config` that exist. The first to set a thing wins. */
export function readKubeconfig(file: string | undefined, env: NodeJS.ProcessEnv): Kubeconfig {
  const defaults = env.KUBECONFIG ? env.KUBECONFIG.split(delimiter) : [join(env.HOME ?? homedir(), '.kube', 'config')];
  const files = (file ? [file] : defaults.filter((path) => existsSync(path))).map(readFile);
  return {
    'current-context': files.map((it) => it['current-context']).find(Boolean),
    clusters: firstOfEachName(files.flatMap(({ clusters }) => clusters)),
    users: firstOfEachName(files.flatMap(({ users }) => users)),
    contexts: firstOfEachName(files.flatMap(({ contexts }) => contexts)),
  };
}

function firstOfEachName<T extends { name: string }>(entries: readonly T[]): T[] {
  return entries.filter(({ name }, index) => entries.findIndex((other) => other.name === name) === index);
}

function readFile(file: string): Kubeconfig {
  try {
    const parsed = (load(readFileSync(file, 'utf8'), { json: true }) ?? {}) as Partial<Kubeconfig>;
    const { clusters, users, contexts } = parsed;
    if (typeof parsed !== 'object' || ![clusters, users, contexts].every((it) => Array.isArray(it ?? []))) {
      throw new Error('it is not a kubeconfig');
    }
    const config = { ...parsed, clusters: clusters ?? [], users: users ?? [], contexts: contexts ?? [] };
    resolvePaths(config, dirname(file));
    return config;
  } catch (error) {
    // A YAML error goes on to quote the file, which holds credentials.
    throw new Error(`cannot read ${file}: ${(error as Error).message.split('\n')[0]}`);
  }
}

/** A path is relative to the file that holds it. */
function resolvePaths({ clusters, users }: Kubeconfig, folder: string): void {
  for (const { cluster } of clusters) {
    if (cluster?.['certificate-authority']) {
      cluster['certificate-authority'] = resolve(folder, cluster['certificate-authority']);
    }
  }
  for (const { user } of users) {
    for (const field of ['client-certificate', 'client-key', 'tokenFile'] as const) {
      if (user?.[field]) user[field] = resolve(folder, user[field]);
    }
    // A bare name is looked up in PATH.
    if (user?.exec?.command?.includes(sep)) user.exec.command = resolve(folder, user.exec.command);
  }
}
