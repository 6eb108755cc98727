import { readOnce } from '../controller/sources/files/read-once.ts';
import type { NumberedChain } from '../inspect/check/chains.ts';
import type { CheckedObject } from '../inspect/check/check.ts';
import { type Finding, LEVELS } from '../inspect/check/finding.ts';
import { countIngresses, type IngressSummary, type Verdict } from '../inspect/check/ingresses.ts';
import { checkManifests } from '../inspect/load/check-files.ts';
import { counted, ruleTitle } from '../inspect/model/labels.ts';
import type { CheckOptions } from './check-options.ts';
import { formatAnnotation } from './github-annotations.ts';
import { ingressOptionsForFiles } from './ingress-options.ts';
import { EXIT_CANNOT_RUN } from './offline-options.ts';
import { describeObject, formatConditions, formatFinding, type Paint, painterFor, printable } from './report.ts';
import { formatChain, formatChainIds, formatFailing } from './rule-report.ts';

const VERDICTS: Readonly<Record<Verdict, [style: Parameters<Paint>[0], text: string]>> = {
  same: ['green', 'the same'],
  differs: ['bold', 'differs'],
  refused: ['red', 'refused'],
};

/** Returns the exit code. */
export async function check(paths: string[], options: CheckOptions): Promise<number> {
  const read = await readOnce(paths, process.stdin, options);
  const checked = await checkManifests(read, { ...options, ...ingressOptionsForFiles(options) });
  const { objects, chains, findings, ingresses: summary } = checked;
  const failed = findings.some(({ level }) => level === 'error');
  const paint = painterFor(process.stdout);
  const totals = [formatTotals(objects, findings, paint), ...(summary ? [formatCount(summary)] : [])];
  const formats: Record<CheckOptions['output'], () => string> = {
    text: () => asText(objects, chains, findings, totals, paint),
    github: () => [...findings.map(formatAnnotation), ...totals].join('\n'),
    json: () => {
      const listed = { objects: objects.map(asJson), ...(chains.length > 0 && { chains }), ingresses: summary };
      return JSON.stringify({ ok: !failed, findings, ...listed }, undefined, 2);
    },
  };
  process.stdout.write(`${formats[options.output]()}\n`);
  return read.problems.some(({ type }) => type === 'unreadable') ? EXIT_CANNOT_RUN : Number(failed);
}

function formatCount({ total, same, differ, refused, otherClass }: IngressSummary): string {
  const verdicts = `${same} the same, ${differ} ${differ === 1 ? 'differs' : 'differ'}, ${refused} refused`;
  return `${countIngresses(total)}: ${verdicts}${otherClass > 0 ? `; ${otherClass} more of another class or none` : ''}`;
}

function asJson({ manifest: { file, line }, status: { kind, namespace, name, owned }, rules }: CheckedObject) {
  const { shape: _shape, ...status } = owned;
  return { kind, namespace, name, file, line, status, rules };
}

function asText(
  objects: readonly CheckedObject[],
  chains: readonly NumberedChain[],
  findings: readonly Finding[],
  totals: readonly string[],
  paint: Paint,
): string {
  const listing = objects.flatMap(({ manifest, status, rules, verdict }) => {
    const heading = `${paint('bold', describeObject(status))}  ${paint('dim', `${printable(manifest.file)}:${manifest.line}`)}`;
    if (verdict) return `${heading}  ${paint(...VERDICTS[verdict])}`;
    return [
      heading,
      ...formatConditions(status, paint),
      ...rules.map((rule) => `  ${printable(ruleTitle(rule))}: ${formatFailing(rule, paint)}${formatChainIds(rule)}`),
    ];
  });
  const chainListing = chains.flatMap((chain) => [
    `${paint('bold', `Policy chain ${chain.id}`)}  ${paint('dim', `of ${counted(chain.rules, 'rule')}`)}`,
    ...formatChain(chain, paint).map((line) => `  ${line}`),
  ]);
  const blocks = [listing, chainListing, findings.map((finding) => formatFinding(finding, paint)), totals];
  return blocks.flatMap((lines) => (lines.length > 0 ? lines.join('\n') : [])).join('\n\n');
}

function formatTotals(objects: readonly CheckedObject[], findings: readonly Finding[], paint: Paint): string {
  const [errors = 0, ...lesser] = LEVELS.map((level) => findings.filter((it) => it.level === level).length);
  const result = errors > 0 ? paint('red', counted(errors, 'error')) : paint('green', 'no errors');
  const rest = ['warning', 'note'].flatMap((noun, i) => (lesser[i] ? counted(lesser[i], noun) : []));
  return `Checked ${counted(objects.length, 'object')}: ${[result, ...rest].join(', ')}.`;
}
