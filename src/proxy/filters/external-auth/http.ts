import { Headers } from '../../../base/http/headers.ts';
import { Request } from '../../../base/http/request.ts';
import { decide, type HttpRules } from '../../../plugins/auth/decision.ts';
import type { ExternalAuth } from '../../../table/filter.ts';
import type { AuthProtocol } from './protocol.ts';

/** These describe the authorization response's body, so they must not be copied to the client's request. */
const BODY_HEADERS: ReadonlySet<string> = new Set(['content-type', 'content-encoding']);

export function httpAuth({ pathPrefix, requestHeaders, responseHeaders }: ExternalAuth): AuthProtocol {
  const allowed = new Set(['authorization', ...requestHeaders]);
  const copied = new Set(responseHeaders);
  const rules: HttpRules = {
    approves: (status) => status === 200,
    copies: (name) => (copied.size > 0 ? copied.has(name) : !BODY_HEADERS.has(name)),
  };
  return {
    createRequest({ request: { method, authority, path, query, headers } }, body) {
      const target = path === '*' ? pathPrefix || '*' : pathPrefix + path + query;
      const request = new Request('1.1', method, authority, target, new Headers());
      headers.forEach((name, value) => {
        if (allowed.has(name)) request.headers.append(name, value);
      });
      request.length = body?.length ?? 0;
      request.hasBody = request.length > 0;
      return { request, body };
    },
    read: (answer) => decide(answer, rules),
  };
}
