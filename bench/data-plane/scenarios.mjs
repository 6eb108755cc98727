// Each scenario gives rows of the report. All use the site's traffic, but for gRPC and those of the small request.
import { LAYOUTS } from '../manifests.mjs';
import { cpuSeconds, threadsOf } from '../processes.mjs';
import { againstTarget, figure, median, percentile, withSpread } from '../statistics.mjs';
import { compressedJson, guardedPages, pagesUnderPolicy } from './filters.mjs';
import { grpcCalls, handshakes, http1, http2, latencies, smallRequests } from './loads.mjs';
import { haproxy } from './proxies/haproxy.mjs';
import { headgate } from './proxies/headgate.mjs';
import { nginx } from './proxies/nginx.mjs';
import { relay } from './proxies/relay.mjs';
import { traefik } from './proxies/traefik.mjs';
import { baselineRow, CHEAPEST, handshakeRow, latencyRow, RELAY, rateRow, rowOf } from './ratios.mjs';
import { cost, inRounds } from './rounds.mjs';
import { DOWNLOAD, PAGE } from './site.mjs';
import { createIssuer, newTokens, repeatedToken } from './tokens.mjs';

const STARTERS = { Headgate: headgate, nginx, HAProxy: haproxy, Traefik: traefik, [RELAY]: relay };
const PEERS = ['nginx', 'HAProxy', 'Traefik'];
const BARE = { bare: true };
const TITLES = { site: 'HTTPS, HTTP/1.1', http2: 'HTTPS, HTTP/2', small: 'A small request in plain text, with no log' };
/** Under half of what the slowest proxy can do. */
const LATENCY_RATE = 2000;
/** V8 compiles by the number of calls, and a second has a tenth as many handshakes as requests. The relay gets as long. */
const HANDSHAKE_WARM_UP = 18;

const charted = (row) => ({ ...row, charted: !row.failed });
const variant = (options) => (bench) => headgate(bench, options);

/** Headgate and some peers, all with the same options. */
function beside(peers, options = {}) {
  return Object.fromEntries(['Headgate', ...peers].map((name) => [name, (bench) => STARTERS[name](bench, options)]));
}

function rate(what, starters, load, atLeast, against = CHEAPEST) {
  return async (bench) => [rateRow(what, await inRounds(bench, starters, load), against, atLeast)];
}

function chartedRate(...args) {
  return async (bench) => (await rate(...args)(bench)).map(charted);
}

async function handshake(bench) {
  const outcome = await inRounds({ ...bench, warmUp: HANDSHAKE_WARM_UP }, beside([...PEERS, RELAY]), handshakes);
  return [charted(handshakeRow('A full TLS handshake and one request', outcome, 1.1))];
}

async function* jwt(bench) {
  const issuer = createIssuer();
  const starters = beside(['HAProxy'], { issuer });
  yield* await chartedRate('An RS256 token that repeats', starters, await repeatedToken(issuer), 1)(bench);
  const load = await newTokens(issuer, bench.warmUp + bench.rounds * bench.seconds);
  yield* await chartedRate('A new RS256 token in each request', starters, load, 0.7)(bench);
}

async function latency(bench) {
  const outcome = await inRounds(bench, beside(PEERS), http1(PAGE), async (_, proxy) => {
    const all = await latencies(bench, proxy, LATENCY_RATE, bench.seconds, PAGE);
    return { requests: all.length, p99: percentile(all, 0.99) };
  });
  return [latencyRow(`p99 latency at ${figure(LATENCY_RATE)} requests a second`, outcome, 'Traefik', 1)];
}

/** With the small request, in which a slower lookup would show most. */
async function* manyRoutes(bench) {
  const layouts = { 'across hosts': LAYOUTS.hosts, 'under one host': LAYOUTS.paths };
  for (const [where, layout] of Object.entries(layouts)) {
    const sized = (routes) => variant({ ...BARE, routes, layout });
    const starters = { '10,000 routes': sized(10_000), '10 routes': sized(10) };
    yield* await rate(`The small request, with routes ${where}`, starters, smallRequests, 0.95)(bench);
  }
}

/** Here the proxy has both cores, and so shares one with the load. */
async function twoThreads(bench) {
  const outcome = await inRounds(bench, { Headgate: variant({ threads: 2 }) }, http1(PAGE), async (_, proxy, load) => {
    const threads = threadsOf(proxy.pid);
    const used = () => threads.map((thread) => cpuSeconds(proxy.pid, thread));
    const before = used();
    const sample = await cost(bench, proxy, load);
    const [busiest, next] = used()
      .map((seconds, i) => seconds - before[i])
      .sort((a, b) => b - a);
    return { ...sample, share: next / (busiest + next) };
  });
  const judge = (samples) => {
    const shares = samples.Headgate.map(({ share }) => share);
    const result = `${withSpread(shares)} of the work on the less busy one`;
    return { result, ...againstTarget(median(shares), { atLeast: 0.3 }) };
  };
  return [rowOf('Two threads', outcome, judge)];
}

function againstBaseline(what, load, options = {}) {
  return async (bench) => {
    const [ours, theirs] = [variant(options), variant({ ...options, checkout: bench.baseline })];
    const starters = { Headgate: ours, baseline: theirs, 'its twin': ours, "the baseline's twin": theirs };
    return [baselineRow(what, await inRounds(bench, starters, load))];
  };
}

export const AGAINST_PEERS = {
  site: chartedRate(TITLES.site, beside(PEERS), http1(PAGE), 0.75),
  http2: chartedRate(TITLES.http2, beside(PEERS), http2(PAGE), 1),
  handshake,
  lua: chartedRate('A two-line Lua guard', beside(['nginx'], { guard: true }), guardedPages, 0.6),
  jwt,
  gzip: chartedRate('gzip of a 5 KB JSON reply', beside(['nginx'], { gzip: true }), compressedJson, 0.7),
  small: rate(TITLES.small, beside(['HAProxy'], BARE), smallRequests, 0.9),
  latency,
  grpc: rate('Unary gRPC in plain text', beside(['HAProxy', 'Traefik']), grpcCalls, 1, 'Traefik'),
  large: rate('1 MiB replies', beside(PEERS), http1(DOWNLOAD, 16), 1, 'Traefik'),
  // Headgate has no access log for TCP.
  tcp: rate(
    "TCP, carrying the site's requests in plain text",
    beside(['HAProxy', 'Traefik'], BARE),
    http1({ ...PAGE, listener: 'tcp' }),
    1,
    'Traefik',
  ),
};

export const AGAINST_ITSELF = {
  policy: rate(
    'A Gateway policy with a header, an allow list, a body limit and a rate limit',
    { policy: variant({ policy: true }), 'no policy': headgate },
    pagesUnderPolicy,
    0.9,
  ),
  ingress: rate(
    'An Ingress with defaults',
    { Ingress: variant({ ingress: true }), HTTPRoute: headgate },
    http1(PAGE),
    0.9,
  ),
  routes: manyRoutes,
  threads: twoThreads,
};

export const AGAINST_BASELINE = {
  site: againstBaseline(TITLES.site, http1(PAGE)),
  http2: againstBaseline(TITLES.http2, http2(PAGE)),
  small: againstBaseline(TITLES.small, smallRequests, BARE),
};
