import { Headers } from '../../../base/http/headers.ts';
import type { Response } from '../../../base/http/message.ts';
import { Request } from '../../../base/http/request.ts';
import { grouped } from '../../../plugins/auth/decision.ts';
import type { Filter } from '../../../table/filter.ts';
import { failureReply, type LocalReply } from '../../http/message/local-reply.ts';
import { callService } from '../call-service.ts';
import type { FilterExchange, FilterScope, LiveFilter } from '../filter.ts';
import { HeaderWriter } from '../header-writer.ts';
import { toReply } from '../headers-view.ts';
import { answerReply } from './steps.ts';

const TIMEOUT = 10_000;
const MAX_PAGE_BYTES = 4 * 1024 * 1024;

export function errorPagesFilter(spec: Extract<Filter, { type: 'errorPages' }>, scope: FilterScope): LiveFilter {
  const { target, statuses, onlyLocal } = spec;
  const upstream = target && scope.upstream(target.upstream);
  const writer = new HeaderWriter({ set: spec.headers });

  async function fetchPage(exchange: FilterExchange, status: number): Promise<LocalReply> {
    if (!upstream) return answerReply({ status: 404 });
    const request = new Request('1.1', 'GET', exchange.request.sentAuthority, '/', new Headers());
    const invalid = writer.writeRequest(request, exchange);
    if (invalid) return invalid;
    request.headers.set('x-code', String(status), 'X-Code');
    const subrequest = { request, body: undefined, maxBytes: MAX_PAGE_BYTES, deadline: performance.now() + TIMEOUT };
    const result = await callService(upstream, target.protocol, subrequest, exchange);
    if (result.failure) return failureReply({ ...result.failure, detail: `the error page: ${result.failure.detail}` });
    return toReply({ ...result.answer, headers: grouped(result.answer.headers) }, `an error page replaced a ${status}`);
  }

  async function replace(exchange: FilterExchange, { status, headers }: Response): Promise<LocalReply> {
    const page = await fetchPage(exchange, status);
    // Without its challenge, a browser would not ask for a password.
    headers.forEachWritten((name, value, written) => {
      if (name === 'www-authenticate') page.headers?.append(name, value, written);
    });
    return page;
  }

  const filter: LiveFilter = {
    onRequest(exchange) {
      if (exchange.request.isGrpc) return undefined;
      // The page passes the response filters too, and is never replaced itself.
      let replaced = false;
      exchange.addResponseHook({
        filter,
        onResponse(response) {
          if (replaced || !statuses.includes(response.status)) return undefined;
          if (onlyLocal && !exchange.repliedLocally) return undefined;
          replaced = true;
          return replace(exchange, response);
        },
        close() {},
      });
      return undefined;
    },
  };
  return filter;
}
