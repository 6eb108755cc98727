import type { Cause } from '../../table/failure.ts';
import type { RuleError } from '../../table/reading.ts';
import type { Route } from '../../table/route.ts';
import { GRPC_STATUS_NAMES } from '../http/message/grpc-status.ts';
import { CLIENT_CLOSED_REQUEST, CONNECTION } from '../observation/counters.ts';
import type { ErrorRecord } from '../observation/recent-errors.ts';

const MESSAGES: Readonly<Record<Cause, string>> = {
  http_request_error: 'the request is not valid',
  http_request_denied: 'a filter denied the request',
  destination_not_found: 'no route matches',
  proxy_configuration_error: 'a filter, script or backend is invalid or failed',
  proxy_internal_error: 'a plugin or the proxy itself failed; see the log',
  connection_refused: 'the connection was refused',
  connection_terminated: 'the connection or stream ended before the response did',
  destination_ip_prohibited: 'the address is loopback or link-local',
  destination_ip_unroutable: 'there is no route to the address',
  dns_error: 'the name has no address',
  http_protocol_error: 'the response is not valid',
  proxy_loop_detected: 'the request keeps coming back to the Gateway',
  tls_certificate_error: "the server's certificate is not trusted",
  tls_protocol_error: 'the TLS handshake failed',
  connection_limit_reached: 'a limit on requests, connections or memory is reached',
  destination_unavailable: 'no endpoint can take the request',
  connection_timeout: 'connecting timed out',
  http_response_timeout: 'the response timed out',
};

/** Without an endpoint, these come from a call that a filter made. */
const OF_A_CONNECTION = /^(connection_(refused|terminated|timeout)|tls_|http_protocol_error)/;

export function describeError(record: ErrorRecord, kind: Route['kind']): RuleError {
  const { time, endpoint, local, cause } = record;
  const answer = answerOf(record, kind);
  if (cause) return { time, answer, cause, message: messageOf(record, cause), endpoint };
  if (record.status === CLIENT_CLOSED_REQUEST) {
    return { time, answer: 'no response', cause: 'client_timeout', message: 'the client gave up waiting (499)' };
  }
  if (local) return { time, answer, cause: 'proxy_internal_response', message: 'a filter gave this answer', endpoint };
  return { time, answer, cause: 'backend', message: 'the backend gave this answer', endpoint };
}

function answerOf({ status, grpcStatus, aborted }: ErrorRecord, kind: Route['kind']): string {
  if (kind === 'UDPRoute') return 'dropped';
  if (aborted) return 'reset';
  const grpc = GRPC_STATUS_NAMES[grpcStatus];
  return grpc ? `gRPC ${grpc}` : String(status);
}

function messageOf({ reason, detail, endpoint, status }: ErrorRecord, cause: Cause): string {
  if (reason) return `the configuration is invalid: ${reason}`;
  if (detail) return detail;
  const ofFilter = !endpoint && status !== CONNECTION && OF_A_CONNECTION.test(cause);
  return ofFilter ? `a filter's call failed: ${MESSAGES[cause]}` : MESSAGES[cause];
}
