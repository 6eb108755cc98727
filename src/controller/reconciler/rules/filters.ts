import { isToken } from '../../../base/http/syntax.ts';
import type { Filter } from '../../../table/filter.ts';
import { quote } from '../../resources/problem.ts';
import type { RouteFilter } from '../../resources/routes.ts';
import { resolveBackend, targetProblem } from '../backends/backend-refs.ts';
import { compileExtension } from './extension-refs.ts';
import { compileExternalAuth } from './external-auth.ts';
import { compileHeaderEdits } from './header-edits.ts';
import type { RuleScope } from './rule-scope.ts';
import { compileRedirect, compileRewrite } from './url-edits.ts';

type Compiler = (scope: RuleScope, filter: RouteFilter) => Filter | undefined;
type Settings<F extends keyof RouteFilter> = NonNullable<RouteFilter[F]>;

/** By filter type. */
const COMPILERS: ReadonlyMap<string, Compiler> = new Map([
  [
    'RequestHeaderModifier',
    from('requestHeaderModifier', (scope, spec) => ({
      type: 'requestHeaders',
      ...compileHeaderEdits(scope, spec, 'request'),
    })),
  ],
  [
    'ResponseHeaderModifier',
    from('responseHeaderModifier', (scope, spec) => ({
      type: 'responseHeaders',
      ...compileHeaderEdits(scope, spec, 'response'),
    })),
  ],
  ['RequestRedirect', from('requestRedirect', compileRedirect)],
  ['URLRewrite', from('urlRewrite', compileRewrite)],
  ['RequestMirror', from('requestMirror', compileMirror)],
  ['CORS', from('cors', compileCors)],
  ['ExternalAuth', from('externalAuth', compileExternalAuth)],
  ['ExtensionRef', from('extensionRef', compileExtension)],
]);

export function compileFilters(list: RuleScope, specs: readonly RouteFilter[] = []): Filter[] {
  if (specs.filter(({ type }) => type === 'RequestRedirect' || type === 'URLRewrite').length > 1) {
    list.reject('only one RequestRedirect or URLRewrite can apply; remove the others', 'IncompatibleFilters');
  }
  return list.each(specs, compileFilter);
}

export function compileFilter(scope: RuleScope, spec: RouteFilter): Filter | undefined {
  const compile = COMPILERS.get(spec.type);
  return compile
    ? compile(scope, spec)
    : scope.reject(`type ${quote(spec.type)} is not supported; replace it with a filter that does the same`);
}

/** A compiler for the filter type whose settings are in `field`. */
function from<F extends keyof RouteFilter>(
  field: F,
  compile: (scope: RuleScope, settings: Settings<F>) => Filter | undefined,
): Compiler {
  return (scope, filter) => {
    const settings = filter[field];
    return settings ? compile(scope.at(field), settings) : scope.reject(`type ${filter.type} needs ${field}; add it`);
  };
}

/** The one filter that is dropped when it cannot be resolved: the real request does not depend on it. */
function compileMirror(scope: RuleScope, spec: Settings<'requestMirror'>): Filter | undefined {
  const { numerator, denominator } = spec.fraction ?? { numerator: spec.percent ?? 100, denominator: 100 };
  const { value: target, problem } = resolveBackend(scope.rule.referrer, spec.backendRef, scope.rule.traffic);
  if (problem) return scope.at('backendRef').unresolved(problem, 'nothing is mirrored');
  const fault = targetProblem(scope.rule.referrer, target, scope.rule.traffic);
  if (fault) scope.at('backendRef').unresolved(fault, 'nothing is mirrored');
  return { type: 'mirror', target, numerator, denominator };
}

function compileCors(cors: RuleScope, spec: Settings<'cors'>): Filter {
  const tokens = (field: 'allowMethods' | 'allowHeaders' | 'exposeHeaders'): string[] =>
    cors
      .at(field)
      .each(spec[field], (scope, name) =>
        isToken(name) ? name : scope.reject(`${quote(name)} is not a name; correct it`),
      );
  return {
    type: 'cors',
    allowOrigins: spec.allowOrigins ?? [],
    allowCredentials: spec.allowCredentials ?? false,
    allowMethods: tokens('allowMethods'),
    allowHeaders: tokens('allowHeaders'),
    exposeHeaders: tokens('exposeHeaders'),
    maxAge: spec.maxAge,
  };
}

/** The keys of the upstreams that compiled filters call. */
export function filterUpstreams(filters: readonly Filter[] = []): string[] {
  return filters.flatMap((filter) => ('target' in filter && filter.target ? [filter.target.upstream] : []));
}
