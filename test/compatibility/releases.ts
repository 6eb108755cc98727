// Where the recorded releases are, and how to run a build.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startProcess } from '../support/serve.ts';

/** This checkout. Readers take a checkout's path, so that they can also record another one. */
export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const INPUTS = join(ROOT, 'test/compatibility/inputs');
export const RELEASES = join(ROOT, 'test/compatibility/releases');

export function recordedVersions(): string[] {
  return readdirSync(RELEASES);
}

export function readText(...path: string[]): string {
  return readFileSync(join(...path), 'utf8');
}

export function commandOf(checkout: string): string[] {
  return [process.execPath, join(checkout, 'dist/cli.js')];
}

export async function runCommand(checkout: string, args: string[]) {
  const [program, cli] = commandOf(checkout);
  const { exited, printed } = startProcess(program, [cli, ...args]);
  return { exitCode: await exited, ...printed };
}
