import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const CLIENT = fileURLToPath(new URL('load-client.mjs', import.meta.url));

/** Runs `action` while kept-alive and new connections send requests. Returns their counts by status or error code. */
export async function underLoad(cluster, url, action) {
  const client = cluster.spawn([process.execPath, CLIENT, url], { stdio: ['pipe', 'pipe', 'inherit'] });
  const lines = createInterface({ input: client.stdout })[Symbol.asyncIterator]();
  await lines.next();
  try {
    await action();
  } finally {
    client.stdin.end();
  }
  return JSON.parse((await lines.next()).value);
}
