import { once } from 'node:events';
import { createServer, type Server, type ServerResponse } from 'node:http';
import type { Registry } from 'prom-client';

export interface MetricsServerOptions {
  host: string;
  port: number;
  registry: Registry;
  /** Why the process should get no traffic, or `undefined` if it should. */
  unready(): string | undefined;
}

function reply(response: ServerResponse, status: number, text: string): void {
  response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8' }).end(`${text}\n`);
}

/** Serves the kubelet's probes and Prometheus. Rejects if the address cannot be had. */
export async function startMetricsServer({ host, port, registry, unready }: MetricsServerOptions): Promise<Server> {
  const server = createServer((request, response) => {
    if (request.method !== 'GET' && request.method !== 'HEAD') {
      return reply(response.setHeader('allow', 'GET, HEAD'), 405, 'only GET and HEAD are allowed');
    }
    switch (request.url?.split('?', 1)[0]) {
      case '/healthz':
        return reply(response, 200, 'ok');
      case '/readyz': {
        const cause = unready();
        return reply(response, cause ? 503 : 200, cause ?? 'ok');
      }
      case '/metrics':
        return void registry.metrics().then(
          (text) => response.writeHead(200, { 'content-type': registry.contentType }).end(text),
          (error: Error) => reply(response, 500, error.message),
        );
      default:
        return reply(response, 404, 'not found; try /healthz, /readyz or /metrics');
    }
  });
  await once(server.listen(port, host), 'listening');
  return server;
}
