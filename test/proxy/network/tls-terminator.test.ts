import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { createLogger } from '../../../src/base/telemetry/logger.ts';
import { NO_LISTENER } from '../../../src/proxy/network/channel.ts';
import { Network } from '../../../src/proxy/network/network.ts';
import { listenTcp } from '../../../src/proxy/network/tcp-server.ts';
import { TlsTerminator } from '../../../src/proxy/network/tls-terminator.ts';
import { DEFAULT_LIMITS } from '../../../src/proxy/settings/limits.ts';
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
  const terminator = new TlsTerminator({ mode: 'terminate', keyPairs, clientValidation }, false);
  const network = new Network(
    { limits: DEFAULT_LIMITS, allowLocal: true, reserved: undefined },
    createLogger('silent'),
  );
  const server = await listenTcp({ host: '127.0.0.1', port: 0 }, network, (channel) => {
    channel.pause();
    terminator.handshake(channel, 'site.test', ({ authorized }) => {
      const onBytes = () => {
        channel.writeText(`served, authorized: ${authorized}`);
        channel.end();
      };
      channel.listener = { ...NO_LISTENER, onBytes };
      channel.writeText('?');
      channel.flush();
    });
  });
  onTestFinished(() => {
    server.close();
    network.close();
  });

  const identity = { cert: withBadSignature(client.cert), key: client.key };
  const socket = connect({
    host: '127.0.0.1',
    port: server.port,
    servername: 'site.test',
    ca: ca.cert,
    ...identity,
  });
  let received = '';
  socket.once('data', () => socket.write('!')).on('data', (bytes) => (received += bytes));
  await once(socket, 'end');

  expect(received).toBe('?served, authorized: false');
});
