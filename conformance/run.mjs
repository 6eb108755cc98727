// `npm run conformance`: the official suite against a Helm install of this checkout.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Command, Option } from 'commander';
import { load } from 'js-yaml';
import { Cluster } from '../scripts/cluster/cluster.mjs';
import { echoImage } from '../scripts/cluster/fixture-images.mjs';
import { installChart, installCrds, logs } from '../scripts/cluster/install.mjs';
import { GRANTED_ADDRESS, REFUSED_ADDRESS } from '../scripts/cluster/load-balancer.mjs';
import { productImage } from '../scripts/cluster/product-image.mjs';
import { buildSuite, runSuite } from './suite.mjs';
import { isMeshTest, PROFILES, reportFaults, testFaults } from './verdict.mjs';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const OUTPUT = join(ROOT, '.headgate', 'conformance');
const HOME_PAGE = 'https://headgate.dev';
const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

/** The chart's values for each mode, and that mode's name in its report. */
const MODES = {
  shared: { reported: 'default', values: {} },
  dedicated: {
    reported: 'dedicated',
    values: {
      dedicatedProxies: { enabled: true },
      // The suite makes a dozen Gateways at a time, and they must all fit on one small node.
      gatewayDefaults: { proxy: { mode: 'Dedicated', replicas: 1, resources: { requests: { cpu: '10m' } } } },
    },
  },
};

const program = new Command('npm run conformance --')
  .argument('[tests...]', 'run only these tests, by name or regular expression, and write no report')
  .addOption(
    new Option('--mode <mode>', 'test one mode (default: both, or shared with --cluster)').choices(Object.keys(MODES)),
  )
  .option('--quick', 'give up sooner on a failing test')
  .option('--cluster <name>', 'use this cluster, starting it if need be, and leave it running with its backends')
  .option('--build-only', 'build the suite and its backend, and run nothing')
  .parse();
const options = program.opts();
const whole = program.args.length === 0;

console.log('Building the suite and its backend. The first time takes minutes.');
// The backend first: in CI, the cluster tests need it while the suite is still compiling.
const echo = await echoImage();
const binary = buildSuite();
if (!options.buildOnly) {
  await productImage();
  const only = options.mode ?? (options.cluster && 'shared');
  const faults = [];
  // One cluster at a time, to go easy on a small machine.
  for (const mode of only ? [only] : Object.keys(MODES)) faults.push(...(await testMode(mode)));
  for (const fault of faults) console.error(fault);
  process.exitCode = faults.length > 0 ? 1 : 0;
}

async function testMode(mode) {
  const cluster = options.cluster
    ? (Cluster.find(options.cluster) ?? (await Cluster.start(options.cluster)))
    : await Cluster.start(`conformance-${mode}-${process.pid}`, { owner: process.pid });
  const faults = await conform(cluster, mode).catch((error) => [error.message]);
  if (!options.cluster) await cluster.stop();
  return faults.map((fault) => `${mode}: ${fault}`);
}

async function conform(cluster, mode) {
  console.log(`Installing Headgate with ${mode} proxies.`);
  await Promise.all([cluster.load(echo), installCrds(cluster)]);
  await installChart(cluster, { values: MODES[mode].values });
  // The suite reads the features to test from this status, and does not wait for it.
  await cluster.kubectl('wait', 'gatewayclass/headgate', '--for=condition=Accepted', '--timeout=60s');
  const claimed = (await cluster.get('gatewayclass/headgate')).status.supportedFeatures.map(({ name }) => name);

  const output = join(OUTPUT, mode);
  rmSync(output, { recursive: true, force: true });
  mkdirSync(output, { recursive: true });
  const reportFile = join(output, 'report.yaml');
  const { code, tests, setup } = await runSuite(cluster, [binary, ...flags(mode, reportFile)], {
    logFile: join(output, 'suite.log'),
    onResult: (test) => printResult(mode, test),
  });
  writeFileSync(join(output, 'headgate.log'), await logs(cluster));

  const count = (outcome) => tests.filter((test) => test.outcome === outcome && !isMeshTest(test)).length;
  console.log(`\n${mode}: ${count('PASS')} passed, ${count('FAIL')} failed, ${count('SKIP')} skipped. Logs: ${output}`);
  const faults = testFaults(tests, mode);
  if (code !== 0 && count('FAIL') === 0) faults.push(`${setup.slice(-30).join('\n')}\nThe suite itself failed.`);
  if (!whole || !existsSync(reportFile)) return faults;

  const report = load(readFileSync(reportFile, 'utf8'));
  faults.push(...reportFaults(report, claimed, mode));
  if (faults.length === 0) {
    // The name that the Gateway API's repository asks of a submitted report.
    const name = `${report.gatewayAPIChannel}-v${version}-${report.mode}-report.yaml`;
    writeFileSync(join(ROOT, 'conformance', 'reports', name), readFileSync(reportFile));
    console.log(`Wrote conformance/reports/${name}`);
  }
  return faults;
}

function flags(mode, reportFile) {
  const settings = {
    'gateway-class': 'headgate',
    'conformance-profiles': PROFILES.join(','),
    'usable-address': GRANTED_ADDRESS,
    'unusable-address': REFUSED_ADDRESS,
    // They go with the cluster, and a cluster that stays can use them again.
    'cleanup-base-resources': false,
    'test.timeout': '15m',
    // Side by side, one test's ReferenceGrant allows the very reference that another expects to be refused.
    'disable-parallel-tests': true,
    // This is for a test's own subtests. The default is the number of CPUs, but they mostly wait.
    'test.parallel': 8,
    ...(options.quick && {
      'timeout-config-overrides': [
        'MaxTimeToConsistency',
        'DefaultTestTimeout',
        'GatewayMustHaveAddress',
        'GatewayMustHaveCondition',
        'GatewayStatusMustHaveListeners',
        'GatewayListenersMustHaveConditions',
        'HTTPRouteMustHaveCondition',
        'RouteMustHaveParents',
      ]
        .map((name) => `${name}:15`)
        .join(';'),
    }),
    ...(whole
      ? {
          'report-output': reportFile,
          mode: MODES[mode].reported,
          organization: 'headgate',
          project: 'headgate',
          version: `v${version}`,
          url: HOME_PAGE,
          contact: HOME_PAGE,
        }
      : { 'test.run': `TestConformance/^(${program.args.join('|')})$` }),
  };
  return Object.entries(settings).map(([name, value]) => `-${name}=${value}`);
}

function printResult(mode, test) {
  if (isMeshTest(test)) return;
  console.log(`${test.outcome} ${mode} ${test.name} ${test.time}`);
  if (test.outcome !== 'FAIL') return;
  // Subtests run side by side, so the lines that led to the first failure say more than the last ones.
  const firstFailure = test.output.findIndex((line) => line.startsWith('--- FAIL'));
  const end = firstFailure < 0 ? test.output.length : firstFailure + 1;
  for (const line of test.output.slice(0, end).slice(-12)) console.log(`    ${line.trim().slice(0, 400)}`);
}
