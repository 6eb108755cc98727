// Turns the errors that are not certain into notes, and takes their effects out of the listing.
import { isWithin, parsePath } from '../../controller/resources/field-path.ts';
import { type Condition, type DesiredStatus, isHealthyCondition } from '../../controller/resources/status.ts';
import { fieldsOf, valueAt } from '../../controller/schemas/fields.ts';
import type { Manifest } from '../../controller/sources/files/manifest.ts';
import type { CheckedRule } from './chains.ts';
import { doubtAbout, type Evidence } from './doubts.ts';
import type { Finding } from './finding.ts';

/** A finding before it is known to be certain. */
export interface RawFinding extends Finding {
  /** The objects whose rules take this one's traffic. */
  rivals?: readonly Manifest[];
}

interface Listed {
  manifest: Manifest;
  status: DesiredStatus;
  rules: CheckedRule[];
}

export function settle<T extends Listed>(evidence: Evidence, objects: readonly T[], raw: readonly RawFinding[]) {
  const manifests = new Map(evidence.manifests.inUse().map((it) => [titleOf(it), it]));
  const [doubted, certain] = [new Map<unknown, Finding[]>(), new Map<unknown, Finding[]>()];
  const findings = raw.map(({ rivals, ...finding }): Finding => {
    const { level, reason, object = '', field = '' } = finding;
    const manifest = level === 'error' ? manifests.get(object) : undefined;
    if (!manifest) return finding;
    const doubt = doubtAbout(evidence, { manifest, reason, path: parsePath(field), rivals });
    const group = doubt ? doubted : certain;
    group.set(object, [...(group.get(object) ?? []), finding]);
    return doubt ? { ...finding, level: 'note', message: `not checked, because ${doubt}` } : finding;
  });

  const isUncertain = (title: string, within: (finding: Finding) => boolean = () => true): boolean =>
    Boolean(doubted.get(title)?.some(within)) && !certain.get(title)?.some(within);
  const listed = objects.map((it): T => {
    const title = titleOf(it.manifest);
    const rules = it.rules.map((rule): CheckedRule => {
      const inRule = ({ field = '' }: Finding) => isWithin(parsePath(field), ['spec', 'rules', rule.index]);
      const byPolicy = rule.fault?.policy && isUncertain(`TrafficPolicy ${rule.fault.policy}`);
      return rule.failing > 0 && (byPolicy || isUncertain(title, inRule))
        ? { ...rule, failing: 0, uncertain: true }
        : rule;
    });
    return { ...it, rules, status: isUncertain(title) ? withUnknownConditions(it.status) : it.status };
  });
  return { objects: listed, findings };
}

function titleOf({ kind, key }: Manifest): string {
  return `${kind} ${key}`;
}

function withUnknownConditions(status: DesiredStatus): DesiredStatus {
  const owned = structuredClone(status.owned);
  for (const [, holder] of fieldsOf(owned)) {
    for (const condition of (valueAt(holder, 'conditions') ?? []) as Condition[]) {
      if (!isHealthyCondition(condition)) Object.assign(condition, { status: 'Unknown', message: 'not checked' });
    }
  }
  return { ...status, owned };
}
