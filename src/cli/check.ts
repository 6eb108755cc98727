import type { ManifestProblem } from '../controller/sources/files/problem.ts';
import { type ReadOnceResult, readOnce } from '../controller/sources/files/read-once.ts';
import type { NumberedChain } from '../inspect/check/chains.ts';
import { byPlace, type CheckedObject, checkModel } from '../inspect/check/check.ts';
import { asFinding, type Finding, LEVELS } from '../inspect/check/finding.ts';
import {
  checkIngresses,
  countIngresses,
  type IngressSummary,
  isAboutIngress,
  type Verdict,
} from '../inspect/check/ingresses.ts';
import { compileManifests } from '../inspect/load/from-files.ts';
import { counted, ruleTitle } from '../inspect/model/labels.ts';
import type { Model } from '../inspect/model/model.ts';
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
  const read = await readOnce(paths, process.stdin);
  // Ingresses are compiled apart, so that nothing that is assumed for them can add or hide a finding on a route.
  const { model, manifests, problems, findings: assumed } = await compileManifests(read, options, true);
  const ingresses = await checkAnyIngresses(read, problems.filter(isAboutIngress), model, options);
  const { objects: others, chains, findings: compiled } = checkModel(model, manifests, ingresses?.model);
  const objects = [...others, ...(ingresses?.objects ?? [])].sort((a, b) => byPlace(a.manifest, b.manifest));
  const findings = [...problems.filter((it) => !isAboutIngress(it)).map(asFinding), ...assumed, ...compiled];
  if (objects.length === 0 && findings.length === 0 && !ingresses?.summary.total) {
    findings.push({
      level: 'note',
      reason: 'NothingToCheck',
      message: "the manifests hold no Gateway or route of Headgate's",
    });
  }
  if (options.strict) for (const finding of findings) finding.level = 'error';
  for (const finding of ingresses?.findings ?? []) findings.push({ ...finding, level: ingressLevel(finding, options) });
  findings.sort((a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level) || byPlace(a, b));

  const failed = findings.some(({ level }) => level === 'error');
  const summary = ingresses?.summary;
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
  return problems.some(({ type }) => type === 'unreadable') ? EXIT_CANNOT_RUN : Number(failed);
}

/** Nothing if the manifests have no Ingress, and no ConfigMap for them. */
async function checkAnyIngresses(
  read: ReadOnceResult,
  problems: ManifestProblem[],
  { store }: Model,
  options: CheckOptions,
) {
  const { ingress, ingressAssumed } = ingressOptionsForFiles(options);
  const hasConfig = !ingressAssumed && store.ConfigMap.peek(ingress?.configMap ?? '');
  if (!ingress || (store.Ingress.size + problems.length === 0 && !hasConfig)) return undefined;
  const compiled = await compileManifests(read, { ...options, ingress, ingressAssumed, assumeServices: true }, false);
  const checked = checkIngresses({ ...compiled, problems }, ingress);
  const assumed = compiled.ingress ? compiled.findings.filter(({ reason }) => reason === 'NotInManifests') : [];
  return { ...checked, model: compiled.model, findings: [...problems.map(asFinding), ...assumed, ...checked.findings] };
}

/** Whoever names no class has not asked about Ingresses, so they cannot fail the check. */
function ingressLevel({ level }: Finding, { ingressClass, strict }: CheckOptions): Finding['level'] {
  if (!ingressClass) return 'note';
  return strict && level === 'warning' ? 'error' : level;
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
