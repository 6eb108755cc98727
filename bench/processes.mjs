// The programs under test: starting them on one core, and reading what they have used.
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { sum } from './statistics.mjs';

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
        const ended = child.exitCode !== null || child.signalCode !== null;
        if (ended || Date.now() > deadline) throw new Error(`${program} did not start:\n${errors}`);
      }
    },
    async stop() {
      process.off('exit', kill);
      kill();
      await exited;
    },
  };
}

/** Gives what the program prints. `onLine` sees each line as it is printed. */
export async function runOn(cores, program, args, onLine = undefined) {
  const running = promisify(execFile)('taskset', ['-c', cores, program, ...args]);
  if (onLine) createInterface({ input: running.child.stdout }).on('line', onLine);
  return (await running).stdout;
}

/** Keeps this process's main thread on `cores` during `work`. */
export async function pinned(cores, work) {
  const pin = (list) => execFileSync('taskset', ['-pc', list, String(process.pid)]);
  const before = /Cpus_allowed_list:\s+(\S+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1];
  pin(cores);
  try {
    return await work();
  } finally {
    pin(before);
  }
}

/** Empty if the process or thread has just ended. */
function readProc(path) {
  try {
    return readFileSync(`/proc/${path}`, 'utf8');
  } catch (error) {
    if (error.code === 'ENOENT' || error.code === 'ESRCH') return '';
    throw error;
  }
}

/** The fields that follow the program's name. */
function statOf(pid) {
  const stat = readProc(`${pid}/stat`);
  return stat.slice(stat.lastIndexOf(')') + 2).split(' ');
}

export const threadsOf = (pid) => readdirSync(`/proc/${pid}/task`);

/** A process and its descendants. */
export function familyOf(pid) {
  const pids = readdirSync('/proc').map(Number).filter(Boolean);
  const parents = new Map(pids.map((each) => [each, Number(statOf(each)[1])]));
  const family = [pid];
  for (const member of family) family.push(...pids.filter((each) => parents.get(each) === member));
  return family;
}

/** User and system time of a process, or with `thread`, of one of its threads. */
export function cpuSeconds(pid, thread) {
  if (thread) return Number(readProc(`${pid}/task/${thread}/schedstat`).split(' ')[0]) / 1e9;
  // The scheduler counts nanoseconds, but only for living threads. Clock ticks include ended threads and children.
  const ticks = sum(statOf(pid).slice(11, 15).map(Number));
  return Math.max(sum(threadsOf(pid).map((each) => cpuSeconds(pid, each))), ticks / TICKS_PER_SECOND);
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
