// Whether each Ingress will behave as it does under ingress-nginx.
import {
  CLASS_ANNOTATION,
  classOf,
  DIFFERS,
  type Ingress,
  type IngressOptions,
  isServed,
} from '../../controller/resources/ingress.ts';
import { objectKey } from '../../controller/resources/object.ts';
import { describeEffect, type Problem } from '../../controller/resources/problem.ts';
import { withoutDegraded } from '../../controller/resources/status.ts';
import { textAt } from '../../controller/schemas/fields.ts';
import { nearest } from '../../controller/schemas/spelling.ts';
import type { Manifest } from '../../controller/sources/files/manifest.ts';
import type { ManifestSet } from '../../controller/sources/files/manifest-set.ts';
import type { ManifestProblem } from '../../controller/sources/files/problem.ts';
import type { OtherObject } from '../../controller/sources/files/repository-reader.ts';
import { counted } from '../model/labels.ts';
import type { Model } from '../model/model.ts';
import { problemsOf, type ReportedProblem } from '../model/problems.ts';
import { viewRules } from '../model/rule-view.ts';
import { byPlace, type CheckedObject } from './check.ts';
import { doubtAboutField } from './doubts.ts';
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
  /** Those of the input's that concern Headgate. */
  problems: ManifestProblem[];
  findings: Finding[];
  summary: IngressSummary;
}

interface Input {
  model: Model;
  manifests: ManifestSet;
  /** Those that `isAboutIngress`. */
  problems: readonly ManifestProblem[];
  others: readonly OtherObject[];
}

const LEVELS: Readonly<Record<Verdict, Finding['level']>> = { same: 'note', differs: 'warning', refused: 'error' };
const PREFIXES: Readonly<Record<Verdict, string>> = { same: '', differs: 'differs: ', refused: 'refused: ' };

/** Also a document whose kind is a misspelled `Ingress`. */
export function isAboutIngress({ object = '' }: Pick<ManifestProblem, 'object'>): boolean {
  return nearest(object.split(' ', 1)[0] ?? '', ['Ingress']) !== undefined;
}

/** It includes the ConfigMap that holds the settings for all of them. */
export function checkIngresses(input: Input, options: IngressOptions): CheckedIngresses {
  const { model, manifests } = input;
  const foreign = input.others.filter((it) => it.kind === 'Ingress' && it.invalid && !isServed(asIngress(it), options));
  const ignored = new Set(foreign.flatMap(({ invalid = [] }) => invalid));
  const problems = input.problems.filter((it) => !ignored.has(it));
  const differences = sharedDifferences(model);
  const objects: CheckedObject[] = [];
  const findings: Finding[] = [];
  const verdicts = malformed(problems, manifests);
  for (const [key, desired] of model.statuses.entries()) {
    const status = withoutDegraded(desired);
    const manifest = status.owned.shape === 'ingress' ? manifests.find(status.kind, objectKey(status)) : undefined;
    if (!manifest) continue;
    const judged: [Problem, Verdict][] = [
      ...problemsOf(status).map((it): [Problem, Verdict] => judge(manifest, it)),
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

  const all = [...[...model.store.Ingress.entries()].map(([, it]) => it), ...foreign.map(asIngress)];
  const others = all.flatMap((it) => (isServed(it, options) ? [] : [classOf(it)]));
  const count = (verdict: Verdict): number => verdicts.filter((it) => it.verdict === verdict).length;
  return {
    objects,
    problems,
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
function judge(manifest: Manifest, problem: ReportedProblem): [Problem, Verdict] {
  const { condition, reason, field } = problem;
  const doubt = field && doubtAboutField(manifest, field);
  if (doubt) return [{ reason, field, cause: `not checked, because ${doubt}` }, 'same'];
  if (condition.type === 'Accepted') return [problem, 'refused'];
  return [problem, reason === DIFFERS ? 'differs' : 'same'];
}

/** Only the class of a malformed one. */
function asIngress({ name, namespace, value }: OtherObject): Ingress {
  const ingressClassName =
    textAt(value, 'spec', 'ingressClassName') ?? textAt(value, 'metadata', 'annotations', CLASS_ANNOTATION);
  return { metadata: { name, namespace }, spec: { ingressClassName } };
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
