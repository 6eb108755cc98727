// Reads a thread's CPU time from Linux's /proc. Node 20 has no API for it, and no version has one for another thread.
import { readFileSync, readlinkSync } from 'node:fs';

/** USER_HZ is 100 on every architecture that Node runs on. */
const TICK_MS = 10;
/** Where utime and stime are among the fields that follow the command's name (proc(5)). */
const USER_FIELD = 11;
const SYSTEM_FIELD = 12;

/** The kernel's id of the calling thread, or zero where /proc is unavailable. */
export function ownThreadId(): number {
  try {
    return Number(readlinkSync('/proc/thread-self').split('/').at(-1));
  } catch {
    return 0;
  }
}

/**
 * In milliseconds. For thread id zero it is the whole process's time, which is never less than the thread's. It is
 * `undefined` if the process is out of file descriptors, or the thread has ended.
 */
export function cpuTimeOf(threadId: number): number | undefined {
  if (threadId === 0) {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1000;
  }
  try {
    const stat = readFileSync(`/proc/self/task/${threadId}/stat`, 'latin1');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    return (Number(fields[USER_FIELD]) + Number(fields[SYSTEM_FIELD])) * TICK_MS;
  } catch {
    return undefined;
  }
}
