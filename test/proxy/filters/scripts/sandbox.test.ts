import { Agent } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { PROGRESS } from '../../../../src/proxy/filters/scripts/protocol.ts';
import { SandboxThread } from '../../../../src/proxy/filters/scripts/sandbox-thread.ts';
import { DEFAULT_LIMITS } from '../../../../src/proxy/settings/limits.ts';
import { echoBackend } from '../../../support/backends.ts';
import { request } from '../../../support/clients.ts';
import { connectHttp2, fetchHttp2 } from '../../../support/http2.ts';
import { gateway, httpRoute, singleRule, startProxy } from '../../../support/proxy.ts';
import { script, scriptRef } from '../../../support/scripts.ts';
import { gatewayYaml, startServe, unusedPort } from '../../../support/serve.ts';

/** A script, on a route of its own at `/NAME`. */
const scripted = (name, source) => [
  httpRoute(name, [{ matches: [{ path: { value: `/${name}` } }], filters: [scriptRef(name)] }]),
  script(name, source),
];
const failures = (proxy) => proxy.logs.filter(({ msg }) => msg.startsWith('the script failed')).map(({ msg }) => msg);
const stops = (proxy) => failures(proxy).filter((msg) => msg.includes('was stopped'));
const threadIds = () => process.report.getReport().workers.map(({ header }) => header.threadId);

const STOPPED = /stopped after 100 ms of CPU time/;
const FULL = /not enough memory/;

test.each([
  ['an endless loop', 'while true do end', STOPPED],
  ['a backtracking pattern', '("a"):rep(200):find(("a*"):rep(30) .. "b")', STOPPED],
  ['a huge table.move', 'table.move({}, 1, 1 << 53, 2)', STOPPED],
  ['a loop in an xpcall handler', 'xpcall(error, function() while true do end end)', STOPPED],
  ['a loop in __gc', 'setmetatable({}, { __gc = function() while true do end end }) collectgarbage()', STOPPED],
  ['an allocation bomb', 'local s = "x" while true do s = s .. s end', FULL],
  ['one huge allocation', 'local s = ("x"):rep(20 << 20)', FULL],
  ['a bomb of small tables', 'local t = {} while true do t = { t } end', /not enough memory|stopped/],
  ['a bomb that catches its errors', 'while true do pcall(string.rep, "x", 1 << 30) end', STOPPED],
  ['endless recursion', 'local function f() return 1 + f() end f()', /stack overflow|not enough memory|stopped/],
  ['recursion through C', 'local function f() ("a"):gsub("a", f) end f()', /stack overflow|call stack/],
])('%s costs its own request a 500, while other routes keep answering', async (_name, source, cause) => {
  const proxy = await startProxy([
    singleRule(await echoBackend()),
    scripted('bad', `if ngx.var.args then ngx.say("calm") return end; ${source}`),
    scripted('good', 'ngx.say("good")'),
  ]);
  let status: number;
  const pending = proxy.request('/bad').then((response) => {
    status = response.status;
  });
  do {
    const [plain, good, calm] = await Promise.all(['/', '/good', '/bad?calm'].map((path) => proxy.request(path)));
    expect([plain.status, good.text, calm.text]).toEqual([200, 'good\n', 'calm\n']);
  } while (status === undefined);
  await pending;
  expect(status).toBe(500);
  expect(failures(proxy)).toEqual([expect.stringMatching(cause)]);
  expect((await proxy.request('/bad?calm')).text).toBe('calm\n');
});

test('a script that always exceeds its limits is paused, starves no other script, and runs again as soon as it is fixed', async () => {
  const proxy = await startProxy([gateway(), scripted('bad', 'while true do end'), scripted('good', 'ngx.say("ok")')]);
  const many = (path) => Promise.all(Array.from({ length: 50 }, () => proxy.request(path)));
  const [bad, good] = await Promise.all([many('/bad'), many('/good')]);
  expect(new Set(bad.map(({ status }) => status))).toEqual(new Set([500]));
  expect(new Set(good.map(({ text }) => text))).toEqual(new Set(['ok\n']));
  // Three, and one more for every five seconds that a slow machine takes over them.
  expect(stops(proxy).length).toBeLessThan(10);
  expect(proxy.logs.map(({ msg }) => msg)).toContainEqual(expect.stringContaining('keeps exceeding its limits'));
  await proxy.apply(script('bad', 'ngx.say("fixed")'));
  expect((await proxy.request('/bad')).text).toBe('fixed\n');
});

test('each request of a burst gets its own result, though a neighbour fails and another kills the sandbox', async () => {
  const source = `local n = ngx.var.http_x_n
                  if n == "20" then error("no") end
                  while n == "30" do end
                  ngx.print(ngx.var.args, " ", n, " ", leak) leak = n`;
  const proxy = await startProxy([gateway(), scripted('main', source)]);
  const session = connectHttp2(proxy.port());
  const ask = async (n) => {
    const { headers, text } = await fetchHttp2(session, { ':path': `/main?${n}`, 'x-n': n });
    return headers[':status'] === 200 ? text : headers[':status'];
  };
  // More than one batch holds. Then two that wait for the end of their turn, and one that has no company.
  for (const count of [90, 2, 2, 1, 1]) {
    const numbers = Array.from({ length: count }, (_, n) => n);
    expect(await Promise.all(numbers.map(ask))).toEqual(
      numbers.map((n) => (n === 20 || n === 30 ? 500 : `${n} ${n} nil`)),
    );
  }
  expect(failures(proxy).sort()).toEqual([expect.stringMatching(STOPPED), expect.stringContaining('main:2: no')]);
});

test('requests beyond the queue of a script get 503', async () => {
  const proxy = await startProxy([gateway(), scripted('bad', 'while true do end')], { limits: { scriptQueue: 1 } });
  const responses = await Promise.all(Array.from({ length: 10 }, () => proxy.request('/bad')));
  expect(new Set(responses.map(({ status }) => status))).toEqual(new Set([500, 503]));
});

test('nothing that a request changes reaches the next one, or another script', async () => {
  const look =
    'ngx.print(leak, string.leak, ngx.ctx.leak, ("a"):upper(), errno.EXIT_TRY_CODE.code, require("modules.m").n)';
  const spoil = `leak, string.leak, ngx.ctx.leak, errno.EXIT_TRY_CODE.code, require("modules.m").n = 1, 1, 1, 1, 1
                 getmetatable("").__index = {} ngx.print = nil`;
  const proxy = await startProxy([
    gateway(),
    scripted('first', `${look} ${spoil}`),
    scripted('second', look),
    scripted('dice', 'ngx.print(math.random(1 << 50))'),
    script('m', 'return { n = 0 }', { module: 'm' }),
  ]);
  for (const path of ['/first', '/first', '/second'])
    expect((await proxy.request(path)).text).toBe('nilnilnilA400999990');
  expect((await proxy.request('/dice')).text).not.toBe((await proxy.request('/dice')).text);
});

test('a script has no files, processes, debugger or bytecode', async () => {
  const source = `ngx.say(io, debug, package, dofile, loadfile, string.dump, (pcall(require, "io")))
                  local names = {}
                  for name in next, os do names[#names + 1] = name end
                  table.sort(names)
                  ngx.say(table.concat(names, " "), " ", getmetatable(os), require("os") == os)
                  ngx.say(select(2, load("\\27LuaT", "x", "b")))
                  ngx.say(load("return a", "x", "t", { a = 1 })(), loadstring("return io")())`;
  const proxy = await startProxy([gateway(), scripted('probe', source)]);
  expect((await proxy.request('/probe')).text).toBe(
    "nilnilnilnilnilnilfalse\nclock date time niltrue\nattempt to load a binary chunk (mode is 't')\n1nil\n",
  );
});

test('a sandbox starts at the first request, and stops when it is idle or the last Script is gone', async () => {
  // An earlier file may have left a plugin's thread in this process.
  const earlier = threadIds();
  const workers = () => threadIds().filter((id) => !earlier.includes(id)).length;
  const objects = [gateway(), scripted('main', 'ngx.say("ok")')];
  const proxy = await startProxy(objects);
  expect(workers()).toBe(0);
  await proxy.request('/main');
  expect(workers()).toBe(1);
  await proxy.remove(script('main', ''));
  await expect.poll(workers).toBe(0);

  const hasty = await startProxy(objects, { limits: { scriptIdleTimeout: 1 } });
  expect((await hasty.request('/main')).text).toBe('ok\n');
  await expect.poll(workers).toBe(0);
  expect((await hasty.request('/main')).text).toBe('ok\n');
});

test('replacing a script under load fails no request, and the next request runs the new code', async () => {
  const version = (n) => script('main', `ngx.header.x_version = ${n}`, { hostnames: ['a.example'] });
  const proxy = await startProxy([singleRule(await echoBackend()), version(0)]);
  const agent = new Agent({ keepAlive: true });
  onTestFinished(() => agent.destroy());
  let live = 0;
  async function ask() {
    const earliest = live;
    const { status, headers } = await proxy.request('/', { agent, headers: { host: 'a.example' } });
    expect([status, Number(headers['x-version']) >= earliest]).toEqual([200, true]);
  }
  async function client() {
    while (live < 100) await ask();
  }
  async function replace() {
    while (live < 100) {
      await proxy.apply(version(live + 1));
      live++;
      await ask();
    }
  }
  await Promise.all([replace(), ...Array.from({ length: 16 }, client)]);
});

test('time spent waiting for a core is not held against a script', async () => {
  // No machine can be made to starve one thread on demand, so this sandbox sleeps in the middle of its call.
  const starved = `import { readlinkSync } from 'node:fs';
    import { parentPort, workerData as progress } from 'node:worker_threads';
    if (process.platform === 'linux') progress[${PROGRESS.threadId}] = readlinkSync('/proc/thread-self').split('/').pop();
    parentPort.on('message', () => {
      Atomics.store(progress, ${PROGRESS.call}, 0);
      Atomics.wait(progress, ${PROGRESS.step}, 0, ${10 * DEFAULT_LIMITS.scriptTime});
      parentPort.postMessage([{ path: '/done' }]);
    });`;
  const entry = new URL(`data:text/javascript,${encodeURIComponent(starved)}`);
  const sandbox = new SandboxThread(entry, DEFAULT_LIMITS, () => {});
  onTestFinished(() => sandbox.stop());
  const timer = setInterval(() => sandbox.checkProgress(), 10);
  const results = await new Promise((resolve) => sandbox.run({}, [[0]], resolve));
  clearInterval(timer);
  expect(results).toEqual([{ path: '/done' }]);
});

test('the built command runs scripts, stops a runaway, and shows the line of a syntax error', async () => {
  const port = await unusedPort();
  const yaml = (objects) => objects.map((object) => JSON.stringify(object)).join('\n---\n');
  const serve = await startServe({
    'gateway.yaml': gatewayYaml(port),
    'scripts.yaml': yaml([...scripted('good', 'ngx.say("ok")'), ...scripted('bad', 'while true do end')]),
  });
  expect((await request(port, '/bad')).status).toBe(500);
  expect((await request(port, '/good')).text).toBe('ok\n');
  serve.write('scripts.yaml', yaml(scripted('good', '\nif')));
  await serve.waitFor('spec.source: line 2');
  expect((await request(port, '/good')).status).toBe(500);
});
