// Measures the built product beside its peers, and prints tables of medians and ratios. See docs/performance.md.
//
//   npm run bench -- [--rounds N] [--seconds N] [--routes N] [--gateways N] [--baseline CHECKOUT]
//                    [--chart FILE] [--tables FILE] [SCENARIO...]
//
// --chart and --tables write what the docs show: an SVG, and the tables without their targets.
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
import { canCountInstructions } from './data-plane/instructions.mjs';
import { AGAINST_BASELINE, AGAINST_ITSELF, AGAINST_PEERS } from './data-plane/scenarios.mjs';
import { HOST } from './data-plane/site.mjs';
import { DEDICATED } from './dedicated/scenarios.mjs';
import { dedicatedSite } from './dedicated/site.mjs';
import { failedRow, TABLES } from './rows.mjs';

const SHORT_ROUNDS = { rounds: 9, seconds: 1 };
const LONG_ROUNDS = { rounds: 7, seconds: 2 };

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string' },
    seconds: { type: 'string' },
    routes: { type: 'string', default: '5000' },
    gateways: { type: 'string', default: '200' },
    baseline: { type: 'string' },
    chart: { type: 'string' },
    tables: { type: 'string' },
  },
});
const GROUPS = values.baseline
  ? [{ title: 'Against the baseline', scenarios: AGAINST_BASELINE, ...SHORT_ROUNDS }]
  : [
      { title: 'Against other proxies', scenarios: AGAINST_PEERS, ...SHORT_ROUNDS },
      {
        title: 'Against Headgate itself',
        scenarios: { ...AGAINST_ITSELF, 'dedicated-site': dedicatedSite },
        ...SHORT_ROUNDS,
      },
      { title: 'Changes', scenarios: CONTROL_PLANE, ...LONG_ROUNDS },
      { title: 'Dedicated proxies', scenarios: DEDICATED, ...LONG_ROUNDS },
    ];
const names = GROUPS.flatMap(({ scenarios }) => Object.keys(scenarios));
const chosen = positionals.length > 0 ? positionals : names;
const unknown = chosen.find((name) => !names.includes(name));
if (unknown) throw new Error(`There is no scenario "${unknown}". They are: ${names.join(', ')}.`);
if (cpus().length < 2) throw new Error('The benchmark needs two cores: one for the proxy and one for its load.');

function wholeNumber(flag) {
  if (values[flag] === undefined) return undefined;
  if (!/^[1-9]\d*$/.test(values[flag])) throw new Error(`--${flag} must be a whole number above 0.`);
  return Number(values[flag]);
}
const [rounds, seconds, routes, gateways] = ['rounds', 'seconds', 'routes', 'gateways'].map(wholeNumber);

const folder = mkdtempSync(join(tmpdir(), 'headgate-bench-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const tools = installTools('bench', 'node24', 'jemalloc', ...(chosen.includes('lua') ? ['nginx'] : []));
const backend = await startBackend({ tools, folder });
const keyPair = await selfSigned([HOST]);
const keyFiles = { cert: join(folder, 'tls.crt'), key: join(folder, 'tls.key') };
for (const [part, file] of Object.entries(keyFiles)) writeFileSync(file, keyPair[part]);
const common = {
  tools,
  folder,
  upstream: backend.ports,
  keyPair,
  keyFiles,
  warmUp: 3,
  countsInstructions: canCountInstructions(),
  // Only the scenarios of dedicated proxies and Ingresses have these sizes.
  routes,
  gateways,
  baseline: values.baseline,
};

/** A scenario that throws costs only its own rows. */
async function* rowsOf(name, scenario, bench) {
  try {
    yield* await scenario(bench);
  } catch (error) {
    console.error(error);
    yield failedRow(name, error.message);
  }
}

const rows = [];
const tables = [];
function report(printed, written = printed) {
  console.log(printed);
  tables.push(written);
}

const node = execFileSync(tools.path('node'), ['--version'], { encoding: 'utf8' }).trim();
const counter = common.countsInstructions ? '' : ', no instruction counter';
report(`${cpus().length} cores of ${cpus()[0].model}, Node ${node}${counter}`);
report('A ratio is the median of the rounds, with the lowest and the highest in brackets.');
for (const { title, scenarios, ...usual } of GROUPS) {
  const own = chosen.filter((name) => Object.hasOwn(scenarios, name));
  if (own.length === 0) continue;
  const bench = { ...common, rounds: rounds ?? usual.rounds, seconds: seconds ?? usual.seconds };
  report(`\n${title}, in ${bench.rounds} rounds of ${bench.seconds} s\n`);
  report(TABLES.withTargets.head, TABLES.results.head);
  for (const name of own) {
    for await (const row of rowsOf(name, scenarios[name], bench)) {
      rows.push(row);
      report(TABLES.withTargets.line(row), TABLES.results.line(row));
    }
  }
}
if (values.chart) writeFileSync(values.chart, chart(rows));
if (values.tables) writeFileSync(values.tables, `${tables.join('\n')}\n`);
await backend.stop();
// A scenario that failed may have left a program or a connection open.
process.exit(rows.some(({ failed }) => failed) ? 1 : 0);
