// Another implementation's policies whose traffic comes to Headgate, which does not read them.
import { statusKey } from '../../../controller/resources/status.ts';
import type { OtherObject } from '../../../controller/sources/files/repository-reader.ts';
import { parseListenerKey } from '../../../table/keys.ts';
import type { Finding } from '../../check/finding.ts';
import { type ForeignInput, foreignPolicyFindings, GUARD_IGNORED } from '../../check/foreign-policies.ts';
import { foreignTargetsOf } from '../../check/foreign-targets.ts';

export function newlyIgnoredPolicies(before: ForeignInput, after: ForeignInput): Finding[] {
  const known = new Set(before.others.flatMap((policy) => exposuresOf(before, policy)));
  const newFindings = (policy: OtherObject): Finding[] =>
    exposuresOf(after, policy).every((it) => known.has(it)) ? [] : findingsOf(after, policy);
  // The change that moves a Gateway to Headgate often deletes the old policies too.
  const kept = new Set(after.others.map(idOf));
  const deleted = before.others.filter(
    (policy) => !kept.has(idOf(policy)) && foreignTargetsOf(policy, after.manifests).some((it) => it.manifest),
  );
  return [
    ...after.others.flatMap(newFindings),
    ...deleted
      .flatMap(newFindings)
      .flatMap(({ level, reason, object, message }) =>
        reason === GUARD_IGNORED ? { level, reason, object, message } : [],
      ),
  ];
}

/** What is said of the policy, for each of its targets on each Gateway. */
function exposuresOf(side: ForeignInput, policy: OtherObject): string[] {
  return findingsOf(side, policy).flatMap(({ reason }) => {
    const places = foreignTargetsOf(policy, side.manifests).flatMap(({ kind, key = '' }) => {
      const { attachments = [] } = side.model.table.routes.peek(statusKey(kind, key)) ?? {};
      return ['', ...attachments.map(({ listener }) => parseListenerKey(listener).gateway)].map(
        (gateway) => `${kind} ${key} ${gateway}`,
      );
    });
    return ['', ...places].map((place) => `${idOf(policy)} ${reason} ${place}`);
  });
}

function findingsOf(side: ForeignInput, policy: OtherObject): Finding[] {
  return foreignPolicyFindings({ ...side, others: [policy] });
}

function idOf({ group, kind, namespace, name }: OtherObject): string {
  return `${kind}.${group} ${namespace}/${name}`;
}
