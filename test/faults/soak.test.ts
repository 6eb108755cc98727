import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { request } from '../support/clients.ts';
import { H2C, http2Backend } from '../support/http2.ts';
import { startLoad } from './support/load.ts';
import { asFile, routed, startScene, steadyBackend } from './support/scene.ts';

const MINUTES = Number(process.env.SOAK_MINUTES ?? 30);
const SAMPLES = 30;
const CHURN_PAUSE = 500;
const LIVE_ROUTES = 20;
/** How far the median of the last third of the samples may lie above that of the middle third. */
const GROWTH = { residentMiB: 16, heapMiB: 1, descriptors: 8, series: 40 };

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

test('memory, descriptors and metric series level off under churn', { timeout: (MINUTES + 5) * 60_000 }, async () => {
  const scene = await startScene([], { threads: 2 });
  const spare = await Promise.all([1, 2, 3].map(() => steadyBackend()));
  const load = await scene.load({ clients: ['keepAlive', 'http2', 'websocket'], pauseMs: 100 });
  const arrivals = await startLoad(
    [`http://127.0.0.1:${scene.port}/steady`, `https://127.0.0.1:${scene.tlsPort}/steady`],
    { clients: ['fresh'], pauseMs: 400, tls: scene.tls },
  );
  const samples = [];
  const churned = { routes: 0, failed: 0 };

  /** A route, a Service and an endpoint that were never seen before come and are used, and the oldest go. */
  async function churn(n: number) {
    const name = `churn-${n}`;
    const speaksHttp2 = n % 2 === 1;
    const backend = await (speaksHttp2 ? http2Backend((_, response) => response.end(name)) : steadyBackend(name));
    if (n >= LIVE_ROUTES) scene.remove(`churn-${n - LIVE_ROUTES}.json`);
    scene.write('steady.json', asFile(routed('steady', [scene.backend, spare[n % spare.length]])));
    scene.write(`${name}.json`, asFile(routed(name, backend, { port: speaksHttp2 ? H2C : {} })));
    await scene.waitFor(`HTTPRoute default/${name} `);
    churned.routes++;
    if ((await request(scene.port, `/${name}`)).text !== name) churned.failed++;
  }

  const start = performance.now();
  while (samples.length < SAMPLES) {
    await churn(churned.routes);
    await sleep(CHURN_PAUSE);
    const minute = (performance.now() - start) / 60_000;
    if (minute < ((samples.length + 1) * MINUTES) / SAMPLES) continue;
    const sample = {
      minute: Number(minute.toFixed(1)),
      residentMiB: Math.round(scene.resident()),
      heapMiB: Number((await scene.heap()).toFixed(2)),
      descriptors: scene.descriptors(),
      series: (await scene.series()).length,
    };
    samples.push(sample);
    console.log(JSON.stringify(sample));
  }

  const counts = [await load.stop('Kept connections'), await arrivals.stop('New connections')];
  console.log(`New routes: ${churned.routes} used, ${churned.failed} failed`);
  expect.soft([...counts, churned].map(({ failed }) => failed)).toEqual([0, 0, 0]);
  expect.soft(scene.errors()).toEqual([]);
  for (const [gauge, allowed] of Object.entries(GROWTH)) {
    const third = (n) => median(samples.slice((n * SAMPLES) / 3, ((n + 1) * SAMPLES) / 3).map((it) => it[gauge]));
    console.log(`${gauge}, median of each third: ${[0, 1, 2].map(third).join(', ')}`);
    expect.soft(third(2) - third(1), gauge).toBeLessThanOrEqual(allowed);
  }
});
