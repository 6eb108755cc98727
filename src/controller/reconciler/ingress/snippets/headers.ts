// The directives that edit headers.
import { isFramingHeader, isHeaderValue, isToken } from '../../../../base/http/syntax.ts';
import type { HeaderTemplates } from '../../../../table/filter.ts';
import { quote } from '../../../resources/problem.ts';
import { parseTime } from '../syntax/values.ts';
import { parseTemplate } from '../syntax/variables.ts';
import { type Scope, templateIn } from './snippet.ts';

type Edit = [name: string, value: string];

const TEN_YEARS = 315_360_000;

/** `Name: value`, as the `more_` directives have it. */
function split(line: string): Edit {
  const [name = '', ...rest] = line.split(':');
  return [name.trim(), rest.join(':').trim()];
}

function isName(name: string): boolean {
  return isToken(name) && !name.startsWith('-') && !name.includes('*');
}

/** An edit that is skipped may leave a client's forged header in place, so it refuses the Ingress. */
function requestEdits(scope: Scope, edits: Edit[]): HeaderTemplates['set'] {
  return edits.flatMap(([name, text]) => {
    if (isFramingHeader(name.toLowerCase())) return scope.report.ignore(`the proxy writes ${quote(name)} itself`) ?? [];
    if (!isName(name)) return scope.report.refuse(`${quote(name)} is not a header's name; name one header`) ?? [];
    const value = templateIn(scope, text);
    if (value?.every((part) => typeof part !== 'string' || isHeaderValue(part))) return [[name, value]];
    return (value && scope.report.refuse(`the value of ${name} has a control character; remove it`)) ?? [];
  });
}

function responseEdits({ defined, report }: Scope, edits: Edit[]): HeaderTemplates['set'] {
  return edits.flatMap(([name, text]) => {
    // A policy that is written over several lines is still one value.
    const lines = text.split(/[\r\n]/).flatMap((line) => line.trim() || []);
    const value = parseTemplate(lines.join(' '), defined);
    if ('unknown' in value)
      return report.differs(`${quote(name)} is skipped, as Headgate has no ${value.unknown}`) ?? [];
    if (`${name}: ${text}`.toLowerCase() === 'content-length: 0')
      return report.ignore('the proxy writes "Content-Length" itself') ?? [];
    const valid = isName(name) && !isFramingHeader(name.toLowerCase());
    if (valid && value.every((part) => typeof part !== 'string' || isHeaderValue(part))) return [[name, value]];
    return report.differs(`the response header ${quote(name)} cannot be edited so, and is skipped`) ?? [];
  });
}

function setForBackend(scope: Scope, [name = '', value = '']: string[]): void {
  const { context, snippet, condition, report } = scope;
  if (context === 'server') report.ignore('paths do not inherit proxy_set_header; move it to configuration-snippet');
  else snippet.toBackend.push({ type: 'requestTemplates', condition, set: requestEdits(scope, [[name, value]]) });
}

function setInput(scope: Scope, edits: Edit[]): void {
  scope.snippet.input.push({ type: 'requestTemplates', condition: scope.condition, set: requestEdits(scope, edits) });
}

function setOnResponse(scope: Scope, edits: Edit[], onlySuccess?: true): void {
  const { snippet, condition, report } = scope;
  if (edits.some(([name]) => name.startsWith('-'))) report.differs('a header directive with -s or -t is skipped');
  else snippet.response.push({ type: 'responseTemplates', condition, onlySuccess, set: responseEdits(scope, edits) });
}

function addToResponse(scope: Scope, [name = '', value = '', always]: string[]): void {
  const add = responseEdits(scope, [[name, value]]);
  const onlySuccess = always === 'always' ? undefined : true;
  scope.snippet.response.push({ type: 'responseTemplates', condition: scope.condition, onlySuccess, set: [], add });
}

/** It comes before what `add_header` adds, and is about the backend's header only. */
function hide(scope: Scope, [name = '']: string[]): void {
  const set = responseEdits(scope, [[name, '']]);
  scope.snippet.response.unshift({ type: 'responseTemplates', condition: scope.condition, set });
}

/** `Cache-Control` overrides `Expires`, so that is only removed. */
function expires(scope: Scope, [time = '']: string[]): void {
  if (time === 'off') return;
  const seconds = time === 'max' ? TEN_YEARS : parseTime(time);
  const control = /^(?:-\w+|epoch)$/.test(time)
    ? 'no-cache'
    : seconds !== undefined && `max-age=${Math.floor(seconds)}`;
  if (!control) scope.report.differs(`expires ${quote(time)} is skipped; give a time such as 1h`);
  else
    setOnResponse(
      scope,
      [
        ['Cache-Control', control],
        ['Expires', ''],
      ],
      true,
    );
}

const cleared = (names: string[]): Edit[] => names.map((name) => [split(name)[0], '']);

export const HEADER_DIRECTIVES: Readonly<Record<string, (scope: Scope, args: string[]) => void>> = {
  proxy_set_header: setForBackend,
  grpc_set_header: setForBackend,
  more_set_input_headers: (scope, args) => setInput(scope, args.map(split)),
  more_clear_input_headers: (scope, args) => setInput(scope, cleared(args)),
  more_set_headers: (scope, args) => setOnResponse(scope, args.map(split)),
  more_clear_headers: (scope, args) => setOnResponse(scope, cleared(args)),
  add_header: addToResponse,
  proxy_hide_header: hide,
  grpc_hide_header: hide,
  expires,
};
