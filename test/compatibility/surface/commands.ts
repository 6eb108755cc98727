// Commands, their flags, and the JSON that they print.
import { join } from 'node:path';
import { expect } from 'vitest';
import { tempFolder } from '../../support/serve.ts';
import { INPUTS, readText, runCommand } from '../releases.ts';
import { jsonShape, type Surface } from '../surface.ts';

export async function readCommands(checkout: string): Promise<Surface> {
  const help = async (...command: string[]) => (await runCommand(checkout, [...command, '--help'])).stdout;
  const overview = await help();
  const surface = flagsIn('headgate', overview);
  for (const entry of entriesOf(overview, 'Commands')) {
    const [name, ...usage] = entry.split(/ {2}/)[0].split(' ');
    if (name === 'help') continue;
    const operands = usage.filter((word) => word.startsWith('<')).map((word) => word.replace(/[\w-]+/, 'value'));
    Object.assign(surface, { [name]: { operands } }, flagsIn(name, await help(name)));
  }
  return { ...surface, ...(await readLimits(checkout)) };
}

/** The entries under one heading of a help text, each joined into a line. */
function entriesOf(help: string, heading: string): string[] {
  const [section] = help.split(`\n${heading}:\n`)[1].split('\n\n');
  return section.split(/\n(?= {2}\S)/).map((entry) => entry.trim().replace(/\n +/g, ' '));
}

function flagsIn(command: string, help: string): Surface {
  const flags = entriesOf(help, 'Options').map((entry) => {
    const [, short, long, value] = /^(?:(-\w), )?(--[\w-]+)( <)?/.exec(entry);
    const choices = /choices: ("[^"]*"(?:, "[^"]*")*)/.exec(entry)?.[1];
    const shown = /[( ]default: ([^,)]+)[^(]*\)$/.exec(entry)?.[1].replaceAll('"', '');
    const attributes = {
      short,
      takesValue: value !== undefined,
      enum: choices && JSON.parse(`[${choices}]`),
      // A default that is described in words may be reworded, so only a number in it counts.
      shownDefault: shown?.includes(' ') ? /\d+/.exec(shown)?.[0] : shown,
      env: /env: (\w+)/.exec(entry)?.[1],
    };
    return [`${command} ${long}`, attributes];
  });
  return Object.fromEntries(flags);
}

/** The build does not print these defaults. They come from docs/limits.md, which another test compares with the code. */
async function readLimits(checkout: string): Promise<Surface> {
  const rows = [...readText(checkout, 'docs/limits.md').matchAll(/\| `(\w+)` \| (\w+) \|/g)];
  const flags = rows.flatMap(([, name, value]) => ['--limit', `${name}=${value}`]);
  expect(await runCommand(checkout, ['serve', ...flags, '--help'])).toMatchObject({ exitCode: 0, stderr: '' });
  return Object.fromEntries(rows.map(([, name, value]) => [`--limit ${name}`, { default: value }]));
}

export async function readJsonOutput(checkout: string): Promise<Surface> {
  const surface = {};
  async function read(command: string, enumerated: string[], ...argumentLists: string[][]) {
    const runs = await Promise.all(argumentLists.map((args) => runCommand(checkout, [command, '-o', 'json', ...args])));
    const documents = runs.map(({ stdout }) => JSON.parse(stdout));
    surface[command] = { exitCodes: runs.map(({ exitCode }) => exitCode) };
    Object.assign(surface, jsonShape(command, documents, enumerated));
  }

  const manifests = join(INPUTS, 'manifests.yaml');
  await read('check', ['ok', 'level', 'reason', 'kind', 'type', 'status', 'answer', 'field'], [manifests]);
  const urls = ['http://shop.test/cart?a=1', 'http://shop.test/other'];
  await read('explain', ['reason', 'kind', 'protocol', 'answer'], ...urls.map((url) => [url, '-f', manifests]));
  const plugins = tempFolder({
    'broken/1.0.0/package.json': JSON.stringify({ name: 'broken', version: '1.0.0', type: 'module' }),
    'broken/1.0.0/index.js': 'throw new Error("broken");',
    'unreadable/1.0.0/package.json': '{',
  });
  await read('plugins', ['name', 'points[]'], ['--plugins', plugins.path]);
  return surface;
}
