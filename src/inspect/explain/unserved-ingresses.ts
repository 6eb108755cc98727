import { isWithin } from '../../controller/resources/field-path.ts';
import { classOf, type Ingress } from '../../controller/resources/ingress.ts';
import { describeProblem } from '../../controller/resources/problem.ts';
import { type DesiredStatus, statusKey } from '../../controller/resources/status.ts';
import { coversHostname, type RequestFacts } from '../../table/candidate.ts';
import { pathsOf, type WrittenPath } from '../model/ingress-paths.ts';
import type { Model } from '../model/model.ts';
import { problemsOf } from '../model/problems.ts';
import type { NearMiss } from '../model/views.ts';

const SHOWN = 3;

/** Ingresses with a path that is meant for this request, and that has no rule in the table. */
export function unservedIngresses({ store, table, statuses }: Model, request: RequestFacts): NearMiss[] {
  const found: NearMiss[] = [];
  for (const [name, ingress] of store.Ingress.entries()) {
    if (found.length === SHOWN) break;
    const key = statusKey('Ingress', name);
    const rules = table.routes.peek(key)?.rules ?? [];
    const obstacles = pathsOf(ingress)
      .filter((path, index) => mayCover(path, request) && !rules.some((rule) => rule.index === index))
      .flatMap((path) => obstaclesOf(ingress, path, statuses.peek(key)));
    if (obstacles.length > 0) found.push({ route: `Ingress ${name}`, obstacles: [...new Set(obstacles)] });
  }
  return found;
}

/** Such a path was never compiled, so only its text up to any pattern syntax counts. */
function mayCover({ host, path }: WrittenPath, request: RequestFacts): boolean {
  return coversHostname(host, request.hostname) && request.path.startsWith(path.replace(/[^\w/.-].*/s, ''));
}

/** A canary that has joined its main Ingress has none. */
function obstaclesOf(ingress: Ingress, { field: path }: WrittenPath, status: DesiredStatus | undefined): string[] {
  if (!status) {
    const name = classOf(ingress);
    return [
      name === undefined
        ? 'it has no class; see --ingress-without-class'
        : `its class ${name} is not served; see --ingress-class`,
    ];
  }
  const concerns = problemsOf(status).filter(
    ({ condition, field }) =>
      condition.type === 'Accepted' || (isWithin(field, path) && condition.type !== 'ResolvedRefs'),
  );
  return concerns.map(describeProblem);
}
