import { Headers } from '../../../base/http/headers.ts';
import { admit, type Decision, MAX_ANSWER_BYTES } from '../../../plugins/auth/decision.ts';
import { IdentityHeaders } from '../../../plugins/auth/identity.ts';
import type { Failure } from '../../../table/failure.ts';
import type { ExternalAuth } from '../../../table/filter.ts';
import type { Target } from '../../../table/route.ts';
import type { Exchange } from '../../exchange/exchange.ts';
import { errorReply, type Reply } from '../../http/message/reply.ts';
import { Failover } from '../../upstreams/failover.ts';
import { type Outcome, type Subrequest, sendSubrequest } from '../../upstreams/subrequest.ts';
import type { LiveUpstream } from '../../upstreams/upstream.ts';
import type { FilterScope, LiveFilter, Verdict } from '../filter.ts';
import { HeadersView, toReply } from '../headers-view.ts';
import type { Dialect } from './dialect.ts';
import { httpDialect } from './http.ts';

const TIMEOUT = 10_000;

/** Asks a service about each request. Nothing but its approval lets one go on. */
export function externalAuthFilter(spec: ExternalAuth, scope: FilterScope): LiveFilter {
  const upstream = scope.upstream(spec.target.upstream);
  const identity = new IdentityHeaders(spec.responseHeaders);
  const toClient = new WeakMap<Exchange, Headers>();
  let dialect: Dialect | undefined = spec.protocol === 'http' ? httpDialect(spec) : undefined;

  function obey(exchange: Exchange, decision: Decision): Verdict {
    if (decision.type === 'undecided') return unavailable({ cause: 'http_protocol_error', detail: decision.detail });
    if (decision.type === 'denied') {
      return { ...toReply(decision.reply, 'denied by ExternalAuth'), cause: 'http_request_denied' };
    }
    const { request } = exchange;
    // A view that has no way to the request's host, so the service cannot change it.
    admit(new HeadersView(request.headers), decision, identity);
    request.query = decision.query ?? request.query;
    if (decision.toClient?.length) {
      const headers = new Headers();
      for (const [name, value] of decision.toClient) new HeadersView(headers).append(name, value);
      toClient.set(exchange, headers);
    }
    return undefined;
  }

  return {
    async onRequest(exchange) {
      const { request } = exchange;
      const limit = spec.maxBodyBytes;
      if (limit > 0 && request.length > limit) return tooLarge(limit);
      const body = limit > 0 && request.hasBody ? await exchange.readBody(limit + 1) : undefined;
      // The service must not approve of a body whose end it has not seen.
      if (body && body.length > limit) return tooLarge(limit);

      dialect ??= (await import('./grpc.ts')).grpcDialect(spec, TIMEOUT);
      const { request: question, body: content } = dialect.ask(exchange, body);
      const deadline = performance.now() + TIMEOUT;
      const subrequest = { request: question, body: content, maxBytes: MAX_ANSWER_BYTES, deadline };
      const outcome = await consult(upstream, spec.target.protocol, subrequest, exchange);
      if (outcome.failure) return unavailable(outcome.failure);
      try {
        return obey(exchange, dialect.read(outcome.answer, outcome.trailers, request.query));
      } catch (error) {
        return unavailable({ cause: 'http_protocol_error', detail: `its answer cannot be used: ${error}` });
      }
    },
    onResponse(exchange, response) {
      toClient.get(exchange)?.forEach((name, value) => {
        response.headers.append(name, value);
      });
    },
  };
}

/** Asking twice does no harm, so whatever the method, a question that got no answer moves to another endpoint. */
async function consult(
  upstream: LiveUpstream,
  wanted: Target['protocol'],
  subrequest: Subrequest,
  exchange: Exchange,
): Promise<Outcome> {
  await new Promise<void>((resolve) => upstream.defer(resolve) || resolve());
  const key = upstream.keyOf(exchange.request, exchange.clientAddress);
  const failover = new Failover(upstream, key);
  let outcome: Outcome = { failure: upstream.vacancy, progress: 'unsent' };
  let endpoint = upstream.pick(key);
  while (endpoint) {
    const link = exchange.listener && upstream.link(endpoint, exchange.listener);
    const protocol = upstream.protocolFor(wanted);
    if (!link || !protocol) {
      const detail = 'its TLS settings or its appProtocol cannot be used';
      return { failure: { cause: 'proxy_configuration_error', detail }, progress: 'unsent' };
    }
    const asked = endpoint;
    asked.active++;
    outcome = await sendSubrequest(link, protocol, subrequest, true).finally(() => asked.active--);
    if (!outcome.failure) {
      asked.succeeded();
      break;
    }
    if (outcome.progress !== 'sent' || outcome.failure.cause === 'http_response_timeout') asked.failed(outcome.failure);
    endpoint = outcome.progress === 'sent' ? undefined : failover.after(asked, outcome.failure.cause);
  }
  return outcome;
}

function unavailable({ cause, detail }: Failure): Reply {
  const status = cause === 'proxy_configuration_error' ? 500 : 503;
  return errorReply(status, cause, `the ExternalAuth service: ${detail}`, 'the request could not be authorized');
}

function tooLarge(limit: number): Reply {
  const explanation = `the body is longer than ${limit} bytes`;
  return errorReply(413, 'http_request_denied', `${explanation}, the forwardBody.maxSize`, explanation);
}
