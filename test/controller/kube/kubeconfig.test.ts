// test/cluster/api/kubeconfig.test.ts compares the same rules with kubectl.
import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { resourceOf } from '../../../src/controller/kube/api.ts';
import { ExecPlugin } from '../../../src/controller/kube/config/exec-plugin.ts';
import { Credentials } from '../../../src/controller/kube/credentials.ts';
import { tempFolder } from '../../support/serve.ts';
import { authority, fakeApi } from './fake-api.ts';

const SECRETS = resourceOf('Secret');
const node = (script, more) => ({ exec: { command: process.execPath, args: ['-e', script], ...more } });
const printing = (status) => `console.log(JSON.stringify({ status: ${status} }))`;

test.each([
  ['no expiry', undefined, 1],
  ['an expiry in the past', '2020-01-01T00:00:00Z', 2],
])("an exec plugin's result with %s is used until it expires", async (_, expirationTimestamp, runs) => {
  const status = `{ token: String(process.pid), ...${JSON.stringify({ expirationTimestamp })} }`;
  const plugin = new ExecPlugin(node(printing(status)).exec, {});
  expect(new Set([(await plugin.credentials()).token, (await plugin.credentials()).token]).size).toBe(runs);
});

test('an exec plugin runs again when its token is refused', async () => {
  const api = await fakeApi(node(printing('{ token: String(process.pid) }')));
  api.answer = (call) => call.reply({}, api.calls.length === 1 ? 401 : 200);
  await api.client.call('list', SECRETS);
  expect(new Set(api.calls.map(({ headers }) => headers.authorization)).size).toBe(2);
});

test('an exec plugin may give a client certificate', async () => {
  const { cert, key } = await authority.issue({ commonName: 'from-plugin', usage: 'client' });
  const api = await fakeApi(node(printing(JSON.stringify({ clientCertificateData: cert, clientKeyData: key }))));
  api.answer = (call) => call.reply({ peer: call.peer });
  expect(await api.client.call('list', SECRETS)).toEqual({ peer: 'from-plugin' });
});

test.each([
  [{ exec: { command: 'no-such-login', installHint: 'Install it.\n' } }, /no-such-login was not found\. Install it\.$/],
  [node('process.exit(3)'), /failed with exit status 3$/],
  [node('console.log("hunter2")'), /printed no ExecCredential with a token or a client certificate$/],
  [node('', { interactiveMode: 'Always' }), /needs a terminal/],
  [{ tokenFile: 'gone' }, /no such file.*\/gone/],
])('the user %j fails with its cause', async (user, cause) => {
  const api = await fakeApi(user);
  await expect(api.client.call('list', SECRETS)).rejects.toThrow(cause);
});

test("after the file's context is pointed at another server, that server's token is not sent to ours", async () => {
  const api = await fakeApi({ token: 'ours' });
  api.answer = (call) => call.reply({}, 401);
  const other = readFileSync(api.file, 'utf8').replace('127.0.0.1', 'localhost').replace('ours', 'theirs');
  writeFileSync(api.file, other);
  await expect(api.client.call('list', SECRETS)).rejects.toMatchObject({ code: 401 });
  expect(api.calls.map(({ headers }) => headers.authorization)).toEqual(['Bearer ours', 'Bearer ours']);
});

test.each([
  [{ context: 'prd' }, 'has no context prd; pass --context with one of dev, broken'],
  [{}, 'has no current context; pass --context with one of dev, broken'],
  [{ context: 'broken' }, 'has no server for the cluster of context broken'],
  [{ kubeconfig: '/no/such/file' }, 'cannot read /no/such/file'],
])('the choice %j is refused with its cause', async (choice, cause) => {
  const contexts = ['dev', 'broken'].map((name) => ({ name, context: { cluster: name } }));
  const config = JSON.stringify({ contexts, clusters: [{ name: 'dev', cluster: { server: 'https://127.0.0.1' } }] });
  const env = { KUBECONFIG: `${tempFolder({ config }).path}/config` };
  await expect(Credentials.load(choice, env)).rejects.toThrow(cause);
});

test('a server with no TLS is sent no credentials', async () => {
  const config = JSON.stringify({
    clusters: [{ name: 'a', cluster: { server: 'http://127.0.0.1:8001' } }],
    users: [{ name: 'a', user: { token: 'hunter2' } }],
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
  });
  const credentials = await Credentials.load({ kubeconfig: `${tempFolder({ config }).path}/config`, context: 'a' });
  expect((await credentials.own()).headers).toEqual({});
});
