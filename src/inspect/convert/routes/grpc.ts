// A GRPCRoute sees only gRPC calls, and sees them before any HTTPRoute does, whatever their paths.
import { trimPrefix } from '../../../base/http/path.ts';
import { quote } from '../../../controller/resources/problem.ts';
import type { HeaderMatch } from '../rules/destinations.ts';
import { type HostScope, unconvertible } from '../rules/scope.ts';
import { type Entry, otherRoute } from './entries.ts';
import type { PathMatch } from './paths.ts';

const CALL = /^(?:\/([a-z_]\w*(?:\.[a-z_]\w*)*)(?:\/([a-z_]\w*))?)?$/i;
const GRPC_FILTERS = ['RequestHeaderModifier', 'ResponseHeaderModifier', 'RequestMirror', 'ExtensionRef'];
const OVER_TLS: HeaderMatch = { name: 'X-Forwarded-Proto', value: 'https' };

/** Undefined for every call. */
export function methodMatch({ value }: PathMatch): { service: string; method?: string } | undefined {
  const [, service, method] = CALL.exec(trimPrefix(value)) ?? [];
  return service ? { service, method } : undefined;
}

/** The entries for GRPCRoutes. Throws if those would take a request from another rule, or leave one to it unguarded. */
export function grpcEntries(scope: HostScope, names: readonly string[], entries: readonly Entry[]): Entry[] {
  return entries.flatMap((entry, i) => {
    const { path, rule } = entry;
    if (!rule.grpcPort) return [];
    // An entry with a header is the redirect to HTTPS of the one that follows it.
    const header = entries[i - 1]?.header && entries[i - 1]?.path === path ? OVER_TLS : entry.header;
    const earlier = entries.slice(0, i).filter((it) => !(it.header && header === OVER_TLS));
    const obstacle = ownObstacle(entry) ?? sharedObstacle(scope, names, entry, earlier, entries.slice(i + 1));
    if (obstacle) {
      const fix = `for an HTTPRoute, set appProtocol: kubernetes.io/h2c on ${rule.grpcPort}, and pass that Service too`;
      unconvertible(entry, `a GRPCRoute ${obstacle}; ${fix}`);
    }
    scope.output.notes.add(
      'A GRPCRoute takes only gRPC calls, so other requests, such as gRPC-Web, no longer reach its backend. To keep them, set appProtocol: kubernetes.io/h2c on the Service, and convert again.',
    );
    return { ...entry, header };
  });
}

function ownObstacle({ path, rule }: Entry): string | undefined {
  const isCall = path.type === 'Exact' ? methodMatch(path)?.method : !path.type && CALL.test(trimPrefix(path.value));
  if (!isCall) return `matches a service or a method, and not ${quote(path.value)}`;
  const filter = rule.filters.find(({ type }) => !GRPC_FILTERS.includes(type));
  if (filter) return `has no ${filter.type} filter`;
  return rule.destinations.some(({ fields }) => fields.retry) ? 'has no retry' : undefined;
}

function sharedObstacle(
  scope: HostScope,
  names: readonly string[],
  { path, rule }: Entry,
  earlier: readonly Entry[],
  later: readonly Entry[],
): string | undefined {
  const [route] = names.flatMap((name) => otherRoute(scope, name) ?? []);
  if (route) return `would share the host with ${route.kind} ${route.namespace}/${route.name}`;
  const hidden = earlier.find((it) => !it.rule.grpcPort && mayTakeCalls(it.path, path));
  if (hidden) return `would take the calls of ${quote(hidden.path.value)}`;
  const open = rule.guards && later.find((it) => !it.rule.grpcPort && it.rule.outcome === 'forwards');
  return open ? `would leave other requests to ${quote(open.path.value)}, without its guard` : undefined;
}

function mayTakeCalls(other: PathMatch, own: PathMatch): boolean {
  if (other.type === 'RegularExpression') return true;
  // A call has two segments. So the exact paths of app-root, and of the redirect that adds a slash, take none.
  if (other.type === 'Exact' && other.value.lastIndexOf('/') === 0) return false;
  return `${other.value}/`.startsWith(`${trimPrefix(own.value)}/`);
}
