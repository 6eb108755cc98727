// A plugin written for release 0.1.0. It must type-check and run unchanged on every later build.
// Its filter uses the request API, and reports what the host gave to each point in the `x-seen` response header.
import { type ChangeEvent, definePlugin, type Metric, type Request, type Verdict } from 'headgate/plugin';

interface Config {
  secret: string;
  url: string;
  greeting: string;
}

/** Members may be getters or methods of a class, so each is read by name. */
function typesOf<T>(object: T, ...names: (keyof T)[]): Record<string, string> {
  return Object.fromEntries(names.map((name) => [name, typeof object[name]]));
}

async function* upperCase(body: AsyncIterable<Buffer>): AsyncIterable<string> {
  for await (const chunk of body) yield chunk.toString().toUpperCase();
}

export default definePlugin<Config, object>((host) => ({
  filter: {
    schema: { type: 'object', properties: { greeting: { type: 'string', default: 'hello' } } },
    check: ({ url }) => (url ? [] : [{ field: 'url', message: 'is required' }]),
    secrets: ({ secret }) => [{ name: secret, key: 'key' }],
    memory: () => 8,
    create: (config, context) => ({
      timeoutMs: 30_000,
      async onRequest(request: Request<object>): Promise<Verdict> {
        if (request.method === 'DELETE') return { status: 418, headers: { 'x-reply': ['a', 'b'] }, body: 'refused' };
        const { method, scheme, httpVersion, host: authority, path, query, clientAddress, headers } = request;
        const call = { url: config.url, method: 'POST', body: Buffer.from('call'), timeoutMs: 20_000, maxBytes: 4096 };
        const answer = await context.call({ ...call, headers: [['x-call', '1']] });
        request.state = {
          config: config.greeting,
          host: { name: host.name, version: host.version, thread: host.thread },
          log: typesOf(context.log, 'debug', 'info', 'warn', 'error'),
          context: { namespace: context.namespace, name: context.name, memory: context.memory.byteLength },
          secret: context.secret({ name: config.secret, key: 'key' }).toString(),
          answer: [answer.status, new Map(answer.headers).get('x-backend'), JSON.parse(answer.body.toString()).body],
          request: { method, scheme, httpVersion, authority, path, query, clientAddress },
          body: [request.hasBody, request.contentLength, (await request.readBody(2)).toString()],
          headers: [headers.get('X-Old'), new Map(headers.entries()).get('x-old')],
          control: { aborted: request.signal.aborted, ...typesOf(request, 'abort') },
        };
        request.path = '/edited';
        request.query = '?by=plugin';
        headers.delete('x-old');
        headers.set('x-new', 'a');
        headers.append('x-new', 'b');
        request.transformBody(upperCase);
      },
      onResponse(response, request) {
        const { status, hasBody } = response;
        response.headers.set('x-seen', JSON.stringify({ ...request.state, response: { status, hasBody } }));
      },
      dispose: () => context.log.info('disposed'),
    }),
  },
  mutate(object, { operation, oldObject, dryRun }) {
    object.metadata.labels = { ...oldObject?.metadata.labels, operation, dryRun: String(dryRun) };
  },
  validate: ({ metadata }) => (metadata.name ? undefined : [{ message: 'needs a name' }]),
  listen({ type, kind, namespace, name, value }: ChangeEvent) {
    if (name !== 'supplied') return;
    host.log.info({ event: { type, kind, namespace, keys: Object.keys(value ?? {}) } }, 'from the plugin');
  },
  reporter: {
    intervalMs: 3_600_000,
    report(metrics: Metric[]) {
      host.log.info({ metric: metrics.find(({ name }) => name === 'headgate_requests_total') }, 'from the plugin');
    },
  },
  async source(supply, signal) {
    signal.throwIfAborted();
    const metadata = { namespace: 'plugin', name: 'supplied' };
    const spec = { servers: [{ host: '127.0.0.1', port: 1 }], healthCheck: { enabled: false } };
    await supply.manifests([{ apiVersion: 'headgate.dev/v1alpha1', kind: 'Upstream', metadata, spec }]);
    const server = { host: '127.0.0.1', port: 2, weight: 3, maxFails: 4, failTimeout: '5s', backup: false };
    await supply.servers(metadata, [server]);
  },
}));
