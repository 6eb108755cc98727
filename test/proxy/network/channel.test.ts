import { EventEmitter, once } from 'node:events';
import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { createLogger } from '../../../src/base/telemetry/logger.ts';
import { NO_LISTENER } from '../../../src/proxy/network/channel.ts';
import { Network } from '../../../src/proxy/network/network.ts';
import { listenTcp } from '../../../src/proxy/network/tcp-server.ts';
import { TlsTerminator } from '../../../src/proxy/network/tls-terminator.ts';
import { DEFAULT_LIMITS } from '../../../src/proxy/settings/limits.ts';
import { createAuthority } from '../../support/certificates.ts';
import { connectRaw } from '../../support/clients.ts';

async function listen(onChannel) {
  const settings = { limits: DEFAULT_LIMITS, allowLocal: true, reserved: undefined };
  const network = new Network(settings, createLogger('silent'));
  const server = await listenTcp({ host: '127.0.0.1', port: 0 }, network, onChannel);
  onTestFinished(() => {
    server.close();
    network.close();
  });
  return server.port;
}

test('bytes that wait for the end of the event loop turn are sent before a reset', async () => {
  const port = await listen((channel) => {
    const onBytes = (bytes) => {
      channel.write(bytes);
      channel.flushSoon();
      channel.reset();
    };
    channel.listener = { ...NO_LISTENER, onBytes };
  });

  expect(await (await connectRaw(port)).send('last bytes').closed).toBe('last bytes');
});

test.each(['plain', 'TLS'])(
  'over %s, connections that share buffers each get their own bytes, while some are not reading',
  async (kind) => {
    const ca = await createAuthority();
    const { cert, key } = await ca.issue({ hosts: ['site.test'] });
    const terminator = new TlsTerminator({ mode: 'terminate', keyPairs: [{ certificate: cert, key }] }, false);
    const sizes = [1, 700, 4_096, 10_300, 16_384, 16_385, 70_000, 300_000];
    const piecesFor = (mark, round) =>
      sizes.slice(round % sizes.length).map((size) => Buffer.alloc(size, mark + round));
    const answered = new EventEmitter();
    const answer = (channel) => {
      const onBytes = (bytes) => {
        const [mark, round] = bytes;
        for (const piece of piecesFor(mark, round)) {
          channel.writeText('<');
          if (round % 2 === 0) channel.write(piece);
          else channel.writeBytes(piece);
          channel.writeText('>');
          piece.fill(0);
        }
        channel.flushSoon();
        answered.emit('answer');
      };
      channel.listener = { ...NO_LISTENER, onBytes, onInputEnd: () => channel.end() };
    };
    const port = await listen((channel) => {
      if (kind === 'plain') return answer(channel);
      channel.pause();
      terminator.handshake(channel, 'site.test', () => answer(channel));
    });
    const options = { host: '127.0.0.1', port, servername: 'site.test', ca: ca.cert };
    const clients = [20, 60, 100, 140].map((mark) => {
      const socket = kind === 'plain' ? connect(options) : connectTls(options);
      // Half of them read nothing until the end, by when they are owed more than the kernel holds.
      return { mark, socket, received: mark < 100 ? buffer(socket) : undefined, expected: [] };
    });

    for (let round = 0; round < 24; round++) {
      for (const { mark, socket, expected } of clients) {
        socket.write(Buffer.from([mark, round]));
        await once(answered, 'answer');
        for (const piece of piecesFor(mark, round)) expected.push(Buffer.from('<'), piece, Buffer.from('>'));
      }
    }
    for (const { socket, received, expected } of clients) {
      socket.end();
      const all = await (received ?? buffer(socket));
      expect(all.equals(Buffer.concat(expected))).toBe(true);
    }
  },
);
