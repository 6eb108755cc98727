// `headgate serve` with a Gateway, as the user of its admin API sees it.
import { request } from '../support/clients.ts';
import { gateway, httpRoute, upstreamRef } from '../support/manifests.ts';
import { serveFolder, tempFolder, unusedPort } from '../support/serve.ts';

export const HOST = 'node-dev.example.com';
export const NO_DELETES = 'if ngx.req.get_method() == "DELETE" then return ngx.exit(403) end';
export const CATCH_ALL = httpRoute('all', [{ backendRefs: [upstreamRef('*')] }]);

export const serversOf = (...backends) => ({ servers: backends.map(({ port }) => ({ host: '127.0.0.1', port })) });

/** Sends what `curl -d` sends. */
export async function call(port, method, path, content = undefined, options = {}) {
  const body = typeof content === 'object' && !Buffer.isBuffer(content) ? JSON.stringify(content) : content;
  const headers = { 'content-type': 'application/x-www-form-urlencoded', ...options.headers };
  const response = await request(port, path, { method, body, ...options, headers });
  return { status: response.status, headers: response.headers, text: response.text, json: JSON.parse(response.text) };
}

export async function startScene(manifests = [CATCH_ALL], { flags = [], files = {} } = {}) {
  const port = await unusedPort();
  const folder = tempFolder({ 'web.json': JSON.stringify([gateway([{ port }]), ...manifests]), ...files });
  const scene = {
    port,
    folder,
    serve: await serveFolder(folder, flags),
    admin: (...args) => call(scene.serve.adminPort, ...args),
    visit: (method = 'GET', host = HOST, options = {}) => request(port, '/', { method, headers: { host }, ...options }),
    /** With no chance to save anything on the way out. */
    async restart(meanwhile = () => {}) {
      await scene.serve.stop('SIGKILL');
      meanwhile();
      scene.serve = await serveFolder(folder, flags);
    },
  };
  return scene;
}
