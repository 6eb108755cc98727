// A client for what h2load cannot do: a header that differs in each request, and handshakes that are known to be full.
import { once } from 'node:events';
import { connect, createSecureContext } from 'node:tls';
import { HOST, TLS } from '../site.mjs';

const TIMEOUT_MS = 10_000;
const secureContext = createSecureContext({ minVersion: TLS.version, ciphers: TLS.cipher, ecdhCurve: TLS.group });

/** The request's head up to its last header, so that more can follow. */
export function requestHead({ path, headers }) {
  const lines = Object.entries({ host: HOST, ...headers }).map(([name, value]) => `${name}: ${value}\r\n`);
  return `GET ${path} HTTP/1.1\r\n${lines.join('')}`;
}

/** Makes a full handshake. The certificate is left to the load's check, to spare the core that the backend shares. */
export async function openConnection({ ports }) {
  const address = { host: '127.0.0.1', port: ports.https, servername: HOST };
  const socket = connect({ ...address, secureContext, ALPNProtocols: ['http/1.1'], rejectUnauthorized: false });
  socket.setNoDelay().setTimeout(TIMEOUT_MS, () => socket.destroy(new Error(`no answer in ${TIMEOUT_MS} ms`)));
  await once(socket, 'secureConnect');
  if (socket.isSessionReused()) throw new Error('a TLS session was resumed');
  let waiting;
  socket.on('data', (chunk) => waiting?.read(chunk)).on('error', (error) => waiting?.reject(error));
  const closed = new Promise((resolve) => socket.on('close', resolve));
  closed.then(() => waiting?.reject(new Error('the proxy closed a connection')));

  return {
    /** Resolves once a 200 with a body as long as `reply` has arrived. */
    exchange: (text, reply) =>
      new Promise((resolve, reject) => {
        let missing;
        const read = (chunk) => {
          if (missing === undefined) {
            const status = chunk.toString('latin1', 0, 12);
            if (status !== 'HTTP/1.1 200') return reject(new Error(`a request got ${status}`));
            missing = chunk.indexOf('\r\n\r\n') + 4 + reply.length;
          }
          missing -= chunk.length;
          if (missing === 0) resolve();
          else if (missing < 0) reject(new Error('a reply was too long'));
        };
        waiting = { read, reject };
        socket.write(text, 'latin1');
      }),
    close() {
      socket.end();
      return closed;
    },
  };
}
