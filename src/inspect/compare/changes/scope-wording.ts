// Says in one line which requests a scope holds.
import { describeNamed, describePath } from '../../model/wording.ts';
import type { Scope, ScopeMatch } from './change.ts';

const MAX_LISTED = 3;

export function describeScope({ gateway, listeners, hosts, exceptHosts, matches, except }: Scope): string {
  const isHttp = listeners.some(({ scheme }) => scheme.startsWith('http'));
  const hasNames = isHttp || listeners.some(({ scheme }) => scheme === 'tls');
  const own = conditionsOf(matches);
  const exceptions = [
    ...exceptHosts,
    ...new Set(
      except
        .map((it) =>
          conditionsOf([it])
            .filter((part) => !own.includes(part))
            .join(' with '),
        )
        .filter(Boolean),
    ),
  ];
  const parts = [
    ...(hasNames ? [listSome(hosts.map((it) => it || 'any host'))] : ['every connection']),
    ...(isHttp ? own : []),
    ...(exceptions.length > 0 ? [`except ${listSome(exceptions, ' and ')}`] : []),
  ];
  const ports = listeners.flatMap(({ scheme, port, name }) =>
    port === undefined ? (name ?? []) : `${scheme}:${port}`,
  );
  return `${parts.join(', ')}  (${[gateway, ...ports].join(' ')})`;
}

export function listSome(items: readonly string[], separator = ', '): string {
  const rest = items.length - MAX_LISTED;
  return rest > 1 ? `${items.slice(0, MAX_LISTED).join(separator)} and ${rest} more` : items.join(separator);
}

/** All of `matches` hold for one request, so an exact path says it all, and the longest prefix says what the others do. */
function conditionsOf(matches: readonly ScopeMatch[]): string[] {
  const of = (...types: string[]): ScopeMatch[] => matches.filter(({ path }) => types.includes(path.type));
  const length = ({ path }: ScopeMatch): number => (path.type === 'prefix' ? path.value.length : 0);
  const longest = of('prefix')
    .filter((it) => length(it) > 1)
    .sort((a, b) => length(b) - length(a));
  const exact = matches.find(({ path }) =>
    path.type === 'grpc' ? path.service?.type === 'exact' && path.method?.type === 'exact' : path.type === 'exact',
  );
  const paths = exact ? [exact] : [...of('regex', 'grpc'), ...longest.slice(0, 1)];
  return [
    ...new Set([
      ...paths.map(({ path, written }) => describePath({ path, ...(written && { decoded: { written, tie: 0 } }) })),
      ...matches.flatMap(({ grpc, path }) => (grpc && path.type !== 'grpc' ? 'any call' : [])),
      ...matches.flatMap(({ method }) => (method ? `method ${method}` : [])),
      ...matches.flatMap(({ headers = [], written }) =>
        headers.map((it) => (written && it.name === 'cookie' ? `cookie ${written}` : describeNamed('header', it))),
      ),
      ...matches.flatMap(({ query = [] }) => query.map((it) => describeNamed('query', it))),
    ]),
  ];
}
