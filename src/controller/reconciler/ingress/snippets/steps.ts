// The directives of nginx's rewrite module.
import type { RewriteStep } from '../../../../table/steps.ts';
import type { Condition } from '../../../../table/template.ts';
import { quote } from '../../../resources/problem.ts';
import { searchPattern } from '../syntax/patterns.ts';
import { isBuiltIn, isConstant } from '../syntax/variables.ts';
import { type Scope, templateIn } from './snippet.ts';

export const REDIRECT_URL = /^(?:https?:\/\/|\$scheme)/;

const REDIRECTS = [301, 302, 303, 307, 308];
const FLAGS: ReadonlyMap<string | undefined, RewriteStep['next']> = new Map<string | undefined, RewriteStep['next']>([
  [undefined, 'continue'],
  ['last', 'rematch'],
  ['break', 'break'],
  ['redirect', 302],
  ['permanent', 301],
]);

function patternIn({ report }: Scope, source: string, ignoreCase: boolean): string | undefined {
  const { pattern, problem } = searchPattern(source, ignoreCase);
  return problem ? report.refuse(`the pattern ${quote(source)} cannot be used: ${problem}`) : pattern;
}

/** The name, without its `$`, of a variable that a snippet may set. */
export function settable({ report }: Scope, text: string): string | undefined {
  const name = /^\$([a-z_]\w*)$/i.exec(text)?.[1]?.toLowerCase();
  return name && !isBuiltIn(name) ? name : report.refuse(`${quote(text)} cannot be set; use a variable of your own`);
}

/** `args` are the words between `if` and its block. */
export function readCondition(scope: Scope, args: string[]): Condition | undefined {
  const last = args.length - 1;
  const bare = args.map((word, i) => word.slice(i === 0 ? 1 : 0, i === last ? -1 : undefined));
  const [subject = '', operator, operand = '', ...rest] = bare.filter((word, i) => word || (i > 0 && i < last));
  const wellFormed = args[0]?.startsWith('(') && args[last]?.endsWith(')') && rest.length === 0;
  if (!wellFormed || !/^\$\w+$/.test(subject) || !/^(?:!?(?:=|~\*?))?$/.test(operator ?? '')) {
    return scope.report.refuse('an if must test one variable: alone, or with =, !=, ~, ~*, !~ or !~*');
  }
  const [part] = templateIn(scope, subject) ?? [];
  if (typeof part !== 'object') return undefined;
  const { variable } = part;
  if (isConstant(variable)) return scope.report.refuse(`an if cannot test $${variable}; use an Ingress for each case`);
  if (operator === undefined) return { variable, test: 'set' };
  const negated = operator.startsWith('!') || undefined;
  if (operator.endsWith('=')) {
    const text = templateIn(scope, operand);
    return text && { variable, negated, test: 'equals', text };
  }
  const pattern = patternIn(scope, operand, operator.endsWith('*'));
  return pattern === undefined ? undefined : { variable, negated, test: 'pattern', pattern };
}

function set(scope: Scope, [name = '', text = '']: string[]): void {
  const variable = name === '$args' ? 'args' : settable(scope, name);
  const value = templateIn(scope, text);
  if (variable && value) scope.steps.push({ do: 'set', variable, value });
}

function answer(scope: Scope, args: string[]): void {
  const [code = '', text] = REDIRECT_URL.test(args[0] ?? '') ? ['302', args[0]] : args;
  if (!/^[2-5]\d\d$/.test(code)) {
    scope.report.refuse('a return needs a status from 200 to 599, or a URL');
    return;
  }
  const status = Number(code);
  const value = text === undefined ? undefined : templateIn(scope, text);
  scope.steps.push({ do: 'return', status, [REDIRECTS.includes(status) ? 'location' : 'body']: value });
}

function rewrite(scope: Scope, [source = '', replacement = '', flag]: string[]): void {
  const asked = FLAGS.get(flag);
  if (!asked || !replacement) {
    scope.report.refuse(
      'a rewrite needs a pattern, a replacement, and at most one of last, break, redirect, permanent',
    );
    return;
  }
  const dropsQuery = replacement.endsWith('?') || undefined;
  const [pathText = '', ...queryParts] = replacement.replace(/\?$/, '').split('?');
  const pattern = patternIn(scope, source, false);
  const path = templateIn(scope, pathText);
  const query = queryParts.length > 0 ? templateIn(scope, queryParts.join('?')) : undefined;
  // A server's directives run before the path is chosen, so there even `break` is followed by a choice.
  const local = asked === 'break' && scope.context === 'server' ? 'rematch' : asked;
  const next = REDIRECT_URL.test(replacement) && asked !== 301 ? 302 : local;
  if (pattern !== undefined && path) scope.steps.push({ do: 'rewrite', pattern, path, query, dropsQuery, next });
}

export const STEP_DIRECTIVES: Readonly<Record<string, (scope: Scope, args: string[]) => void>> = {
  set,
  return: answer,
  rewrite,
};
