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
  // Compiled at its first request, since each of thousands of rules has one.
  let writer: HeaderWriter | undefined;
  return {
    onRequest(exchange) {
      if (holds && !holds(exchange)) return undefined;
      if (spec.dropUnderscores) exchange.request.headers.removeClientsWhere(hasUnderscore);
      writer ??= new HeaderWriter(spec);
      return writer.writeRequest(exchange.request, exchange);
    },
  };
}

export function responseTemplatesFilter(
  spec: Extract<Filter, { type: 'responseTemplates' }>,
  scope: FilterScope,
): LiveFilter {
  const holds = spec.condition && compileCondition(spec.condition, scope.patternGuard);
  let writer: HeaderWriter | undefined;
  return {
    onResponse(exchange, { status, headers }) {
      if (spec.onlySuccess && !SUCCESSES.has(status)) return;
      if (holds && !holds(exchange)) return;
      writer ??= new HeaderWriter(spec);
      writer.write(headers, exchange);
    },
  };
}

function hasUnderscore(name: string): boolean {
  return name.includes('_');
}
