import { expect, onTestFinished, test } from 'vitest';
import { createLogger } from '../../../src/base/telemetry/logger.ts';
import { NO_LISTENER } from '../../../src/proxy/network/channel.ts';
import { Network } from '../../../src/proxy/network/network.ts';
import { listenTcp } from '../../../src/proxy/network/tcp-server.ts';
import { DEFAULT_LIMITS } from '../../../src/proxy/settings/limits.ts';
import { connectRaw } from '../../support/clients.ts';

test('bytes that wait for the end of the event loop turn are sent before a reset', async () => {
  const settings = { limits: DEFAULT_LIMITS, allowLocal: true, reserved: undefined };
  const network = new Network(settings, createLogger('silent'));
  const server = await listenTcp({ host: '127.0.0.1', port: 0 }, network, (channel) => {
    const onBytes = (bytes) => {
      channel.write(bytes);
      channel.flushSoon();
      channel.reset();
    };
    channel.listener = { ...NO_LISTENER, onBytes };
  });
  onTestFinished(() => {
    server.close();
    network.close();
  });

  expect(await (await connectRaw(server.port)).send('last bytes').closed).toBe('last bytes');
});
