// The headers that backends and clients get.
import type { Filter, HeaderTemplates } from '../../../../table/filter.ts';
import { quote } from '../../../resources/problem.ts';
import { foreignObject, ownObject } from '../model/certificates.ts';
import { readHeaders } from '../settings/config.ts';
import type { Snippet } from '../snippets/snippet.ts';
import { literalOf, template, withConstants } from '../syntax/variables.ts';
import { usesBasicAuth } from './access.ts';
import { authSettings, certificateHeaders } from './auth-request.ts';
import type { HostScope, PathScope } from './scope.ts';

type Headers = HeaderTemplates['set'];

export function headersOf(texts: Record<string, string>): Headers {
  return Object.entries(texts).map(([name, text]) => [name, template(text)]);
}

/** The proxy has set `X-Forwarded-Host`, `-Port` and `-Proto` already. */
export const FORWARDING = headersOf({
  'X-Request-ID': '$req_id',
  'X-Real-IP': '$remote_addr',
  'X-Forwarded-Scheme': '$pass_access_scheme',
  'X-Scheme': '$pass_access_scheme',
  'X-Original-Forwarded-For': '$original_forwarded_for',
  'X-Original-Forwarded-Host': '$original_forwarded_host',
  Proxy: '',
});
export const ONLY_THE_CLIENT = headersOf({ 'X-Forwarded-For': '$remote_addr' });
export const FOR_NGINX = [
  'x-accel-redirect',
  'x-accel-expires',
  'x-accel-limit-rate',
  'x-accel-buffering',
  'x-accel-charset',
];

/** `verified` says whether the path checks the host's client certificates. */
export function backendHeaders(scope: PathScope, verified: boolean): Filter[] {
  const { settings, config, snippet, rewritePattern } = scope;
  const { values } = config;
  const forwarded = values['use-forwarded-headers'];
  const host = settings['upstream-vhost'] ?? (forwarded ? template('$best_http_host') : undefined);
  const prefix = rewritePattern === undefined ? undefined : settings['x-forwarded-prefix'];
  const replaced = authSettings(scope)?.['auth-response-headers']?.some((it) => it.toLowerCase() === 'authorization');
  const ofSnippet = snippet?.toBackend ?? [];
  const all: Headers = [
    ...FORWARDING,
    ...(forwarded && values['compute-full-forwarded-for'] ? [] : ONLY_THE_CLIENT),
    ...(values['proxy-add-original-uri-header'] ? headersOf({ 'X-Original-URI': '$request_uri' }) : []),
    ...(usesBasicAuth(scope) && !replaced ? headersOf({ Authorization: '' }) : []),
    ...certificateHeaders(scope, verified),
    ...(host ? [['Host', host] satisfies Headers[number]] : []),
    ...(prefix ? [['X-Forwarded-Prefix', prefix] satisfies Headers[number]] : []),
    ...config.requestHeaders,
    // In the same filter, a snippet's values are made from the headers that the client sent.
    ...ofSnippet.flatMap(({ condition, set }) => (condition ? [] : set)),
  ];
  const set = [...new Map(all.map((header) => [header[0].toLowerCase(), header])).values()];
  const conditional = ofSnippet.filter(({ condition }) => condition);
  return [{ type: 'requestTemplates', set, dropUnderscores: dropsUnderscores(scope) }, ...conditional];
}

export function dropsUnderscores({ config }: HostScope): true | undefined {
  return config.values['enable-underscores-in-headers'] ? undefined : true;
}

/** What every response of the host gets, and then `own`'s edits. */
export function clientHeaders({ config, serverSnippet }: HostScope, own: Snippet | undefined): Filter[] {
  const { values, responseHeaders } = config;
  const hidden = (values['hide-headers'] ?? []).map((name) => name.toLowerCase());
  const remove = [...(values['allow-backend-server-header'] ? [] : ['server']), ...FOR_NGINX, ...hidden];
  const subdomains = values['hsts-include-subdomains'] === false ? '' : '; includeSubDomains';
  const hsts = `max-age=${values['hsts-max-age'] ?? 31_536_000}${subdomains}${values['hsts-preload'] ? '; preload' : ''}`;
  const filters: Filter[] = [{ type: 'responseHeaders', set: [], add: [], remove }];
  if (responseHeaders.length > 0) filters.push({ type: 'responseTemplates', set: responseHeaders });
  if (values.hsts !== false) {
    const set: Headers = [['Strict-Transport-Security', [hsts]]];
    filters.push({ type: 'responseTemplates', condition: { variable: 'https', test: 'set' }, set });
  }
  // As in nginx, a path with an `add_header` of its own inherits none.
  const adds = (filter: Filter): boolean => filter.type === 'responseTemplates' && !!filter.add && !filter.condition;
  const ofHost = (serverSnippet?.response ?? []).filter((it) => !adds(it) || !own?.response.some(adds));
  return [...filters, ...ofHost, ...(own?.response ?? [])];
}

export function customHeaders({ settings, config, inputs, fetch, ingress, constants, ...scope }: PathScope): Filter[] {
  const ref = settings['custom-headers'];
  if (!ref) return [];
  const report = scope.report.on('custom-headers');
  const key = ownObject(ref, ingress.metadata.namespace, config);
  if (!key) return report.refuse(foreignObject(ref), undefined, 'RefNotPermitted') ?? [];
  const { value: set, problem } = readHeaders(inputs, fetch, key, ingress.defined);
  if (problem) return report.missing(problem.reason, problem.cause) ?? [];
  const allowed = config.values['global-allowed-response-headers']?.map((name) => name.toLowerCase());
  for (const [name] of set.filter(([name]) => !allowed?.includes(name.toLowerCase()))) {
    report.refuse(`${quote(name)} is not allowed; ask the operator to add it to global-allowed-response-headers`);
  }
  return [{ type: 'responseTemplates', set: withConstants(set, constants) }];
}

export function backendUrls({ settings }: PathScope): Filter[] {
  const { 'proxy-redirect-from': from, 'proxy-redirect-to': to } = settings;
  const isOn = from && to && ![from, to].some((it) => /^(?:off|default)$/.test(literalOf(it) ?? ''));
  const edits = {
    location: isOn ? { from, to } : undefined,
    cookieDomain: settings['proxy-cookie-domain'] || undefined,
    cookiePath: settings['proxy-cookie-path'] || undefined,
  };
  return Object.values(edits).some(Boolean) ? [{ type: 'backendUrls', ...edits }] : [];
}
