// Steady load that counts what it sends and what fails.
import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { connect } from 'node:http2';
import { Agent as TlsAgent } from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { WebSocket } from 'ws';

/** A request with no answer by then has failed. */
const PATIENCE = 30_000;
const BODY = 'load';

export interface Counts {
  sent: number;
  failed: number;
  /** By client and cause. */
  failures: Record<string, number>;
  slowestMs: number;
}

function http1(keepAlive: boolean) {
  return (url: URL, tls) => {
    const agent = new (url.protocol === 'https:' ? TlsAgent : Agent)({ keepAlive, maxCachedSessions: 0, ...tls });
    const send = async () => {
      const outgoing = request(url, { method: 'POST', agent }).on('error', () => {});
      const [response] = await once(outgoing.end(BODY), 'response');
      await text(response);
      return response.statusCode;
    };
    return { send, close: () => agent.destroy() };
  };
}

function http2(url: URL, tls) {
  const session = connect(url.origin, tls).on('error', () => {});
  const send = () =>
    new Promise((resolve, reject) => {
      let status = 'closed';
      const stream = session.request({ ':method': 'POST', ':path': url.pathname });
      stream.on('response', (fields) => {
        status = fields[':status'];
      });
      stream.on('error', reject).on('close', () => resolve(stream.rstCode ? `reset ${stream.rstCode}` : status));
      stream.resume().end(BODY);
    });
  return { send, close: () => session.destroy(), retired: () => session.closed };
}

function websocket(url: URL, tls) {
  const socket = new WebSocket(url, tls);
  let settle: (outcome) => void;
  socket.on('error', (error) => settle(error.code ?? error.message)).on('close', () => settle('cut'));
  socket.on('message', (echo) => settle(String(echo) === BODY ? 200 : 'garbled'));
  const send = () =>
    new Promise((resolve) => {
      settle = resolve;
      if (socket.readyState === WebSocket.CONNECTING) socket.once('open', () => socket.send(BODY));
      else socket.send(BODY, (error) => error && resolve('cut'));
    });
  return { send, close: () => socket.terminate() };
}

const CLIENTS = { keepAlive: http1(true), fresh: http1(false), http2, websocket };

/**
 * Runs one client of each kind against each URL, and resolves once all have had an answer. A client sends, waits for
 * the answer, and pauses. Anything but a 200 fails. Requests are POSTs and are never sent again, so that no retry on
 * either side of the proxy can hide a loss. A `websocket` client counts each message, and needs a backend that echoes.
 */
export async function startLoad(urls, { clients = ['keepAlive', 'fresh', 'http2'], pauseMs = 20, tls = {} } = {}) {
  let counts: Counts = { sent: 0, failed: 0, failures: {}, slowestMs: 0 };
  let stopped = false;
  const running = [urls].flat().flatMap((url) => clients.map((kind) => ({ kind, url: new URL(url), answers: 0 })));

  async function run(client) {
    const open = () => CLIENTS[client.kind](client.url, tls);
    let connection = open();
    while (!stopped) {
      const start = performance.now();
      const outcome = await outcomeOf(connection.send());
      client.answers++;
      counts.sent++;
      counts.slowestMs = Math.max(counts.slowestMs, Math.round(performance.now() - start));
      if (outcome !== 200) {
        const key = `${client.kind} ${outcome}`;
        counts.failed++;
        counts.failures[key] = (counts.failures[key] ?? 0) + 1;
      }
      await sleep(pauseMs);
      if (outcome !== 200 || connection.retired?.()) {
        connection.close();
        connection = open();
      }
    }
    connection.close();
  }

  const ended = Promise.all(running.map(run));
  onTestFinished(() => {
    stopped = true;
  });

  /** Waits until every client has made a whole request that began after this call. */
  async function round() {
    const marks = running.map(({ answers }) => answers);
    await expect.poll(() => running.every(({ answers }, i) => answers >= marks[i] + 2), { timeout: 90_000 }).toBe(true);
  }

  /** Prints and gives the counts since the last call. */
  async function take(label: string): Promise<Counts> {
    await round();
    const taken = counts;
    counts = { sent: 0, failed: 0, failures: {}, slowestMs: 0 };
    const causes = taken.failed > 0 ? ` ${JSON.stringify(taken.failures)}` : '';
    console.log(`${label}: ${taken.sent} sent, ${taken.failed} failed${causes}, slowest ${taken.slowestMs} ms`);
    return taken;
  }

  await round();
  return {
    round,
    take,
    async stop(label: string): Promise<Counts> {
      const taken = await take(label);
      stopped = true;
      await ended;
      return taken;
    },
  };
}

function outcomeOf(sending: Promise<unknown>) {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, PATIENCE, 'no answer');
    sending.then(resolve, (error) => resolve(error.code ?? error.message)).finally(() => clearTimeout(timer));
  });
}
