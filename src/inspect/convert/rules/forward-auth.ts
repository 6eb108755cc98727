// `auth-url` becomes a `forward-auth` Filter, unless the service would then be asked something else.
import { isIP } from 'node:net';
import { literalOf } from '../../../controller/reconciler/ingress/syntax/variables.ts';
import type { AuthRequest, Filter } from '../../../table/filter.ts';
import { allSteps, type Step } from '../../../table/steps.ts';
import { serviceOrigin } from './plugins.ts';
import { bundledFilter, flatten, type RouteFilter, type RuleScope, spell, unconvertible } from './scope.ts';

/** What every call says of the request. Any other header may hold a rule, such as the group to require. */
const USUAL_HEADERS: ReadonlyMap<string, RegExp> = new Map([
  ['x-original-url', /^\$scheme:\/\/\$http_host\$request_uri$/],
  ['x-original-method', /^\$request_method$/],
  ['x-original-uri', /^\$request_uri$/],
  ['x-scheme', /^(?:\$pass_access_scheme)?$/],
  ['x-sent-from', /^nginx-ingress-controller$/],
  ['x-real-ip', /^\$remote_addr$/],
  ['x-forwarded-for', /^\$(?:remote_addr|proxy_add_x_forwarded_for)$/],
  ['x-forwarded-method', /^\$request_method$/],
  ['x-forwarded-proto', /^\$(?:pass_access_)?scheme$/],
  ['x-forwarded-host', /^\$(?:host|http_host|best_http_host)$/],
  ['x-forwarded-uri', /^\$request_uri$/],
  ['x-request-id', /^\$req_id$/],
  ['x-auth-request-redirect', /^/],
]);
/** Over the text of `flatten`. */
const OWN_ORIGIN = /^(?:https?|\0\w*scheme\0):\/\/\0(?:host|http_host|best_http_host)\0(?=\/)/;
const RETURN_PARAMETER = /[?&]([\w.-]+)=[^&]*\0(?:escaped_)?request_uri\0$/;
/** Authelia's, which only tells its page how the user came. */
const METHOD_PARAMETER = /[?&]rm=\0request_method\0$/;
const IN_CLUSTER = /^[^.]+(?:\.[^.]+\.svc(?:\..*)?)?$/;
const PLAIN_FILTERS: ReadonlySet<Filter['type']> = new Set([
  'bodyLimit',
  'declareLength',
  'errorPages',
  'plugin',
  'requestTemplates',
  'requireEndpoints',
  'responseHeaders',
  'responseTemplates',
]);

export function convertAuthRequest(scope: RuleScope, auth: AuthRequest): RouteFilter {
  if (auth.method !== 'GET') unconvertible(scope, `forward-auth asks with GET, and auth-method is ${auth.method}`);
  const [extra] = auth.headers.find(([name, it]) => !USUAL_HEADERS.get(name.toLowerCase())?.test(spell(it))) ?? [];
  if (extra) unconvertible(scope, `forward-auth cannot send the auth service the header ${extra}`);
  const notes = [
    'Every 3xx and 4xx of the service now reaches the client as it is, and a failure is 503, not 500. The service gets X-Forwarded-Host, -Proto, -Method and -Uri, and no X-Auth-Request-Redirect, X-Original-URI, X-Scheme or X-Sent-From.',
  ];
  if (auth.cache) notes.push('There is no cache: the service is asked about every request.');
  const config = {
    url: serviceUrl(scope, auth, notes),
    identityHeaders: auth.responseHeaders.length > 0 ? auth.responseHeaders : undefined,
    ...signIn(scope, auth, notes),
  };
  return bundledFilter(scope, { plugin: 'forward-auth', version: '1.0.0', config }, { notes });
}

function serviceUrl(
  scope: RuleScope,
  { url: { scheme, hostname, port, target } }: AuthRequest,
  notes: string[],
): string {
  const path = literalOf(target);
  if (path === undefined || (hostname && !scheme)) {
    return unconvertible(scope, "forward-auth's URL cannot hold variables; remove them from auth-url");
  }
  if (hostname === undefined) {
    notes.push('auth-url had $host. This calls the Service behind that path, whose name is now the Host.');
    return ownService(scope, port === undefined ? path : undefined) + path;
  }
  if (scheme === 'https') {
    if (IN_CLUSTER.test(hostname) || isIP(hostname.replace(/^\[|\]$/g, ''))) {
      unconvertible(
        scope,
        "forward-auth verifies the auth service's certificate, and needs its CA; write that by hand",
      );
    }
    notes.push("The service's certificate is now verified. If no public CA signed it, set ca before you apply this.");
  }
  return `${scheme}://${hostname}${port ? `:${port}` : ''}${path}`;
}

/** Only where the request would have reached it unchanged, and with no login on the way. */
function ownService(scope: RuleScope, target: string | undefined): string {
  const { filters = [], backends = [] } = (target && scope.lookup(target.replace(/\?.*/s, ''))?.rule) || {};
  const { table } = scope.input.model;
  const isPlain = filters.every((filter) => {
    if (filter.type === 'steps') return !allSteps(filter.steps).some((it) => it.do === 'rewrite' || refuses(it));
    const plugin = filter.type === 'plugin' ? table.filters.peek(filter.key)?.plugin : undefined;
    return PLAIN_FILTERS.has(filter.type) && plugin !== 'basic-auth';
  });
  const [backend, ...others] = backends;
  if (isPlain && backend?.state === 'resolved' && others.length === 0) {
    if (!table.upstreams.peek(backend.target.upstream)?.tls) return serviceOrigin(scope, backend.target);
  }
  return unconvertible(scope, "forward-auth's URL cannot hold $host; name the auth service's Service in auth-url");
}

function refuses(step: Step): boolean {
  return step.do === 'return' && (step.status === 401 || step.status === 403);
}

function signIn(scope: RuleScope, { signIn: template }: AuthRequest, notes: string[]): object {
  if (!template) return {};
  const text = flatten(template);
  const parameter = RETURN_PARAMETER.exec(text)?.[1];
  const written = text.replace(RETURN_PARAMETER, '').replace(OWN_ORIGIN, '');
  const signInUrl = written.replace(METHOD_PARAMETER, '');
  if (signInUrl !== written) notes.push("The sign-in page no longer gets the request's method as rm.");
  if (signInUrl.includes('\0')) {
    unconvertible(scope, "forward-auth's signInUrl cannot hold variables; remove them from auth-signin");
  }
  const form = signInUrl.startsWith('/') ? 'path, and the Location has no host' : 'URL';
  notes.push(`The way back is ${parameter ? '' : 'added as rd. It is '}the escaped ${form}.`);
  return { signInUrl, returnParameter: parameter === 'rd' ? undefined : parameter };
}
