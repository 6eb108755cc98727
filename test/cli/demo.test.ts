import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { cpSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { get } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { Client, credentials } from '@grpc/grpc-js';
import { expect, onTestFinished, test } from 'vitest';
import { request } from '../support/clients.ts';
import { codeBlocks, readPage, section } from '../support/markdown.ts';
import { startProcess, tempFolder, unusedPort } from '../support/serve.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** The examples as they are, except that each port of the demo's is swapped for a free one. */
async function copyExamples() {
  const ports = {};
  const files = {};
  const local = /(?<=port: )8\d{3}\b/g;
  for (const name of readdirSync(join(ROOT, 'examples')).filter((file) => file.endsWith('.yaml'))) {
    const yaml = readFileSync(join(ROOT, 'examples', name), 'utf8');
    for (const port of yaml.match(local) ?? []) ports[port] ??= await unusedPort();
    files[`examples/${name}`] = yaml.replace(local, (port) => ports[port]);
  }
  const folder = tempFolder(files);
  cpSync(join(ROOT, 'examples/plugins'), join(folder.path, 'examples/plugins'), { recursive: true });
  return { ports, files, folder };
}

async function httpsText(port, servername, ca) {
  const [response] = await once(
    get({ host: '127.0.0.1', port, servername, ca, headers: { host: servername } }),
    'response',
  );
  return text(response);
}

function checkHealth(port) {
  const client = new Client(`127.0.0.1:${port}`, credentials.createInsecure(), {
    'grpc.default_authority': 'grpc.localhost',
    'grpc.enable_http_proxy': 0,
  });
  const same = (bytes) => bytes;
  return new Promise((resolve, reject) => {
    client.makeUnaryRequest('/grpc.health.v1.Health/Check', same, same, Buffer.alloc(0), (error, reply) =>
      error ? reject(error) : resolve([...reply]),
    );
  }).finally(() => client.close());
}

async function udpAnswer(port, message) {
  const socket = createSocket('udp4');
  onTestFinished(() => void socket.close());
  socket.send(message, port, '127.0.0.1');
  return String((await once(socket, 'message'))[0]);
}

async function countFailures(url) {
  let failures = 0;
  for (let i = 0; i < 100; i++) {
    const response = await fetch(url);
    await response.text();
    expect([200, 500]).toContain(response.status);
    if (response.status === 500) failures++;
  }
  return failures;
}

test('the demo carries traffic through every example, follows the suggested edit, and stops on Ctrl-C', async () => {
  const { ports, files, folder } = await copyExamples();
  const demo = startProcess(
    process.execPath,
    [join(ROOT, 'scripts/demo/start.mjs'), '--metrics', '127.0.0.1:0', '--admin', `127.0.0.1:${await unusedPort()}`],
    {
      cwd: folder.path,
    },
  );
  await demo.waitFor(`curl -i http://localhost:${ports[8080]}/`);
  const [, page] = await demo.waitFor(/live page: (\S+)/);
  expect(await (await fetch(page.replace('localhost', '127.0.0.1'))).text()).toContain('<title>Headgate</title>');
  await demo.waitFor(/BackendNotFound: .*shop-canary/);
  await demo.waitFor(/UDPRoute .*\n.*\n/);
  expect(demo.printed.stdout.match(/\w+(?==False)/g).filter((type) => type !== 'Conflicted')).toEqual(['ResolvedRefs']);
  expect(demo.printed.stdout).not.toContain('Degraded');
  const url = `http://127.0.0.1:${ports[8080]}`;
  const ca = readFileSync(join(folder.path, '.headgate/demo/certificate.pem'));

  const hello = await fetch(url);
  expect([await hello.text(), hello.headers.get('x-served-by')]).toEqual(['hello answered GET /\n', 'headgate']);
  expect(await httpsText(ports[8443], 'localhost', ca)).toBe('hello answered GET /\n');
  const stamps = await Promise.all(['v1', 'v2'].map((name) => fetch(`${url}/stamp/${name}`)));
  expect(stamps.map(({ headers }) => headers.get('x-stamp'))).toEqual(['1.0.0', '2.0.0']);
  expect(await checkHealth(ports[8080])).toEqual([0x08, 0x01]);
  expect(await httpsText(ports[8444], 'vault.localhost', ca)).toBe('vault answered GET /\n');
  expect(await text(connect(ports[8700], '127.0.0.1'))).toMatch(/^daytime answered/);
  expect(await udpAnswer(ports[8700], 'ping')).toBe('ping');

  const fromHost = async (host) => (await request(ports[8080], '/', { headers: { host } })).text.split(' ')[0];
  const pool = await Promise.all([1, 2, 3, 4].map(() => fromHost('pool.apps.localhost')));
  expect(pool.sort()).toEqual(['hello', 'hello', 'hello', 'shop']);
  expect(await fromHost('sticky.apps.localhost')).toBe('hello');

  const adminCalls = demo.printed.stdout.matchAll(/curl (?:-X (\w+) )?(127\S+)(?: -d '(.*)')?\n/g);
  for (const [, method = 'POST', target, body] of adminCalls) await fetch(`http://${target}`, { method, body });
  const added = await request(ports[8080], '/', { headers: { host: 'new.apps.localhost' } });
  expect([added.text, added.headers['x-script']]).toEqual(['hello answered GET /\n', 'live']);

  expect(await countFailures(`${url}/shop`)).toBe(10);
  const [active, commented] = files['examples/canary.yaml'].split(/(?=^# ---)/m);
  folder.write('examples/canary.yaml', active + commented.replace(/^# /gm, ''));
  await demo.waitFor(/HTTPRoute default\/shop .*\n.*ResolvedRefs=True/);
  expect(await countFailures(`${url}/shop`)).toBe(0);

  expect(await demo.stop('SIGINT')).toBe(0);
  expect(demo.printed.stderr).toBe('');
});

test('the commands of the README\'s "Try it without a cluster" print what it says', async () => {
  const quickStart = section(readPage('README.md'), 'Try it without a cluster');
  const [start, curl] = codeBlocks(quickStart, 'sh');
  const { ports, folder } = await copyExamples();
  // Other tests are using this checkout, so `npm ci` and the build are stood in for, and every port is a free one.
  const { scripts } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const flags = '--metrics 127.0.0.1:0 --admin off';
  folder.write('package.json', JSON.stringify({ scripts: { build: 'true', start: `${scripts.start} ${flags}` } }));
  symlinkSync(join(ROOT, 'scripts'), join(folder.path, 'scripts'));
  const npm = 'npm() { [ "$1" = ci ] || command npm "$@"; }';
  const env = { PATH: process.env.PATH, HOME: folder.path, npm_config_update_notifier: 'false' };
  const shell = (script) => startProcess('bash', ['-eu', '-c', script], { cwd: folder.path, env, detached: true });

  const demo = shell(`${npm}\n${start}`);
  onTestFinished(() => void process.kill(-demo.child.pid, 'SIGKILL'));
  const [suggested] = await demo.waitFor(/curl .*\n/);
  const [split, first] = [shell(curl.replace('8080', ports[8080])), shell(suggested)];

  expect([await split.exited, await first.exited]).toEqual([0, 0]);
  expect(split.printed.stdout.trim().split('\n').sort()).toEqual([...Array(9).fill('200'), '500']);
  expect(first.printed.stdout).toMatch(/^HTTP\/1.1 200 /);
  await demo.waitFor(codeBlocks(quickStart, '')[0]);
});
