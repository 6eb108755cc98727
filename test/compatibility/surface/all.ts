import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { readText } from '../releases.ts';
import type { Surface } from '../surface.ts';
import { readCommands, readJsonOutput } from './commands.ts';
import { readRunning } from './running.ts';
import { readChartValues, readCrds } from './schemas.ts';

/** Each reader takes a built checkout, and returns surfaces by the name of their fixture file. */
export const READERS: Record<string, (checkout: string) => Promise<Record<string, Surface>>> = {
  'commands and flags': async (checkout) => ({ commands: await readCommands(checkout) }),
  'the JSON of check, explain and plugins': async (checkout) => ({ 'json-output': await readJsonOutput(checkout) }),
  'chart values': async (checkout) => ({ 'chart-values': readChartValues(checkout) }),
  'CRD fields': async (checkout) => ({ crds: readCrds(checkout) }),
  'the admin API, the access log, the Lua API and metrics': readRunning,
  "the package's exports": async (checkout) => ({ package: await readPackage(checkout) }),
};

async function readPackage(checkout: string): Promise<Surface> {
  const { name, bin, exports } = JSON.parse(readText(checkout, 'package.json'));
  const plugin = await import(pathToFileURL(join(checkout, exports['./plugin'].default)).href);
  return Object.fromEntries([
    ...Object.keys(bin).map((command) => [`bin ${command}`, {}]),
    ...Object.keys(exports).map((path) => [`import ${name}${path.slice(1)}`, {}]),
    ...Object.entries(plugin).map(([member, value]) => [`import ${name}/plugin ${member}`, { type: typeof value }]),
  ]);
}
