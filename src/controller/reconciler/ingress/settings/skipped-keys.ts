// What is said of the ConfigMap's keys that Headgate does not read.
import { quote } from '../../../resources/problem.ts';
import { parseDirectives } from '../snippets/parse.ts';
import type { Report } from '../syntax/findings.ts';

/** They tune nginx, and have nothing to tune here. */
const TUNING =
  /buffer|^(?:upstream-)?keep-?alive|^(?:max-)?worker-|-hash-|^http2-max-|^server-tokens$|^strict-validate-path-type$|^ssl-session-|^lua-shared-dicts$|^error-log-level$|^reuse-port$/;

/** With their values, these ask for what happens anyway. */
const USUAL =
  /^(?:(?:use-http2|generate-request-id)=true|(?:enable-(?:ocsp|opentelemetry|opentracing)|use-geoip2?)=false|forwarded-for-header=x-forwarded-for|keep-alive=75)$/i;

const REPLACEMENTS: readonly [keys: RegExp, advice: string][] = [
  [/^keep-alive$/, 'set --limit keepAliveTimeout, which is 75s by default'],
  [/^client-header-timeout$/, 'set --limit headTimeout'],
  [/^client-body-timeout$/, 'set --limit idleTimeout'],
  [/^log-format-|^access-log-/, "the access log is JSON, with the fields of accessLog in the Gateway's parameters"],
  [/^forwarded-for-header$/, "the client's address is read only from X-Forwarded-For"],
  [/^enable-open(?:telemetry|tracing)$|^ot(?:el|lp)-/, 'for traces, set --otlp-endpoint'],
  [/^enable-ocsp$/, 'OCSP responses are not stapled'],
];

/** At the top of `http-snippet`, these reach every host. */
const GUARD = /^(?:deny|auth_basic|auth_request|limit_req|limit_conn|modsecurity|ssl_verify_client|access_by_lua\w*)$/;

export function reportSkippedKey(name: string, text: string, report: Report): void {
  const guard = name === 'http-snippet' ? directiveNames(text).find((it) => GUARD.test(it)) : undefined;
  const [, advice] = REPLACEMENTS.find(([keys]) => keys.test(name)) ?? [];
  if (guard) {
    report.refuse(`this key is not read, and its ${quote(guard)} guards every host; use another key or a policy`);
  } else if (USUAL.test(`${name}=${text}`) || (!advice && TUNING.test(name))) {
    report.ignore('it only tunes nginx, and is not needed');
  } else {
    report.differs(`Headgate does not read this key${advice ? `; ${advice}` : ''}`);
  }
}

/** Those at the top. In a text that cannot be parsed, as one with Lua, any word may be one. */
function directiveNames(text: string): string[] {
  const directives = parseDirectives(text);
  return typeof directives === 'string' ? text.split(/\W+/) : directives.map(({ name }) => name);
}
