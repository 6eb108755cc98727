import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CORES, runOn } from '../../processes.mjs';
import { CONCURRENCY } from '../site.mjs';

/** Sends nothing but Host to each of the proxy's targets in turn, in plain text, and gives the number of replies. */
export async function wrk({ tools, folder }, proxy, seconds) {
  const script = join(folder, 'requests.lua');
  const requests = proxy.targets.map(({ host, prefix }) => `"GET ${prefix}/ HTTP/1.1\\r\\nHost: ${host}\\r\\n\\r\\n"`);
  writeFileSync(
    script,
    `local all, i = {${requests.join(', ')}}, 0
    request = function() i = i % #all + 1; return all[i] end`,
  );
  const args = ['-t1', `-c${CONCURRENCY}`, `-d${Math.ceil(seconds)}s`, '--timeout=10s', '-s', script];
  const output = await runOn(CORES.load, tools.path('wrk'), [...args, `http://127.0.0.1:${proxy.ports.http}`]);
  const errors = /(Non-2xx|Socket errors).*/.exec(output);
  if (errors) throw new Error(`requests failed: ${errors[0]}`);
  return Number(/(\d+) requests in/.exec(output)[1]);
}
