// Requests, mirrors and ExternalAuth calls count an endpoint's failures by one rule.
import { describe, expect, test } from 'vitest';
import { deadBackend, echoBackend, rawBackend } from '../../support/backends.ts';
import { gateway, httpRoute, ref, service, startProxy, upstream, upstreamRef } from '../../support/proxy.ts';
import { states } from './scene.ts';

const backendRef = upstreamRef('app');
const through = (filter) => ({ filters: [filter], backendRefs: [ref('main')] });

/** Answers each request with `text`, and closes. */
const answering = (text) =>
  rawBackend(async (wire) => {
    await wire.head();
    wire.send(text).socket.end();
  });

describe.each([
  ['a request', { backendRefs: [backendRef] }],
  ['a mirrored request', through({ type: 'RequestMirror', requestMirror: { backendRef } })],
  ['an ExternalAuth call', through({ type: 'ExternalAuth', externalAuth: { protocol: 'HTTP', backendRef, http: {} } })],
])('%s', (_what, rule) => {
  async function sendOneTo({ port }) {
    const main = service('main', [await echoBackend()]);
    const proxy = await startProxy([
      gateway(),
      main,
      upstream('app', [{ port, maxFails: 1 }]),
      httpRoute('app', [rule]),
    ]);
    await proxy.request().catch(() => {});
    return proxy;
  }

  test.each([
    ['refuses the connection', deadBackend],
    ['closes without an answer', () => answering('')],
    ['answers with something that is not HTTP', () => answering('SSH-2.0\r\n\r\n')],
  ])('ejects an endpoint that %s', async (_how, start) => {
    const proxy = await sendOneTo(await start());
    await expect.poll(() => states(proxy)).toEqual(['err']);
  });

  test('does not eject an endpoint that fails after its response headers', async () => {
    const backend = await answering('HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart');
    const proxy = await sendOneTo(backend);
    await expect.poll(() => backend.wires.length).toBe(1);
    await backend.wires[0].closed;
    expect(await states(proxy)).toEqual(['unchecked']);
  });
});
