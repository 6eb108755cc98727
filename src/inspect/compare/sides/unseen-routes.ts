// A policy may guard routes that a chart or another repository holds. No request shows its loss, so its text is compared.
import { trimPrefix } from '../../../base/http/path.ts';
import { type PolicyTarget, targetsOf } from '../../../controller/reconciler/policies/attached.ts';
import { splitKey } from '../../../controller/resources/object.ts';
import type { PolicyFilterSpec, TrafficPolicy } from '../../../controller/resources/traffic-policy.ts';
import type { Manifest } from '../../../controller/sources/files/manifest.ts';
import { parseListenerKey } from '../../../table/keys.ts';
import { type Finding, placeOf } from '../../check/finding.ts';
import type { Unseen } from '../../check/unseen.ts';
import type { FromFiles } from '../../load/from-files.ts';
import { UNREAD_PLUGIN } from '../../load/reported-settings.ts';
import { isGuardingPlugin } from '../outcomes/effects.ts';

interface Guard {
  policy: Manifest;
  target: PolicyTarget;
  /** Its plugin if that is known, and otherwise its title. */
  kind: string;
  title: string;
  exceptPaths: readonly string[];
}

/** `unseen` goes by the new side alone. */
export function guardsOfUnseenRoutes(before: FromFiles, after: FromFiles, unseen: Unseen): Finding[] {
  const withRoutes = objectsWithRoutes(before);
  const remaining = guardsOf(after);
  return guardsOf(before).flatMap((old): Finding | [] => {
    const { kind, object, section } = old.target;
    if (withRoutes.has(`${kind} ${object}`) || !targetStays(old, before, after, unseen)) return [];
    const successors = remaining.filter(
      ({ target, ...it }) =>
        target.kind === kind &&
        target.object === object &&
        (target.section ?? section) === section &&
        (it.kind === old.kind || it.title === old.title),
    );
    const opened = successors.map(({ exceptPaths }) => exceptPaths.filter((it) => !isUnder(it, old.exceptPaths)));
    if (opened.some(({ length }) => length === 0)) return [];
    const subject = kind.endsWith('Route') ? `${kind} ${object}` : `every route of ${kind} ${object}`;
    const policy = after.manifests.find('TrafficPolicy', old.policy.key);
    return {
      level: 'error',
      reason: 'LostGuard',
      ...(policy ? placeOf(policy, []) : { object: `TrafficPolicy ${old.policy.key}` }),
      message: `${subject} loses ${old.title}${opened[0] ? ` under ${opened[0].join(', ')}` : ''}`,
    };
  });
}

function objectsWithRoutes({ model }: FromFiles): Set<string> {
  return new Set(
    [...model.table.routes.entries()].flatMap(([, { attachments }]) =>
      attachments.flatMap(({ listener }) => {
        const { gateway, listenerSet } = parseListenerKey(listener);
        return [`Gateway ${gateway}`, `ListenerSet ${listenerSet}`];
      }),
    ),
  );
}

/** A target that neither side holds stays for as long as the reason to assume it does, such as a HelmRelease. */
function targetStays({ policy, target }: Guard, before: FromFiles, after: FromFiles, unseen: Unseen): boolean {
  const { kind, object } = target;
  if (before.manifests.find(kind, object))
    return !kind.endsWith('Route') && Boolean(after.manifests.find(kind, object));
  const { name, namespace = '' } = splitKey(object);
  const [old, now] = [before.unseen, unseen].map(
    (it) => it.whyItMayExist(policy, { kind, name, namespace, namesNamespace: false })?.split(' at ')[0],
  );
  return old !== undefined && old === now;
}

function guardsOf({ manifests, model }: FromFiles): Guard[] {
  return manifests.inUse('TrafficPolicy').flatMap((policy) => {
    const written = policy.object as TrafficPolicy;
    const describe = ({ type, extensionRef: ref }: PolicyFilterSpec): Pick<Guard, 'kind' | 'title'> | undefined => {
      if (!ref) return type === 'ExternalAuth' ? { kind: type, title: type } : undefined;
      const key = `${written.metadata.namespace}/${ref.name}`;
      const title = `${ref.kind} ${key}`;
      const plugin = ref.kind === 'Filter' ? model.store.Filter.peek(key)?.spec.plugin : undefined;
      return plugin && !isGuardingPlugin(plugin)
        ? undefined
        : { kind: plugin && plugin !== UNREAD_PLUGIN ? plugin : title, title };
    };
    return (written.spec.filters ?? []).flatMap((filter) => {
      const guard = describe(filter);
      const { exceptPaths = [] } = filter;
      return guard ? targetsOf(written).map((target) => ({ policy, target, ...guard, exceptPaths })) : [];
    });
  });
}

function isUnder(path: string, prefixes: readonly string[]): boolean {
  return prefixes.some((prefix) => `${path}/`.startsWith(`${trimPrefix(prefix)}/`));
}
