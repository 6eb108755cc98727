import { type ConvertOptions, convertIngresses } from '../inspect/convert/convert.ts';
import { compileFiles } from '../inspect/load/from-files.ts';
import { type IngressFlags, ingressOptionsForFiles } from './ingress-options.ts';
import { EXIT_CANNOT_RUN } from './offline-options.ts';
import { formatError, painterFor, printable } from './report.ts';

/** Returns the exit code. */
export async function convert(paths: string[], flags: ConvertOptions & IngressFlags): Promise<number> {
  const options = { ...flags, ...ingressOptionsForFiles(flags), assumeServices: true, rendered: true };
  const files = await compileFiles(paths, options, false);
  const paint = painterFor(process.stderr);
  // An object that could not be read may guard any host.
  for (const problem of files.problems) process.stderr.write(`${formatError(problem, paint)}\n`);
  if (files.problems.length > 0) return EXIT_CANNOT_RUN;

  const { yaml, unconverted } = await convertIngresses(files, options);
  process.stdout.write(yaml);
  for (const line of unconverted) process.stderr.write(`${paint('red', 'not converted:')} ${printable(line)}\n`);
  return Number(unconverted.length > 0);
}
