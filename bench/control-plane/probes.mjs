// Single measurements of a running replica.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { get } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { SMALL } from '../data-plane/backend.mjs';
import { latencies } from '../data-plane/loads.mjs';
import { CORES, cpuSeconds, residentMiB } from '../processes.mjs';
import { median, percentile } from '../statistics.mjs';
import { liveRoute, ROUTES, SLICES } from './cluster.mjs';

/** Long enough to detect an unexpected write. */
export const REST_MS = 2000;
export const REQUEST_RATE = 5000;
export const CHURN_RATE = 100;

export async function answers(port, host) {
  const [response] = await once(get({ agent: false, host: '127.0.0.1', port, headers: { host } }), 'response');
  return (await buffer(response)).equals(SMALL) && response.statusCode === 200;
}

export async function medianOf({ rounds }, measure) {
  const samples = [];
  for (let round = 0; round < rounds; round++) samples.push(await measure());
  return median(samples);
}

export function coldStartMs(bench, cluster, flags = undefined) {
  return medianOf(bench, () => cluster.withReplica((replica) => replica.startMs, flags));
}

/** What it costs to add an endpoint to the Service that the routes use. */
export async function endpointChange(cluster, replica) {
  const read = async () => [await replica.metric('headgate_reconcile_transforms_total'), await cluster.routeWrites()];
  await sleep(REST_MS);
  const before = await read();
  const { endpoints } = await cluster.api.get(`${SLICES}/http`);
  endpoints.push({ addresses: [`192.0.2.${endpoints.length + 1}`] });
  await cluster.api.patch(`${SLICES}/http`, { endpoints });
  const known = () => replica.metric('headgate_backend_endpoints', /backend="default\/http:80"/);
  await replica.until(async () => (await known()) === endpoints.length);
  await sleep(REST_MS);
  const [transforms, writes] = (await read()).map((value, i) => value - before[i]);
  return { transforms, writes };
}

export async function restingMiB({ pid }) {
  await sleep(REST_MS);
  return residentMiB(pid);
}

/**
 * The p99 request latency, alternately with routes unchanged and changing. The API server and the editing client share
 * the other core with h2load and nginx, and get a permanently lower priority, or their CPU time would count as the
 * proxy's latency.
 */
export async function churn(bench, cluster, replica, routes) {
  const { rounds, seconds } = bench;
  const route = await cluster.api.create(ROUTES, liveRoute('traffic'));
  for (const pid of cluster.api.pids()) execFileSync('chrt', ['--idle', '--all-tasks', '--pid', '0', String(pid)]);
  const proxy = { ports: cluster.ports, targets: [{ host: route.spec.hostnames[0] }] };
  const p99 = async () => percentile(await latencies(bench, proxy, REQUEST_RATE, seconds), 0.99);
  const behind = { cores: CORES.load, launcher: ['chrt', '--idle', '0'] };
  const samples = [];
  await sleep(REST_MS);
  await p99();
  for (let round = 0; round < rounds; round++) {
    const quiet = await p99();
    const before = cpuSeconds(replica.pid, replica.pid);
    // The edits outlast the requests, which begin with a second that is not counted.
    const edits = cluster.bareClient('churn', [routes, CHURN_RATE, seconds + 1.5], behind);
    const [busy, rate] = await Promise.all([p99(), edits]);
    await sleep(REST_MS / 2);
    const editMs = (1000 * (cpuSeconds(replica.pid, replica.pid) - before)) / (CHURN_RATE * (seconds + 1.5));
    samples.push({ quiet, busy, rate, editMs });
  }
  const medians = Object.keys(samples[0]).map((name) => [name, median(samples.map((it) => it[name]))]);
  return { ...Object.fromEntries(medians), rounds: samples };
}
