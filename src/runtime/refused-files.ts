import type { RefusedFile } from '../admin/page/data.ts';
import type { FileSource } from '../controller/sources/files/file-source.ts';
import { formatProblem, type ManifestProblem } from '../controller/sources/files/problem.ts';

const MAX_PROBLEMS_PER_FILE = 3;

/** What the page shows of the files that have problems. */
export function refusedFiles(source: FileSource): RefusedFile[] {
  const byFile = new Map<string, ManifestProblem[]>();
  for (const problem of source.problems) {
    const problems = byFile.get(problem.file) ?? [];
    byFile.set(problem.file, problems);
    problems.push(problem);
  }
  return [...byFile].map(([file, all]) => {
    const problems = all.slice(0, MAX_PROBLEMS_PER_FILE).map(formatProblem);
    if (all.length > problems.length) problems.push(`and ${all.length - problems.length} more`);
    if (all.every(({ type }) => type === 'duplicate')) return { file, problems };
    const served =
      source.manifests.inFile(file).length > 0 ? 'Its last good content keeps serving' : 'Nothing in it is served';
    return { file, problems, consequence: `${served} until it is fixed.` };
  });
}
