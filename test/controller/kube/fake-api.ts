import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { KubeClient } from '../../../src/controller/kube/client.ts';
import { Credentials } from '../../../src/controller/kube/credentials.ts';
import { createAuthority } from '../../support/certificates.ts';

export const authority = await createAuthority();
const serverKeys = await authority.issue({ hosts: ['127.0.0.1'] });

export const base64 = (value) => Buffer.from(value).toString('base64');

/** An API server that a test scripts, for faults that a real one cannot be made to show. */
export async function fakeApi(user = { token: 'ours' }) {
  const waiting = [];
  const takers = [];
  const calls = [];
  const api = { calls, connections: 0, logs: [], answer: undefined };
  const tls = { ...serverKeys, ca: authority.cert, requestCert: true, rejectUnauthorized: false };
  const server = createServer(tls, async (request, response) => {
    const call = callOf(request, response, await text(request));
    calls.push(call);
    if (api.answer) api.answer(call);
    else if (takers.length > 0) takers.shift()(call);
    else waiting.push(call);
  });
  server.on('secureConnection', () => api.connections++);
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const folder = await mkdtemp(join(tmpdir(), 'headgate-kubeconfig-'));
  const file = join(folder, 'config');
  const cluster = {
    server: `https://127.0.0.1:${server.address().port}`,
    'certificate-authority-data': base64(authority.cert),
  };
  const setUser = (user) =>
    writeFile(
      file,
      JSON.stringify({
        clusters: [{ name: 'fake', cluster }],
        users: [{ name: 'fake', user }],
        contexts: [{ name: 'fake', context: { cluster: 'fake', user: 'fake' } }],
        'current-context': 'fake',
      }),
    );
  await setUser(user);
  const client = new KubeClient(await Credentials.load({ kubeconfig: file }));
  onTestFinished(async () => {
    client.close();
    server.close().closeAllConnections();
    await rm(folder, { recursive: true });
  });
  return Object.assign(api, {
    client,
    file,
    setUser,
    log: pino({}, { write: (line) => api.logs.push(JSON.parse(line)) }),
    /** The next call, unless `answer` is set. */
    next: async () => waiting.shift() ?? new Promise((resolve) => takers.push(resolve)),
  });
}

function callOf(request, response, body) {
  const url = new URL(request.url, 'https://fake');
  return {
    at: performance.now(),
    method: request.method,
    path: url.pathname,
    query: Object.fromEntries(url.searchParams),
    headers: request.headers,
    peer: request.socket.getPeerCertificate().subject?.CN,
    body: body && JSON.parse(body),
    response,
    reply: (value, code = 200, headers = {}) => response.writeHead(code, headers).end(JSON.stringify(value)),
    emit: (type, object) => response.write(`${JSON.stringify({ type, object })}\n`),
  };
}
