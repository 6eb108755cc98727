// Runs a program of steps on a request, as nginx's rewrite module would.
import { escapeNonAscii } from '../base/http/path.ts';
import { compileCondition, compileTemplate, type Expand } from './compile-template.ts';
import type { PatternGuard } from './pattern.ts';
import type { ReturnStep, RewriteStep, Step } from './steps.ts';
import type { Template } from './template.ts';
import { setVariable, type VariableSource } from './variables.ts';

export interface StepsAnswer {
  status: number;
  location?: string | undefined;
  /** One character for each byte. */
  body?: string | undefined;
  contentType?: string | undefined;
  /** Set if a rewrite failed. It is for logs. */
  problem?: string;
}

/** `undefined` lets the request go on, perhaps with another path and query. */
export type StepsResult = StepsAnswer | 'rematch' | undefined;

/** `continue` tells that the path has changed, and that the program goes on. */
type RunStep = (source: VariableSource) => StepsResult | 'break' | 'continue';

/** Some backends end a segment at a backslash or a semicolon. */
const PARENT_SEGMENT = /(?:^|[/\\])\.\.(?:[/\\;]|$)/;

export function compileSteps(steps: readonly Step[], guard?: PatternGuard): (source: VariableSource) => StepsResult {
  const run = compileBlock(steps, guard);
  return (source) => {
    const result = run(source);
    if (result === 'continue') return 'rematch';
    return result === 'break' ? undefined : result;
  };
}

/** Gives a location that starts with a slash the connection's scheme and the host, without a port. */
export function absoluteLocation(location: string, { client, request }: VariableSource): string {
  if (!location.startsWith('/')) return location;
  return request.hostname === '' ? withinHost(location) : `${client.scheme}://${request.hostname}${location}`;
}

/** A browser reads `//a/b` as the host `a`. */
function withinHost(location: string): string {
  return location.replace(/^\/{2,}/, '/');
}

function compileBlock(steps: readonly Step[], guard: PatternGuard | undefined): RunStep {
  const compiled = steps.map((step) => compileStep(step, guard));
  if (compiled.length === 1 && compiled[0]) return compiled[0];
  return (source) => {
    let changed: 'continue' | undefined;
    for (const run of compiled) {
      const result = run(source);
      if (result === 'continue') changed = result;
      else if (result !== undefined) return result;
    }
    return changed;
  };
}

function compileStep(step: Step, guard: PatternGuard | undefined): RunStep {
  switch (step.do) {
    case 'if': {
      const holds = compileCondition(step.condition, guard);
      const run = compileBlock(step.steps, guard);
      return (source) => (holds(source) ? run(source) : undefined);
    }
    case 'set':
      return compileSet(step.variable, step.value);
    case 'return':
      return compileReturn(step);
    case 'rewrite':
      return compileRewrite(step, guard);
  }
}

function compileSet(variable: string, template: Template): RunStep {
  const value = compileTemplate(template, variable === 'args' ? 'query' : 'text');
  return (source) => {
    if (variable === 'args') source.request.query = joinQuery(value(source), '');
    else setVariable(source, variable, value(source));
    return undefined;
  };
}

function compileReturn({ status, location, relative, body, contentType }: ReturnStep): RunStep {
  const locationOf = location && compileLocation(location, relative);
  const bodyOf = body && compileTemplate(body);
  return (source) => ({ status, location: locationOf?.(source), body: bodyOf?.(source), contentType });
}

function compileLocation(template: Template, relative = false): Expand {
  const expand = compileTemplate(template, 'url');
  if (!relative) return (source) => absoluteLocation(expand(source), source);
  const [first] = template;
  return typeof first === 'string' && first.startsWith('//') ? expand : (source) => withinHost(expand(source));
}

function compileRewrite({ pattern, path, query = [], dropsQuery, next }: RewriteStep, guard?: PatternGuard): RunStep {
  const matches = compileCondition({ variable: 'uri', test: 'pattern', pattern }, guard);
  const parameters = compileTemplate(query, 'query');
  const queryOf: Expand = (source) => joinQuery(parameters(source), dropsQuery ? '' : source.request.query.slice(1));
  if (typeof next === 'number') {
    const locationOf = compileLocation(path);
    return (source) => {
      if (!matches(source)) return undefined;
      const [location, added] = [locationOf(source), escapeNonAscii(queryOf(source))];
      return { status: next, location: location + (location.includes('?') ? added.replace('?', '&') : added) };
    };
  }
  const pathOf = compileTemplate(path);
  return (source) => {
    if (!matches(source)) return undefined;
    const rewritten = pathOf(source);
    if (rewritten === '') return { status: 500, problem: 'the rewritten path is empty' };
    if (PARENT_SEGMENT.test(rewritten)) return { status: 400, problem: 'the rewritten path has a .. segment' };
    source.request.query = queryOf(source);
    source.request.rewritePath(rewritten.startsWith('/') ? rewritten : `/${rewritten}`);
    return next;
  };
}

/** Empty, or starting with `?`. */
function joinQuery(first: string, second: string): string {
  if (first === '') return second === '' ? '' : `?${second}`;
  return second === '' ? `?${first}` : `?${first}&${second}`;
}
