import type { RequestOptions } from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import type { Cluster, User } from '@kubernetes/client-node/dist/config_types.js';
import { type ClusterChoice, type Context, loadContext } from './config/context.ts';
import { ConnectionError, messageOf } from './errors.ts';

export type { ClusterChoice };

/** Asking `KubeConfig` reads files, which is too much for every request. */
const REUSE_MS = 30_000;
/** The library applies a cluster's TLS settings only if there is a user. */
const ANONYMOUS: User = { name: 'anonymous' };

/** The API server's address, and the credentials for it. */
export class Credentials {
  readonly server: URL;
  /** The Pod's namespace, or the kubeconfig context's. */
  readonly namespace: string | undefined;
  readonly #cluster: Cluster;
  readonly #read: () => Context;
  #context: Context | undefined;
  #cached: { options: Promise<RequestOptions>; until: number } | undefined;

  /** By kubectl's rules: from the given file, `$KUBECONFIG`, `~/.kube/config` or the Pod's service account. */
  static async load(choice: ClusterChoice = {}, env: NodeJS.ProcessEnv = process.env): Promise<Credentials> {
    // The package's main module would load a client for every Kubernetes API, and we use none of them.
    const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js');
    return new Credentials(() => new KubeConfig(), choice, env);
  }

  private constructor(
    private readonly newConfig: () => KubeConfig,
    choice: ClusterChoice,
    env: NodeJS.ProcessEnv,
  ) {
    const first = loadContext(newConfig(), choice, env);
    const { config, name } = first;
    this.#cluster = config.getCurrentCluster() as Cluster;
    if (!URL.canParse(this.#cluster.server)) throw new Error(`the server of context ${name} is not a valid URL`);
    this.server = new URL(this.#cluster.server);
    this.namespace = config.getContextObject(config.currentContext)?.namespace?.trim() || undefined;
    this.#context = first;
    this.#read = () => {
      // The file may have been switched to another cluster meanwhile, whose credentials must not be sent to ours.
      const fresh = loadContext(newConfig(), { kubeconfig: choice.kubeconfig, context: name }, env);
      return fresh.config.getCurrentCluster()?.server === this.#cluster.server ? fresh : first;
    };
  }

  get kubeConfig(): KubeConfig {
    return (this.#context ?? this.#read()).config;
  }

  /** TLS settings and headers for a call with our own credentials. */
  own(): Promise<RequestOptions> {
    if (this.#cached && performance.now() < this.#cached.until) return this.#cached.options;
    const options = this.#ownOptions().catch(failure);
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
  bearer(token: string): Promise<RequestOptions> {
    return this.#optionsOf(this.#cluster, { ...ANONYMOUS, token }).catch(failure);
  }

  /** Drops a result of `own`, and with it every copy of a token that may have been rotated. */
  invalidate(options: Promise<RequestOptions>): void {
    if (this.#cached?.options !== options) return;
    this.#context?.exec?.forget();
    this.#cached = undefined;
    this.#context = undefined;
  }

  async #ownOptions(): Promise<RequestOptions> {
    this.#context ??= this.#read();
    const { config, exec, impersonation } = this.#context;
    const user = { ...ANONYMOUS, ...config.getCurrentUser(), exec: undefined };
    const { token, clientCertificateData: cert, clientKeyData: key } = (await exec?.credentials()) ?? {};
    if (token) user.token = token;
    if (cert && key) Object.assign(user, { certData: btoa(cert), keyData: btoa(key) });
    return this.#optionsOf(config.getCurrentCluster() as Cluster, user, impersonation);
  }

  async #optionsOf(cluster: Cluster, user: User, extra: Context['impersonation'] = {}): Promise<RequestOptions> {
    const config = this.newConfig();
    config.loadFromClusterAndUser(cluster, user);
    const headers: { Authorization?: string } = { ...extra };
    const options: RequestOptions = { headers };
    await config.applyToHTTPSOptions(options);
    // A token file may end in a newline.
    if (headers.Authorization) headers.Authorization = headers.Authorization.trim();
    // The library's agent keeps no connection open, so it is used only to get through a `proxy-url`.
    if (!cluster.proxyUrl) delete options.agent;
    return options;
  }
}

function failure(error: unknown): never {
  throw new ConnectionError(`cannot get credentials for the API server: ${messageOf(error)}`);
}
