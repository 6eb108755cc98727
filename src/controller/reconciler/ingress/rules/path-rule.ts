// The rule of one path. Its filters are in the order of nginx's phases.
import type { Filter } from '../../../../table/filter.ts';
import type { Backend, Match, Rule } from '../../../../table/route.ts';
import { withConstants } from '../syntax/variables.ts';
import { accessFilters, addressFilters, limitFilters } from './access.ts';
import { authSettings } from './auth-request.ts';
import { destinationOf, globalDefault, ownDefaultBackend } from './backends.ts';
import { compileCors } from './cors.ts';
import { backendHeaders, backendUrls, clientHeaders, customHeaders, dropsUnderscores, headersOf } from './headers.ts';
import { outboundUrl } from './outbound-url.ts';
import { hostSteps, httpsRedirect, pathSteps } from './redirects.ts';
import { type HostScope, isExempt, type PathScope, pluginFilter, ruleWithinLimit, stepsFilter } from './scope.ts';
import { PLAIN, serviceBackend } from './services.ts';

export type RuleBody = Omit<Rule, 'index'>;

export const NOT_FOUND: Filter = { type: 'steps', steps: [{ do: 'return', status: 404 }] };

export const DEFAULT_BODY_LIMIT = 1024 * 1024;
const ERROR_HEADERS = headersOf({
  'X-Format': '$http_accept',
  'X-Original-URI': '$request_uri',
  'X-Namespace': '$namespace',
  'X-Ingress-Name': '$ingress_name',
  'X-Service-Name': '$service_name',
  'X-Service-Port': '$service_port',
  'X-Request-ID': '$req_id',
  'X-Forwarded-For': '$remote_addr',
});

/** One rule, or for `AUTO_HTTP` one for each scheme. */
export function pathRules(scope: PathScope, matches: Match[]): RuleBody[] {
  const protocol = scope.settings['backend-protocol'];
  if (protocol === 'FCGI')
    scope.report.on('backend-protocol').refuse('Headgate does not speak FastCGI; put a web server in front of it');
  const secure = protocol === 'HTTPS' || protocol === 'GRPCS' || (scope.host.passthrough && scope.path === '/');
  const rule = ruleWithinLimit(scope, matches, () => pathRule(scope, matches, secure));
  if (protocol !== 'AUTO_HTTP' || secure) return [rule];
  const headers: Match['headers'] = [{ name: 'x-forwarded-proto', type: 'exact', value: 'https' }];
  const overTls = matches.map((match) => ({ ...match, headers }));
  return [rule, ruleWithinLimit(scope, overTls, () => pathRule(scope, overTls, true))];
}

function pathRule(scope: PathScope, matches: Match[], secure: boolean): RuleBody {
  const { settings, config, host, ingress, snippet, serverSnippet, path } = scope;
  const destination = destinationOf(scope, secure);
  const cors = compileCors(scope);
  const toHttps = stepsFilter(httpsRedirect(scope));
  const maxBytes = settings['proxy-body-size'] ?? DEFAULT_BODY_LIMIT;
  // An ACME server has no certificate to show.
  const verified = host.clientCertificate !== undefined && !isExempt(path, config.values['no-auth-locations']);
  const callsOut = authSettings(scope) ?? settings['mirror-target'];
  const filters: Filter[] = [
    ...errorPages(scope),
    ...(verified ? toHttps : []),
    ...hostFilters(scope, verified),
    ...(callsOut && dropsUnderscores(scope)
      ? [{ type: 'requestTemplates', set: [], dropUnderscores: true } satisfies Filter]
      : []),
    ...stepsFilter(cors?.origin ?? []),
    ...(maxBytes > 0 ? [{ type: 'bodyLimit', maxBytes } satisfies Filter] : []),
    ...stepsFilter([...(cors ? [cors.preflight] : []), ...pathSteps(scope)]),
    ...(verified ? [] : toHttps),
    ...(snippet?.input ?? []),
    ...requireEndpoints(destination.backends),
    ...limitFilters(scope),
    ...accessFilters(scope),
    ...(destination.backends.length > 0 ? towardsBackend(scope, verified) : [NOT_FOUND]),
    ...(cors ? [cors.response] : []),
    ...clientHeaders(scope, snippet),
    ...customHeaders(scope),
    ...responseBodyFilters(scope),
  ];
  const logged =
    (settings['enable-access-log'] ?? !config.values['disable-access-log']) &&
    !snippet?.unlogged &&
    !serverSnippet?.unlogged;
  const hasConstants = ingress.usesConstants || config.usesConstants || host.snippet?.usesConstants;
  return {
    matches,
    filters: hasConstants ? withConstants(filters, scope.constants) : filters,
    ...destination,
    unlogged: logged ? undefined : true,
  };
}

/** What comes first on every rule of the host. */
export function hostFilters(scope: HostScope, verified = true): Filter[] {
  const { config, host, serverSnippet } = scope;
  const blocked = config.values['block-cidrs']?.map((network) => ({ allow: false, network }));
  return [
    ...addressFilters(scope, blocked ?? []),
    ...(verified && host.clientCertificate ? [host.clientCertificate.filter] : []),
    ...stepsFilter(hostSteps(scope), true),
    ...(serverSnippet?.input ?? []),
  ];
}

/** A canary's endpoints do not count. */
function requireEndpoints(backends: readonly Backend[]): Filter[] {
  const [main] = backends;
  if (!main) return [];
  const candidates = [main, backends[main.standIn ?? -1]];
  return [
    {
      type: 'requireEndpoints',
      upstreams: candidates.flatMap((it) => (it?.state === 'resolved' ? it.target.upstream : [])),
    },
  ];
}

function towardsBackend(scope: PathScope, verified: boolean): Filter[] {
  const buffers = scope.settings['proxy-request-buffering'] !== false;
  return [
    ...(buffers ? [{ type: 'declareLength' } satisfies Filter] : []),
    ...mirror(scope),
    ...backendHeaders(scope, verified),
    ...backendUrls(scope),
  ];
}

function mirror(scope: PathScope): Filter[] {
  const { 'mirror-target': target, 'mirror-host': host, 'mirror-request-body': withBody = true } = scope.settings;
  const url = target && outboundUrl(scope, target, false);
  if (typeof url === 'string') return scope.report.on('mirror-target').differs(`nothing is mirrored: ${url}`) ?? [];
  return url ? [{ type: 'mirrorUrl', url, host, withBody }] : [];
}

function errorPages(scope: PathScope): Filter[] {
  const { 'custom-http-errors': statuses, 'disable-proxy-intercept-errors': onlyLocal } = scope.settings;
  if (!statuses) return [];
  const global = globalDefault(scope);
  const backend =
    ownDefaultBackend(scope) ?? (global && serviceBackend(scope, global.namespace, global.service, PLAIN, undefined));
  const target = backend?.state === 'resolved' ? backend.target : undefined;
  const headers = withConstants(ERROR_HEADERS, scope.constants);
  return [{ type: 'errorPages', statuses, target, headers, onlyLocal: onlyLocal || undefined }];
}

function responseBodyFilters(scope: PathScope): Filter[] {
  const { settings, config, report } = scope;
  const filters: Filter[] = [];
  const encodings = [config.values['enable-brotli'] ? 'br' : [], config.values['use-gzip'] ? 'gzip' : []].flat();
  if (encodings.length > 0)
    filters.push(
      pluginFilter(scope, report, { plugin: 'compress', version: '1.0.0', config: { encodings, minSize: 256 } }),
    );
  const { 'limit-rate': rate, 'limit-rate-after': after = 0 } = settings;
  if (rate) {
    const spec = {
      plugin: 'bandwidth-limit',
      version: '1.0.0',
      config: { rate: rate * 1024, after: after * 1024 || undefined },
    };
    filters.push(pluginFilter(scope, report.on('limit-rate'), spec));
  }
  return filters;
}
