// Many Ingresses on one proxy, each with the host NAME.test.
import { echoBackend, httpBackend } from '../../../support/backends.ts';
import { ingress, path, startIngress } from '../../../support/ingress.ts';
import { service } from '../../../support/manifests.ts';

export const SNIPPETS = { options: { snippets: true } };

/** It leads to the Service `app` or, given `backends`, to a Service of its own name. */
export function site(name: string, annotations = {}, backends = undefined, prefix = '/') {
  const own = ingress(name, annotations, { host: `${name}.test`, paths: [path(prefix, backends ? name : 'app')] });
  return [own, backends ? service(name, backends) : []];
}

/** One more Ingress on a site's host. */
export function beside(name: string, prefix: string, annotations = {}, serviceName = 'app') {
  const id = `${name}${prefix.replace(/\W+/g, '-')}`;
  return ingress(id, annotations, { host: `${name}.test`, paths: [path(prefix, serviceName)], age: -1 });
}

/** It echoes, with the status in the request's `x-status`, and with the headers in the JSON of its `x-reply`. */
export async function obedientBackend(name = 'app', prefix = 'x') {
  const requests = [];
  const backend = await httpBackend(async (request, response) => {
    const { method, url, headers } = request;
    const chunks = await request.toArray().catch(() => []);
    const seen = { backend: name, method, url, headers, body: Buffer.concat(chunks).toString('latin1') };
    requests.push(seen);
    const reply = { 'x-backend': name, ...JSON.parse(headers[`${prefix}-reply`] ?? '{}') };
    response.writeHead(Number(headers[`${prefix}-status`] ?? 200), reply).end(JSON.stringify(seen));
  });
  return Object.assign(backend, { requests, url: `http://127.0.0.1:${backend.port}` });
}

export function echoBackends(...names: string[]) {
  return Promise.all(names.map((name) => echoBackend(name)));
}

/** Options of a request. */
export const sending = (headers: object) => ({ headers });
export const from = (localAddress: string, headers = {}) => ({ localAddress, headers });
export const replying = (reply: object, headers = {}) => sending({ 'x-reply': JSON.stringify(reply), ...headers });

export async function startSites(manifests: unknown[], settings = {}) {
  const app = await obedientBackend();
  const proxy = await startIngress([service('app', [app]), manifests], settings);
  const get = (name: string, target = '/', options = {}) => proxy.http(target, { host: `${name}.test`, ...options });
  return {
    ...proxy,
    app,
    get,
    code: async (name: string, target = '/', options = {}) => (await get(name, target, options)).status,
    /** As `answer` has it. */
    ask: (name: string, target = '/', options = {}) => proxy.answer(target, { host: `${name}.test`, ...options }),
    /** The headers that the backend got. */
    seen: async (name: string, target = '/', options = {}) => (await get(name, target, options)).echo.headers,
  };
}

/** The results of `count` calls, one after another. */
export async function times<T>(count: number, call: (i: number) => Promise<T>): Promise<T[]> {
  const results = [];
  for (let i = 0; i < count; i++) results.push(await call(i));
  return results;
}
