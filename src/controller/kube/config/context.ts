// Chooses the cluster and the user, from kubeconfig files or from the Pod that we run in.
import { existsSync } from 'node:fs';
import type { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { ExecPlugin } from './exec-plugin.ts';
import { type ClusterEntry, type Kubeconfig, readKubeconfig, type UserEntry } from './kubeconfig.ts';

export interface ClusterChoice {
  kubeconfig?: string;
  context?: string;
}

export interface Context {
  /** Absent for the Pod's service account. */
  name?: string;
  /** Its current context is the chosen one, and has a cluster. */
  config: KubeConfig;
  /** The headers that make the user act as another. */
  impersonation: Record<string, string[]>;
  exec?: ExecPlugin;
}

const SERVICE_ACCOUNT_TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token';

/** Fills `config`. */
export function loadContext(config: KubeConfig, choice: ClusterChoice, env: NodeJS.ProcessEnv): Context {
  const merged = readKubeconfig(choice.kubeconfig, env);
  const name = choice.context || merged['current-context'];
  if (!name && !choice.kubeconfig && existsSync(SERVICE_ACCOUNT_TOKEN)) {
    config.loadFromCluster();
    return { config, impersonation: {} };
  }
  if (!choice.kubeconfig && merged.contexts.length === 0) {
    throw new Error('found no kubeconfig and no service account: pass --kubeconfig FILE, or set KUBECONFIG');
  }
  const { cluster, user } = entriesOf(merged, name);
  const document = {
    ...merged,
    'current-context': name,
    clusters: merged.clusters.map((it) => ({ ...it, cluster: it.cluster && clusterForLibrary(it.cluster) })),
    users: merged.users.map((it) => ({ ...it, user: it.user && userForLibrary(it.user) })),
  };
  // A mistake in another context does not concern us.
  config.loadFromString(JSON.stringify(document), { onInvalidEntry: 'filter' });
  // Credentials are not sent in plain text, as to `kubectl proxy`, unless the cluster is marked as insecure.
  const plain = config.getCurrentCluster()?.server.startsWith('http:') && !cluster['insecure-skip-tls-verify'];
  const context = config.getContextObject(config.currentContext);
  if (plain && context) Object.assign(context, { user: undefined });
  const exec = !plain && !user.token && !user.tokenFile ? user.exec : undefined;
  return { name, config, impersonation: impersonationOf(user), exec: exec && new ExecPlugin(exec, cluster) };
}

function entriesOf(merged: Kubeconfig, name: string | undefined): { cluster: ClusterEntry; user: UserEntry } {
  const context = merged.contexts.find((it) => it.name === name)?.context;
  if (!context) {
    const known = merged.contexts.map((it) => it.name).join(', ');
    const advice = known && `; pass --context with one of ${known}`;
    throw new Error(`the kubeconfig has no ${name ? `context ${name}` : 'current context'}${advice}`);
  }
  const cluster = merged.clusters.find((it) => it.name === context.cluster)?.cluster;
  if (!cluster?.server) throw new Error(`the kubeconfig has no server for the cluster of context ${name}`);
  return { cluster, user: merged.users.find((it) => it.name === context.user)?.user ?? {} };
}

function clusterForLibrary(cluster: ClusterEntry): ClusterEntry {
  const { server = '', 'insecure-skip-tls-verify': insecure } = cluster;
  const expectsTls = insecure || cluster['certificate-authority'] || cluster['certificate-authority-data'];
  const url = server.includes('://') ? server : `${expectsTls ? 'https' : 'http'}://${server}`;
  // The library refuses plain HTTP without this flag.
  return { ...cluster, server: url, 'insecure-skip-tls-verify': insecure || url.startsWith('http:') };
}

/** The library reads a token file only in this form. */
function userForLibrary({ tokenFile, ...user }: UserEntry): object {
  if (!tokenFile) return user;
  return { ...user, token: undefined, exec: undefined, 'auth-provider': { name: 'tokenFile', config: { tokenFile } } };
}

function impersonationOf(user: UserEntry): Context['impersonation'] {
  const extras = Object.entries(user['as-user-extra'] ?? {});
  return {
    ...(user.as && { 'Impersonate-User': [user.as] }),
    ...(user['as-uid'] && { 'Impersonate-Uid': [user['as-uid']] }),
    ...(user['as-groups'] && { 'Impersonate-Group': user['as-groups'] }),
    ...Object.fromEntries(extras.map(([key, values]) => [`Impersonate-Extra-${encodeURIComponent(key)}`, values])),
  };
}
