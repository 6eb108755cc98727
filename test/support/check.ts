// Runs `check` in process, on files in a temporary folder.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { ingressOptionsForFiles } from '../../src/cli/ingress-options.ts';
import { CONTROLLER_NAME } from '../../src/controller/resources/names.ts';
import { readOnce } from '../../src/controller/sources/files/read-once.ts';
import { checkManifests } from '../../src/inspect/load/check-files.ts';
import { tempFolder } from './serve.ts';

const BUILT = new URL('../../dist/', import.meta.url);

/** A file is a text or a list of objects. `found` has each finding as `level reason object: message`. */
export async function checkFiles(files: Record<string, string | object[]>, { paths = ['.'], ...flags } = {}) {
  const text = (content) => (typeof content === 'string' ? content : JSON.stringify(content.flat(), undefined, 1));
  const { path } = tempFolder(Object.fromEntries(Object.entries(files).map(([name, it]) => [name, text(it)])));
  const options = { controllerName: CONTROLLER_NAME, built: BUILT, ...flags, ...ingressOptionsForFiles(flags) };
  const inputs = paths.map((it) => join(path, it));
  const report = await checkManifests(await readOnce(inputs, Readable.from([]), options), options);
  const found = report.findings.map((it) =>
    `${it.level} ${it.reason} ${it.object ?? '-'}: ${it.message}`.replaceAll(`${path}/`, ''),
  );
  const failing = report.objects.flatMap(({ rules }) => rules).filter((rule) => rule.failing > 0);
  return { ...report, found, errors: found.filter((it) => it.startsWith('error')), failing };
}

/** The files of a folder of test/inspect/check/repositories. Each edit is `[file, text, replacement]`. */
export function repository(name: string, ...edits: [string, string, string][]): Record<string, string> {
  const root = join(import.meta.dirname, '../inspect/check/repositories', name);
  const paths = readdirSync(root, { recursive: true }).filter((file) => file.endsWith('.yaml'));
  const files = Object.fromEntries(paths.map((file) => [file, readFileSync(join(root, file), 'utf8')]));
  for (const [file, text, replacement] of edits) {
    if (!files[file].includes(text)) throw new Error(`${file} has no ${text}`);
    files[file] = files[file].replace(text, () => replacement);
  }
  return files;
}
