// The programs under test: starting them on one core, and reading what they have used.
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

export { freePorts } from '../scripts/ports.mjs';

const TICKS_PER_SECOND = Number(execFileSync('getconf', ['CLK_TCK'], { encoding: 'utf8' }));
const START_TIMEOUT = 180_000;

/** The proxy has one core to itself. Clients and backends share another. */
export const CORES = { proxy: '1', load: '0', both: '0,1' };

export function start(cores, program, args, options = {}) {
  const child = spawn('taskset', ['-c', cores, program, ...args], { stdio: ['ignore', 'ignore', 'pipe'], ...options });
  let errors = '';
  child.stderr.setEncoding('utf8').on('data', (text) => {
    errors = (errors + text).slice(-4000);
  });
  const exited = once(child, 'exit');
  const kill = () => child.kill('SIGKILL');
  process.once('exit', kill);
  return {
    pid: child.pid,
    /** Waits until `test` holds, and fails if the program ends first. */
    async until(test, interval = 20) {
      for (const deadline = Date.now() + START_TIMEOUT; !(await test()); await sleep(interval)) {
        if (child.exitCode !== null || Date.now() > deadline) throw new Error(`${program} did not start:\n${errors}`);
      }
    },
    async stop() {
      process.off('exit', kill);
      kill();
      await exited;
    },
  };
}

export async function runOn(cores, program, args) {
  const { stdout } = await promisify(execFile)('taskset', ['-c', cores, program, ...args]);
  return stdout;
}

/** User and system time of a process, or with `thread`, of one of its threads. */
export function cpuSeconds(pid, thread) {
  const stat = readFileSync(thread ? `/proc/${pid}/task/${thread}/stat` : `/proc/${pid}/stat`, 'utf8');
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
}

export function residentMiB(pid) {
  return Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;
}

export async function accepts(port) {
  const socket = connect(port, '127.0.0.1');
  const open = await once(socket, 'connect').then(
    () => true,
    () => false,
  );
  socket.destroy();
  return open;
}
