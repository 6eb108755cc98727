// Whether each Ingress will behave as it does under ingress-nginx.
import { classOf, DIFFERS, type IngressOptions, isServed } from '../../controller/resources/ingress.ts';
import { objectKey } from '../../controller/resources/object.ts';
import { describeEffect, type Problem } from '../../controller/resources/problem.ts';
import { withoutDegraded } from '../../controller/resources/status.ts';
import { nearest } from '../../controller/schemas/spelling.ts';
import type { ManifestSet } from '../../controller/sources/files/manifest-set.ts';
import type { ManifestProblem } from '../../controller/sources/files/problem.ts';
import { counted } from '../model/labels.ts';
import type { Model } from '../model/model.ts';
import { problemsOf } from '../model/problems.ts';
import { viewRules } from '../model/rule-view.ts';
import { byPlace, type CheckedObject } from './check.ts';
import { type Finding, placeOf } from './finding.ts';
import { sharedDifferences } from './ingress-differences.ts';

export type Verdict = 'same' | 'differs' | 'refused';

export interface IngressVerdict extends Pick<Finding, 'file' | 'line' | 'object'> {
  verdict: Verdict;
}

export interface IngressSummary {
  /** Of the served classes, and those that are malformed. */
  total: number;
  same: number;
  differ: number;
  refused: number;
  /** Of other classes, or of none. They are not in `total`. */
  otherClass: number;
  verdicts: IngressVerdict[];
}

export interface CheckedIngresses {
  objects: CheckedObject[];
  findings: Finding[];
  summary: IngressSummary;
}

interface Input {
  model: Model;
  manifests: ManifestSet;
  /** Those that `isAboutIngress`. */
  problems: readonly ManifestProblem[];
}

const LEVELS: Readonly<Record<Verdict, Finding['level']>> = { same: 'note', differs: 'warning', refused: 'error' };
const PREFIXES: Readonly<Record<Verdict, string>> = { same: '', differs: 'differs: ', refused: 'refused: ' };

/** Also a document whose kind is a misspelled `Ingress`. */
export function isAboutIngress({ object = '' }: Pick<ManifestProblem, 'object'>): boolean {
  return nearest(object.split(' ', 1)[0] ?? '', ['Ingress']) !== undefined;
}

/** It includes the ConfigMap that holds the settings for all of them. */
export function checkIngresses({ model, manifests, problems }: Input, options: IngressOptions): CheckedIngresses {
  const differences = sharedDifferences(model);
  const objects: CheckedObject[] = [];
  const findings: Finding[] = [];
  const verdicts = malformed(problems, manifests);
  for (const [key, desired] of model.statuses.entries()) {
    const status = withoutDegraded(desired);
    const manifest = status.owned.shape === 'ingress' ? manifests.find(status.kind, objectKey(status)) : undefined;
    if (!manifest) continue;
    const judged: [Problem, Verdict][] = [
      ...problemsOf(status).map((it): [Problem, Verdict] => [it, verdictOf(it.condition.type, it.reason)]),
      ...(differences.get(key) ?? []).map((it): [Problem, Verdict] => [it, 'differs']),
    ];
    for (const [problem, verdict] of judged) {
      const message = PREFIXES[verdict] + describeEffect(problem);
      findings.push({
        level: LEVELS[verdict],
        reason: problem.reason,
        ...placeOf(manifest, problem.field ?? []),
        message,
      });
    }
    const route = model.table.routes.peek(key);
    const worst = (['refused', 'differs'] as const).find((it) => judged.some(([, verdict]) => verdict === it));
    const verdict = status.kind === 'Ingress' ? (worst ?? 'same') : undefined;
    objects.push({ manifest, status, rules: route ? viewRules(model, route) : [], verdict });
    if (verdict)
      verdicts.push({ object: `Ingress ${manifest.key}`, file: manifest.file, line: manifest.line, verdict });
  }

  const others = [...model.store.Ingress.entries()].flatMap(([, it]) => (isServed(it, options) ? [] : [classOf(it)]));
  const count = (verdict: Verdict): number => verdicts.filter((it) => it.verdict === verdict).length;
  return {
    objects,
    findings: [...findings, ...otherClassFindings(others)],
    summary: {
      total: verdicts.length,
      same: count('same'),
      differ: count('differs'),
      refused: count('refused'),
      otherClass: others.length,
      verdicts: verdicts.sort(byPlace),
    },
  };
}

export function countIngresses(count: number): string {
  return counted(count, 'Ingress', 'Ingresses');
}

/** A missing Service, Secret or ConfigMap has the same effect under ingress-nginx. */
function verdictOf(conditionType: string, reason: string): Verdict {
  if (conditionType === 'Accepted') return 'refused';
  return reason === DIFFERS ? 'differs' : 'same';
}

/** One that also has a valid definition is judged by that. */
function malformed(problems: readonly ManifestProblem[], manifests: ManifestSet): IngressVerdict[] {
  const found = new Map<string, IngressVerdict>();
  for (const { type, object = '', file, line } of problems) {
    const id = `${file} ${object}`;
    if (type !== 'invalid' || found.has(id) || manifests.find('Ingress', object.slice('Ingress '.length))) continue;
    found.set(id, { object, file, line, verdict: 'refused' });
  }
  return [...found.values()];
}

function otherClassFindings(classes: readonly (string | undefined)[]): Finding[] {
  const counts = new Map<string | undefined, number>();
  for (const name of classes.toSorted()) counts.set(name, (counts.get(name) ?? 0) + 1);
  return [...counts].map(([name, count]) => {
    const [which, flag] =
      name === undefined ? ['no class', '--ingress-without-class'] : [`class ${name}`, `--ingress-class ${name}`];
    const [is, them] = count === 1 ? ['is', 'it'] : ['are', 'them'];
    const message = `${countIngresses(count)} of ${which} ${is} not checked; if Headgate is to serve ${them}, pass ${flag}`;
    return { level: 'note', reason: 'OtherIngressClass', message };
  });
}
