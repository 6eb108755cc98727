// A step that answers becomes a RequestRedirect or a `direct-response`.
import type { ReturnStep } from '../../../table/steps.ts';
import type { Template } from '../../../table/template.ts';
import { NOTES } from '../model/yaml.ts';
import { bundledFilter, flatten, type RouteFilter, type RuleScope, spell, unconvertible } from './scope.ts';
import { USE_A_SCRIPT } from './steps.ts';

const REDIRECT_CODES = [301, 302, 303, 307, 308];
/** These are over the text of `flatten`. */
const ORIGIN =
  /^(?:(https?)|\0(?:scheme|pass_access_scheme)\0):\/\/(?:\0(?:host|http_host|best_http_host)\0|([a-z\d.-]+))(?::(\d+)|:\0(?:pass|server)_port\0)?(?=$|[/?#\0])/;
const SAME_TARGET = /^\0request_uri(?:_without_slash)?\0$|^\0uri\0\0is_args\0\0args\0$/;
const KEPT_QUERY = '\0is_args\0\0args\0';

export function convertAnswer(scope: RuleScope, step: ReturnStep): RouteFilter {
  const { status, location, body, contentType } = step;
  const redirect = location && REDIRECT_CODES.includes(status) ? requestRedirect(status, location) : undefined;
  if (redirect) return redirect;
  const [target, text] = [location, body].map((it) => it && flatten(it));
  if (`${target}${text}`.includes('\0')) {
    unconvertible(scope, `no filter can answer ${status} with ${spell(location ?? body ?? [])}; ${USE_A_SCRIPT}`);
  }
  const headers = target || contentType ? { Location: target, 'Content-Type': contentType } : undefined;
  const config = { status: status === 444 ? 403 : status, headers, body: text || undefined };
  const notes = status === 444 ? ['This answers 403, where the snippet closed the connection.'] : [];
  return bundledFilter(scope, { plugin: 'direct-response', version: '1.0.0', config }, { notes });
}

function requestRedirect(status: number, location: Template): RouteFilter | undefined {
  const text = flatten(location);
  const [origin = '', scheme, hostname, port] = ORIGIN.exec(text) ?? [];
  const target = text.slice(origin.length);
  if (!origin && !/^\/(?!\/)/.test(target)) return undefined;
  const notes: string[] = [];
  let replaceFullPath: string | undefined;
  if (SAME_TARGET.test(target)) {
    if (target.includes('without_slash')) notes.push('The Location keeps a final slash.');
  } else {
    const keepsQuery = target.endsWith(KEPT_QUERY);
    const literal = keepsQuery ? target.slice(0, -KEPT_QUERY.length) : target;
    if (literal.includes('\0') || (keepsQuery && literal.includes('?'))) return undefined;
    const dropsQuery = !keepsQuery && !literal.includes('?');
    replaceFullPath = (dropsQuery ? literal.replace(/#|$/, '?$&') : literal).replace(/^\/?/, '/');
    if (dropsQuery) notes.push("The ? drops the request's query.");
  }
  if (origin.endsWith('_port\0')) notes.push('The Location leaves out the ports 80 and 443.');
  const settings = {
    scheme,
    hostname,
    port: port ? Number(port) : undefined,
    path: replaceFullPath && { type: 'ReplaceFullPath', replaceFullPath },
    statusCode: status === 302 ? undefined : status,
  };
  return { type: 'RequestRedirect', requestRedirect: settings, [NOTES]: notes };
}

export function redirectsToHttps({ location = [] }: ReturnStep): boolean {
  return /^https:\/\/\0host\0(?::\d+)?\0request_uri(?:_without_slash)?\0$/.test(flatten(location));
}
