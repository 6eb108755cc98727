import { CORES, runOn } from '../../processes.mjs';
import { HOST, TLS } from '../site.mjs';

const COUNTING = 'Main benchmark duration is started';
const ALL_GOOD = /(\d+) succeeded, 0 failed, 0 errored, 0 timeout\s+status codes: \d+ 2xx, 0 3xx, 0 4xx, 0 5xx/;

/**
 * Repeats a request for `seconds`, and gives the number of replies. The first `leadInMs` are not counted, so that
 * opening the connections is not either, and `begin` is called after them. h2load sends header names in lower case.
 */
export async function h2load({ tools }, proxy, request, { seconds, args, leadInMs = 200, begin }) {
  const { listener, path, headers } = request;
  const secure = listener === 'https';
  const { host } = proxy.targets[0];
  const all = [
    ...[`--duration=${seconds * 1000}ms`, `--warm-up-time=${leadInMs}ms`, ...args],
    ...[`--tls13-ciphers=${TLS.cipher}`, `--groups=${TLS.group}`, `--connect-to=127.0.0.1:${proxy.ports[listener]}`],
    ...Object.entries({ ':authority': host, ...headers }).map((header) => `--header=${header.join(': ')}`),
    `${secure ? 'https' : 'http'}://${HOST}${path}`,
  ];
  const output = await runOn(CORES.load, tools.path('h2load'), all, (line) => line.startsWith(COUNTING) && begin?.());
  const agreed = [`Application protocol: ${args.includes('--h1') ? 'http/1.1' : 'h2'}`];
  if (secure) agreed.push(`TLS Protocol: ${TLS.version}`, `Cipher: ${TLS.cipher}`, `Server Temp Key: ${TLS.group}`);
  const missing = agreed.find((line) => !output.includes(line));
  if (missing) throw new Error(`h2load did not report "${missing}"`);
  const succeeded = ALL_GOOD.exec(output);
  if (!succeeded) throw new Error(`requests failed: ${/^requests: .*\n.*/m.exec(output) ?? output}`);
  return Number(succeeded[1]);
}
