// Text with variables, and conditions on it. The variables have nginx's names.

/** Literal parts are latin1: one character for each byte. */
export type Template = (string | { variable: string })[];

/** Besides these, `1` to `9` are the groups of the last pattern that matched, and a `set` step defines its own. */
export const VARIABLES = [
  /** In lower case, without the port. */
  'host',
  'server_name',
  /** The path and the query as the client sent them. */
  'request_uri',
  'escaped_request_uri',
  /** The decoded path, after any rewrite. */
  'uri',
  'document_uri',
  'args',
  'query_string',
  'is_args',
  /** Of the connection. */
  'scheme',
  'https',
  'server_port',
  'server_protocol',
  'request_method',
  'content_type',
  /** The time, in seconds with three decimals. */
  'msec',
  /** The real client, who may be behind trusted proxies. */
  'remote_addr',
  'binary_remote_addr',
  /** The name in the client's basic credentials. As in nginx, it is there whether or not they were checked. */
  'remote_user',
  /** `X-Forwarded-For`, `-Host`, `-Proto` and `-Port`, as the proxy wrote them. */
  'proxy_add_x_forwarded_for',
  'best_http_host',
  'pass_access_scheme',
  'pass_port',
  /** The client's `X-Request-ID`, or else 32 random hex digits that stay the same for the request. */
  'req_id',
  'request_id',
  /** `SUCCESS`, `NONE` or `FAILED:reason`, and empty if the handshake asked for no certificate. */
  'ssl_client_verify',
  /** In the form of RFC 2253. */
  'ssl_client_s_dn',
  'ssl_client_i_dn',
  'ssl_client_serial',
  'ssl_client_fingerprint',
  'ssl_client_escaped_cert',
  /** The rest are Headgate's own. `request_uri` less one final slash. */
  'request_uri_without_slash',
  /** The `X-Forwarded-For` and `X-Forwarded-Host` that arrived, whoever wrote them. */
  'original_forwarded_for',
  'original_forwarded_host',
] as const;

/** A query parameter as written, a request header with `_` for `-`, and a cookie. `http_host` is the client's `Host`. */
export const VARIABLE_PREFIXES = ['arg_', 'http_', 'cookie_'] as const;

export type Condition = { variable: string; negated?: true } & (
  | /** Neither empty nor `0`. */ { test: 'set' }
  | { test: 'equals'; text: Template }
  /** In RE2 syntax, and past `patternProblem`. It may match anywhere in the value, and then sets the groups. */
  | { test: 'pattern'; pattern: string }
);
