// The same kubeconfig files are given to kubectl and to Headgate, and the API server says who each of them is.
import { execFile } from 'node:child_process';
import { chmodSync, readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { installTools } from '../../../scripts/tools.mjs';
import { KubeClient } from '../../../src/controller/kube/client.ts';
import { Credentials } from '../../../src/controller/kube/credentials.ts';
import { CLI, startProcess, tempFolder } from '../../support/serve.ts';
import { startApiServer } from '../support/api-server.ts';

const run = promisify(execFile);
const REVIEWS = { group: 'authentication.k8s.io', version: 'v1', plural: 'selfsubjectreviews' };
const EXEC_VERSION = 'client.authentication.k8s.io/v1';
let api;
let kubectl;

beforeAll(async () => {
  kubectl = installTools('kubernetes').path('kubectl');
  api = await startApiServer();
  await api.installCrds({}, ['gatewayclasses', 'gateways', 'httproutes']);
});
afterAll(() => api?.stop());

/** A file with one context. Its cluster and its user have the context's name. */
function kubeconfig(name, user, { current = name, ...cluster } = {}) {
  return JSON.stringify({
    clusters: [{ name, cluster: { server: api.url, 'certificate-authority': '../ca.crt', ...cluster } }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    'current-context': current,
  });
}

const admin = (as) => ({ token: api.adminToken, as });
const plugin = (more) => ({
  exec: { apiVersion: EXEC_VERSION, command: './bin/login', interactiveMode: 'IfAvailable', ...more },
});
const printToken = (token) =>
  `echo '{"kind":"ExecCredential","apiVersion":"${EXEC_VERSION}","status":{"token":"'${token}'"}}'`;

function folderOf(files, list = ['config']) {
  const inside = Object.entries(files).map(([name, text]) => [`.kube/${name}`, text]);
  const { path } = tempFolder({ 'ca.crt': api.ca, ...Object.fromEntries(inside) });
  if (files['bin/login']) chmodSync(`${path}/.kube/bin/login`, 0o755);
  const KUBECONFIG = list.map((name) => name && `${path}/.kube/${name}`).join(':');
  return { path, env: { PATH: process.env.PATH, HOME: path, KUBECONFIG } };
}

/** Resolves to the user that both are taken for. */
async function whoami({ env }, context = '') {
  const { stdout } = await run(kubectl, ['auth', 'whoami', '-o=json', `--context=${context}`], { env });
  const client = new KubeClient(await Credentials.load({ context }, env));
  const { status } = await client.call('create', REVIEWS, { body: {} }).finally(() => client.close());
  expect(status).toEqual(JSON.parse(stdout).status);
  return status.userInfo;
}

test('of several files the first wins, and missing or empty ones are skipped', async () => {
  const files = {
    empty: '',
    dev: kubeconfig('dev', admin('dev')),
    prod: kubeconfig('prod', admin('prod')),
    twin: kubeconfig('dev', admin('twin')),
    undecided: kubeconfig('test', admin('test'), { current: '' }),
    broken: JSON.stringify({ clusters: [{ name: 'old', cluster: {} }], contexts: [{ name: 'old', context: {} }] }),
    config: kubeconfig('home', admin('home')),
  };
  const cases = [
    [['dev', 'prod'], '', 'dev'],
    [['dev', 'prod'], 'prod', 'prod'],
    [['gone', 'empty', '', 'broken', 'prod', 'dev', 'prod'], '', 'prod'],
    [['undecided', 'twin', 'dev'], '', 'twin'],
    [[], '', 'home'],
  ];
  for (const [list, context, username] of cases) {
    expect(await whoami(folderOf(files, list), context)).toMatchObject({ username });
  }
});

test('a token file is relative to the kubeconfig, and wins over a token', async () => {
  for (const user of [{ tokenFile: 'token' }, { tokenFile: 'token', token: api.adminToken }]) {
    const folder = folderOf({ config: kubeconfig('a', user), token: `${api.token}\n` });
    expect(await whoami(folder)).toMatchObject({ username: 'headgate' });
  }
});

test('a user may act as another, with groups, a uid and extras', async () => {
  const extra = { 'example.com/scopes': ['read', 'list'] };
  const user = { ...admin('visitor'), 'as-groups': ['shop', 'on-call'], 'as-uid': '7', 'as-user-extra': extra };
  expect(await whoami(folderOf({ config: kubeconfig('a', user) }))).toEqual({
    username: 'visitor',
    uid: '7',
    groups: ['shop', 'on-call', 'system:authenticated'],
    extra,
  });
});

test('`kubectl proxy` needs no user and no TLS', async () => {
  const { path } = folderOf({ config: kubeconfig('a', admin('proxied')) });
  const flags = [`--kubeconfig=${path}/.kube/config`, `--cache-dir=${path}/cache`, '--port=0'];
  const [, address] = await startProcess(kubectl, ['proxy', ...flags]).waitFor(/serve on (\S+)\n/);
  for (const server of [`http://${address}`, address]) {
    const clusters = [{ name: 'a', cluster: { server } }];
    const config = JSON.stringify({ clusters, contexts: [{ name: 'a', context: { cluster: 'a' } }] });
    expect(await whoami(folderOf({ config }), 'a')).toMatchObject({ username: 'proxied' });
  }
});

test('an exec plugin is found beside the kubeconfig, and is told what kubectl tells it', async () => {
  const login = `#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >> "$(dirname "$0")/told"\n${printToken('$TOKEN')}`;
  const user = plugin({ provideClusterInfo: true, env: [{ name: 'TOKEN', value: api.token }] });
  const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'shop' } }];
  const folder = folderOf({ config: kubeconfig('a', user, { extensions }), 'bin/login': login });
  expect(await whoami(folder)).toMatchObject({ username: 'headgate' });
  const told = readFileSync(`${folder.path}/.kube/bin/told`, 'utf8')
    .trim()
    .split(/\n+/)
    .map((it) => JSON.parse(it));
  expect(told).toHaveLength(2);
  expect(told[1]).toEqual(told[0]);
});

test('an exec plugin can prompt on the terminal, once', async () => {
  const login = `#!/bin/sh\nprintf 'Password: ' >&2\nread -r password\n${printToken('$password')}`;
  const { env } = folderOf({ config: kubeconfig('a', plugin({ interactiveMode: 'Always' })), 'bin/login': login });
  // `script` gives the command a terminal.
  const command = `'${process.execPath}' '${CLI}' explain http://shop.test/`;
  const running = run('script', ['--quiet', '--return', '--command', command, '/dev/null'], { env });
  running.child.stdout.once('data', () => running.child.stdin.write(`${api.adminToken}\n`));
  const { stdout } = await running;
  expect(stdout.match(/Password: /g)).toHaveLength(1);
  expect(stdout).toContain('GET /, host shop.test');
});
