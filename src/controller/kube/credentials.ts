import type { RequestOptions } from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { ConnectionError, messageOf } from './errors.ts';

/** Asking `KubeConfig` reads files and may run a program, which is too much for every request. */
const REUSE_MS = 30_000;

export interface ClusterChoice {
  kubeconfig?: string;
  context?: string;
}

/** The API server's address, and the credentials for it. */
export class Credentials {
  readonly server: URL;
  /** The Pod's namespace, or the kubeconfig context's. */
  readonly namespace: string | undefined;
  readonly #read: () => KubeConfig;
  readonly #anonymous: KubeConfig;
  #config: KubeConfig | undefined;
  #cached: { options: Promise<RequestOptions>; until: number } | undefined;

  /** From `file`; without one, from `$KUBECONFIG`, `~/.kube/config` or the Pod's service account. */
  static async load({ kubeconfig: file, context }: ClusterChoice = {}): Promise<Credentials> {
    // The package's main module would load a client for every Kubernetes API, and we use none of them.
    const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js');
    const read = (): KubeConfig => {
      const config = new KubeConfig();
      try {
        if (file === undefined) config.loadFromDefault();
        else config.loadFromFile(file);
        if (context !== undefined) config.setCurrentContext(context);
      } catch (error) {
        // A YAML error goes on to quote the file, which holds credentials.
        throw new Error(`cannot read ${file ?? 'the kubeconfig'}: ${messageOf(error).split('\n')[0]}`);
      }
      return config;
    };
    return new Credentials(read, new KubeConfig());
  }

  private constructor(read: () => KubeConfig, anonymous: KubeConfig) {
    const config = read();
    const cluster = config.getCurrentCluster();
    const context = config.getCurrentContext();
    // Without any configuration, the library invents a context of this name for localhost:8080.
    if (context === 'loaded-context' && cluster?.server === 'http://localhost:8080' && !cluster.skipTLSVerify) {
      throw new Error('found no kubeconfig and no service account: pass --kubeconfig FILE, or set KUBECONFIG');
    }
    if (!cluster) throw new Error('the kubeconfig has no current context with a cluster');
    this.server = new URL(cluster.server);
    this.namespace = config.getContextObject(context)?.namespace?.trim() || undefined;
    this.#config = config;
    this.#read = () => {
      // The file may have been switched to another cluster meanwhile, whose credentials must not be sent to ours.
      const fresh = read();
      fresh.setCurrentContext(context);
      return fresh.getCurrentCluster()?.server === cluster.server ? fresh : config;
    };
    anonymous.loadFromClusterAndUser(cluster, { name: 'anonymous' });
    this.#anonymous = anonymous;
  }

  get kubeConfig(): KubeConfig {
    return this.#config ?? this.#read();
  }

  /** TLS settings and headers for a call with our own credentials. */
  own(): Promise<RequestOptions> {
    if (this.#cached && performance.now() < this.#cached.until) return this.#cached.options;
    const options = optionsOf(() => (this.#config ??= this.#read()));
    this.#cached = { options, until: performance.now() + REUSE_MS };
    options.catch(() => this.invalidate(options));
    return options;
  }

  /** The uid of the ServiceAccount whose token we use, if we use one. */
  serviceAccountUid(): Promise<string | undefined> {
    return this.own()
      .then(({ headers }) => {
        const [, claims = ''] = (headers as { Authorization?: string }).Authorization?.split('.') ?? [];
        return JSON.parse(Buffer.from(claims, 'base64url').toString())['kubernetes.io'].serviceaccount.uid;
      })
      .catch(() => undefined);
  }

  /** Settings for a call with another user's token. They include none of our certificates, tokens or impersonation. */
  async bearer(token: string): Promise<RequestOptions> {
    return { ...(await optionsOf(() => this.#anonymous)), headers: { Authorization: `Bearer ${token}` } };
  }

  /** Drops a result of `own`, and with it the library's copy of a token that may have been rotated. */
  invalidate(options: Promise<RequestOptions>): void {
    if (this.#cached?.options !== options) return;
    this.#cached = undefined;
    this.#config = undefined;
  }
}

async function optionsOf(load: () => KubeConfig): Promise<RequestOptions> {
  try {
    const config = load();
    const headers: { Authorization?: string } = {};
    const options: RequestOptions = { headers };
    await config.applyToHTTPSOptions(options);
    // A token file may end in a newline.
    if (headers.Authorization) headers.Authorization = headers.Authorization.trim();
    // The library's agent keeps no connection open, so it is used only to get through a `proxy-url`.
    if (!config.getCurrentCluster()?.proxyUrl) delete options.agent;
    return options;
  } catch (error) {
    throw new ConnectionError(`cannot get credentials for the API server: ${messageOf(error)}`);
  }
}
