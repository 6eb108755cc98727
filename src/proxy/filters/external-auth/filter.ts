import { isAlias } from '../../../base/http/header-names.ts';
import { Headers } from '../../../base/http/headers.ts';
import type { Field } from '../../../plugins/api/index.ts';
import { admit, type Decision, MAX_ANSWER_BYTES, setCookies } from '../../../plugins/auth/decision.ts';
import { IdentityHeaders, unverifiedHeaders } from '../../../plugins/auth/identity.ts';
import type { Failure } from '../../../table/failure.ts';
import type { ExternalAuth } from '../../../table/filter.ts';
import { errorReply, type LocalReply } from '../../http/message/local-reply.ts';
import { callService } from '../call-service.ts';
import type { FilterExchange, FilterResult, FilterScope, LiveFilter } from '../filter.ts';
import { HeadersView, toReply } from '../headers-view.ts';
import { httpAuth } from './http.ts';
import type { AuthProtocol } from './protocol.ts';

const TIMEOUT = 10_000;

/** Checks each request with an authorization service. It fails closed: only an explicit approval lets one through. */
export function externalAuthFilter(spec: ExternalAuth, scope: FilterScope): LiveFilter {
  const upstream = scope.upstream(spec.target.upstream);
  const identity = new IdentityHeaders(spec.responseHeaders);
  const unverified = unverifiedHeaders(spec.responseHeaders);
  const toClient = new WeakMap<FilterExchange, { headers: Headers; cookies: string[] }>();
  const shown = spec.requestHeaders;
  /** The backend may read `X_Tenant` as `X-Tenant`, so it must not get the one if the service is shown only the other. */
  const isHiddenAlias = (name: string): boolean => !shown.includes(name) && shown.some((it) => isAlias(name, it));
  let protocol: AuthProtocol | undefined = spec.protocol === 'http' ? httpAuth(spec) : undefined;

  function applyDecision(exchange: FilterExchange, decision: Decision): FilterResult {
    if (decision.type === 'undecided')
      return unavailableReply({ cause: 'http_protocol_error', detail: decision.detail });
    if (decision.type === 'denied') {
      return { ...toReply(decision.reply, 'denied by ExternalAuth'), cause: 'http_request_denied' };
    }
    const { request } = exchange;
    const { set, append = [], toClient: added = [] } = decision;
    const forBackend = (fields: readonly Field[]): Field[] => fields.filter((field) => !isSetCookie(field));
    // This view has no access to `Host`, so the service cannot change it.
    admit(new HeadersView(request), { ...decision, set: forBackend(set), append: forBackend(append) }, identity);
    request.query = decision.query ?? request.query;
    const cookies = [...set, ...append].filter(isSetCookie);
    if (added.length + cookies.length > 0) {
      // Validated here, so that a bad value fails the check, and not a request that the backend has acted on.
      validated(cookies);
      toClient.set(exchange, { headers: validated(added), cookies: cookies.map(([, value]) => value) });
    }
    return undefined;
  }

  return {
    async onRequest(exchange) {
      const { request } = exchange;
      const limit = spec.maxBodyBytes;
      if (limit > 0 && request.length > limit) return tooLargeReply(limit);
      const body = limit > 0 && request.hasBody ? await exchange.readBody(limit + 1) : undefined;
      // The service must not approve a body that it has seen only part of.
      if (body && body.length > limit) return tooLargeReply(limit);

      if (shown.length > 0) request.headers.removeClientsWhere(isHiddenAlias);
      protocol ??= (await import('./grpc.ts')).grpcAuth(spec, TIMEOUT);
      const { request: authRequest, body: content } = protocol.createRequest(exchange, body);
      const deadline = performance.now() + TIMEOUT;
      const subrequest = { request: authRequest, body: content, maxBytes: MAX_ANSWER_BYTES, deadline };
      const result = await callService(upstream, spec.target.protocol, subrequest, exchange);
      if (result.failure) return unavailableReply(result.failure);
      try {
        return applyDecision(exchange, protocol.read(result.answer, result.trailers, request.query));
      } catch (error) {
        return unavailableReply({ cause: 'http_protocol_error', detail: `its response is not valid: ${error}` });
      }
    },
    onSkip({ request }) {
      for (const name of unverified) request.headers.removeClients(name);
      return undefined;
    },
    onResponse(exchange, response) {
      const approved = toClient.get(exchange);
      if (!approved) return;
      approved.headers.forEachWritten((name, value, written) => void response.headers.append(name, value, written));
      setCookies(new HeadersView(response), approved.cookies);
    },
  };
}

function isSetCookie([name]: Field): boolean {
  return name.toLowerCase() === 'set-cookie';
}

/** Throws on a name or a value that HTTP does not allow. */
function validated(fields: readonly Field[]): Headers {
  const headers = new Headers();
  const view = HeadersView.of(headers);
  for (const [name, value] of fields) view.append(name, value);
  return headers;
}

function unavailableReply({ cause, detail }: Failure): LocalReply {
  const status = cause === 'proxy_configuration_error' ? 500 : 503;
  return errorReply(status, cause, `the ExternalAuth service: ${detail}`, 'the request could not be authorized');
}

function tooLargeReply(limit: number): LocalReply {
  const explanation = `the body is longer than ${limit} bytes`;
  return errorReply(413, 'http_request_denied', `${explanation}, the forwardBody.maxSize`, explanation);
}
