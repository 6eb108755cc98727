// Single requests, whose replies are read in full.
import { once } from 'node:events';
import { request as requestHttp } from 'node:http';
import { connect } from 'node:http2';
import { request as requestHttps } from 'node:https';
import { buffer } from 'node:stream/consumers';
import { HOST } from '../site.mjs';

const TIMEOUT_MS = 10_000;

/** Any other field of `request`, such as `method`, is an option of `http.request`. */
export async function askHttp1({ keyPair }, proxy, request, { host, prefix } = proxy.targets[0]) {
  const { listener, path, headers, reply: _, ...options } = request;
  const sent = (listener === 'https' ? requestHttps : requestHttp)({
    ...{ host: '127.0.0.1', port: proxy.ports[listener], agent: false, ca: keyPair.cert, servername: HOST },
    ...{ path: prefix + path, headers: { host, ...headers }, signal: AbortSignal.timeout(TIMEOUT_MS), ...options },
  });
  const [response] = await once(sent.end(), 'response');
  return { status: response.statusCode, headers: response.headers, body: await buffer(response) };
}

export async function askHttp2({ keyPair }, proxy, { listener, path, headers, body }) {
  const origin = `${listener === 'https' ? 'https' : 'http'}://127.0.0.1:${proxy.ports[listener]}`;
  // The stream reports the session's errors.
  const session = connect(origin, { ca: keyPair.cert, servername: HOST }).on('error', () => {});
  try {
    const head = { ':method': body ? 'POST' : 'GET', ':path': path, ':authority': proxy.targets[0].host, ...headers };
    const stream = session.request(head, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    const trailers = {};
    stream.on('trailers', (received) => Object.assign(trailers, received));
    if (body) stream.end(body);
    const [received] = await once(stream, 'response');
    return { status: received[':status'], headers: received, body: await buffer(stream), trailers };
  } finally {
    session.destroy();
  }
}

export function expectReply({ status, body }, expected) {
  if (status !== 200) throw new Error(`a request got ${status}`);
  if (!body.equals(expected)) throw new Error(`a reply of ${body.length} bytes is not the backend's`);
}

export function expectStatus(what, { status }, expected) {
  if (status !== expected) throw new Error(`${what} got ${status}, not ${expected}`);
}
