// The filters that become Filters of bundled plugins.
import { isDeepStrictEqual } from 'node:util';
import type { Filter } from '../../../table/filter.ts';
import { parseUpstreamKey } from '../../../table/keys.ts';
import type { Target } from '../../../table/route.ts';
import { servicePort } from './backends.ts';
import { bundledFilter, type RouteFilter, type RuleScope, unconvertible } from './scope.ts';

/** The table's configs have these filled in. */
const DEFAULTS: Readonly<Record<string, Record<string, unknown>>> = {
  'bandwidth-limit': { after: 0 },
  'basic-auth': { realm: 'Restricted', forwardCredentials: false },
  'concurrency-limit': { ipv6Prefix: 64, status: 429 },
  'rate-limit': { period: '1s', ipv6Prefix: 64, maxKeys: 50_000, status: 429 },
};
const UNITS = ['', 'Ki', 'Mi', 'Gi'];

export function convertPlugin(scope: RuleScope, key: string): RouteFilter {
  const entry = scope.input.model.table.filters.peek(key);
  if (!entry) return unconvertible(scope, 'one of its filters is not valid');
  const { plugin, version } = entry;
  const fields = Object.entries(entry.config as object);
  const config = Object.fromEntries(fields.filter(([name, it]) => !isDeepStrictEqual(it, DEFAULTS[plugin]?.[name])));
  if (plugin === 'basic-auth') return bundledFilter(scope, { plugin, version, config: basicAuth(scope, config) });
  if (plugin === 'compress') delete config.types;
  // A limit counts for all of an Ingress's hosts together.
  const limit = { 'rate-limit': config.period ? 'rpm' : 'rps', 'concurrency-limit': 'connections' }[plugin];
  const name = limit && `${scope.ingress.metadata.name}-limit-${limit}`;
  return bundledFilter(scope, { plugin, version, config }, { name });
}

function basicAuth(scope: RuleScope, { realm }: Record<string, unknown>): object {
  const { settings, ingress, rule } = scope;
  const [name, namespace = ingress.metadata.namespace] = (settings['auth-secret'] ?? '').split('/').reverse();
  if (namespace !== ingress.metadata.namespace) {
    unconvertible(scope, "a Filter cannot read another namespace's Secret; copy auth-secret into the Ingress's own");
  }
  if (settings['auth-secret-type'] === 'auth-map') {
    unconvertible(scope, 'basic-auth cannot read auth-secret-type: auth-map; put an htpasswd file under the key auth');
  }
  const forwardCredentials = rule.filters.some(({ type }) => type === 'authRequest') || undefined;
  return { secret: { name }, realm, forwardCredentials };
}

export function formatSize(bytes: number): string | number {
  const power = UNITS.findLastIndex((_, i) => bytes % 1024 ** i === 0);
  return power > 0 ? `${bytes / 1024 ** power}${UNITS[power]}` : bytes;
}

export function sizeFilter(scope: RuleScope, plugin: 'body-limit' | 'buffer', bytes: number): RouteFilter {
  const maxSize = formatSize(bytes);
  const name = `${plugin}-${maxSize}`.toLowerCase();
  return bundledFilter(scope, { plugin, version: '1.0.0', config: { maxSize } }, { name });
}

export function convertErrorPages(scope: RuleScope, filter: Extract<Filter, { type: 'errorPages' }>): RouteFilter {
  const { statuses, target, onlyLocal } = filter;
  const page = target
    ? { statuses, url: `${serviceOrigin(scope, target)}/`, status: 'FromPage' }
    : { statuses, body: 'Not Found', contentType: 'text/plain', status: 404 };
  const config = { pages: [page], sources: onlyLocal ? ['proxy', 'filter'] : undefined };
  const notes = ["A page with another 5xx status than the original's is not used, and only its Content- headers are."];
  return bundledFilter(scope, { plugin: 'error-pages', version: '1.0.0', config }, { notes: target ? notes : [] });
}

export function serviceOrigin(scope: RuleScope, { upstream }: Target): string {
  const [namespace, name] = parseUpstreamKey(upstream).object.split('/');
  return `http://${name}.${namespace}.svc:${servicePort(scope, upstream)}`;
}
