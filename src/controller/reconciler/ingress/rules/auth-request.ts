import type { AuthRequest, Filter, HeaderTemplates } from '../../../../table/filter.ts';
import type { Template } from '../../../../table/template.ts';
import { foreignObject, ownObject } from '../model/certificates.ts';
import type { Annotations } from '../settings/annotations.ts';
import { readHeaders } from '../settings/config.ts';
import { template, withConstants } from '../syntax/variables.ts';
import { outboundUrl } from './outbound-url.ts';
import type { IngressScope, PathScope } from './scope.ts';

const FIVE_MINUTES = 300_000;
const CACHED_BY_DEFAULT: [number, number][] = [200, 202, 401].map((status) => [status, FIVE_MINUTES]);
const RETURN_ADDRESS = template('$pass_access_scheme://$http_host$escaped_request_uri');

/** The Ingress's own, or else the ConfigMap's. */
export function authSettings({ settings, config }: IngressScope): Annotations | undefined {
  if (settings['auth-url']) return settings;
  return config.globalAuth['auth-url'] && settings['enable-global-auth'] !== false ? config.globalAuth : undefined;
}

export function authRequestFilter(scope: PathScope): Filter | undefined {
  const auth = authSettings(scope);
  if (!auth?.['auth-url']) return undefined;
  const isGlobal = auth !== scope.settings;
  const url = outboundUrl(scope, auth['auth-url'], isGlobal);
  if (typeof url === 'string') {
    return isGlobal ? scope.report.refuse(`global-auth-url: ${url}`) : scope.report.on('auth-url').refuse(url);
  }
  const snippet = (isGlobal ? scope.config : scope.ingress).snippets.auth;
  const headers = [
    ...describeRequest(auth),
    ...certificateHeaders(scope, true),
    ...configuredHeaders(scope, auth),
    ...(snippet?.toBackend.flatMap(({ set }) => set) ?? []),
  ];
  const key = auth['auth-cache-key'];
  const variables = scope.snippet?.authVariables;
  const request: AuthRequest = {
    url,
    method: auth['auth-method'] ?? 'GET',
    headers: [...new Map(headers.map((header) => [header[0].toLowerCase(), header])).values()],
    responseHeaders: auth['auth-response-headers'] ?? [],
    variables: variables?.length ? variables : undefined,
    signIn: signInUrl(auth),
    alwaysSetCookie: auth['auth-always-set-cookie'] || undefined,
    cache: key && { key, lifetimes: auth['auth-cache-duration'] ?? CACHED_BY_DEFAULT },
  };
  return { type: 'authRequest', ...request };
}

function describeRequest(auth: Annotations): HeaderTemplates['set'] {
  const withMethod = auth['auth-method'] && { 'X-Original-URI': '$request_uri', 'X-Scheme': '$pass_access_scheme' };
  const headers = {
    'X-Original-URL': '$scheme://$http_host$request_uri',
    'X-Original-Method': '$request_method',
    'X-Sent-From': 'nginx-ingress-controller',
    'X-Real-IP': '$remote_addr',
    'X-Forwarded-For': '$remote_addr',
    'X-Request-ID': '$req_id',
    'X-Scheme': '',
    ...withMethod,
  };
  return [
    ...Object.entries(headers).map(([name, text]): [string, Template] => [name, template(text)]),
    ['X-Auth-Request-Redirect', auth['auth-request-redirect'] ?? template('$request_uri')],
  ];
}

/** For the auth service and the backend. On a path that does not check the certificate, they are only removed. */
export function certificateHeaders(
  { host: { clientCertificate } }: PathScope,
  verified: boolean,
): HeaderTemplates['set'] {
  if (!clientCertificate) return [];
  const headers = {
    'ssl-client-verify': '$ssl_client_verify',
    'ssl-client-subject-dn': '$ssl_client_s_dn',
    'ssl-client-issuer-dn': '$ssl_client_i_dn',
    'ssl-client-cert': clientCertificate.sendsCertificate ? '$ssl_client_escaped_cert' : '',
  };
  return Object.entries(headers).map(([name, text]) => [name, verified ? template(text) : []]);
}

function configuredHeaders(scope: PathScope, { 'auth-proxy-set-headers': ref }: Annotations): HeaderTemplates['set'] {
  if (!ref) return [];
  const { inputs, fetch, ingress, config } = scope;
  const report = scope.report.on('auth-proxy-set-headers');
  const key = ownObject(ref, ingress.metadata.namespace, config);
  if (!key) return report.refuse(foreignObject(ref), undefined, 'RefNotPermitted') ?? [];
  const { value, problem } = readHeaders(inputs, fetch, key, ingress.defined);
  return problem ? (report.missing(problem.reason, problem.cause) ?? []) : withConstants(value, scope.constants);
}

/** The way back is added, unless the URL has one. */
function signInUrl({
  'auth-signin': url,
  'auth-signin-redirect-param': name = 'rd',
}: Annotations): Template | undefined {
  if (!url) return undefined;
  const query = /\?(.*)/.exec(url.map((part) => (typeof part === 'string' ? part : '$')).join(''))?.[1];
  if (new URLSearchParams(query).get(name)) return url;
  return [...url, `${query === undefined ? '?' : '&'}${name}=`, ...RETURN_ADDRESS];
}
