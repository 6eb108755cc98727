// The built product, on the Node version of its image.
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CORES, freePorts, start } from './processes.mjs';

export const ROOT = fileURLToPath(new URL('..', import.meta.url));

/** This process's environment with the image's variables, which choose the allocator. */
export function imageEnvironment(checkout = ROOT) {
  const lines = readFileSync(resolve(checkout, 'Dockerfile'), 'utf8').matchAll(/^ENV (\w+)=(.*)$/gm);
  return { ...process.env, ...Object.fromEntries(Array.from(lines, ([, name, value]) => [name, value])) };
}

/** Resolves once it is ready. `args` begin with the command. */
export async function startHeadgate(tools, args, { cores = CORES.proxy, checkout = ROOT, ...options } = {}) {
  const { metrics } = await freePorts('metrics');
  const flags = ['--bind', '127.0.0.1', '--metrics', `127.0.0.1:${metrics}`];
  const running = start(cores, tools.path('node'), [resolve(checkout, 'dist/cli.js'), ...args, ...flags], options);
  const ready = () =>
    fetch(`http://127.0.0.1:${metrics}/readyz`).then(
      ({ ok }) => ok,
      () => false,
    );
  await running.until(ready);
  const metricsUrl = `http://127.0.0.1:${metrics}/metrics`;
  async function droppedLines() {
    const text = await (await fetch(metricsUrl)).text();
    return Number(/^headgate_access_log_dropped_lines_total (\d+)/m.exec(text)[1]);
  }
  return { ...running, metricsUrl, droppedLines };
}
