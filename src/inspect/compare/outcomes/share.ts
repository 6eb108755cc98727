// Where a part of the traffic ends: at a backend, or with an answer of the proxy's own.
import { DEFAULT_ROUTE_NAME } from '../../../controller/resources/ingress.ts';
import type { Filter } from '../../../table/filter.ts';
import { REFUSALS } from '../../../table/guard-bypass.ts';
import type { ChainEntry } from '../../../table/policy.ts';
import type { Followed } from '../../explain/follow-filters.ts';
import type { AskedRequest, Question } from '../../explain/question.ts';
import type { KeyedListener } from '../../model/gateway-ports.ts';
import { backendTitle } from '../../model/labels.ts';
import type { Model } from '../../model/model.ts';
import { policyFault } from '../../model/policy-view.ts';
import type { Arrival } from '../../model/rule-view.ts';
import type { BackendView, Fault, RuleView } from '../../model/views.ts';
import type { Effect } from './effects.ts';
import type { HeaderEdits } from './header-edits.ts';
import type { Entry, Routing } from './routing.ts';

/** A part of the traffic that is like one request. */
export interface Share {
  /** A backend's name, a status, or what happens to the connection. */
  to: string;
  share: number;
  /** `to` in words, and all that tells it from another answer. */
  text: string;
  seen: string;
  backend?: true;
  /** Set if a script or a plugin may serve it with no backend. */
  served?: true;
  /** Set if the rule is there to refuse it. */
  closed?: boolean;
  fault?: Fault;
  /** Where it is redirected to. */
  location?: string;
  effects: Effect[];
  /** These two are absent unless a backend gets the request. The URL has a host, a path and a query. */
  url?: string;
  endpoints?: Effect;
  /** Whether a filter redirects or rewrites it. */
  editsUrl?: boolean;
  headers?: { request?: HeaderEdits; response: HeaderEdits };
}

/** A request at the rule that keeps it, if any. */
export interface Passage {
  routing: Routing;
  question: Question;
  request: AskedRequest;
  listener: KeyedListener | undefined;
  entry?: Entry;
  chain: ChainEntry[];
  /** The filters of the rules that had the route chosen again. */
  earlier: Filter[];
  /** The result of the chain's filters and the rule's, which have changed `request`. */
  followed?: Followed;
  override?: Arrival['override'];
}

/** These refuse a request or pass it on, and never serve it. */
const PASSING_PLUGINS: ReadonlySet<string | undefined> = new Set([
  ...['api-key', 'basic-auth', 'claims', 'forward-auth', 'ip-access', 'jwt'],
  ...['bandwidth-limit', 'body-limit', 'buffer', 'compress', 'concurrency-limit', 'rate-limit', 'regex-rewrite'],
]);

export function answer(to: string): Share {
  // A port that passes TLS through refuses a handshake by closing, so a client cannot tell these two apart.
  return { to, share: 1, text: to, seen: to === 'TLS refused' ? 'reset' : to, effects: [] };
}

export function serves({ backend, served }: Share): boolean {
  return Boolean(backend ?? served);
}

/** `last` is the filter that answers, if one does. */
export function endOf(
  { routing: { model }, listener, entry, chain }: Passage,
  view: RuleView | undefined,
  backend: BackendView | undefined,
  last: Filter | undefined,
  { redirect, reply }: Followed,
  ran: readonly Filter[],
): Share {
  const failing = (fault: Fault): Share => ({ ...answer(fault.answer), fault });
  // A 404 for every path that no other rule has closes none.
  const isFallback = entry?.match.decoded?.lastResort || (entry?.bucket === 'prefix' && entry.key === '');
  const refusal = (status: string): Share => ({
    ...answer(status),
    closed: status === '404' ? !isFallback : status === 'reset' || REFUSALS.has(Number(status)),
    // The default server's /healthz is no application's, so no guard is lost to it.
    ...(status.startsWith('2') && entry?.route.name !== DEFAULT_ROUTE_NAME && { served: true }),
  });
  const direct = last && directStatus(model, last);
  if (direct) return refusal(String(direct));
  if (last?.type === 'invalid') {
    const from = chain.find(({ spec }) => spec.filter === last);
    const ofPolicy = from && policyFault(model, from);
    const ofListener = { reason: last.reason, message: `a filter of listener ${listener?.name} is not valid` };
    return failing(view?.fault ?? { ...(ofPolicy ?? ofListener), answer: '500' });
  }
  if (last && redirect) {
    const { status, location } = redirect;
    return { ...answer(String(status)), text: `redirect with ${status}`, seen: `${status} to ${location}`, location };
  }
  if (last && reply) return refusal(reply.answer);
  if (backend) {
    const { fault } = backend;
    const to = backendTitle(backend);
    return {
      ...answer(to),
      backend: true,
      fault,
      ...(fault && { text: `${to} (${fault.answer})`, seen: fault.answer }),
    };
  }
  if (view?.fault) return { ...failing(view.fault), closed: view.fault.reason === 'NoBackend' && !isFallback };
  if (!view)
    return answer(
      { TCP: 'reset', TLS: 'reset', UDP: 'dropped', HTTP: '404', HTTPS: '404' }[listener?.protocol ?? 'HTTP'],
    );
  if (ran.some((it) => mayServe(model, it))) return { ...answer('500'), text: 'no backend', served: true };
  return failing({ reason: 'NoBackend', answer: '500', message: 'the rule has no backend to send to; add one' });
}

function mayServe({ table }: Model, filter: Filter): boolean {
  if (filter.type !== 'plugin') return filter.type === 'script';
  return !PASSING_PLUGINS.has(table.filters.peek(filter.key)?.plugin);
}

export function directStatus({ table }: Model, filter: Filter): number | undefined {
  const entry = filter.type === 'plugin' ? table.filters.peek(filter.key) : undefined;
  return entry?.plugin === 'direct-response' ? (entry.config as { status: number }).status : undefined;
}
