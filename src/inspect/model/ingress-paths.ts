// Leads from the rules of an Ingress's route back to what its author wrote.
import type { Annotations } from '../../controller/reconciler/ingress/settings/annotations.ts';
import { annotationField, PATHS_FAIL } from '../../controller/reconciler/ingress/syntax/findings.ts';
import { type FieldPath, formatPath, isWithin } from '../../controller/resources/field-path.ts';
import type { Ingress, IngressPath } from '../../controller/resources/ingress.ts';
import { objectKey } from '../../controller/resources/object.ts';
import type { Problem } from '../../controller/resources/problem.ts';
import type { Route, Rule } from '../../table/route.ts';
import type { Model } from './model.ts';

export interface WrittenPath extends Pick<IngressPath, 'backend'> {
  /** Empty for any. */
  host: string;
  path: string;
  exact: boolean;
  field: FieldPath;
}

type RuleId = Pick<Rule, 'index' | 'name'>;

/** What asks for each kind of rule that no path stands for. */
const IMPLIED_BY: Readonly<Record<string, FieldPath>> = {
  default: ['spec', 'defaultBackend'],
  location: annotationField('server-snippet'),
  'www-redirect': annotationField('from-to-www-redirect'),
};

/** A path's place in this list is its rule's `index`. */
export function pathsOf({ spec }: Ingress): WrittenPath[] {
  return (spec.rules ?? []).flatMap(({ host = '', http }, rule) =>
    (http?.paths ?? []).map(({ path, pathType, backend }, place) => {
      const field = ['spec', 'rules', rule, 'http', 'paths', place];
      return { host, path: path || '/', exact: pathType === 'Exact', backend, field };
    }),
  );
}

/** Those with valid values. */
export function annotationsOf({ ingresses }: Model, { metadata }: Ingress): Annotations {
  return ingresses?.parsed.peek(objectKey(metadata))?.annotations ?? {};
}

function pathOfRule({ store }: Model, route: Pick<Route, 'namespace' | 'name'>, rule: RuleId): FieldPath | undefined {
  const ingress = store.Ingress.peek(objectKey(route));
  return ingress && pathsOf(ingress)[rule.index]?.field;
}

/** From the start of the object, for a route of any kind. */
export function fieldOfRule(model: Model, route: Pick<Route, 'kind' | 'namespace' | 'name'>, rule: RuleId): FieldPath {
  if (route.kind !== 'Ingress') return ['spec', 'rules', rule.index];
  return pathOfRule(model, route, rule) ?? IMPLIED_BY[rule.name ?? ''] ?? ['spec', 'rules'];
}

/** What `ruleTitle` needs. An Ingress's rule has a `title`, since its index is no place in `spec.rules`. */
export function nameRule(
  model: Model,
  route: Pick<Route, 'kind' | 'namespace' | 'name'>,
  { index, name }: RuleId,
): RuleId & { title?: string } {
  if (route.kind !== 'Ingress') return { index, name };
  const field = pathOfRule(model, route, { index });
  return { index, name, title: field ? formatPath(field.slice(1)) : `implied${name ? ` "${name}"` : ''}` };
}

/** Why a rule is invalid. Empty if another Ingress of the host is the cause. */
export function ingressRuleProblems(model: Model, route: Route, rule: Rule, problems: readonly Problem[]): Problem[] {
  const ofAll = problems.filter(({ consequence }) => consequence === PATHS_FAIL);
  if (ofAll.length > 0) return ofAll;
  const isHostClosed = rule.filters.some((it) => it.type === 'invalid' && it.status === 403);
  const path = pathOfRule(model, route, rule);
  const own = path ? [...path, 'path'] : annotationField('server-snippet');
  return problems.filter(({ field }) => isWithin(field, isHostClosed ? annotationField('auth-tls-secret') : own));
}
