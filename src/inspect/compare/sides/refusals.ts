// What an API server or Headgate would refuse, and does not refuse in the base.
import { objectKey } from '../../../controller/resources/object.ts';
import { describeProblem } from '../../../controller/resources/problem.ts';
import type { DesiredStatus } from '../../../controller/resources/status.ts';
import type { ManifestSet } from '../../../controller/sources/files/manifest-set.ts';
import type { ManifestProblem } from '../../../controller/sources/files/problem.ts';
import { asFinding, type Finding, placeOf } from '../../check/finding.ts';
import type { Model } from '../../model/model.ts';
import { problemsOf, type ReportedProblem } from '../../model/problems.ts';
import { isBlindSpot } from './blind-spots.ts';

const REFUSING: ReadonlySet<string> = new Set(['Accepted', 'Conflicted', 'PartiallyInvalid']);

export function unappliedFindings(before: readonly ManifestProblem[], after: readonly ManifestProblem[]): Finding[] {
  // A duplicate's message names a file, which may only have moved.
  const idOf = ({ type, object, message }: ManifestProblem): string =>
    `${object} ${type === 'duplicate' ? type : message}`;
  const known = new Set(before.map(idOf));
  return after.filter((it) => !known.has(idOf(it))).map(asFinding);
}

/** Such as a mistyped parent, or a Service that is newly assumed. What follows a colon or a semicolon may name a file. */
export function newFindings(before: readonly Finding[], after: readonly Finding[]): Finding[] {
  const idOf = ({ reason, message }: Finding): string => `${reason} ${message.split(/[:;]| at /)[0]}`;
  const known = new Set(before.map(idOf));
  return after.filter((it) => !known.has(idOf(it)) && !isBlindSpot(it) && it.reason !== 'Placeholder');
}

/** It is an error for an object that was accepted. A new one takes no traffic, and so gets a warning. */
export function newRefusals(before: Model, after: Model, manifests: ManifestSet): Finding[] {
  return [...after.statuses.entries()].flatMap(([key, status]) => {
    const old = before.statuses.peek(key);
    const known = refusalsOf(old);
    const manifest = manifests.find(status.kind, objectKey(status));
    const place = manifest ? () => placeOf(manifest, []) : () => ({ object: `${status.kind} ${objectKey(status)}` });
    return refusalsOf(status)
      .filter(({ reason, listener }) => !known.some((it) => it.reason === reason && it.listener === listener))
      .map((problem): Finding => {
        const level = old && known.length === 0 ? 'error' : 'warning';
        const subject = problem.listener === undefined ? '' : `listener ${problem.listener} is `;
        return {
          level,
          reason: problem.reason,
          ...place(),
          message: `${subject}not accepted: ${describeProblem(problem)}`,
        };
      });
  });
}

function refusalsOf(status: DesiredStatus | undefined): ReportedProblem[] {
  return problemsOf(status).filter(({ condition }) => REFUSING.has(condition.type));
}
