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
  let intercept;
  const server = createServer(async (incoming, outgoing) => {
    const { method, url, headers } = incoming;
    const call = { method, url, outgoing };
    calls.push(call);
    if (intercept) return intercept(outgoing);
    if (gate?.pattern.test(url)) await gate.opened;
    if (outgoing.destroyed) return;
    open.add(call);
    const forwarded = request(api.url + url, { method, agent, headers }, (reply) => {
      if (outgoing.destroyed) reply.destroy();
      if (call.silenced || outgoing.destroyed) return;
      call.reply = reply;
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
    /** Open calls, and those made until the returned function is called, never hear another byte, nor a close. */
    silence() {
      intercept = () => {};
      for (const call of open) {
        call.silenced = true;
        call.reply?.unpipe();
      }
      return () => (intercept = undefined);
    },
    /** Cuts the open calls, and answers new ones as an overloaded API server does. */
    throttle(seconds) {
      const status = JSON.stringify({ kind: 'Status', code: 429, reason: 'TooManyRequests' });
      intercept = (outgoing) => outgoing.writeHead(429, { 'Retry-After': seconds }).end(status);
      for (const { outgoing } of open) outgoing.destroy();
      return () => (intercept = undefined);
    },
  };
}
