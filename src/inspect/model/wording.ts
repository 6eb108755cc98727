// Describes the route table's matches and filters in the terms that manifests use.
import type { Filter, HeaderTemplates, PathEdit } from '../../table/filter.ts';
import { backendLabel, parseNamespacedKey, parseUpstreamKey } from '../../table/keys.ts';
import type { Match, NamedMatch, TextMatch } from '../../table/route.ts';
import type { RequestLimit } from '../../table/upstream.ts';
import { backendTitle, percent } from './labels.ts';
import { type Model, UNKNOWN_PORT } from './model.ts';
import { describeOutboundUrl, describeSteps, describeUrl } from './step-wording.ts';

type HeaderNames = Record<'set' | 'add', readonly (readonly [name: string, value: unknown])[]> & { remove: string[] };

export function describeMatch(match: Match): string {
  const { method, headers = [], query = [] } = match;
  const hosts = match.hostnames?.filter(Boolean) ?? [];
  const parts = [
    ...(method ? [`method ${method}`] : []),
    ...headers.map((header) => describeNamed('header', header)),
    ...query.map((parameter) => describeNamed('query', parameter)),
  ];
  return [...(hosts.length > 0 ? [`host ${hosts.join(' or ')}`] : []), describePath(match), ...parts].join(', ');
}

export function describePath({ path, decoded }: Match): string {
  if (decoded && path.type !== 'grpc') {
    if (path.type === 'regex') return `path ~ ${fromWire(decoded.written)}`;
    if (path.type === 'exact') return `path ${fromWire(path.value)}`;
    return decoded.lastResort ? 'any other path' : `prefix ${fromWire(path.value)}`;
  }
  switch (path.type) {
    case 'exact':
      return `path ${path.value}`;
    case 'prefix':
      return `prefix ${path.value}`;
    case 'regex':
      return `path ~ ${path.value}`;
    case 'grpc':
      return path.service || path.method ? `call ${callPart(path.service)}/${callPart(path.method)}` : 'any call';
  }
}

export function describeNamed(what: 'header' | 'query', { name, type, value }: NamedMatch): string {
  if (type === 'regex') return `${what} ${name} ~ ${value}`;
  return `${what} ${name} = ${what === 'header' ? fromWire(value) : value}`;
}

/** Header values are held as bytes. */
export function fromWire(value: string): string {
  return Buffer.from(value, 'latin1').toString();
}

/** Such as `shop/cart:80`, from `Service/shop/cart/80/TCP`. */
function upstreamTitle(key: string): string {
  const { kind, object, port } = parseUpstreamKey(key);
  const name = withoutUnknownPort(backendLabel({ ...parseNamespacedKey(object), port }));
  return backendTitle({ kind: kind === 'XBackend' ? kind : undefined, name });
}

export function withoutUnknownPort(backend: string): string {
  return backend.endsWith(`:${UNKNOWN_PORT}`) ? backend.slice(0, backend.lastIndexOf(':')) : backend;
}

export function describeLimit({ maxRequests, maxQueued }: RequestLimit): string {
  return `at most ${maxRequests} at once, ${maxQueued > 0 ? `${maxQueued} more may wait` : 'none may wait'}`;
}

/** The values that header filters write are left out, because people put credentials there. */
export function describeFilter(model: Model, filter: Filter): string {
  switch (filter.type) {
    case 'requestHeaders':
      return `request headers: ${describeEdits(filter)}`;
    case 'responseHeaders':
      return `response headers: ${describeEdits(filter)}`;
    case 'redirect':
      return [`redirect with ${filter.status}`, ...urlParts(filter)].join(', ');
    case 'rewrite':
      return `rewrite ${urlParts(filter).join(', ') || 'nothing'}`;
    case 'mirror':
      return `mirror ${percent(filter.numerator / filter.denominator)} to ${upstreamTitle(filter.target.upstream)}`;
    case 'cors':
      return `CORS for ${filter.allowOrigins.join(', ') || 'no origin'}`;
    case 'externalAuth':
      return `ExternalAuth by ${upstreamTitle(filter.target.upstream)} over ${filter.protocol === 'grpc' ? 'gRPC' : 'HTTP'}`;
    case 'plugin': {
      const { plugin, version } = model.table.filters.peek(filter.key) ?? {};
      return `Filter ${filter.key} (${version ? `${plugin} ${version}` : plugin})`;
    }
    case 'script':
      return `Script ${filter.key}`;
    case 'invalid':
      return `invalid (${filter.reason})`;
    case 'steps':
      return describeSteps(filter.steps);
    case 'requestTemplates':
      return `request headers: ${describeEdits(asEdits(filter))}`;
    case 'responseTemplates':
      return `response headers: ${describeEdits(asEdits(filter))}`;
    case 'backendUrls': {
      const { location, cookieDomain, cookiePath } = filter;
      const edited = [location && 'redirects', cookieDomain && 'cookie domains', cookiePath && 'cookie paths'];
      return `rewrite the backend's ${edited.filter(Boolean).join(', ')}`;
    }
    case 'bodyLimit':
      return `proxy-body-size: at most ${filter.maxBytes} bytes`;
    case 'declareLength':
      return 'buffer a body of unknown length';
    case 'requireEndpoints':
      return 'answer 503 while the backend has no endpoint';
    case 'anyOf':
      return describeAnyOf(filter.groups, (it) => describeFilter(model, it));
    case 'authRequest':
      return `auth-url: ask ${describeOutboundUrl(filter.url)}${filter.signIn ? `, and sign in at ${describeUrl(filter.signIn)}` : ''}`;
    case 'clientCertificate':
      return `auth-tls: a client certificate is ${filter.mode === 'required' ? 'required' : 'optional'}`;
    case 'mirrorUrl':
      return `mirror to ${describeOutboundUrl(filter.url)}`;
    case 'errorPages': {
      const page = filter.target ? `the answer of ${upstreamTitle(filter.target.upstream)}` : '404';
      return `custom-http-errors: replace ${filter.statuses.join(', ')} with ${page}`;
    }
  }
}

export function describeAnyOf(groups: readonly Filter[][], describe: (filter: Filter) => string): string {
  return `satisfy any of: ${groups.map((group) => group.map(describe).join(' and ')).join('; or ')}`;
}

function callPart(part: TextMatch | undefined): string {
  if (!part) return '*';
  return part.type === 'regex' ? `~(${part.value})` : part.value;
}

function asEdits({ set, add = [] }: HeaderTemplates): HeaderNames {
  const removed = set.filter(([, value]) => value.length === 0);
  return { set: set.filter((it) => !removed.includes(it)), add, remove: removed.map(([name]) => name.toLowerCase()) };
}

function describeEdits({ set, add, remove }: HeaderNames): string {
  const edits = { remove, set: set.map(([name]) => name.toLowerCase()), add: add.map(([name]) => name.toLowerCase()) };
  const used = Object.entries(edits).filter(([, names]) => names.length > 0);
  return used.map(([verb, names]) => `${verb} ${names.join(', ')}`).join('; ') || 'no change';
}

function urlParts(edit: { scheme?: string; hostname?: string; port?: number; path?: PathEdit }): string[] {
  const { scheme, hostname, port, path } = edit;
  const parts = {
    scheme,
    host: hostname,
    port,
    [path?.type === 'prefix' ? 'prefix' : 'path']:
      path && `${path.value || '/'}${path.query === '' ? '?' : (path.query ?? '')}${path.fragment ?? ''}`,
  };
  return Object.entries(parts).flatMap(([name, value]) => (value === undefined ? [] : `${name} to ${value}`));
}
