import type { ExchangeObserver } from './context.ts';
import type { Exchange } from './exchange/exchange.ts';

const BATCH_DELAY = 50;

/** One JSON line for each request, handed on in batches. The query is left out, since it often holds a secret. */
export class AccessLog implements ExchangeObserver {
  #lines = '';

  constructor(private readonly output: (lines: string) => void) {}

  finished(exchange: Exchange): void {
    const { request, rule } = exchange;
    if (this.#lines === '') setTimeout(() => this.flush(), BATCH_DELAY).unref();
    const line = JSON.stringify({
      time: new Date().toISOString(),
      client: exchange.connection.clientAddress,
      protocol: `HTTP/${request.version}`,
      method: request.method,
      host: request.hostname,
      path: exchange.matchedPath,
      status: exchange.status,
      duration_ms: Math.round((performance.now() - exchange.startedAt) * 1000) / 1000,
      bytes_in: exchange.body.bytes,
      bytes_out: exchange.responseBytes,
      gateway: exchange.connection.site.gateway,
      namespace: rule?.route.namespace,
      route: rule?.route.name,
      rule: rule && (rule.spec.name ?? String(rule.spec.index)),
      backend: exchange.backend?.name,
      endpoint: exchange.endpoint?.address,
      error: exchange.cause,
      detail: exchange.detail,
    });
    this.#lines += `${line}\n`;
  }

  flush(): void {
    if (this.#lines !== '') this.output(this.#lines);
    this.#lines = '';
  }
}
