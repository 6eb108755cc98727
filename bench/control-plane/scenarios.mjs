// Creating routes is slow, so all rows share one growing cluster, and run in order of size.
import { randomBytes } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { http1 } from '../data-plane/loads.mjs';
import { startHeadgate } from '../headgate.mjs';
import { backend, documents, gateway, httpRoute, LAYOUTS } from '../manifests.mjs';
import { freePorts, residentMiB } from '../processes.mjs';
import { memoryRow, mib, ms, ratioRow } from '../rows.mjs';
import { againstTarget, figure } from '../statistics.mjs';
import { forRange, ROUTES, startCluster } from './cluster.mjs';
import { ingresses } from './ingresses.mjs';
import {
  CHURN_RATE,
  churn,
  coldStartMs,
  endpointChange,
  medianOf,
  REQUEST_RATE,
  REST_MS,
  restingMiB,
} from './probes.mjs';
import { propagation, propagationRow } from './propagation.mjs';

const FEW = 10;
const MANY = 5000;
/** The bare client's writes have to be undone, so it makes fewer. */
const BARE_WRITES = 1000;
const SECRET_BYTES = 8192;
const ROUTES_IN_A_FILE = 100;

/**
 * The routes first belong to another controller, simulated by the bare client. Then their Gateway becomes Headgate's.
 */
async function takeOver(cluster) {
  await cluster.giveGatewayTo('other');
  await cluster.addRoutes(0, MANY);
  const bareRate = await cluster.bareClient('status', [BARE_WRITES]);
  const before = await cluster.routeWrites();
  if (before < BARE_WRITES) throw new Error("the API server's metrics do not count the bare client's writes");
  return cluster.withReplica(async (replica) => {
    await sleep(REST_MS);
    const foreignWrites = (await cluster.routeWrites()) - before;
    await forRange(0, BARE_WRITES, (i) => cluster.api.patch(`${ROUTES}/app-${i}/status`, { status: null }));

    const began = performance.now();
    await cluster.giveGatewayTo('headgate');
    const stored = () => replica.metric('headgate_status_writes_total', /"HTTPRoute"/, /"stored"/);
    await replica.until(async () => (await stored()) >= MANY, 250);
    const rate = (1000 * MANY) / (performance.now() - began);
    const memory = await restingMiB(replica);
    const accepted = ({ status }) => status?.parents[0].conditions.every((condition) => condition.status === 'True');
    if (!(await cluster.api.list(ROUTES)).every(accepted)) throw new Error('some routes were not accepted');
    return { bareRate, foreignWrites, rate, memory };
  });
}

async function unrelatedSecrets(cluster, without) {
  const data = { value: randomBytes(SECRET_BYTES).toString('base64') };
  const create = (i) =>
    cluster.api.create('/api/v1/namespaces/default/secrets', { metadata: { name: `s-${i}` }, data });
  await forRange(0, MANY, create);
  await cluster.api.get('/api/v1/namespaces/default/secrets/s-0');
  const before = await cluster.secretReads();
  if (before === 0) throw new Error("the API server's metrics do not count the reads of Secrets");
  const growth = (await cluster.withReplica(restingMiB)) - without;
  const reads = (await cluster.secretReads()) - before;
  const size = (MANY * SECRET_BYTES) / 2 ** 20;
  return {
    what: `5,000 unrelated Secrets, ${mib(size)} in all`,
    measured: `resident memory changes by ${mib(growth)}`,
    result: `${reads} read`,
    target: 'none kept',
    met: reads === 0 && growth < size / 2,
  };
}

async function* rowsOf(bench, cluster) {
  const emptyStart = await coldStartMs(bench, cluster);
  yield memoryRow('Resident memory, idle', 'leading, and scraped', await cluster.withReplica(restingMiB), 120);

  await cluster.addRoutes(0, FEW);
  const changes = async (replica) => ({
    ...(await propagation(bench, cluster)),
    ...(await endpointChange(cluster, replica)),
  });
  const few = await cluster.withReplica(changes);
  await cluster.api.delete(ROUTES);

  const { bareRate, foreignWrites, rate, memory } = await takeOver(cluster);
  const result = `${foreignWrites} writes`;
  yield {
    what: '5,000 routes of another controller',
    measured: '',
    result,
    ...againstTarget(foreignWrites, { atMost: 0 }),
  };
  const rates = `Headgate ${figure(rate)} a second, bare client ${figure(bareRate)}`;
  yield ratioRow('Status for 5,000 new routes', rates, [[rate, bareRate]], 'bare client', { atLeast: 0.5 });

  const restarted = await cluster.withReplica(restingMiB);
  const both = `${mib(memory)} after writing their status, ${mib(restarted)} after a restart`;
  yield memoryRow('Resident memory, 5,000 routes', both, Math.max(memory, restarted), 200);

  const list = await medianOf(bench, () => cluster.bareClient('list'));
  const fullStart = await coldStartMs(bench, cluster);
  const starts = `${ms(fullStart)}, with no routes ${ms(emptyStart)}, bare list ${ms(list)}`;
  yield ratioRow('Cold start, 5,000 routes', starts, [[fullStart - emptyStart, list]], 'bare list', { atMost: 3 });

  const many = await cluster.withReplica(changes);
  yield propagationRow('New route to first 200, at 5,000 routes', many, 1.5);
  yield ratioRow('', `at 10 routes ${ms(few.live)}`, [[many.live, few.live]], '10 routes', { atMost: 1.3 });
  yield {
    what: 'One endpoint changes, under 5,000 routes',
    measured: `${many.transforms} transforms, under 10 routes ${few.transforms}`,
    result: `${many.writes} status writes`,
    target: 'no route recompiled, no write',
    met: few.transforms > 0 && many.transforms === few.transforms && many.transforms < FEW && many.writes === 0,
  };

  yield await unrelatedSecrets(cluster, restarted);

  yield await cluster.withReplica(async (replica) => {
    const { quiet, busy, rate, editMs, rounds } = await churn(bench, cluster, replica, MANY);
    const what = `p99 at ${figure(REQUEST_RATE)} requests a second, while ${CHURN_RATE} routes change each second`;
    const cost = `${figure(rate)} edits a second, ${ms(editMs)} of CPU each, ${mib(residentMiB(replica.pid))}`;
    const pairs = rounds.map((round) => [round.busy, round.quiet]);
    const row = ratioRow(what, `${ms(busy)}, quiet ${ms(quiet)}; ${cost}`, pairs, 'quiet', { atMost: 1.5 });
    return { ...row, met: row.met && rate >= 0.9 * CHURN_RATE };
  });
}

async function* onApiServer(bench) {
  const cluster = await startCluster(bench);
  try {
    yield* rowsOf(bench, cluster);
  } finally {
    await cluster.api.stop();
  }
}

async function servingMiB(bench, routes) {
  const folder = join(bench.folder, `routes-${routes}`);
  const ports = await freePorts('http');
  mkdirSync(folder);
  const shared = [
    gateway([{ name: 'http', protocol: 'HTTP', port: ports.http }]),
    ...backend('http', bench.upstream.http),
  ];
  writeFileSync(join(folder, 'gateway.yaml'), documents(shared));
  for (let first = 0; first < routes; first += ROUTES_IN_A_FILE) {
    const some = Array.from({ length: ROUTES_IN_A_FILE }, (_, i) => httpRoute(first + i));
    writeFileSync(join(folder, `${first}.yaml`), documents(some));
  }
  const running = await startHeadgate(bench.tools, ['serve', folder, '--admin', '127.0.0.1:0'], { cwd: bench.folder });
  try {
    if (routes > 0) await http1().check(bench, { ports, targets: [0, routes - 1].map(LAYOUTS.hosts) });
    return await restingMiB(running);
  } finally {
    await running.stop();
  }
}

async function fromFiles(bench) {
  const [none, some, most] = [
    await servingMiB(bench, 0),
    await servingMiB(bench, MANY),
    await servingMiB(bench, 10 * MANY),
  ];
  const measured = `${mib(most)}, with 5,000 ${mib(some)}, with none ${mib(none)}`;
  const growth = [[most - none, some - none]];
  return [ratioRow('Resident memory, 50,000 routes from files', measured, growth, 'what 5,000 add', { atMost: 10 })];
}

export const CONTROL_PLANE = { cluster: onApiServer, files: fromFiles, ingresses };
