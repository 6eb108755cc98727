import { patternCost } from '../../../../base/regex/pattern-cost.ts';
import { shortHash } from '../../../../base/short-hash.ts';
import { MAX_ROUTE_PATTERN_COST } from '../../../../table/pattern.ts';
import type { Step } from '../../../../table/steps.ts';
import { quote } from '../../../resources/problem.ts';
import type { Report } from '../syntax/findings.ts';
import { NETWORK } from '../syntax/values.ts';
import { HEADER_DIRECTIVES } from './headers.ts';
import { type Directive, parseDirectives } from './parse.ts';
import { skipHarmless } from './skipped.ts';
import { emptySnippet, type Scope, type Snippet, type SnippetLocation } from './snippet.ts';
import { readCondition, STEP_DIRECTIVES, settable } from './steps.ts';

const MAX_DIRECTIVES = 500;
const MODIFIERS: readonly SnippetLocation['modifier'][] = ['=', '^~', '~*', '~'];

/** Whatever is neither understood nor known to be harmless refuses the Ingress, since it may guard something. */
export function compileSnippet(
  text: string,
  context: Scope['context'],
  defined: readonly string[],
  report: Report,
): Snippet {
  const snippet = emptySnippet();
  const directives = parseDirectives(text);
  if (typeof directives === 'string') report.refuse(`it cannot be parsed: ${directives}`);
  else if (total(directives, count) > MAX_DIRECTIVES)
    report.refuse(`it has more than ${MAX_DIRECTIVES} directives; shorten it`);
  else if (total(directives, costOfPattern) > MAX_ROUTE_PATTERN_COST)
    report.refuse('its patterns would take too long to compile; use fewer, or smaller repeat counts');
  else compileBlock({ context, snippet, steps: snippet.steps, defined, report }, directives);
  return snippet;
}

function total(directives: readonly Directive[], measure: (directive: Directive) => number): number {
  return directives.reduce((sum, it) => sum + measure(it) + total(it.block ?? [], measure), 0);
}

/** A `more_` directive counts once for each of its headers. */
function count({ name, args }: Directive): number {
  return name.startsWith('more_') ? Math.max(args.length, 1) : 1;
}

function costOfPattern({ name, args }: Directive): number {
  if (name === 'rewrite') return patternCost(args[0] ?? '');
  const text = args.join('');
  return name === 'if' || name === 'location' ? patternCost(text.includes('~*') ? `(?i)${text}` : text) : 0;
}

function compileBlock(scope: Scope, directives: readonly Directive[]): void {
  for (const directive of directives) {
    if (directive.name !== 'default_type') compileDirective(scope, directive);
  }
  const contentType = directives.findLast(({ name }) => name === 'default_type')?.args[0];
  if (/^[ -~]+$/.test(contentType ?? '')) setContentType(scope.steps, contentType);
}

function setContentType(steps: readonly Step[], contentType: string | undefined): void {
  for (const step of steps) {
    if (step.do === 'if') setContentType(step.steps, contentType);
    else if (step.do === 'return' && step.body) step.contentType ??= contentType;
  }
}

function compileDirective(scope: Scope, directive: Directive): void {
  const { name, args, block } = directive;
  const { context, report } = scope;
  const simple = block ? undefined : handlerOf(name);
  if (simple && (context !== 'auth' || name === 'proxy_set_header')) simple(scope, args);
  else if (block && name === 'if' && context !== 'auth' && !scope.condition) compileIf(scope, directive, block);
  else if (block && name === 'location' && context === 'server' && !scope.condition)
    compileLocation(scope, args, block);
  else if (block || !skipHarmless(scope, directive))
    report.refuse(`Headgate does not support ${quote(name)} there, and it may guard something; replace it`);
}

function handlerOf(name: string): ((scope: Scope, args: string[]) => void) | undefined {
  return [HEADER_DIRECTIVES, STEP_DIRECTIVES, OTHER_DIRECTIVES].find((it) => Object.hasOwn(it, name))?.[name];
}

/** A variable records that the condition held, because headers are edited later. No snippet can write its name. */
function compileIf(scope: Scope, directive: Directive, block: readonly Directive[]): void {
  const condition = readCondition(scope, directive.args);
  if (!condition) return;
  const variable = `if:${shortHash(JSON.stringify(directive))}`;
  const steps: Step[] = [];
  const editsHeaders = block.some(({ name }) => Object.hasOwn(HEADER_DIRECTIVES, name));
  if (editsHeaders) steps.push({ do: 'set', variable, value: ['1'] });
  compileBlock({ ...scope, steps, condition: { variable, test: 'set' } }, block);
  scope.steps.push({ do: 'if', condition, steps });
}

function compileLocation(scope: Scope, args: readonly string[], block: readonly Directive[]): void {
  const written = args.join('');
  const modifier = MODIFIERS.find((it) => written.startsWith(it)) ?? '';
  const path = written.slice(modifier.length);
  if (args.length > 2 || !(modifier.startsWith('~') ? path : path.startsWith('/'))) {
    scope.report.refuse(`the location ${quote(args.join(' '))} is not supported; give it a path or a pattern`);
    return;
  }
  const body = emptySnippet();
  compileBlock({ ...scope, context: 'location', snippet: body, steps: body.steps }, block);
  scope.snippet.locations.push({ modifier, path, body });
}

function addressRule(allow: boolean): (scope: Scope, args: string[]) => void {
  return ({ snippet, condition, report }, [text = '', ...rest]) => {
    const network = text === 'all' ? text : NETWORK.parse(text, []);
    if (network && !condition && rest.length === 0) snippet.addresses.push({ allow, network });
    else report.refuse(`allow and deny take all or ${NETWORK.expects}, and cannot be inside an if`);
  };
}

const OTHER_DIRECTIVES: Readonly<Record<string, (scope: Scope, args: string[]) => void>> = {
  allow: addressRule(true),
  deny: addressRule(false),
  internal({ context, condition, steps, report }) {
    if (context === 'server' || condition) {
      report.refuse('internal must be in a location, and cannot be inside an if');
      return;
    }
    steps.unshift({ do: 'return', status: 404 });
    report.differs('internal answers 404 to every request, even to one that a rewrite sends there');
  },
  access_log({ snippet, condition, report }, [target]) {
    if (target === 'off' && !condition) snippet.unlogged = true;
    else report.differs("access_log is skipped; the Gateway's access log has these requests");
  },
  auth_request_set(scope, [name = '', value = '']) {
    const variable = settable(scope, name);
    const header = /^\$upstream_http_(\w+)$/i.exec(value)?.[1]?.toLowerCase().replaceAll('_', '-');
    if (variable && header) scope.snippet.authVariables.push([variable, header]);
    else scope.report.refuse('auth_request_set can only read a header, as $upstream_http_NAME');
  },
};
