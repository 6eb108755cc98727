import { once } from 'node:events';
import { createServer } from 'node:http';
import { Agent, request } from 'node:https';
import { pipeline } from 'node:stream';
import { onTestFinished } from 'vitest';

/** Stands between Headgate and the API server, to record calls and to hold some of them back. */
export async function startRelay(api) {
  const agent = new Agent({ ca: api.ca, keepAlive: true });
  const calls = [];
  const open = new Set();
  let gate;
  const server = createServer(async (incoming, outgoing) => {
    const { method, url, headers } = incoming;
    const call = { method, url, outgoing };
    calls.push(call);
    if (gate?.pattern.test(url)) await gate.opened;
    if (outgoing.destroyed) return;
    open.add(call);
    const forwarded = request(api.url + url, { method, agent, headers }, (reply) => {
      outgoing.writeHead(reply.statusCode, reply.headers).flushHeaders();
      pipeline(reply, outgoing, () => {});
    });
    forwarded.on('error', () => outgoing.destroy());
    outgoing.on('close', () => open.delete(call));
    incoming.pipe(forwarded);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close().closeAllConnections();
    agent.destroy();
  });
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    urls: () => calls.map(({ url }) => url),
    /** Every write but those to the Lease. */
    writes: () =>
      calls
        .filter(({ method, url }) => method !== 'GET' && !url.includes('/leases'))
        .map(({ method, url }) => `${method} ${url}`),
    /** Cuts the open calls that match, and holds new ones until the returned function is called. */
    hold(pattern) {
      let release;
      gate = { pattern, opened: new Promise((resolve) => (release = resolve)) };
      for (const { url, outgoing } of open) if (pattern.test(url)) outgoing.destroy();
      return release;
    },
  };
}
