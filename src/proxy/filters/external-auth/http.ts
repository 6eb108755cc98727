import { Headers } from '../../../base/http/headers.ts';
import { Request } from '../../../base/http/request.ts';
import { decide, type HttpRules, RENAMED_FOR_SERVICE } from '../../../plugins/auth/decision.ts';
import type { ExternalAuth } from '../../../table/filter.ts';
import type { AuthProtocol } from './protocol.ts';

/** These describe the authorization response's body, so they must not be copied to the client's request. */
const BODY_HEADERS: ReadonlySet<string> = new Set(['content-type', 'content-encoding']);

export function httpAuth({ pathPrefix, requestHeaders, responseHeaders }: ExternalAuth): AuthProtocol {
  const allowed = new Set(['authorization', ...requestHeaders]);
  const renamed = [...RENAMED_FOR_SERVICE].filter(([name, as]) => allowed.has(name) || allowed.has(as.toLowerCase()));
  // The service trusts these, so a client must not supply them.
  for (const as of RENAMED_FOR_SERVICE.values()) allowed.delete(as.toLowerCase());
  const copied = new Set(responseHeaders);
  const rules: HttpRules = {
    approves: (status) => status === 200,
    copies(written) {
      const name = written.toLowerCase();
      return name === 'set-cookie' || (copied.size > 0 ? copied.has(name) : !BODY_HEADERS.has(name));
    },
  };
  return {
    createRequest({ request: original }, body) {
      const { method, authority, path, query, headers, upgrade } = original;
      const target = path === '*' ? pathPrefix || '*' : pathPrefix + path + query;
      const request = new Request('1.1', method, authority, target, new Headers());
      headers.forEachWritten((name, value, written) => {
        if (allowed.has(name)) request.headers.append(name, value, written);
      });
      for (const [name, as] of renamed) {
        const value = original.header(name);
        if (value !== undefined) request.headers.append(as.toLowerCase(), value, as);
      }
      // Without `Connection: Upgrade` it does not ask the service to switch protocols (RFC 9110, 7.8).
      if (upgrade !== undefined && allowed.has('upgrade')) request.headers.append('upgrade', upgrade);
      request.length = body?.length ?? 0;
      request.hasBody = request.length > 0;
      return { request, body };
    },
    read: (answer) => decide(answer, rules),
  };
}
