import { once } from 'node:events';
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';

/** A minimal API server client: one connection pool, and JSON. */
export function apiClient({ url, ca, token }) {
  const agent = new Agent({ ca, keepAlive: true });

  async function call(method, path, body, type = 'application/json') {
    const headers = { Authorization: `Bearer ${token}`, 'Content-Type': type };
    const payload = typeof body === 'object' ? JSON.stringify(body) : body;
    const [response] = await once(request(url + path, { method, agent, headers }).end(payload), 'response');
    const reply = await text(response);
    if (response.statusCode >= 300) throw new Error(`${method} ${path}: ${response.statusCode} ${reply}`);
    return reply.startsWith('{') ? JSON.parse(reply) : reply;
  }

  return {
    get: (path) => call('GET', path),
    list: async (path) => (await call('GET', path)).items,
    create: (path, object) => call('POST', path, object),
    patch: (path, changes, type = 'application/merge-patch+json') => call('PATCH', path, changes, type),
    delete: (path) => call('DELETE', path),
    close: () => agent.destroy(),
  };
}
