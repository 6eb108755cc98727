// Measures the built product beside its peers, and prints a table of medians and ratios. See docs/performance.md.
//
//   npm run bench -- [--rounds N] [--seconds N] [--routes N] [--gateways N] [--chart FILE] [--baseline CHECKOUT] [SCENARIO...]
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { selfSigned } from '../scripts/demo/certificate.mjs';
import { installTools } from '../scripts/tools.mjs';
import { chart } from './chart.mjs';
import { CONTROL_PLANE } from './control-plane/scenarios.mjs';
import { startBackend } from './data-plane/backend.mjs';
import { TLS_NAME } from './data-plane/loads.mjs';
import { againstBaseline, DATA_PLANE } from './data-plane/scenarios.mjs';
import { DEDICATED } from './dedicated/scenarios.mjs';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string', default: '7' },
    seconds: { type: 'string', default: '2' },
    routes: { type: 'string', default: '5000' },
    gateways: { type: 'string', default: '200' },
    chart: { type: 'string' },
    baseline: { type: 'string' },
  },
});
const SCENARIOS = values.baseline ? { baseline: againstBaseline } : { ...DATA_PLANE, ...CONTROL_PLANE, ...DEDICATED };
const chosen = positionals.length > 0 ? positionals : Object.keys(SCENARIOS);
const unknown = chosen.find((name) => !Object.hasOwn(SCENARIOS, name));
if (unknown) throw new Error(`There is no scenario "${unknown}". They are: ${Object.keys(SCENARIOS).join(', ')}.`);
if (cpus().length < 2) throw new Error('The benchmark needs two cores: one for the proxy and one for its load.');

const folder = mkdtempSync(join(tmpdir(), 'headgate-bench-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const tools = installTools('bench', 'node24');
const backend = await startBackend({ tools, folder });
const bench = {
  tools,
  folder,
  upstream: backend.ports,
  keyPair: await selfSigned([TLS_NAME]),
  rounds: Number(values.rounds),
  seconds: Number(values.seconds),
  warmUp: 2,
  // Only the scenarios of dedicated proxies and Ingresses have these sizes.
  routes: Number(values.routes),
  gateways: Number(values.gateways),
  baseline: values.baseline,
};

const node = execFileSync(tools.path('node'), ['--version'], { encoding: 'utf8' }).trim();
console.log(`${cpus().length} cores of ${cpus()[0].model}, Node ${node}, medians of ${bench.rounds} rounds\n`);
console.log('| What | Measured | Result | Target | Met |\n|---|---|---|---|---|');
const rows = [];
for (const name of chosen) {
  for await (const row of await SCENARIOS[name](bench)) {
    const { what, measured, result, target, met } = row;
    rows.push(row);
    console.log(`| ${[what, measured, result, target, met ? 'yes' : '**no**'].join(' | ')} |`);
  }
}
if (values.chart) writeFileSync(values.chart, chart(rows));
await backend.stop();
