import { createHash, randomBytes } from 'node:crypto';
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

test('small chunks that arrive in one turn of the event loop still congest a channel whose peer is not reading', async () => {
  const held = new EventEmitter();
  const port = await listen((channel) => {
    // As a TCP route forwards TLS records, of which one turn can bring megabytes.
    const record = Buffer.alloc(16_384);
    for (let i = 0; i < 2_000 && !channel.congested; i++) {
      channel.write(record);
      channel.flushSoon();
    }
    held.emit('bytes', channel.unsent);
    channel.destroy();
  });
  const socket = connect({ host: '127.0.0.1', port }).on('error', () => {});
  onTestFinished(() => socket.destroy());

  const [bytes] = await once(held, 'bytes');
  expect(bytes).toBeLessThan(256 * 1024);
});

test('TLS clients that share the read buffer each deliver their bytes in order, across pauses and up to their end', async () => {
  const ca = await createAuthority();
  const { cert, key } = await ca.issue({ hosts: ['site.test'] });
  const terminator = new TlsTerminator({ mode: 'terminate', keyPairs: [{ certificate: cert, key }] }, false);
  const digest = (channel) => {
    const hash = createHash('sha256');
    let [reads, paused] = [0, false];
    const onBytes = (bytes) => {
      hash.update(paused ? 'read while paused' : bytes);
      if (reads++ % 5 === 1) channel.yieldTurn();
      if (reads % 3 !== 0) return;
      paused = true;
      channel.pause();
      setImmediate(() => {
        paused = false;
        channel.resume();
      });
    };
    const onInputEnd = () => {
      channel.write(hash.digest());
      channel.end();
    };
    channel.listener = { ...NO_LISTENER, onBytes, onInputEnd };
  };
  const port = await listen((channel) => {
    channel.pause();
    terminator.handshake(channel, 'site.test', () => digest(channel));
  });

  const upload = async (size) => {
    const body = randomBytes(size);
    const socket = connectTls({ host: '127.0.0.1', port, servername: 'site.test', ca: ca.cert }).end(body);
    expect(await buffer(socket)).toEqual(createHash('sha256').update(body).digest());
  };
  await Promise.all([1, 3 * 16_384, 100_000, 1_000_000, 1_000_001].map(upload));
});
