// The nginx variables that scripts have. The sandbox supplies them, and `check` notes the use of any other.

const NAMES = [
  'args',
  'binary_remote_addr',
  'content_length',
  'content_type',
  'document_uri',
  'host',
  'http2',
  'https',
  'is_args',
  'msec',
  'proxy_add_x_forwarded_for',
  'query_string',
  'realip_remote_addr',
  'remote_addr',
  'remote_user',
  'request',
  'request_id',
  'request_method',
  'request_time',
  'request_uri',
  'scheme',
  'server_addr',
  'server_port',
  'server_protocol',
  'ssl_server_name',
  'time_iso8601',
  'time_local',
  'uri',
] as const;
const FAMILY = /^(arg|cookie|http|sent_http)_(.+)$/s;

export type Variable =
  | { family: undefined; name: (typeof NAMES)[number] }
  /** Such as `http_user_agent`, whose `name` is `user_agent`. */
  | { family: 'arg' | 'cookie' | 'http' | 'sent_http'; name: string };

const PLAIN: ReadonlyMap<string, Variable> = new Map(NAMES.map((name) => [name, { family: undefined, name }]));

/** Names are case-insensitive, as in nginx. */
export function parseVariable(text: string): Variable | undefined {
  const lower = text.toLowerCase();
  const plain = PLAIN.get(lower);
  if (plain) return plain;
  const match = FAMILY.exec(lower);
  return match ? ({ family: match[1], name: match[2] } as Variable) : undefined;
}
