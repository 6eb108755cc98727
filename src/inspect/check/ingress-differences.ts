// The differences from ingress-nginx that no status reports, because they come from how Ingresses share a backend.
import { annotationField } from '../../controller/reconciler/ingress/syntax/findings.ts';
import { DIFFERS, type Ingress } from '../../controller/resources/ingress.ts';
import type { Problem } from '../../controller/resources/problem.ts';
import { statusKey } from '../../controller/resources/status.ts';
import type { Route } from '../../table/route.ts';
import { annotationsOf, fieldOfRule, pathsOf, type WrittenPath } from '../model/ingress-paths.ts';
import type { Model } from '../model/model.ts';

interface PlacedPath extends WrittenPath {
  key: string;
  namespace: string;
}

/** By the Ingress's `statusKey`. */
export function sharedDifferences(model: Model): Map<string, Problem[]> {
  const found = new Map<string, Problem[]>();
  const add = (key: string, problem: Problem) => found.set(key, [...(found.get(key) ?? []), problem]);
  const canaries: PlacedPath[] = [];
  const mains: PlacedPath[] = [];
  for (const [name, ingress] of model.store.Ingress.entries()) {
    const key = statusKey('Ingress', name);
    if (!model.statuses.peek(key)) continue;
    const route = model.table.routes.peek(key);
    const ewma = ewmaDifference(model, ingress, route);
    if (ewma) add(key, ewma);
    const paths = pathsOf(ingress).map((path) => ({ ...path, key: name, namespace: ingress.metadata.namespace }));
    if (annotationsOf(model, ingress).canary) canaries.push(...paths);
    else mains.push(...paths.filter((_path, index) => route?.rules.some((rule) => rule.index === index)));
  }
  for (const canary of canaries) {
    const problem = canaryDifference(canary, canaries, mains);
    if (problem) add(statusKey('Ingress', canary.key), problem);
  }
  return found;
}

/** It may come from the ConfigMap, or from an older Ingress with the same backend. */
function ewmaDifference(model: Model, ingress: Ingress, route: Route | undefined): Problem | undefined {
  const cause = 'load-balance ewma is served as least request, which counts requests in progress and not latency';
  const { 'load-balance': balance, 'upstream-hash-by': hash, affinity } = annotationsOf(model, ingress);
  if (balance === 'ewma' && !hash && !affinity)
    return { reason: DIFFERS, field: annotationField('load-balance'), cause };
  const rule = route?.rules.find(({ session, backends: [main] }) => {
    const upstream = main?.state === 'resolved' ? model.table.upstreams.peek(main.target.upstream) : undefined;
    return !session && upstream?.balancing?.type === 'least-request';
  });
  if (!route || !rule) return undefined;
  const inherited = `${cause}; the ConfigMap, or an older Ingress with this backend, asks for it`;
  return { reason: DIFFERS, field: fieldOfRule(model, route, rule), cause: inherited };
}

function canaryDifference(
  canary: PlacedPath,
  canaries: readonly PlacedPath[],
  mains: readonly PlacedPath[],
): Problem | undefined {
  const main = mains.find((it) => isSamePath(it, canary));
  if (!main || main.namespace === canary.namespace) return undefined;
  const own = canaries.filter(({ key }) => key === canary.key);
  const left = mains.find((it) => backendOf(it) === backendOf(main) && !own.some((path) => isSamePath(path, it)));
  if (!left) return undefined;
  const cause = `a canary from another namespace gets only its own paths, and no share of ${left.host}${left.path} of Ingress ${left.key}, which has the same backend; add that path here`;
  return { reason: DIFFERS, field: canary.field, cause };
}

function isSamePath(a: WrittenPath, b: WrittenPath): boolean {
  return a.host === b.host && a.path === b.path && a.exact === b.exact;
}

function backendOf({ namespace, backend: { service } }: PlacedPath): string {
  return `${namespace}/${service?.name}:${service?.port?.name || service?.port?.number}`;
}
