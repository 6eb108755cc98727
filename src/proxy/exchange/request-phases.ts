import { FORWARDING_LOOP, setForwardedHeaders } from '../../table/forwarded.ts';
import { AMBIGUOUS_PATH, findGuardBypass, forwardedPath } from '../../table/guard-bypass.ts';
import { MAX_REMATCHES } from '../../table/steps.ts';
import { type FilterResult, type LiveFilter, REMATCH } from '../filters/filter.ts';
import { applyMaxForwards, errorReply, failureReply, type LocalReply } from '../http/message/local-reply.ts';
import type { Account } from '../memory/account.ts';
import type { LiveListener } from '../routing/live-listener.ts';
import type { PolicyChain } from '../routing/live-policies.ts';
import type { LiveRule } from '../routing/live-rule.ts';
import type { KeyedSession } from '../upstreams/keyed-sessions.ts';
import type { StickyEndpoint, StickySessions } from '../upstreams/sticky-sessions.ts';
import type { Exchange } from './exchange.ts';
import { Forwarding } from './forwarding.ts';

/** A reply is for a request that no rule takes. */
type NextPhase = 'match' | 'pick backend' | 'send' | LocalReply;

/** Takes a request to its backend: listener filters, match, policy and rule filters, pick a backend, its filters, send. */
export class RequestPhases {
  listener: LiveListener | undefined = undefined;
  /** The listener's until a rule matches, so that an early reply gets its response headers too. */
  policy: PolicyChain | undefined = undefined;
  /** The rule's, or else those of the backend that the request is sent to. */
  sessions: StickySessions | undefined = undefined;
  sticky: StickyEndpoint | undefined = undefined;
  keyedSession: KeyedSession | undefined = undefined;
  forwarding: Forwarding | undefined = undefined;
  /** The rules that have had the route chosen again. */
  earlierRules: readonly LiveRule[] | undefined = undefined;
  #authority = '';
  #sendsRawPath = false;
  /** The filters of policies that ran before the listener's own, or for an earlier rule. */
  #ranEarly: readonly LiveFilter[] | undefined = undefined;

  constructor(private readonly exchange: Exchange) {}

  start(): void {
    const { exchange } = this;
    const { request, client, group } = exchange;
    const listener = group.listeners.forRequest(request.hostname, client.serverName);
    if (group.withPolicies) this.#useListenerPolicies(listener === 'misdirected' ? undefined : listener);
    if (listener === 'misdirected') {
      exchange.reply(errorReply(421, 'http_request_error', 'the host and the SNI name match different listeners'));
      return;
    }
    this.listener = listener;
    exchange.listener = listener?.spec;
    this.#authority = request.authority;
    const { clientAddress, loops } = setForwardedHeaders(request, client, group.portText);
    exchange.clientAddress = clientAddress;
    if (loops) exchange.fail(FORWARDING_LOOP);
    else if (listener) this.#begin(listener.account, this.#listenerFilters(listener), 'match');
    else this.#match();
  }

  #listenerFilters({ filters, hasListenerSetFilters }: LiveListener): readonly LiveFilter[] {
    if (!hasListenerSetFilters || !this.policy) return filters;
    this.#ranEarly = this.policy.beforeListenerSet();
    return [...this.#ranEarly, ...filters];
  }

  #notYetRun(filters: readonly LiveFilter[]): readonly LiveFilter[] {
    const ran = this.#ranEarly;
    return ran ? filters.filter((filter) => !ran.includes(filter)) : filters;
  }

  #useListenerPolicies(listener: LiveListener | undefined, path = this.exchange.request.path): void {
    const { group } = this.exchange;
    const chain = listener ? listener.policies?.chain : group.withPolicies?.policies?.gatewayChain;
    this.policy = chain?.forPath(path);
  }

  #match(): void {
    const { exchange, listener } = this;
    const { request } = exchange;
    // The host chose the listener, so the listener's filters may not change it.
    request.authority = this.#authority;
    if (this.policy && request.path !== exchange.matchedPath) this.#useListenerPolicies(listener);
    exchange.matchedPath = request.path;
    if (request.path === '*') {
      // RFC 9110, 9.3.7: `OPTIONS *` asks about the server, not about a route.
      this.#replyUnmatched({ status: 200 });
      return;
    }
    const routes = listener?.routes;
    const candidate = routes?.find(request);
    if (!listener || !routes || !candidate) {
      const detail = listener ? 'no route matches' : 'no listener has this host';
      this.#replyUnmatched(failureReply({ cause: 'destination_not_found', detail }));
      return;
    }
    const bypass = findGuardBypass(routes, request, candidate, listener.guards, listener.spec.policies);
    if (bypass !== undefined) {
      exchange.reply(errorReply(400, 'http_request_error', bypass, AMBIGUOUS_PATH));
      return;
    }
    const rule = candidate.value;
    exchange.rule = rule;
    exchange.matchedPrefix = candidate.key;
    this.#sendsRawPath = candidate.match.decoded !== undefined;
    const path = forwardedPath(request, candidate);
    if (rule.policies) this.policy = rule.policies.chainUnder(listener.policies).forPath(path);
    else if (path !== request.path) this.#useListenerPolicies(listener, path);
    exchange.timers.onRule(candidate.rule, this.policy?.idleTimeout);
    const filters = rule.requestFilters(request.hostname, this.policy, this.earlierRules);
    this.#begin(rule.account, this.#notYetRun(filters), 'pick backend');
  }

  #rematch(): void {
    const { exchange, policy, earlierRules = [] } = this;
    if (!exchange.rule || earlierRules.length >= MAX_REMATCHES) {
      exchange.fail({ cause: 'proxy_configuration_error', detail: 'rewrites keep having the route chosen again' });
      return;
    }
    this.earlierRules = [...earlierRules, exchange.rule];
    if (policy) this.#ranEarly = [...(this.#ranEarly ?? []), ...policy.request];
    exchange.rule = undefined;
    this.#useListenerPolicies(this.listener);
    this.#match();
  }

  /** Policies see the request first: one may refuse the client, or own the path, as a login owns its callback. */
  #replyUnmatched(reply: LocalReply): void {
    const { exchange, policy } = this;
    const listener = this.listener ?? exchange.group.withPolicies;
    if (!policy || !listener) {
      exchange.reply(reply);
      return;
    }
    // A filter that calls a backend takes the Gateway's client certificate from the listener.
    exchange.listener = listener.spec;
    this.#begin(listener.account, this.#notYetRun(policy.request), reply);
  }

  #pickBackend(): void {
    const { exchange } = this;
    const sticky = exchange.rule?.sessions?.find(exchange.request);
    this.sticky = sticky;
    const backend = sticky?.backend ?? exchange.rule?.backendFor(exchange);
    exchange.backend = backend;
    if (backend?.state === 'resolved') this.#begin(backend.account, backend.filters, 'send');
    else if (backend?.status === 503) exchange.fail({ cause: 'destination_unavailable', detail: backend.reason });
    else exchange.fail({ cause: 'proxy_configuration_error', detail: backend?.reason ?? 'the rule has no backend' });
  }

  #send(): void {
    const { exchange } = this;
    const { rule, backend, listener } = exchange;
    if (!rule || !listener || backend?.state !== 'resolved') throw new Error('no backend was picked');
    const reply = applyMaxForwards(exchange.request);
    if (reply) {
      exchange.reply(reply);
      return;
    }
    if (this.#sendsRawPath) exchange.request.path = exchange.request.rawPath;
    const upstream = backend.upstream.forHost(exchange.request.hostname);
    const keyed = rule.keyedSessions?.open(exchange.request, rule.backends.indexOf(backend), upstream.endpoints);
    this.keyedSession = keyed;
    // GEP-1619: a backend's own sessions apply after the traffic split, and never override it.
    this.sessions = keyed ? undefined : (rule.sessions ?? upstream.sessions);
    if (!rule.sessions) this.sticky = this.sessions?.find(exchange.request);
    this.forwarding = new Forwarding(exchange, rule.spec, backend, listener);
    this.forwarding.start((keyed ?? this.sticky)?.endpoint, keyed?.pinned);
  }

  /** A request can wait only in filters or for its backend, so only there does it join an account, or get refused. */
  #begin(account: Account, filters: readonly LiveFilter[], next: NextPhase): void {
    if (filters.length > 0 || next === 'send') this.exchange.joinAccount(account);
    this.#runFilters(filters, 0, next);
  }

  #runFilters(filters: readonly LiveFilter[], from: number, next: NextPhase): void {
    const { exchange } = this;
    for (let i = from; i < filters.length && !exchange.stopped; i++) {
      const result = filters[i]?.onRequest?.(exchange);
      if (result === undefined) continue;
      if (result instanceof Promise) this.#awaitFilter(result, filters, i + 1, next);
      else if (result === REMATCH) this.#rematch();
      else exchange.reply(result);
      return;
    }
    if (exchange.stopped) return;
    if (next === 'match') this.#match();
    else if (next === 'pick backend') this.#pickBackend();
    else if (next === 'send') this.#send();
    else exchange.reply(next);
  }

  #awaitFilter(pending: Promise<FilterResult>, filters: readonly LiveFilter[], from: number, next: NextPhase): void {
    const { exchange } = this;
    pending
      .then((result) => {
        if (exchange.stopped) return;
        if (result) exchange.reply(result);
        else this.#runFilters(filters, from, next);
        exchange.body.flush();
      })
      .catch((error: unknown) => exchange.failWithException(error));
  }
}
