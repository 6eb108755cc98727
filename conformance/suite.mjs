// Builds and runs the Go test binary, and sorts what it prints by test.
import { once } from 'node:events';
import { createWriteStream, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { digest } from '../scripts/cluster/image-cache.mjs';
import { CACHE, go } from '../scripts/tools.mjs';

const MODULE = fileURLToPath(new URL('.', import.meta.url));
/** With -test.v=test2json, Go marks its own lines with this byte, and reports each test as soon as it ends. */
const MARK = '\x16';

/** Builds outside the cluster, which reaches no module proxy. Returns the binary's path. */
export function buildSuite() {
  const sources = ['go.mod', 'go.sum', 'conformance_test.go'].map((name) => readFileSync(join(MODULE, name)));
  const binary = join(CACHE, `conformance-${digest(...sources).slice(0, 8)}`);
  if (!existsSync(binary)) go(['test', '-c', '-o', binary, '.'], { cwd: MODULE });
  return binary;
}

/** Returns the exit code, each test's `{ name, outcome, output }`, and the output that belongs to no test. */
export async function runSuite(cluster, command, { logFile, onResult }) {
  const child = cluster.spawn([...command, '-test.v=test2json'], { stdio: ['ignore', 'pipe', 'inherit'] });
  const closed = once(child, 'close');
  child.stdout.pipe(createWriteStream(logFile));

  const setup = { output: [] };
  const tests = new Map();
  let current = setup;
  for await (const line of createInterface({ input: child.stdout })) {
    if (!line.startsWith(MARK)) {
      current.output.push(line);
      continue;
    }
    const [, verb, name, subtest, time] = /(\w+):? +TestConformance\/([^/\s]+)(\S*) ?(.*)/.exec(line) ?? [];
    if (name && !tests.has(name)) tests.set(name, { name, outcome: 'unfinished', output: [] });
    current = tests.get(name) ?? setup;
    if (!['PASS', 'FAIL', 'SKIP'].includes(verb)) continue;
    if (subtest) current.output.push(line.slice(MARK.length));
    else onResult(Object.assign(current, { outcome: verb, time }));
  }
  const [code] = await closed;
  return { code, tests: [...tests.values()], setup: setup.output };
}
