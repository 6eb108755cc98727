// What `check` cannot settle from the manifests is no error here either.
import { equal } from '../../../controller/engine/equal.ts';
import { statusKey } from '../../../controller/resources/status.ts';
import { routeKey } from '../../../table/keys.ts';
import type { checkModel } from '../../check/check.ts';
import type { Finding } from '../../check/finding.ts';
import { type Model, ROUTE_KINDS } from '../../model/model.ts';
import type { Doubt } from '../differences/differences.ts';

export function doubtsOf(check: () => ReturnType<typeof checkModel>): Doubt {
  return ({ route, rule }, { fault }) => {
    const { objects, findings } = check();
    const object = route && objects.find(({ manifest }) => statusKey(manifest.kind, manifest.key) === routeKey(route));
    if (route && !object?.rules.find(({ index }) => index === rule?.index)?.uncertain && !fault?.policy)
      return undefined;
    const title = fault?.policy
      ? `TrafficPolicy ${fault.policy}`
      : object && `${object.manifest.kind} ${object.manifest.key}`;
    const about = findings.filter((it) => title && it.object === title);
    return fault?.policy && about.some(({ level }) => level === 'error') ? undefined : about.find(isDoubted)?.message;
  };
}

export function withDoubt(finding: Finding, checked: readonly Finding[]): Finding {
  const alike = checked.filter(({ object, reason }) => object === finding.object && reason === finding.reason);
  return alike.every(isDoubted) ? (alike[0] ?? finding) : finding;
}

export function isDoubted({ level, message }: Finding): boolean {
  return level === 'note' && message.startsWith('not checked, because');
}

/** The routes that are edited, and that seem to be served on neither side. That may be for want of a manifest. */
export function unattachedEdits(before: Model, after: Model): string[] {
  return ROUTE_KINDS.flatMap((kind) =>
    [...after.store[kind].entries()].flatMap(([key, { spec }]) => {
      const old = before.store[kind].peek(key);
      const isServed = [before, after].some(({ table }) => table.routes.peek(statusKey(kind, key))?.attachments.length);
      return old && !isServed && !equal(old.spec, spec) ? `${kind} ${key}` : [];
    }),
  );
}
