// One side of an edit in the real proxy, and its answers over every protocol.
import { createHash } from 'node:crypto';
import { Agent } from 'node:http';
import { connect as connectHttp2 } from 'node:http2';
import { Agent as SecureAgent } from 'node:https';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { connect as connectTls, createSecureContext, createServer as createTlsServer } from 'node:tls';
import { onTestFinished } from 'vitest';
import { remember } from '../../../src/inspect/compare/outcomes/routing.ts';
import { pluginFilter } from '../../support/against.ts';
import { httpBackend, listen } from '../../support/backends.ts';
import { createAuthority } from '../../support/certificates.ts';
import { request } from '../../support/clients.ts';
import { fetchHttp2, http2Backend } from '../../support/http2.ts';
import { INGRESS_OPTIONS, secret } from '../../support/ingress.ts';
import { endpointSlice, namespace, service, startProxy } from '../../support/proxy.ts';
import { tlsSecret } from '../../support/tls.ts';

/** Every split divides this many requests exactly. */
export const ROUND = 4;
const NAMESPACES = ['default', 'team'];
const PASSWORD = { authorization: `Basic ${Buffer.from('user:password').toString('base64')}` };
const OFFICE = { 'x-forwarded-for': '10.0.0.1' };
const STATUS_OF_GRPC = { 7: 403, 12: 404, 16: 401 };
const TLS_HANDSHAKE = 22;

export const idOf = ({ kind, metadata }) => `${kind} ${metadata.namespace ?? 'default'}/${metadata.name}`;

/** Any kind of route may name it, so it takes HTTP/1.1 and HTTP/2, each with or without TLS. */
async function anyBackend(name, pair, encrypted = false) {
  const echo = ({ url, headers, httpVersion }, response) => {
    // A relayed connection has one backend, so a split shows only on new ones.
    if (!headers['x-forwarded-proto']) response.setHeader(httpVersion === '1.1' ? 'connection' : 'x-relayed', 'close');
    const seen = Object.entries({ ...headers, 'x-request-id': 'x-request-id' in headers }).sort();
    response.setHeader('x-backend', name);
    response.end(JSON.stringify({ url, seen, encrypted }));
  };
  const [http1, http2] = [await httpBackend(echo), await http2Backend(echo)];
  const tls = !encrypted && (await anyBackend(name, pair, true));
  const sort = (socket) =>
    socket
      .on('error', () => {})
      .once('data', (first) => {
        const { port } = first[0] === TLS_HANDSHAKE ? tls : first.includes('PRI * ') ? http2 : http1;
        const inner = connect({ host: '127.0.0.1', port, noDelay: true });
        inner.write(first);
        pipeline(socket, inner, socket, () => {});
      });
  return listen(encrypted ? createTlsServer({ ...pair, noDelay: true }, sort) : createServer({ noDelay: true }, sort));
}

export async function fixedManifests() {
  const auth = `user:{SHA}${createHash('sha1').update('password').digest('base64')}`;
  const pair = await (await createAuthority()).issue({ hosts: ['*.test'] });
  const inNamespace = async (name) => [
    namespace(name),
    ...(await Promise.all(
      ['a', 'b'].map(async (it) => service(`${name}/${it}`, [await anyBackend(`${name}/${it}:80`, pair)])),
    )),
    service(`${name}/empty`),
    endpointSlice(`${name}/empty`, { port: 1 }, { conditions: { ready: false } }),
    tlsSecret(`${name}/site`, pair),
    secret(`${name}/users`, { auth }),
    pluginFilter(`${name}/login`, 'basic-auth', { secret: { name: 'users' }, forwardCredentials: true }),
    pluginFilter(`${name}/office`, 'ip-access', { allow: ['10.0.0.0/8'] }),
  ];
  return Promise.all(NAMESPACES.map(inNamespace));
}

export async function startSide(fixed) {
  const settings = {
    plugins: true,
    trust: { proxies: ['127.0.0.1/32'] },
    ingress: { ...INGRESS_OPTIONS, snippets: true, sslPassthrough: true },
  };
  const proxy = await startProxy(fixed, settings);
  const tls = { secureContext: createSecureContext(), rejectUnauthorized: false };
  const agents = {
    plain: new Agent({ keepAlive: true }),
    secure: new SecureAgent({ ...tls, keepAlive: true, maxCachedSessions: 0 }),
  };
  const sessions = new Map();
  const disconnect = () => {
    for (const session of [...sessions.values()].flat()) session.destroy();
    sessions.clear();
    agents.plain.destroy();
    agents.secure.destroy();
  };
  onTestFinished(disconnect);
  let served = [];

  async function send({ port, host, serverName = host, grpc, path, query, method }, headers) {
    const authority = port === 80 || port === 443 ? host : `${host}:${port}`;
    const secure = port === 443 && { ...tls, servername: serverName };
    if (!grpc) {
      const via = secure
        ? { protocol: 'https:', servername: serverName, agent: agents.secure }
        : { agent: agents.plain };
      return request(proxy.port(port), path + query, { ...via, method, headers: { host: authority, ...headers } });
    }
    const origin = `${secure ? 'https' : 'http'}://${serverName}:${port}`;
    const idle = remember(sessions, origin, () => []);
    const address = { host: '127.0.0.1', port: proxy.port(port), noDelay: true };
    const createConnection = () =>
      secure ? connectTls({ ...address, ...secure, ALPNProtocols: ['h2'] }) : connect(address);
    const session = idle.pop() ?? connectHttp2(origin, { createConnection }).on('error', () => {});
    const fields = {
      ':authority': authority,
      ':method': method,
      ':path': path + query,
      'content-type': 'application/grpc',
    };
    const response = await fetchHttp2(session, { ...fields, ...headers });
    if (response.headers['x-relayed']) session.destroy();
    else idle.push(session);
    return response;
  }

  async function once(asked, credentials) {
    const isOpen = [...proxy.model.table.listeners.entries()].some(([, it]) => it.port === asked.port);
    if (!isOpen) return JSON.stringify({ to: 'no listener' });
    const response = await send(asked, { ...asked.headers, ...credentials }).catch((error) => error);
    if (response instanceof Error) return JSON.stringify({ to: 'reset' });
    const { location, 'x-edit': edit, 'x-backend': backend, 'strict-transport-security': hsts } = response.headers;
    if (!backend) return JSON.stringify({ to: String(statusOf(response)), location, edit, hsts });
    return JSON.stringify({ to: backend, edit, hsts, ...JSON.parse(response.text) });
  }
  const round = async (asked, credentials) =>
    (await Promise.all(Array.from({ length: ROUND }, () => once(asked, credentials)))).sort();

  return {
    async serve(manifests) {
      const dropped = served.filter((old) => !manifests.some((it) => idOf(it) === idOf(old)));
      await Promise.all([proxy.remove(dropped), proxy.apply(manifests)]);
      disconnect();
      served = manifests;
      proxy.exchanges.length = 0;
    },
    /** The answers to a client that every guard admits, to one that none does, and to those that one does. */
    async answers(asked) {
      const anonymous = await round(asked, {});
      // Headers are nothing to a connection that is not read, and each costs a handshake.
      const isUnread = anonymous.every(
        (it) => /"to":"reset"/.test(it) || (it.includes('"seen"') && !it.includes('x-forwarded-proto')),
      );
      if (isUnread) return { admitted: anonymous, refusable: [anonymous, anonymous, anonymous] };
      const guarded = anonymous.some((it) => /"to":"40[13]"/.test(it));
      const admitted = await round(asked, { ...PASSWORD, ...OFFICE });
      const partly = guarded ? [await round(asked, PASSWORD), await round(asked, OFFICE)] : [anonymous, anonymous];
      return { admitted, refusable: [anonymous, ...partly] };
    },
  };
}

/** A gRPC client gets the proxy's errors with 200, and several of them as UNAVAILABLE. */
function statusOf({ status, headers: { 'grpc-status': code, 'grpc-message': cause } }) {
  if (!code) return status;
  return STATUS_OF_GRPC[code] ?? (cause === 'http_request_error' ? 421 : 'UNAVAILABLE');
}
