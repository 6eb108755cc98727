// The directives that are skipped with a note, because they guard nothing.
import type { Directive } from './parse.ts';
import type { Scope } from './snippet.ts';

/** They tune nginx, and have nothing to tune here. */
const TUNING =
  /^(?:(?:proxy|grpc)_(?:buffer\w*|busy_buffers_size|max_temp_file_size|http_version|socket_keepalive|cache_bypass|no_cache|ssl_session_reuse)|client_(?:body|header)_(?:buffer_size|timeout)|large_client_header_buffers|http2_\w+|keepalive_\w+|resolver(?:_timeout)?|send_timeout|sendfile|tcp_no\w+|server_tokens|log_not_found|rewrite_log|chunked_transfer_encoding|ssl_(?:buffer_size|session_\w+))$/;

/** They change what a client gets, but keep nobody out. */
const NEVER_GUARDS =
  /^(?:sub_filter\w*|gzip\w*|brotli\w*|charset\w*|error_page|error_log|etag|(?:proxy|grpc)_(?:(?:read|send|connect)_timeout|next_upstream\w*|redirect|cookie_\w+|intercept_errors|request_buffering|pass_request_body|ignore_\w+|cache\w*|ssl_(?:name|server_name))|client_max_body_size|underscores_in_headers|(?:port_in|absolute)_redirect|limit_(?:req|conn)_(?:status|log_level)|opentelemetry\w*|opentracing\w*)$/;

/** With their arguments, these ask for what happens anyway. */
const USUAL =
  /^(?:proxy_(?:ssl_verify|redirect|cache|intercept_errors) off|proxy_pass_request_(?:headers|body) on|(?:proxy|grpc)_pass_header (?!server$|x-accel-).*)$/i;

/** ingress-nginx writes these into every path from the annotations, so one in a server snippet reaches no path. */
const SET_FOR_EACH_PATH =
  /^(?:(?:proxy|grpc)_(?:read|send|connect)_timeout|proxy_(?:next_upstream(?:_timeout|_tries)?|cookie_(?:domain|path)|request_buffering)|client_max_body_size)$/;

/** False if it may guard something. */
export function skipHarmless({ context, report }: Scope, { name, args }: Directive): boolean {
  if (TUNING.test(name) || USUAL.test([name, ...args].join(' '))) {
    report.ignore(`${name} only tunes nginx, and is not needed`);
  } else if (context === 'server' && SET_FOR_EACH_PATH.test(name)) {
    report.ignore(`paths do not inherit ${name}; use the annotation ${annotationFor(name)}`);
  } else if (context === 'auth' && name === 'auth_request_set') {
    report.ignore('auth_request_set leaves its variable empty there; move it to configuration-snippet');
  } else if (NEVER_GUARDS.test(name) || /^(?:proxy|grpc)_pass_header$/.test(name)) {
    const annotation = annotationFor(name);
    report.differs(`${name} is skipped${annotation ? `; use the annotation ${annotation}` : ''}`);
  } else {
    return false;
  }
  return true;
}

function annotationFor(directive: string): string | undefined {
  if (directive === 'client_max_body_size') return 'proxy-body-size';
  if (directive === 'proxy_redirect') return 'proxy-redirect-from';
  const name = directive.replace(/^grpc/, 'proxy').replaceAll('_', '-');
  if (/^proxy-ssl-(?:server-)?name$/.test(name)) return `${name}, with proxy-ssl-secret`;
  return SET_FOR_EACH_PATH.test(directive) ? name : undefined;
}
