// What is wrong in an object itself, as found by the code that the reconciler uses.
import { type CheckLua, createLuaCheck } from '../../base/lua/check.ts';
import type { FilterChecker, FilterSpec } from '../../plugins/api/checked.ts';
import { isExactVersion } from '../../plugins/manager/catalogue.ts';
import { fromFilterProblem } from '../reconciler/plugins/filters.ts';
import { compileGrpcMatches, compileHttpMatches } from '../reconciler/rules/matches.ts';
import { type RuleProblems, RuleScope } from '../reconciler/rules/rule-scope.ts';
import { GATEWAY_GROUP, HEADGATE_GROUP } from '../resources/names.ts';
import { at, describeProblem, describeProblems } from '../resources/problem.ts';
import type { RouteObject, RouteRule } from '../resources/routes.ts';
import type { Write } from './review.ts';
import { claimOn, type Install } from './route-claim.ts';

export interface Findings {
  /** Any one refuses the object. */
  faults?: string[];
  warnings?: string[];
}

export type ObjectCheck = (write: Write) => Findings;

/** The API server validates an object against its CRD's schema before it calls us, so the casts are safe. */
export function createObjectCheck(plugins: FilterChecker, install: Install): ObjectCheck {
  const checkLua = createLuaCheck();
  return (write) => {
    const { apiVersion, kind, spec } = write.object;
    const object: unknown = write.object;
    if (!spec) return {};
    switch (`${apiVersion.split('/')[0]}/${kind}`) {
      case `${HEADGATE_GROUP}/Filter`:
        return checkFilter(plugins, spec as FilterSpec & typeof spec);
      case `${HEADGATE_GROUP}/Script`:
        return checkScript(checkLua, write);
      case `${GATEWAY_GROUP}/HTTPRoute`:
        return checkRoute(install, object as RouteObject, compileHttpMatches);
      case `${GATEWAY_GROUP}/GRPCRoute`:
        return checkRoute(install, object as RouteObject, compileGrpcMatches);
      default:
        return {};
    }
  };
}

/** A missing or broken plugin is only a warning, because the rollout that installs it may be in progress. */
function checkFilter(plugins: FilterChecker, spec: FilterSpec): Findings {
  const { problems } = plugins.checkFilter(spec);
  if (!problems) return {};
  const message = describeProblems(problems.map(fromFilterProblem));
  if (problems.some(({ reason }) => reason === 'InvalidVersion' || reason === 'InvalidConfig'))
    return { faults: [message] };
  if (spec.version && isExactVersion(spec.version)) return { warnings: [message] };
  return { faults: ['spec.version: must be an exact version, such as 1.0.0', message] };
}

/** Code that an update does not change is not checked, so that a fix can be staged while the live code is broken. */
function checkScript(checkLua: CheckLua, { object, admission }: Write): Findings {
  const faults = ['source', 'staged'].flatMap((field) => {
    const code = object.spec?.[field];
    const problem = typeof code === 'string' && code !== admission.oldObject?.spec?.[field] && checkLua(code);
    return problem ? [`spec.${field}: ${problem.message}; correct the code`] : [];
  });
  return { faults };
}

/** Each controller has its own dialect of regular expressions, so only a route that is known to be ours is refused. */
function checkRoute<M>(
  install: Install,
  route: RouteObject<RouteRule & { matches?: M[] }>,
  compile: (scope: RuleScope<RuleProblems>, matches?: M[]) => unknown,
): Findings {
  const claim = claimOn(route, install);
  if (claim === 'foreign') return {};
  const patterns = { cost: 0 };
  const faults = (route.spec.rules ?? []).flatMap(({ matches }, index) => {
    const found: RuleProblems = { index, rejections: [], unresolved: [], matchesByPrefix: false, patterns };
    compile(new RuleScope(found), matches);
    return found.rejections.map((problem) => describeProblem(at(['spec'], problem)));
  });
  if (claim === 'ours') return { faults };
  return { warnings: faults.map((fault) => `if this route is meant for Headgate: ${fault}`) };
}
