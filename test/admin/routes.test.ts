import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { deadBackend, echoBackend } from '../support/backends.ts';
import { serversOf, startScene } from './scene.ts';

const TIME = expect.stringMatching(/^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$/);
const MIB = 2 ** 20;
const md5 = (text) => createHash('md5').update(text).digest('hex');

test("what was written is read back in Slardar's shapes, one namespace at a time", async () => {
  const [main, dead] = [await echoBackend(), await deadBackend()];
  const { admin } = await startScene([], { flags: ['--conf-hash', 'release-7'] });
  const first = (await admin('GET', '/status')).json;
  expect(first).toEqual({
    slardar_version: manifest.version,
    conf_hash: 'release-7',
    start_time: TIME,
    checkup_timer_alive: true,
    last_check_time: null,
    shd_config_version: 0,
  });
  expect(Math.abs(Date.parse(`${first.start_time}Z`) - Date.now())).toBeLessThan(600_000);

  const servers = [
    { host: '127.0.0.1', port: dead.port, weight: 1, max_fails: 0, fail_timeout: 0.5, backup: true },
    { host: '127.0.0.1', port: main.port, weight: 2, max_fails: 6, fail_timeout: 30 },
  ];
  await admin('PUT', '/upstream/App.test', { servers });
  await admin('POST', '/upstream/quiet?namespace=shop', { ...serversOf(main), enable: false });
  expect((await admin('GET', '/upstreams')).json).toEqual({ 'app.test': { servers, enable: true } });
  expect((await admin('GET', '/upstream/app.test')).json).toEqual({ servers, enable: true });
  await expect
    .poll(async () => (await admin('GET', '/status')).json, { timeout: 20_000 })
    .toEqual({
      ...first,
      last_check_time: TIME,
      shd_config_version: 2,
      'cls:app.test': [
        [{ server: `app.test:127.0.0.1:${main.port}`, weight: 2, status: 'ok', max_fails: 6, fail_timeout: 30 }],
        [
          {
            server: `app.test:127.0.0.1:${dead.port}`,
            weight: 1,
            status: 'err',
            max_fails: 0,
            fail_timeout: 0.5,
            msg: expect.stringContaining('ECONNREFUSED'),
          },
        ],
      ],
    });
  expect((await admin('GET', '/status?namespace=shop')).json['cls:quiet']).toEqual([
    [{ server: `quiet:127.0.0.1:${main.port}`, weight: 1, status: 'unchecked', max_fails: 3, fail_timeout: 10 }],
  ]);

  // Names that an object cannot have, or that would give two of them the same, and code that JSON and YAML must escape.
  const names = ['modules.My_lib', 'modules.my-lib', 'script.*.test', 'script.a.test', 'script.modules.my-lib'];
  const code = (name) => `-- ${name} é 漢 😀 \x7f \x85 \ufffe \0 \u2028 {{ x }}\r\n---\nreturn {}\n`;
  for (const name of names) expect((await admin('POST', `/lua/${name}`, code(name))).json).toBe('ok');
  expect((await admin('GET', '/lua')).json).toEqual({ version: 0, modules: [] });
  for (const name of [...names, names[0]]) expect((await admin('PUT', `/lua/${name}`)).json).toBe('ok');
  const modules = names.map((name) => ({ name, time: TIME, version: md5(code(name)) }));
  expect((await admin('GET', '/lua')).json).toEqual({ version: 5, modules });
  expect((await admin('GET', '/lua?namespace=shop')).json.modules).toEqual([]);
  await admin('DELETE', `/lua/${names[0]}`);
  expect((await admin('GET', '/lua')).json).toEqual({ version: 6, modules: modules.slice(1) });
});

test('a bad request gets an error that names the cause, and changes nothing', async () => {
  const { admin, folder } = await startScene([]);
  const before = (await admin('GET', '/status')).json;
  expect(before.conf_hash).toBe(null);
  const one = (fields) => ({ servers: [{ host: '127.0.0.1', port: 1, ...fields }], enable: false });
  const padded = (size) => JSON.stringify(one()).padEnd(size);
  const chunked = { headers: { 'transfer-encoding': 'chunked', connection: 'keep-alive' } };

  for (const [status, cause, ...call] of [
    [400, 'the body is not JSON', 'POST', '/upstream/a', '{servers:'],
    [400, 'the body is not JSON', 'POST', '/upstream/a'],
    [400, 'the body must be a JSON object', 'POST', '/upstream/a', 'null'],
    [400, 'not valid UTF-8', 'POST', '/upstream/a', Buffer.from([0xff, 0xfe])],
    [400, 'servers must be a list of 1 to', 'POST', '/upstream/a', { servers: [] }],
    [400, 'unknown field "server"', 'POST', '/upstream/a', { server: [] }],
    [400, 'servers[0] has an unknown field "maxFails"', 'POST', '/upstream/a', one({ maxFails: 1 })],
    [400, 'servers[0].host must be an IP address', 'POST', '/upstream/a', one({ host: '127.0.0.1:80' })],
    [400, 'servers[0].port must be a whole number', 'POST', '/upstream/a', one({ port: undefined })],
    [400, 'servers[0].port must be a whole number', 'POST', '/upstream/a', one({ port: 65536 })],
    [400, 'servers[0].weight must be a whole number', 'POST', '/upstream/a', one({ weight: -1 })],
    [400, 'servers[0].fail_timeout must be a number of seconds', 'POST', '/upstream/a', one({ fail_timeout: '5s' })],
    [400, 'enable must be true or false', 'POST', '/upstream/a', { ...one(), enable: 'no' }],
    [400, 'must be a DNS name', 'POST', '/upstream/..%2Fa', one()],
    [400, 'must be a DNS name', 'POST', '/upstream/', one()],
    [400, 'percent-encoding', 'POST', '/upstream/%zz', one()],
    [400, 'give one namespace', 'POST', '/upstream/a?namespace=..', one()],
    [400, 'unknown parameter "ns"', 'POST', '/upstream/a?ns=shop', one()],
    [400, 'line 2:', 'POST', '/lua/script.a', 'local a = 1\nif a then then end'],
    [400, 'must be Lua code', 'POST', '/lua/script.a', ' '],
    [400, 'script.HOSTNAME or modules.NAME', 'POST', '/lua/a', 'return'],
    [400, "a module's name", 'POST', '/lua/modules...%2Fa', 'return'],
    [400, 'a PUT takes no body', 'PUT', '/lua/script.a', 'return'],
    [404, 'POST the code first', 'PUT', '/lua/script.a'],
    [404, 'Script default/a does not exist', 'DELETE', '/lua/script.a'],
    [404, 'Upstream default/a does not exist', 'DELETE', '/upstream/a'],
    [404, 'Upstream default/a does not exist', 'GET', '/upstream/a'],
    [404, '/upstream/NAME', 'GET', '/upstream/a/b'],
    [405, 'use GET, HEAD', 'POST', '/status', '{}'],
    [413, '1 MiB', 'POST', '/upstream/a', padded(MIB + 1)],
    [413, '1 MiB', 'POST', '/lua/script.a', `--${padded(8 * MIB)}`],
    [413, '1 MiB', 'POST', '/lua/script.a', `--${padded(8 * MIB)}`, chunked],
  ]) {
    const { json, ...reply } = await admin(...call);
    expect.soft([reply.status, json], cause).toEqual([status, { status, error: expect.stringContaining(cause) }]);
  }

  expect((await admin('PATCH', '/lua/script.a')).headers.allow).toBe('DELETE, POST, PUT');
  expect((await admin('GET', '/status')).json).toEqual(before);
  expect(existsSync(join(folder.path, '.headgate'))).toBe(false);
  expect((await admin('POST', '/upstream/a', padded(MIB))).status).toBe(200);
  expect((await admin('POST', '/lua/script.a', `--${padded(MIB - 2)}`)).status).toBe(200);
});
