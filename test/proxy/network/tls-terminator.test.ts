import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { connect } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { Terminator } from '../../../src/proxy/network/tls-terminator.ts';
import { createAuthority } from '../../support/certificates.ts';

/** To a verifier, this is a certificate from another CA of the same name. */
function withBadSignature(pem) {
  const der = Buffer.from(new X509Certificate(pem).raw);
  der[der.length - 1] ^= 1;
  return new X509Certificate(der).toString();
}

test('where client certificates are optional, a client whose certificate has a bad signature is served', async () => {
  const ca = await createAuthority();
  const [site, client] = await Promise.all([ca.issue({ hosts: ['site.test'] }), ca.issue({ usage: 'client' })]);
  const keyPairs = [{ certificate: site.cert, key: site.key }];
  const clientValidation = { authorities: [ca.cert], required: false };
  const terminator = new Terminator({ mode: 'terminate', keyPairs, clientValidation }, false);
  const server = createServer({ pauseOnConnect: true }, (socket) =>
    terminator.handshake(socket, 'site.test', (secure) => {
      secure.on('error', (error) => secure.end(error.code));
      secure.on('data', () => secure.end(`served, authorized: ${secure.authorized}`));
      secure.write('?');
    }),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close());

  const identity = { cert: withBadSignature(client.cert), key: client.key };
  const socket = connect({
    host: '127.0.0.1',
    port: server.address().port,
    servername: 'site.test',
    ca: ca.cert,
    ...identity,
  });
  let received = '';
  socket.once('data', () => socket.write('!')).on('data', (bytes) => (received += bytes));
  await once(socket, 'end');

  expect(received).toBe('?served, authorized: false');
});
