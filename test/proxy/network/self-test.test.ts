// A later Node may drop or change the undocumented parts that the socket layer uses. A preload plays that Node.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { echoBackend } from '../../support/backends.ts';
import { createAuthority } from '../../support/certificates.ts';
import { connectRaw } from '../../support/clients.ts';
import { connectHttp2, fetchHttp2 } from '../../support/http2.ts';
import { gateway, httpRoute, ref, route, service } from '../../support/manifests.ts';
import { CLI, startProcess, startServe, tempFolder, unusedPort } from '../../support/serve.ts';
import { connectTls, https, statusOn, tlsSecret } from '../../support/tls.ts';

const ca = await createAuthority();
const pair = await ca.issue({ hosts: ['app.test'] });

function nodeWith(patch: string) {
  const source = `const net = require('node:net'); const tls = require('node:tls'); ${patch}`;
  return [process.execPath, '--require', join(tempFolder({ 'patch.cjs': source }).path, 'patch.cjs'), CLI];
}

/** Runs `change` on each server's handle, once Node has set it up. */
const onListening = (change: string) => `
  const { emit } = net.Server.prototype;
  net.Server.prototype.emit = function (event, ...rest) {
    if (event === 'listening') { const handle = this._handle; const original = handle.onconnection; ${change} }
    return emit.call(this, event, ...rest);
  };`;

test('without the accept hook and without descriptors, every protocol is still served', async () => {
  const [plain, secure, tcp] = [await unusedPort(), await unusedPort(), await unusedPort()];
  const backendRefs = [ref('app')];
  const manifests = [
    gateway([{ port: plain }, { ...https('app.test', 'site'), port: secure }, { protocol: 'TCP', port: tcp }]),
    tlsSecret('site', pair),
    ...service('app', [await echoBackend()]),
    httpRoute('app', [{ backendRefs }]),
    route('TCPRoute', 'app', [{ backendRefs }]),
  ];
  const patch = `
    ${onListening("Object.defineProperty(handle, 'onconnection', { get: () => original, set() {} });")}
    const hide = (socket) => socket._handle && Object.defineProperty(socket._handle, 'fd', { value: undefined });
    net.Socket.prototype.on = ((on) => function (...args) { hide(this); return on.apply(this, args); })(net.Socket.prototype.on);`;
  await startServe({ 'all.json': JSON.stringify(manifests) }, [], nodeWith(patch));
  expect([
    await statusOn(await connectRaw(plain)),
    await statusOn(await connectRaw(tcp)),
    await statusOn(await connectTls(secure, { servername: 'app.test', ca: ca.cert })),
    (await fetchHttp2(connectHttp2(plain))).status,
  ]).toEqual([200, 200, 200, 200]);
});

test.each([
  [
    'the accept hook no longer gets a usable handle',
    onListening(`let hook = original;
      const call = (status, client) => (hook === original ? hook.call(handle, status, client) : hook(status, undefined));
      Object.defineProperty(handle, 'onconnection', { get: () => (hook === original ? original : call), set(it) { hook = it; } });`),
    'a loopback connection got no answer',
  ],
  [
    'TLS no longer reads what was put back',
    'net.Socket.prototype.unshift = () => {};',
    'a TLS handshake did not start',
  ],
])('when %s, start-up fails and is never ready', async (_what, patch, cause) => {
  const [node, ...args] = nodeWith(patch);
  const flags = ['serve', '.', '--metrics', '127.0.0.1:0', '--admin', 'off'];
  const { exited, printed } = startProcess(node, [...args, ...flags], { cwd: tempFolder().path });
  expect(await exited).toBe(1);
  expect(printed.stderr).toContain(`do not work as Headgate expects (${cause})`);
  expect(printed.stderr).not.toContain('"msg":"ready"');
});
