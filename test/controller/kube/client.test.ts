import { writeFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { resourceOf } from '../../../src/controller/kube/api.ts';
import { Credentials } from '../../../src/controller/kube/credentials.ts';
import { ConnectionError } from '../../../src/controller/kube/errors.ts';
import { authority, base64, fakeApi } from './fake-api.ts';

const SECRETS = resourceOf('Secret');

test('calls share one connection', async () => {
  const api = await fakeApi();
  api.answer = (call) => call.reply({});
  for (let i = 0; i < 5; i++) await api.client.call('list', SECRETS);
  expect(api.connections).toBe(1);
});

test('a rotated token is picked up with no failed call', async () => {
  const api = await fakeApi({ token: 'old' });
  let valid = 'old';
  api.answer = (call) => call.reply({ valid }, call.headers.authorization === `Bearer ${valid}` ? 200 : 401);
  await api.client.call('list', SECRETS);
  valid = 'new';
  await api.setUser({ token: 'new' });
  expect(await api.client.call('list', SECRETS)).toEqual({ valid: 'new' });
});

test('an exec plugin runs once for many calls', async () => {
  const script = 'console.log(JSON.stringify({ status: { token: "pid-" + process.pid } }))';
  const api = await fakeApi({ exec: { command: process.execPath, args: ['-e', script] } });
  api.answer = (call) => call.reply({});
  await Promise.all([1, 2, 3].map(() => api.client.call('list', SECRETS)));
  const tokens = new Set(api.calls.map((call) => call.headers.authorization));
  expect([...tokens]).toEqual([expect.stringMatching(/^Bearer pid-\d+$/)]);
});

test("a call with another's token carries none of our own credentials", async () => {
  const { cert, key } = await authority.issue({ commonName: 'headgate', usage: 'client' });
  const api = await fakeApi({ 'client-certificate-data': base64(cert), 'client-key-data': base64(key), as: 'admin' });
  api.answer = (call) => call.reply({}, call.peer ? 200 : 401);
  await api.client.call('list', SECRETS);
  await expect(api.client.call('list', SECRETS, { bearerToken: 'theirs' })).rejects.toMatchObject({ code: 401 });
  expect(api.calls.map(({ peer, headers }) => [peer, headers.authorization, headers['impersonate-user']])).toEqual([
    ['headgate', undefined, 'admin'],
    [undefined, 'Bearer theirs', undefined],
  ]);
});

test('a pooled connection that closes as it is reused fails no call', async () => {
  const api = await fakeApi();
  api.answer = (call) => (api.calls.length === 2 ? call.response.destroy() : call.reply({ n: api.calls.length }));
  await api.client.call('list', SECRETS);
  expect(await api.client.call('list', SECRETS)).toEqual({ n: 3 });
});

test('a server that never answers fails the call', async () => {
  const api = await fakeApi();
  await expect(api.client.call('list', SECRETS, { idleMs: 50 })).rejects.toThrow(ConnectionError);
});

test("a proxy's Keep-Alive timeout does not cut a slow call on a reused connection", async () => {
  const api = await fakeApi();
  // Node takes a second off.
  api.answer = (call) => call.reply({}, 200, { Connection: 'keep-alive', 'Keep-Alive': 'timeout=2' });
  await api.client.call('list', SECRETS);
  api.answer = (call) => setTimeout(() => call.reply({ slow: true }), 1200);
  expect(await api.client.call('list', SECRETS)).toEqual({ slow: true });
});

test('a 403 that is not from RBAC suggests no rule', async () => {
  const api = await fakeApi();
  api.answer = (call) => call.reply({ message: 'exceeded quota' }, 403);
  await expect(api.client.call('create', SECRETS, { body: {} })).rejects.toThrow(/403 exceeded quota$/);
});

test('neither a broken reply nor a broken kubeconfig is quoted in the error', async () => {
  const api = await fakeApi();
  api.answer = (call) => call.response.end('hunter2');
  await expect(api.client.call('list', SECRETS)).rejects.toThrow(/not JSON$/);
  await writeFile(api.file, 'token: hunter2\n  oops: [');
  const { message } = await Credentials.load({ kubeconfig: api.file }).catch((error) => error);
  expect(message).toContain(api.file);
  expect(message).not.toContain('hunter2');
});
