// Sends requests to a URL until its input closes, then prints their outcomes. It runs on the node's network.
// Requests are POSTs and are never sent again, so that no retry on either side of the proxy can hide a loss.
import { Agent, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';

const [url] = process.argv.slice(2);
const outcomes = {};
const stop = new AbortController();
process.stdin.on('end', () => stop.abort()).resume();

function send(agent) {
  return new Promise((resolve) => {
    const failed = (error) => resolve(error.code ?? error.message);
    request(url, { method: 'POST', agent, signal: AbortSignal.timeout(30_000) }, (response) => {
      response.on('error', failed).on('end', () => resolve(response.statusCode));
      response.resume();
    })
      .on('error', failed)
      .end('load');
  });
}

async function client(keepAlive) {
  const agent = new Agent({ keepAlive });
  while (!stop.signal.aborted) {
    const outcome = await send(agent);
    outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
    await sleep(10);
  }
  agent.destroy();
}

console.log('started');
await Promise.all([true, true, true, true, false, false].map(client));
console.log(JSON.stringify(outcomes));
