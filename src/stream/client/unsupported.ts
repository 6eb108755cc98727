// Makes an entry from a later release safe to serve. What this release does not understand fails closed, in the smallest
// part that holds it, and keeps its place in matching, so that its traffic goes to no wider route or listener.
import { INVALID_UPSTREAM } from '../../table/apply.ts';
import type { Filter } from '../../table/filter.ts';
import type { Listener } from '../../table/listener.ts';
import type { Backend, Match, NamedMatch, PathMatch, Route, Rule, TextMatch } from '../../table/route.ts';
import type { Section, Sections } from '../../table/table.ts';
import type { TlsHost } from '../../table/tls-host.ts';
import { widenMatch } from '../../table/widen-match.ts';
import { isKnownProtocol, unknownIn } from './vocabulary.ts';

/** In metrics and the access log, the reason for these 500s. */
const REASON = 'UnsupportedByProxy';
const FAILING: Filter[] = [{ type: 'invalid', reason: REASON }];
const ANY_TEXT = { type: 'regex', value: '(?s:.*)' } as const;

/** Records a cause if there is one, and says whether there was. */
type Note = (cause: string | undefined) => boolean;

const FORMS: { [S in Section]: (entry: Sections[S], note: Note) => Sections[S] | undefined } = {
  listeners: listenerForm,
  tlsHosts: tlsHostForm,
  routes: routeForm,
  upstreams: (upstream, note) => (note(unknownIn.upstream(upstream)) ? INVALID_UPSTREAM : upstream),
  filters: (filter, note) => (note(unknownIn.pluginFilter(filter)) ? undefined : filter),
  scripts: (script, note) =>
    note(unknownIn.script(script)) ? { ...script, code: { state: 'invalid', reason: REASON } } : script,
  scriptSettings: (settings) => settings,
};

/** Without a `value`, the proxy keeps the entry's last version. `cause` is set if anything was not understood. */
export function supportedForm(section: Section, read: () => unknown): { value?: unknown; cause?: string } {
  let first: string | undefined;
  const note: Note = (cause) => {
    first ??= cause;
    return cause !== undefined;
  };
  try {
    const value = FORMS[section](read() as never, note);
    return { value, cause: first };
  } catch {
    const cause = 'it cannot be read';
    if (section === 'upstreams') return { value: INVALID_UPSTREAM, cause };
    return section === 'filters' ? { value: undefined, cause } : { cause };
  }
}

function listenerForm(listener: Listener, note: Note): Listener | undefined {
  if (!note(unknownIn.listener(listener))) return listener;
  // These have their socket to themselves, which stays closed.
  if (!isKnownProtocol(listener.protocol) || listener.protocol === 'TCP' || listener.protocol === 'UDP')
    return undefined;
  const { gateway, name, protocol, port, bindPort, hostname } = listener;
  // The port's other listeners share its settings, such as the PROXY protocol and the access log.
  const closed = {
    gateway,
    name,
    protocol,
    port,
    bindPort,
    hostname,
    settings: listener.settings,
  };
  return protocol === 'HTTP' ? { ...closed, filters: FAILING } : { ...closed, tls: { mode: 'refuse' } };
}

/** No route has the empty key, so the connection is reset. */
function tlsHostForm(host: TlsHost, note: Note): TlsHost {
  const { gateway, listeners, hostname } = host;
  return note(unknownIn.tlsHost(host)) ? { gateway, listeners, hostname, passthrough: { route: '', rule: 0 } } : host;
}

function routeForm(route: Route, note: Note): Route {
  const failsAll = note(unknownIn.route(route));
  const rules = route.rules.flatMap((rule): Rule | [] => {
    if (!note(unknownIn.rule(rule)) && !failsAll) {
      return { ...rule, backends: rule.backends.map((backend) => backendForm(backend, note)) };
    }
    const matches = rule.matches.flatMap((match) => (unknownIn.match(match) ? (widen(match, route) ?? []) : match));
    // A rule without matches would take everything.
    if (matches.length === 0 && rule.matches.length > 0) return [];
    return { index: rule.index, name: rule.name, matches, filters: FAILING, backends: [] };
  });
  return { ...route, rules };
}

function backendForm(backend: Backend, note: Note): Backend {
  const { name, weight } = backend;
  return note(unknownIn.backend(backend)) ? { state: 'invalid', name, weight, reason: REASON } : backend;
}

/** A match of known parts that takes at least the same requests, and ranks no lower. */
function widen(match: Match, route: Route): Match | undefined {
  const { path, method, headers = [], query, hostnames, decoded } = match;
  // It stands in for an unknown condition, so that the match still goes ahead of the same one without that condition.
  const rank: NamedMatch[] = unknownIn.features(match) ? [{ name: 'host', ...ANY_TEXT }] : [];
  const known = {
    path: knownPath(path),
    method,
    headers: headers.map(knownText),
    query: query?.map(knownText),
    hostnames,
    decoded,
  };
  const wider = unknownIn.path(path) ? widenMatch(known, route) : known;
  return wider && { ...known, path: wider.path, headers: [...known.headers, ...rank] };
}

function knownPath(path: PathMatch): PathMatch {
  if (!unknownIn.path(path)) return path;
  if (path.type === 'grpc') {
    return {
      type: 'grpc',
      service: path.service && knownText(path.service),
      method: path.method && knownText(path.method),
    };
  }
  // `widenMatch` keeps only the literal text at the start.
  return { type: 'regex', value: String(path.value).startsWith('/') ? path.value : '' };
}

function knownText<T extends TextMatch>(match: T): T {
  return unknownIn.text(match) ? { ...match, ...ANY_TEXT } : match;
}
