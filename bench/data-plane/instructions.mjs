// Instruction counts from `perf stat`. A busy host hardly changes them, but few virtual machines have the counter.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';

const STAT = ['stat', '--field-separator=,', '--event=instructions'];

/** Nothing for "<not supported>" and "<not counted>". A machine with two kinds of core has a line for each. */
function parseCount(report) {
  const counts = Array.from(report.matchAll(/^(\d+),/gm), ([, count]) => Number(count));
  return counts.length > 0 ? counts.reduce((a, b) => a + b) : undefined;
}

export function canCountInstructions() {
  return parseCount(spawnSync('perf', [...STAT, 'true'], { encoding: 'utf8' }).stderr ?? '') !== undefined;
}

/** Attaches to the processes beforehand, since that takes a while, and counts from `begin` to `end`. */
export async function instructionCounter(pids) {
  const args = [...STAT, `--pid=${pids.join(',')}`, '--delay=-1', '--control=fd:3,4'];
  const perf = spawn('perf', args, { stdio: ['ignore', 'ignore', 'pipe', 'pipe', 'pipe'] });
  const [, , errors, commands, acknowledgements] = perf.stdio;
  const report = text(errors);
  // If perf has ended, its report has no count.
  for (const pipe of [commands, acknowledgements]) pipe.on('error', () => {});
  commands.write('disable\n');
  await Promise.race([once(acknowledgements, 'data'), report]);
  return {
    begin: () => commands.write('enable\n'),
    async end() {
      perf.kill('SIGINT');
      return parseCount(await report);
    },
  };
}
