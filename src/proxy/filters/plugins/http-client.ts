import { Headers } from '../../../base/http/headers.ts';
import { Request } from '../../../base/http/request.ts';
import { Cooldown } from '../../../base/telemetry/cooldown.ts';
import type { Logger } from '../../../base/telemetry/logger.ts';
import type { Answer, Call } from '../../../plugins/api/index.ts';
import { OUT_OF_MEMORY } from '../../../table/failure.ts';
import type { Account } from '../../memory/account.ts';
import type { Network } from '../../network/network.ts';
import { HeadersView } from '../headers-view.ts';
import { OriginPools } from './origin-pools.ts';
import { DEFAULT_TIMEOUT, sendToFirstReachable, verifyingTls, withDnsTimeout } from './outbound.ts';

const DEFAULT_MAX_BYTES = 1024 * 1024;
const MAX_ORIGINS = 64;

/** Makes the outbound HTTP calls of one Filter on one thread. */
export class HttpClient {
  readonly #origins = new Map<string, OriginPools>();
  readonly #account: Account;
  readonly #warnings = new Cooldown();

  constructor(
    private readonly network: Network,
    private readonly log: Logger,
  ) {
    this.#account = network.memory.openAccount("a Filter's calls");
  }

  async call(call: Call): Promise<Answer> {
    const url = new URL(call.url);
    if (url.protocol !== 'http:' && url.protocol !== 'https:') throw new TypeError('a URL must be http or https');
    try {
      return await this.#send(url, call);
    } catch (error) {
      this.#warn(url, error);
      throw error;
    }
  }

  close(): void {
    for (const origin of this.#origins.values()) origin.close();
    this.#origins.clear();
  }

  async #send(url: URL, call: Call): Promise<Answer> {
    const { timeoutMs = DEFAULT_TIMEOUT, maxBytes = DEFAULT_MAX_BYTES } = call;
    if (!this.#account.allows('new_request')) throw new Error(OUT_OF_MEMORY.detail);
    const request = toRequest(url, call);
    const body = call.body && Buffer.from(call.body);
    const subrequest = { request, body, maxBytes, deadline: performance.now() + timeoutMs };
    const pools = await withDnsTimeout(timeoutMs, this.#origin(url, call.ca).pools());
    const result = await sendToFirstReachable(pools, subrequest, this.#account, request.idempotent);
    if (result.failure) throw new Error(result.failure.detail);
    return result.answer;
  }

  #origin(url: URL, ca: string | undefined): OriginPools {
    const key = `${url.origin} ${ca ?? ''}`;
    let origin = this.#origins.get(key);
    if (!origin) {
      if (this.#origins.size >= MAX_ORIGINS) this.close();
      const secure = url.protocol === 'https:';
      const host = url.hostname.replace(/^\[|\]$/g, '');
      const port = Number(url.port || (secure ? 443 : 80));
      const tls = secure ? verifyingTls(host, ca, this.network) : undefined;
      origin = new OriginPools({ host, port }, tls, this.network.lookup, this.network);
      this.#origins.set(key, origin);
    }
    return origin;
  }

  /** Rate limited, since a service that is down fails every call. The path is left out, since it may hold a secret. */
  #warn({ origin }: URL, error: unknown): void {
    if (!this.#warnings.tryStart()) return;
    this.log.warn({ origin, cause: error instanceof Error ? error.message : String(error) }, "a filter's call failed");
  }
}

function toRequest(url: URL, { method = 'GET', headers = [], body }: Call): Request {
  const request = new Request('1.1', method, url.host, url.pathname + url.search, new Headers());
  const view = new HeadersView(request);
  for (const [name, value] of headers) view.append(name, value);
  if (body || (method !== 'GET' && method !== 'HEAD')) request.length = body?.length ?? 0;
  request.hasBody = request.length > 0;
  return request;
}
