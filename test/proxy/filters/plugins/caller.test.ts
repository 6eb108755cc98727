import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Caller } from '../../../../src/proxy/filters/plugins/caller.ts';
import { Watchdog } from '../../../../src/proxy/network/watchdog.ts';
import { DEFAULT_LIMITS } from '../../../../src/proxy/settings/limits.ts';
import { httpBackend } from '../../../support/backends.ts';

describe("a filter's call", () => {
  function callerWith(allowLocal: boolean) {
    const watchdog = new Watchdog();
    const log = { warn: vi.fn() };
    const caller = new Caller({ allowLocal, watchdog, limits: DEFAULT_LIMITS, readBuffer: Buffer.alloc(4096) }, log);
    onTestFinished(() => {
      caller.close();
      watchdog.stop();
    });
    return { caller, log };
  }

  test('does not reach loopback, by any name, unless the operator allowed it', async () => {
    const server = await httpBackend((_request, response) => response.end('ok'));
    const { caller, log } = callerWith(false);
    for (const host of ['127.0.0.1', 'localhost', '2130706433', '[::ffff:127.0.0.1]']) {
      await expect(caller.call({ url: `http://${host}:${server.port}/` })).rejects.toThrow('--allow-local-upstreams');
    }
    expect([server.accepted, log.warn.mock.calls.length]).toEqual([0, 1]);
    expect((await callerWith(true).caller.call({ url: `http://localhost:${server.port}/` })).status).toBe(200);
  });

  test('sends its body, and refuses an answer that is too long', async () => {
    const { port } = await httpBackend((request, response) => request.pipe(response));
    const { caller } = callerWith(true);
    const call = { url: `http://127.0.0.1:${port}/`, method: 'POST', body: Buffer.from('hello') };
    expect(String((await caller.call({ ...call, maxBytes: 5 })).body)).toBe('hello');
    await expect(caller.call({ ...call, maxBytes: 4 })).rejects.toThrow('longer than 4 bytes');
  });
});
