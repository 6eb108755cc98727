// The library runs a plugin with no terminal and no KUBERNETES_EXEC_INFO, and again whenever its result has no expiry.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import type { ClusterEntry, ExecEntry } from './kubeconfig.ts';

export interface ExecStatus {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

const CLUSTER_EXTENSION = 'client.authentication.k8s.io/exec';

/** A kubeconfig's credential plugin. It may ask for a password or open a browser, so it runs as seldom as it can. */
export class ExecPlugin {
  #result: Promise<ExecStatus> | undefined;
  #expires = Number.POSITIVE_INFINITY;

  constructor(
    private readonly exec: ExecEntry,
    private readonly cluster: ClusterEntry,
  ) {}

  credentials(): Promise<ExecStatus> {
    if (this.#result && Date.now() < this.#expires) return this.#result;
    this.#expires = Number.POSITIVE_INFINITY;
    this.#result = this.#run().then((status) => {
      if (status.expirationTimestamp) this.#expires = Date.parse(status.expirationTimestamp);
      return status;
    });
    return this.#result;
  }

  /** The API server refused the last result, or there was none. */
  forget(): void {
    this.#result = undefined;
  }

  async #run(): Promise<ExecStatus> {
    const { apiVersion, command, args, env, installHint, interactiveMode, provideClusterInfo } = this.exec;
    const interactive = interactiveMode !== 'Never' && isatty(0);
    if (interactiveMode === 'Always' && !interactive) throw new Error(`${command} needs a terminal as standard input`);
    const spec = { cluster: provideClusterInfo ? await clusterInfo(this.cluster) : undefined, interactive };
    const child = spawn(command, args ?? [], {
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
      env: {
        ...process.env,
        ...Object.fromEntries((env ?? []).map(({ name, value }) => [name, value])),
        KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
      },
    });
    const [output, [code, signal]] = await Promise.all([text(child.stdout), once(child, 'close')]).catch((error) => {
      if (error.code !== 'ENOENT') throw error;
      throw new Error(`the program ${command} was not found${installHint ? `. ${installHint.trim()}` : ''}`);
    });
    if (code !== 0) throw new Error(`${command} failed with ${signal ?? `exit status ${code}`}`);
    const status = statusIn(output);
    if (status?.token || (status?.clientCertificateData && status.clientKeyData)) return status;
    throw new Error(`${command} printed no ExecCredential with a token or a client certificate`);
  }
}

function statusIn(output: string): ExecStatus | undefined {
  try {
    return JSON.parse(output).status;
  } catch {
    // The parser's own message quotes the text, which may be a token.
    return undefined;
  }
}

async function clusterInfo({ extensions, 'certificate-authority': caFile, ...cluster }: ClusterEntry): Promise<object> {
  return {
    ...cluster,
    ...(caFile && { 'certificate-authority-data': await readFile(caFile, 'base64') }),
    config: extensions?.find(({ name }) => name === CLUSTER_EXTENSION)?.extension ?? null,
  };
}
