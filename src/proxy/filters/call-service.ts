import type { Field } from '../../plugins/api/index.ts';
import type { Target } from '../../table/route.ts';
import { ConnectionPool } from '../upstreams/connection-pool.ts';
import { EndpointPicker } from '../upstreams/endpoint-picker.ts';
import { type Subrequest, type SubrequestResult, sendSubrequest } from '../upstreams/subrequest.ts';
import type { LiveUpstream } from '../upstreams/upstream.ts';
import type { FilterExchange } from './filter.ts';

/** For a call that is safe to repeat, such as an authorization check. One that got no response fails over. */
export async function callService(
  upstream: LiveUpstream,
  protocol: Target['protocol'],
  subrequest: Subrequest,
  { request, listener, clientAddress, account }: FilterExchange,
): Promise<SubrequestResult> {
  await new Promise<void>((resolve) => upstream.defer(resolve) || resolve());
  if (!listener) throw new Error('a filter ran without a listener');
  const picker = new EndpointPicker(upstream, listener, clientAddress, request);
  const spoken = upstream.protocolFor(protocol);
  // HTTP/2 forbids the header (RFC 9113, 8.2.2).
  if (spoken === 'http2') subrequest.request.headers.remove('upgrade');
  // The names are kept as the service wrote them, since its headers go on to the backend or the client.
  const headers: Field[] = [];
  const tracked: Subrequest = {
    ...subrequest,
    onResponse(response) {
      picker.answered(response.status);
      response.headers.forEachWritten((_name, value, written) => void headers.push([written, value]));
    },
  };
  try {
    for (let endpoint = picker.pick(); ; ) {
      const pool = picker.begin(endpoint);
      if (!(pool instanceof ConnectionPool)) return { failure: pool, progress: 'unsent' };
      const result = await sendSubrequest(pool, spoken, tracked, account, true);
      if (!result.failure) return { ...result, answer: { ...result.answer, headers } };
      picker.failed(result.failure, result.progress);
      endpoint = result.progress === 'sent' ? undefined : picker.pickAfterFailure(result.failure.cause);
      if (!endpoint) return result;
    }
  } finally {
    picker.end();
  }
}
