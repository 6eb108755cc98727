// Each scenario produces rows of the report. Proxies alternate within a round, so that machine drift affects them
// equally.
import { readdirSync } from 'node:fs';
import { LAYOUTS } from '../manifests.mjs';
import { cpuSeconds } from '../processes.mjs';
import { againstTarget, figure, median, percentile } from '../statistics.mjs';
import { LARGE } from './backend.mjs';
import { http1, http2, latencies } from './loads.mjs';
import { haproxy, headgate, nginx, traefik } from './proxies.mjs';

const FAST = 'Traefik fastProxy';
const fastTraefik = (bench) => traefik(bench, { fastProxy: true });
const PEERS = { Headgate: headgate, HAProxy: haproxy, Traefik: traefik, [FAST]: fastTraefik };

async function withProxies(bench, starters, load, use) {
  const proxies = new Map();
  try {
    for (const [name, start] of Object.entries(starters)) {
      const proxy = await start(bench);
      proxies.set(name, proxy);
      await load.check(bench, proxy);
      await load.run(bench, proxy, bench.warmUp);
    }
    return await use(proxies);
  } finally {
    for (const proxy of proxies.values()) await proxy.stop();
  }
}

/** The median of `measure` for each proxy. */
async function inTurns({ rounds }, proxies, measure) {
  const samples = new Map([...proxies.keys()].map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const [name, proxy] of proxies) samples.get(name).push(await measure(proxy));
  }
  return Object.fromEntries([...samples].map(([name, values]) => [name, median(values)]));
}

/** CPU microseconds for each request. */
async function cost(bench, proxy, load) {
  const before = cpuSeconds(proxy.pid);
  const requests = await load.run(bench, proxy, bench.seconds);
  if (requests === 0) throw new Error('no request was answered');
  return ((cpuSeconds(proxy.pid) - before) * 1e6) / requests;
}

function costs(bench, starters, load) {
  return withProxies(bench, starters, load, (proxies) => inTurns(bench, proxies, (proxy) => cost(bench, proxy, load)));
}

function list(values, unit) {
  return Object.entries(values)
    .map(([name, value]) => `${name} ${figure(value)} ${unit}`)
    .join(', ');
}

/** Compares requests for each CPU second. */
function rateRow(what, micros, ours, theirs, atLeast) {
  const ratio = micros[theirs] / micros[ours];
  return {
    what,
    measured: list(micros, 'µs'),
    result: `${figure(ratio)} × ${theirs}`,
    ...againstTarget(ratio, { atLeast }),
    micros,
  };
}

function againstTraefik(what, load) {
  return async (bench) => [rateRow(what, await costs(bench, PEERS, load), 'Headgate', 'Traefik', 1)];
}

async function keepAlive(bench) {
  const micros = await costs(bench, { ...PEERS, nginx }, http1());
  const row = rateRow('HTTP/1.1 keep-alive', micros, 'Headgate', 'HAProxy', 0.8);
  return [row, { ...rateRow('', micros, 'Headgate', 'Traefik', 2.5), measured: '', micros: undefined }];
}

function latency(bench) {
  const load = http1();
  return withProxies(bench, PEERS, load, async (proxies) => {
    const top = await inTurns(bench, new Map([['Traefik', proxies.get('Traefik')]]), (proxy) =>
      load.run(bench, proxy, bench.seconds),
    );
    const rate = top.Traefik / bench.seconds / 2;
    const p99 = await inTurns(bench, proxies, async (proxy) =>
      percentile(await latencies(bench, proxy, rate, bench.seconds), 0.99),
    );
    const ratio = p99.Headgate / p99.Traefik;
    const what = `p99 latency at ${figure(rate)} requests a second, half of Traefik's top rate`;
    return [
      { what, measured: list(p99, 'ms'), result: `${figure(ratio)} × Traefik`, ...againstTarget(ratio, { atMost: 1 }) },
    ];
  });
}

async function manyRoutes(bench) {
  const rows = [];
  for (const [name, layout] of Object.entries(LAYOUTS)) {
    const sized = (routes) => () => headgate(bench, { routes, layout });
    const micros = await costs(bench, { '10,000 routes': sized(10_000), '10 routes': sized(10) }, http1());
    rows.push(
      rateRow(
        name === 'hosts' ? 'Routes across hosts' : 'Routes under one host',
        micros,
        '10,000 routes',
        '10 routes',
        0.95,
      ),
    );
  }
  return rows;
}

async function accessLog(bench) {
  const micros = await costs(bench, { on: () => headgate(bench, { accessLog: true }), off: headgate }, http1());
  return [rateRow('Access log, to a file', micros, 'on', 'off', 0.8)];
}

/** Here the proxy has both cores, and so shares one with the load. */
function twoThreads(bench) {
  const load = http1();
  return withProxies(bench, { Headgate: () => headgate(bench, { threads: 2 }) }, load, async (proxies) => {
    const { pid } = proxies.get('Headgate');
    const threads = readdirSync(`/proc/${pid}/task`);
    const before = threads.map((thread) => cpuSeconds(pid, thread));
    const micros = await inTurns(bench, proxies, (proxy) => cost(bench, proxy, load));
    const [busiest, next] = threads.map((thread, i) => cpuSeconds(pid, thread) - before[i]).sort((a, b) => b - a);
    const share = next / (busiest + next);
    const result = `${figure(share)} of the work on the less busy one`;
    return [{ what: 'Two threads', measured: list(micros, 'µs'), result, ...againstTarget(share, { atLeast: 0.3 }) }];
  });
}

/** Compares this build with that of another checkout. A twin of each shows how much of a difference is noise. */
export async function againstBaseline(bench) {
  const ours = () => headgate(bench);
  const theirs = () => headgate(bench, { checkout: bench.baseline });
  const starters = { Headgate: ours, baseline: theirs, 'its twin': ours, "the baseline's twin": theirs };
  const loads = {
    'HTTP/1.1 keep-alive': http1(),
    'HTTP/2 over TLS': http2(),
    'TCP, carrying small requests': http1({ listener: 'tcp' }),
  };
  const rows = [];
  for (const [what, load] of Object.entries(loads)) {
    const micros = await costs(bench, starters, load);
    const [first, baseline, twin, baselineTwin] = Object.values(micros);
    const ratio = (baseline + baselineTwin) / (first + twin);
    const result = `${figure(ratio)} × the baseline`;
    rows.push({ what, measured: list(micros, 'µs'), result, ...againstTarget(ratio, { atLeast: 1 }) });
  }
  return rows;
}

export const DATA_PLANE = {
  http1: keepAlive,
  latency,
  https: againstTraefik('HTTPS keep-alive', http1({ listener: 'https' })),
  http2: againstTraefik('HTTP/2 over TLS', http2()),
  grpc: againstTraefik('Unary gRPC', http2({ grpc: true })),
  connections: againstTraefik('A new connection for each request', http1({ close: true })),
  large: againstTraefik('1 MiB replies', http1({ path: '/large', reply: LARGE, connections: 16 })),
  tcp: againstTraefik('TCP, carrying small requests', http1({ listener: 'tcp' })),
  routes: manyRoutes,
  'access-log': accessLog,
  threads: twoThreads,
};
