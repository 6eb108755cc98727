// Findings as GitHub Actions' workflow commands, which become annotations on a pull request.
import { existsSync, realpathSync } from 'node:fs';
import { dirname, relative, sep } from 'node:path';
import { repositoryOf } from '../controller/sources/files/scan.ts';
import type { Finding } from '../inspect/check/finding.ts';
import { describeFinding, printable } from './report.ts';

const COMMANDS: Readonly<Record<Finding['level'], string>> = { error: 'error', warning: 'warning', note: 'notice' };

/**
 * One line. Print no other text from manifests beside it: the runner also obeys `##[command]` anywhere in a line that
 * is not itself a command. The message repeats the place, because the job's log shows only the message.
 */
export function formatAnnotation(finding: Finding): string {
  const file = finding.file === undefined ? undefined : pathInRepository(finding.file);
  const properties = Object.entries({ file, line: file && finding.line, title: finding.reason })
    .filter(([, value]) => value)
    .map(([name, value]) => `${name}=${printable(String(value)).replace(/[%:,]/g, encodeURIComponent)}`);
  return `::${COMMANDS[finding.level]} ${properties.join(',')}::${describeFinding(finding).replaceAll('%', '%25')}`;
}

/** GitHub places a path only if it starts at the repository's root. Standard input has none. */
function pathInRepository(file: string): string | undefined {
  if (!existsSync(file)) return undefined;
  const real = realpathSync(file);
  const root = repositoryOf(dirname(real)) ?? realpathSync(process.env.GITHUB_WORKSPACE || '.');
  const steps = relative(root, real).split(sep);
  return steps[0] === '..' ? undefined : steps.join('/');
}
