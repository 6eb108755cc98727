// The steps that answer or rewrite a request before anybody is asked to log in.
import type { Step } from '../../../../table/steps.ts';
import type { Template } from '../../../../table/template.ts';
import { REDIRECT_URL } from '../snippets/steps.ts';
import { template } from '../syntax/variables.ts';
import { type HostScope, type IngressScope, isExempt, type PathScope } from './scope.ts';

export function whenEquals(variable: string, text: string, steps: Step[], negated?: true): Step {
  return { do: 'if', condition: { variable, negated, test: 'equals', text: [text] }, steps };
}

export const REFUSE_TRACE = whenEquals('request_method', 'TRACE', [{ do: 'return', status: 405 }]);
const HTTPS_HOST = template('https://$host');
const WHOLE_TARGET = template('$request_uri');
const TRIMMED_TARGET = template('$request_uri_without_slash');

/** These see each request of the host once, whatever its path. */
export function hostSteps({ config, host, serverSnippet }: HostScope): Step[] {
  const blocked = (variable: string, patterns: readonly string[] = []): Step[] =>
    patterns.map((pattern) => ({
      do: 'if',
      condition: { variable, test: 'pattern', pattern },
      steps: [{ do: 'return', status: 403 }],
    }));
  const location = host.appRoot && [...template('$scheme://$http_host'), ...host.appRoot];
  return [
    REFUSE_TRACE,
    ...blocked('http_user_agent', config.values['block-user-agents']),
    ...blocked('http_referer', config.values['block-referers']),
    ...(serverSnippet?.steps ?? []),
    ...(location ? [whenEquals('uri', '/', [{ do: 'return', status: 302, location }])] : []),
  ];
}

export function redirectStatus({ config }: IngressScope): number {
  return Number(config.values['http-redirect-code'] ?? 308);
}

export function httpsRedirect(scope: PathScope): Step[] {
  const { settings, config, host, hostname, ingress, path } = scope;
  const forced = settings['force-ssl-redirect'];
  if (!(forced || (scope.hasTls && settings['ssl-redirect'] !== false))) return [];
  if (isExempt(path, config.values['no-tls-redirect-locations'])) return [];
  const listeners = ingress.names.find(({ name }) => name === hostname)?.listeners;
  const port = settings['use-port-in-redirects'] && (listeners?.find((it) => it.protocol === 'HTTPS')?.port ?? 443);
  const target = settings['preserve-trailing-slash'] ? WHOLE_TARGET : TRIMMED_TARGET;
  const location = [...HTTPS_HOST, ...(port ? [`:${port}`] : []), ...target];
  let steps: Step[] = [{ do: 'return', status: redirectStatus(scope), location }];
  for (const alias of forced ? [] : host.plainAliases) steps = [whenEquals('host', alias, steps, true)];
  return [whenEquals('pass_access_scheme', 'http', steps)];
}

/** The snippet's steps, the redirect and the rewrite. */
export function pathSteps(scope: PathScope): Step[] {
  const { settings, snippet, rewritePattern: pattern } = scope;
  const ofSnippet = snippet?.steps ?? [];
  const steps = [...setGroups(scope), ...(settings['relative-redirects'] ? relative(ofSnippet) : ofSnippet)];
  const path = settings['rewrite-target'];
  const redirect = scope.ingress.isCatchAll ? undefined : redirectOf(scope);
  if (redirect) return [...steps, redirect];
  if (!path || pattern === undefined) return steps;
  return [...steps, { do: 'rewrite', pattern, path, next: isUrl(path) ? 302 : 'break' }];
}

/** A match leaves no groups, so the pattern is tried again where an annotation may read them. A rewrite sets its own. */
function setGroups({ pattern, ingress }: PathScope): Step[] {
  if (!pattern || !ingress.usesGroups) return [];
  return [{ do: 'if', condition: { variable: 'uri', test: 'pattern', pattern }, steps: [] }];
}

function redirectOf({ settings }: IngressScope): Step | undefined {
  const { 'temporal-redirect': temporal, 'permanent-redirect': permanent } = settings;
  if (temporal) return { do: 'return', status: settings['temporal-redirect-code'] ?? 302, location: temporal };
  return permanent && { do: 'return', status: settings['permanent-redirect-code'] ?? 301, location: permanent };
}

function isUrl([start]: Template): boolean {
  return REDIRECT_URL.test(typeof start === 'object' ? `$${start.variable}` : (start ?? ''));
}

function relative(steps: readonly Step[]): Step[] {
  return steps.map((step) => {
    if (step.do === 'if') return { ...step, steps: relative(step.steps) };
    return step.do === 'return' ? { ...step, relative: true } : step;
  });
}
