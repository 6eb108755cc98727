// Describes the route table's matches and filters in the terms that manifests use.
import type { Filter, HeaderEdits, PathEdit } from '../../table/filter.ts';
import { backendLabel, parseNamespacedKey, parseUpstreamKey } from '../../table/keys.ts';
import type { Match, NamedMatch, PathMatch, TextMatch } from '../../table/route.ts';
import type { RequestLimit } from '../../table/upstream.ts';
import { backendTitle, percent } from './labels.ts';
import type { Model } from './model.ts';

export function describeMatch({ path, method, headers = [], query = [] }: Match): string {
  const parts = [
    ...(method ? [`method ${method}`] : []),
    ...headers.map((header) => describeNamed('header', header)),
    ...query.map((parameter) => describeNamed('query', parameter)),
  ];
  return [describePath(path), ...parts].join(', ');
}

export function describePath(path: PathMatch): string {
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
  const name = backendLabel({ ...parseNamespacedKey(object), port });
  return backendTitle({ kind: kind === 'XBackend' ? kind : undefined, name });
}

export function describeLimit({ maxRequests, maxQueued }: RequestLimit): string {
  return `at most ${maxRequests} at once, ${maxQueued > 0 ? `${maxQueued} more may wait` : 'none may wait'}`;
}

/** The values that header filters write are left out, because people put credentials there. */
export function describeFilter({ table }: Model, filter: Filter): string {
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
      const { plugin, version } = table.filters.peek(filter.key) ?? {};
      return `Filter ${filter.key} (${plugin} ${version})`;
    }
    case 'script':
      return `Script ${filter.key}`;
    case 'invalid':
      return `invalid (${filter.reason})`;
    default:
      return filter.type;
  }
}

function callPart(part: TextMatch | undefined): string {
  if (!part) return '*';
  return part.type === 'regex' ? `~(${part.value})` : part.value;
}

function describeEdits({ set, add, remove }: HeaderEdits): string {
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
