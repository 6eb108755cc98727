import { type Filter, withNested } from '../../table/filter.ts';
import { externalAuthFilter } from '../filters/external-auth/filter.ts';
import { type FilterScope, type LiveFilter, NO_FILTERS } from '../filters/filter.ts';
import { authRequestFilter } from '../filters/outbound/auth-request.ts';
import { mirrorUrlFilter } from '../filters/outbound/mirror-url.ts';
import { pluginFilter } from '../filters/plugins/call.ts';
import type { FilterInstances } from '../filters/plugins/instances.ts';
import type { Scripts } from '../filters/scripts/scripts.ts';
import { anyOfFilter } from '../filters/standard/any-of.ts';
import { backendUrlsFilter } from '../filters/standard/backend-urls.ts';
import { bodyLimitFilter, DECLARE_LENGTH } from '../filters/standard/body.ts';
import { clientCertificateFilter } from '../filters/standard/client-certificate.ts';
import { corsFilter } from '../filters/standard/cors.ts';
import { errorPagesFilter } from '../filters/standard/error-pages.ts';
import { requestTemplatesFilter, responseTemplatesFilter } from '../filters/standard/header-templates.ts';
import { requestHeadersFilter, responseHeadersFilter } from '../filters/standard/headers.ts';
import { mirrorFilter } from '../filters/standard/mirror.ts';
import { requireEndpointsFilter } from '../filters/standard/require-endpoints.ts';
import { stepsFilter } from '../filters/standard/steps.ts';
import { redirectFilter, rewriteFilter } from '../filters/standard/url.ts';
import { errorReply } from '../http/message/local-reply.ts';

export interface RouteScope extends FilterScope {
  readonly plugins: FilterInstances;
  readonly scripts: Scripts;
  /** Keeps that Filter started for as long as the route or listener is in the table. */
  usePlugin(key: string): void;
}

export function compileFilters(filters: readonly Filter[], scope: RouteScope): readonly LiveFilter[] {
  if (filters.length === 0) return NO_FILTERS;
  return filters.toSorted((a, b) => rank(a) - rank(b)).map((filter) => compileFilter(filter, scope));
}

/**
 * An invalid filter goes ahead, so that no other answers or mirrors a request that it should have blocked. Error pages
 * do neither, and are for its answer too.
 */
function rank({ type }: Filter): number {
  if (type === 'errorPages') return 0;
  return type === 'invalid' ? 1 : 2;
}

function compileAnyOf(groups: readonly Filter[][], scope: RouteScope): LiveFilter {
  const identityHeaders = withNested(groups.flat()).flatMap((it) =>
    it.type === 'authRequest' ? it.responseHeaders : [],
  );
  return anyOfFilter(
    groups.map((group) => compileFilters(group, scope)),
    identityHeaders.map((name) => name.toLowerCase()),
  );
}

export function compileFilter(filter: Filter, scope: RouteScope): LiveFilter {
  switch (filter.type) {
    case 'requestHeaders':
      return requestHeadersFilter(filter);
    case 'responseHeaders':
      return responseHeadersFilter(filter);
    case 'redirect':
      return redirectFilter(filter);
    case 'rewrite':
      return rewriteFilter(filter);
    case 'mirror':
      return mirrorFilter(filter, scope);
    case 'cors':
      return corsFilter(filter);
    case 'externalAuth':
      return externalAuthFilter(filter, scope);
    case 'steps':
      return stepsFilter(filter, scope);
    case 'requestTemplates':
      return requestTemplatesFilter(filter, scope);
    case 'responseTemplates':
      return responseTemplatesFilter(filter, scope);
    case 'bodyLimit':
      return bodyLimitFilter(filter.maxBytes);
    case 'declareLength':
      return DECLARE_LENGTH;
    case 'requireEndpoints':
      return requireEndpointsFilter(filter.upstreams, scope);
    case 'backendUrls':
      return backendUrlsFilter(filter);
    case 'anyOf':
      return compileAnyOf(filter.groups, scope);
    case 'authRequest':
      return authRequestFilter(filter, scope);
    case 'mirrorUrl':
      return mirrorUrlFilter(filter, scope);
    case 'errorPages':
      return errorPagesFilter(filter, scope);
    case 'clientCertificate':
      return clientCertificateFilter(filter, scope);
    case 'plugin':
      scope.usePlugin(filter.key);
      return pluginFilter(filter.key, scope.plugins);
    case 'script':
      return scope.scripts.filter(filter.key);
    case 'invalid': {
      const { status = 500, reason } = filter;
      return { onRequest: () => errorReply(status, 'proxy_configuration_error', `invalid filter: ${reason}`) };
    }
    default:
      throw new Error(`there is no filter of type ${(filter satisfies never as Filter).type}`);
  }
}
