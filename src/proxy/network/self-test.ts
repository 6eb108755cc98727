import type { Logger } from '../../base/telemetry/logger.ts';
import { DEFAULT_LIMITS } from '../settings/limits.ts';
import { NO_LISTENER } from './channel.ts';
import { Dialer } from './dialer.ts';
import { Network } from './network.ts';
import { listenTcp } from './tcp-server.ts';
import { TlsTerminator } from './tls-terminator.ts';

const TIME_LIMIT = 10_000;
const LOOPBACK = '127.0.0.1';
/** Not a ClientHello, so a handshake that reads it fails at once, and needs no certificate. */
const MESSAGE = 'self-test';

/**
 * Sends bytes through the socket layer on loopback: accept, read, write, and the handover to TLS. Rejects if they do
 * not get through, so that on a Node whose internals have changed Headgate fails to start, rather than hang while ready.
 */
export async function testSocketLayer(log: Logger): Promise<void> {
  const network = new Network({ limits: DEFAULT_LIMITS, allowLocal: true, reserved: undefined }, log);
  // With no authorities of its own, a TLS server would load the system's.
  const clientValidation = { authorities: [], required: false };
  const terminator = new TlsTerminator({ keyPairs: [], clientValidation }, false);
  const server = await listenTcp({ host: LOOPBACK, port: 0 }, network, (channel) => {
    const onBytes = (bytes: Buffer): void => {
      channel.write(bytes);
      channel.flush();
      channel.putBack(bytes);
      terminator.handshake(channel, '', () => {});
    };
    channel.listener = { ...NO_LISTENER, onBytes };
  });
  const problem = await roundTrip(new Dialer({ host: LOOPBACK, port: server.port }, undefined, network));
  server.close();
  network.close();
  if (!problem) return;
  throw new Error(`the sockets of Node ${process.version} do not work as Headgate expects (${problem}); use Node 24`);
}

/** Resolves with what went wrong, if anything did. */
function roundTrip(dialer: Dialer): Promise<string | undefined> {
  return new Promise((resolve) => {
    let received = '';
    const finish = (problem: string | undefined): void => {
      clearTimeout(timer);
      channel.destroy();
      resolve(received.startsWith(MESSAGE) ? problem : 'a loopback connection got no answer');
    };
    const timer = setTimeout(finish, TIME_LIMIT, 'a TLS handshake did not start');
    const channel = dialer.dial(undefined, {
      ...NO_LISTENER,
      onBytes(bytes) {
        received += bytes.toString('latin1');
      },
      onInputEnd: () => finish(undefined),
      onClosed: () => finish(undefined),
    });
    channel.writeText(MESSAGE);
    channel.flush();
  });
}
