import { compileCondition } from '../../../table/compile-template.ts';
import type { Filter } from '../../../table/filter.ts';
import type { FilterScope, LiveFilter } from '../filter.ts';
import { HeaderWriter } from '../header-writer.ts';

const SUCCESSES: ReadonlySet<number> = new Set([200, 201, 204, 206, 301, 302, 303, 304, 307, 308]);

export function requestTemplatesFilter(
  spec: Extract<Filter, { type: 'requestTemplates' }>,
  scope: FilterScope,
): LiveFilter {
  const holds = spec.condition && compileCondition(spec.condition, scope.patternGuard);
  const writer = new HeaderWriter(spec);
  return {
    onRequest(exchange) {
      if (holds && !holds(exchange)) return undefined;
      if (spec.dropUnderscores) exchange.request.headers.removeClientsWhere(hasUnderscore);
      return writer.writeRequest(exchange.request, exchange);
    },
  };
}

export function responseTemplatesFilter(
  spec: Extract<Filter, { type: 'responseTemplates' }>,
  scope: FilterScope,
): LiveFilter {
  const holds = spec.condition && compileCondition(spec.condition, scope.patternGuard);
  const writer = new HeaderWriter(spec);
  return {
    onResponse(exchange, { status, headers }) {
      if (spec.onlySuccess && !SUCCESSES.has(status)) return;
      if (!holds || holds(exchange)) writer.write(headers, exchange);
    },
  };
}

function hasUnderscore(name: string): boolean {
  return name.includes('_');
}
