// `check --against`: what a change would do to traffic.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { Admission } from '../controller/sources/files/admission.ts';
import { type ReadOnceResult, readOnce } from '../controller/sources/files/read-once.ts';
import { asFinding, type Finding, LEVELS } from '../inspect/check/finding.ts';
import type { Change } from '../inspect/compare/changes/change.ts';
import { compare } from '../inspect/compare/compare.ts';
import { sidesOfCluster } from '../inspect/compare/sides/from-cluster.ts';
import { sidesOfFiles } from '../inspect/compare/sides/from-files.ts';
import type { Sides } from '../inspect/compare/sides/sides.ts';
import { readCluster } from '../inspect/load/from-cluster.ts';
import { changesAsFindings, formatChanges, formatTotals } from './change-report.ts';
import type { CheckOptions } from './check-options.ts';
import { formatAnnotation } from './github-annotations.ts';
import { ingressOptions, ingressOptionsForFiles } from './ingress-options.ts';
import { EXIT_CANNOT_RUN } from './offline-options.ts';
import { formatFinding, painterFor } from './report.ts';

const CLUSTER = /^cluster:?$/;

/** Returns the exit code. */
export async function checkAgainst(paths: string[], bases: string[], options: CheckOptions): Promise<number> {
  const load = isCluster(paths, bases, options) ? againstCluster(paths, options) : againstFiles(paths, bases, options);
  const sides = await load;
  if (Array.isArray(sides)) {
    print([], sides, options);
    return EXIT_CANNOT_RUN;
  }
  const findings = sides.findings.toSorted((a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level));
  return Number(print(compare(sides), findings, options));
}

function isCluster(paths: readonly string[], bases: readonly string[], { kubeconfig, context }: CheckOptions): boolean {
  if (bases.includes('cluster') && existsSync('cluster')) {
    throw new Error('--against cluster is ambiguous here; write ./cluster for the path, or cluster: for the cluster');
  }
  if (paths.includes('-') && bases.includes('-')) throw new Error('only one side can be read from standard input');
  const named = bases.some((base) => CLUSTER.test(base));
  if (named && bases.length > 1) throw new Error('--against takes either the cluster or paths, and not both');
  if (!named && (kubeconfig ?? context)) throw new Error('--kubeconfig and --context need --against cluster');
  return named;
}

/** Gives findings instead if some input is unreadable, since all that it holds would seem to be added or removed. */
async function againstFiles(paths: string[], bases: string[], options: CheckOptions): Promise<Sides | Finding[]> {
  const reading = { ...options, admission: new Admission(options) };
  const base = await readOnce(bases, process.stdin, reading);
  const read = await readOnce(paths, process.stdin, reading);
  // A repository's first manifests have nothing to be compared with.
  const isFirst = bases.every(isEmptyFolder);
  if (isFirst) base.problems = [];
  const problems = unreadable(base, read);
  if (problems) return problems;
  const sides = await sidesOfFiles(base, read, { ...options, ...ingressOptionsForFiles(options) });
  if (isFirst) sides.findings.push({ level: 'note', reason: 'EmptyBase', message: 'the base is empty, so all is new' });
  return sides;
}

function isEmptyFolder(path: string): boolean {
  const isFolder = statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;
  return isFolder && readdirSync(path).every((name) => name.startsWith('.'));
}

function againstCluster(paths: string[], options: CheckOptions): Promise<Sides | Finding[]> {
  return readCluster({ ...options, ingress: ingressOptions(options), scope: 'widest' }, async (cluster) => {
    const read = await readOnce(paths, process.stdin, { ...options, namespace: cluster.namespace });
    return unreadable(read) ?? sidesOfCluster(cluster, read);
  });
}

function unreadable(...inputs: ReadOnceResult[]): Finding[] | undefined {
  const problems = inputs.flatMap(({ problems }) => problems.filter(({ type }) => type === 'unreadable'));
  return problems.length > 0 ? problems.map(asFinding) : undefined;
}

/** Returns whether there is an error. */
function print(changes: readonly Change[], findings: readonly Finding[], { output, strict }: CheckOptions): boolean {
  const levels = [...changes, ...findings].map(({ level }) => level);
  const failed = strict ? levels.length > 0 : levels.includes('error');
  const paint = painterFor(process.stdout);
  const totals = changes.length > 0 ? [formatTotals(changes, paint)] : [];
  const formats: Record<CheckOptions['output'], () => string> = {
    text: () => {
      const listed = findings.map((finding) => formatFinding(finding, paint)).join('\n');
      return [...formatChanges(changes, paint), listed, ...totals].filter(Boolean).join('\n\n');
    },
    github: () => [...[...changesAsFindings(changes), ...findings].map(formatAnnotation), ...totals].join('\n'),
    json: () => JSON.stringify({ ok: !failed, changes, findings }, undefined, 2),
  };
  const text = formats[output]();
  if (text) process.stdout.write(`${text}\n`);
  return failed;
}
