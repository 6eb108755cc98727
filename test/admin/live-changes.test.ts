import { once } from 'node:events';
import { Agent } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { httpBackend } from '../support/backends.ts';
import { httpRoute, upstreamRef } from '../support/manifests.ts';
import { startProcess, unusedPort } from '../support/serve.ts';
import { CATCH_ALL, HOST, NO_DELETES, serversOf, startScene } from './scene.ts';

const named = (name) => httpBackend((request, response) => request.resume().on('end', () => response.end(name)));

/** Clients that never send a request twice, most on kept-alive connections. Counts their outcomes. */
function startLoad(scene, methods) {
  const load = { failures: [], answers: {}, running: true };
  const clients = [true, true, true, true, true, false].map(async (keepAlive, i) => {
    const agent = new Agent({ keepAlive });
    while (load.running) {
      const { status, text } = await scene
        .visit(methods[i % methods.length], HOST, { agent })
        .catch((error) => ({ text: error.message }));
      if (status === 200) load.answers[text] = (load.answers[text] ?? 0) + 1;
      else load.failures.push(`${status} ${text}`);
      // Clients that never pause would take the processor from the writer, and so slow the changes under test.
      await sleep(5);
    }
    agent.destroy();
  });
  const stop = () => {
    load.running = false;
    return Promise.all(clients);
  };
  onTestFinished(stop);
  return Object.assign(load, { stop });
}

test.for([
  {
    via: 'its own route',
    route: httpRoute('dev', [{ backendRefs: [upstreamRef(HOST)] }], { hostnames: [HOST] }),
    missing: 500,
  },
  { via: 'a catch-all route', route: CATCH_ALL, missing: 502 },
])('behind $via, a host gets an upstream and a script, and keeps them after a crash', async ({ route, missing }) => {
  const backend = await named('hello');
  const scene = await startScene([route]);
  const statuses = async () => [(await scene.visit('GET')).status, (await scene.visit('DELETE')).status];
  expect(await statuses()).toEqual([missing, missing]);

  expect((await scene.admin('POST', `/upstream/${HOST}`, serversOf(backend))).text).toBe('{"status":200}');
  expect((await scene.visit()).text).toBe('hello');

  expect((await scene.admin('POST', `/lua/script.${HOST}`, NO_DELETES)).text).toBe('"ok"');
  expect(await statuses()).toEqual([200, 200]);
  expect((await scene.admin('PUT', `/lua/script.${HOST}`)).status).toBe(200);
  expect(await statuses()).toEqual([200, 403]);

  await scene.admin('POST', `/lua/scripts.${HOST}`, 'return slardar.exit(errno.EXIT_TRY_CODE)');
  await scene.restart();
  expect(await statuses()).toEqual([200, 403]);
  await scene.admin('PUT', `/lua/scripts.${HOST}`);
  const { status, headers } = await scene.visit();
  expect([status, headers['x-error-code']]).toEqual([400, '40099999']);

  await scene.admin('DELETE', `/lua/script.${HOST}`);
  expect(await statuses()).toEqual([200, 200]);
  await scene.admin('DELETE', `/upstream/${HOST}`);
  expect(await statuses()).toEqual([missing, missing]);
});

test('replacing servers, a script and its module, each up to 20 times a second, fails no request', async ({
  annotate,
}) => {
  const rounds = 40;
  const backends = [await named('0'), await named('1'), await named('2')];
  const scene = await startScene([CATCH_ALL], { flags: ['--threads', '2'] });
  const write = async (...args) => expect((await scene.admin(...args)).status).toBe(200);
  const load = async (name, code) => {
    await write('POST', `/lua/${name}`, code);
    await write('PUT', `/lua/${name}`);
  };
  const replace = (round) => [
    write('POST', `/upstream/${HOST}`, serversOf(backends[round % 3])),
    load(`script.${HOST}`, `ngx.header["x-round"] = "${round} " .. require("modules.Round_no").value`),
  ];
  await load('modules.Round_no', 'return { value = 0 }');
  await Promise.all(replace(0));

  const traffic = startLoad(scene, ['GET', 'POST']);
  const start = performance.now();
  for (let round = 1; round <= rounds; round++) {
    const pace = sleep(Math.max(0, start + round * 50 - performance.now()));
    await Promise.all([...replace(round), load('modules.Round_no', `return { value = ${round} }`)]);
    // What was acknowledged is live.
    const { text, headers } = await scene.visit();
    expect([text, headers['x-round']]).toEqual([`${round % 3}`, `${round} ${round}`]);
    await pace;
  }
  const seconds = (performance.now() - start) / 1000;
  await traffic.stop();

  await annotate(`${(rounds / seconds).toFixed(1)} rounds a second; answers: ${JSON.stringify(traffic.answers)}`);
  expect(traffic.failures).toEqual([]);
  expect(Object.keys(traffic.answers).sort()).toEqual(['0', '1', '2']);
}, 60_000);

test('killing one of three servers fails no GET, shows in /status, and it takes traffic when it is back', async () => {
  const victim = { port: await unusedPort() };
  const launch = async () => {
    const program = `http.createServer((_, out) => out.end('victim')).listen(${victim.port}, '127.0.0.1', () => console.log('up'))`;
    const server = startProcess(process.execPath, ['-e', program]);
    await once(server.child.stdout, 'data');
    return server;
  };
  const [server, scene] = await Promise.all([launch(), startScene()]);
  const { servers } = serversOf(await named('a'), await named('b'), victim);
  await scene.admin('POST', `/upstream/${HOST}`, { servers: servers.map((it) => ({ ...it, fail_timeout: 1 })) });
  const states = async () => (await scene.admin('GET', '/status')).json[`cls:${HOST}`][0].map(({ status }) => status);
  const slowPoll = { timeout: 20_000 };
  await expect.poll(states, slowPoll).toEqual(['ok', 'ok', 'ok']);
  const traffic = startLoad(scene, ['GET']);
  await expect.poll(() => traffic.answers.victim, slowPoll).toBeGreaterThan(50);

  await server.stop('SIGKILL');
  await expect.poll(states, slowPoll).toEqual(['ok', 'ok', 'err']);
  const before = { ...traffic.answers };
  await expect.poll(() => traffic.answers.a, slowPoll).toBeGreaterThan(before.a + 50);

  await launch();
  await expect.poll(() => traffic.answers.victim, slowPoll).toBeGreaterThan(before.victim + 50);
  await expect.poll(states, slowPoll).toEqual(['ok', 'ok', 'ok']);
  await traffic.stop();
  expect(traffic.failures).toEqual([]);
}, 60_000);
