// Every annotation of ingress-nginx. The translation, `check` and the table in docs/ingress-reference.md all follow this.
import * as is from '../syntax/values.ts';

/** One that takes effect. */
export interface Honoured<T> {
  type: is.ValueType<T>;
  effect: string;
  /** `guard` and `strict` both refuse the Ingress if the value is not valid. Any other then has its default. */
  role?: 'guard' | 'strict';
}

/** One that does not. It is `unneeded`, the Ingress `differs` without it, or it `refuses` the Ingress. */
export interface Skipped {
  outcome: 'unneeded' | 'differs' | 'refuses';
  why: string;
  /** The values that ask for what Headgate does anyway. */
  harmless?: RegExp;
}

const plain = <T>(type: is.ValueType<T>, effect: string): Honoured<T> => ({ type, effect });
const guard = <T>(type: is.ValueType<T>, effect: string): Honoured<T> => ({ type, effect, role: 'guard' });
const strict = <T>(type: is.ValueType<T>, effect: string): Honoured<T> => ({ type, effect, role: 'strict' });
const unneeded = (why: string): Skipped => ({ outcome: 'unneeded', why });
const differs = (why: string, harmless?: RegExp): Skipped => ({ outcome: 'differs', why, harmless });

const OFF = /^(?:0|f|false)$/i;
const STREAMED = unneeded('Bodies stream within the memory budget, so there is no buffer to size');
const POOLED = unneeded('Connections to the service are always pooled');
const TRACING = differs('Tracing is set for the whole install, with --otlp-endpoint');
const FASTCGI = differs('Headgate does not speak FastCGI');
const WAF: Skipped = { outcome: 'refuses', why: 'Headgate has no ModSecurity', harmless: OFF };
const REPLACEMENT = is.templateOf(/^[^\s~\p{Cc}][^\s\p{Cc}]*$/u, 'text with no space that is not a pattern');
const REPLACEMENTS = is.valueType('off, or two words, of which the first is not a pattern', (text, defined) => {
  const [from, to, ...rest] = text.split(/\s+/).map((it) => REPLACEMENT.parse(it, defined));
  return text === 'off' ? false : from && to && rest.length === 0 ? { from, to } : undefined;
});
const RETRY_CONDITION = is.matching(
  /^(?:error|timeout|invalid_header|http_(?:50[0234]|40[34]|429)|non_idempotent|off)$/,
  'a condition of proxy_next_upstream',
);
const HEADER_LIST = is.matching(/^[\w*, -]+$/, 'a list of names');

export const ANNOTATION_GROUPS = {
  'Paths and rewrites': {
    'app-root': plain(is.templateOf(/^\/[^\s\p{Cc}]*$/u, 'a path'), 'Redirects `/` there, for the whole host'),
    'rewrite-target': plain(
      is.templateOf(/^[\w.~/:$-]+$/, 'made of letters, digits and -._~/:$'),
      'Replaces the whole path, and puts the host into regex mode',
    ),
    'server-alias': plain(is.listOf(is.HOSTNAME), 'More names for the host'),
    'use-regex': plain(is.BOOLEAN, 'Puts the host into regex mode'),
    'x-forwarded-prefix': plain(is.TEMPLATE, 'Sent with a rewritten request'),
  },
  Redirects: {
    'force-ssl-redirect': plain(is.BOOLEAN, 'Redirects to HTTPS, even without a certificate'),
    'from-to-www-redirect': plain(is.BOOLEAN, 'Redirects the name with or without `www.` to the host'),
    'permanent-redirect': strict(is.URL_TEMPLATE, 'Redirects every request, with 301'),
    'permanent-redirect-code': plain(is.integer(300, 308), 'Its status'),
    'preserve-trailing-slash': plain(is.BOOLEAN, 'Keeps a final slash in the redirect to HTTPS'),
    'relative-redirects': plain(is.BOOLEAN, 'Leaves the scheme and the host out of redirects to a path'),
    'ssl-redirect': plain(is.BOOLEAN, 'Redirects to HTTPS if the host has a certificate. On by default'),
    'temporal-redirect': strict(is.URL_TEMPLATE, 'Redirects every request, with 302'),
    'temporal-redirect-code': plain(is.integer(300, 307), 'Its status'),
    'use-port-in-redirects': plain(is.BOOLEAN, "Adds the HTTPS listener's port to the redirect to HTTPS"),
  },
  Snippets: {
    'auth-snippet': guard(is.ANY_TEXT, 'Sets headers for the auth service'),
    'configuration-snippet': guard(is.ANY_TEXT, 'Directives for its paths'),
    'server-snippet': guard(is.ANY_TEXT, 'Directives for the whole host'),
    'stream-snippet': differs('Use a TCPRoute or a UDPRoute'),
  },
  'Basic auth': {
    'auth-realm': plain(is.matching(/^[^\p{Cc}"\\]+$/u, 'one line, with no quote or backslash'), 'The realm'),
    'auth-secret': guard(is.OBJECT, 'The Secret with the users'),
    'auth-secret-type': strict(is.oneOf('auth-file', 'auth-map'), 'An htpasswd file, or a key for each user'),
    'auth-type': guard(is.oneOf('basic'), '`basic`. `digest` refuses the Ingress'),
  },
  'Client certificates': {
    'auth-tls-error-page': plain(is.matching(/^(?:https?:\/)?\/[!-~]*$/, 'a URL'), 'Redirects a client that fails'),
    'auth-tls-match-cn': guard(is.PATTERN, 'A pattern for the subject'),
    'auth-tls-pass-certificate-to-upstream': plain(is.BOOLEAN, 'Sends `ssl-client-cert`'),
    'auth-tls-secret': guard(is.OBJECT, 'The Secret whose `ca.crt` verifies clients, for the whole host'),
    'auth-tls-verify-client': plain(is.oneOf('on', 'off', 'optional', 'optional_no_ca'), 'Whether one is required'),
    'auth-tls-verify-depth': plain(is.integer(0, 100), 'The most intermediate certificates'),
  },
  'External auth': {
    'auth-always-set-cookie': plain(is.BOOLEAN, "Passes the service's cookies on with any status"),
    'auth-cache-duration': plain(is.CACHE_LIFETIMES, 'How long answers are kept, by status'),
    'auth-cache-key': plain(is.TEMPLATE, 'Turns the cache on'),
    'auth-keepalive': POOLED,
    'auth-keepalive-requests': POOLED,
    'auth-keepalive-share-vars': POOLED,
    'auth-keepalive-timeout': POOLED,
    'auth-method': strict(
      is.oneOf('GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'),
      'The method of the call',
    ),
    'auth-proxy-set-headers': strict(is.OBJECT, 'A ConfigMap of headers for the service'),
    'auth-request-redirect': plain(is.TEMPLATE, 'The value of `X-Auth-Request-Redirect`'),
    'auth-response-headers': strict(is.listOf(is.HEADER_NAME), "Copied from the service's answer to the request"),
    'auth-signin': plain(is.URL_OR_PATH, 'Where a 401 redirects'),
    'auth-signin-redirect-param': plain(is.matching(/^[\w.-]+$/, 'a name'), 'The parameter for the way back'),
    'auth-url': guard(is.URL_TEMPLATE, 'The service that is asked about each request'),
    'enable-global-auth': plain(is.BOOLEAN, '`false` leaves out `global-auth-url`'),
    satisfy: plain(is.oneOf('all', 'any'), 'With `any`, one of the address list and the logins is enough'),
  },
  Addresses: {
    'allowlist-source-range': guard(is.NETWORKS, 'Others get 403'),
    'denylist-source-range': guard(is.NETWORKS, 'These get 403'),
    'whitelist-source-range': guard(is.NETWORKS, 'As `allowlist-source-range`'),
  },
  Limits: {
    'limit-allowlist': strict(is.NETWORKS, 'Exempt from the limits on requests and connections'),
    'limit-burst-multiplier': plain(is.integer(1, 1000), 'The burst, as a multiple of the rate'),
    'limit-connections': guard(is.COUNT, 'Requests in progress, for each address'),
    'limit-rate': plain(is.COUNT, 'KiB a second, for each response'),
    'limit-rate-after': plain(is.COUNT, 'The KiB that are not slowed'),
    'limit-rpm': guard(is.COUNT, 'Requests a minute, for each address'),
    'limit-rps': guard(is.COUNT, 'Requests a second, for each address'),
    'limit-whitelist': strict(is.NETWORKS, 'As `limit-allowlist`'),
  },
  CORS: {
    'cors-allow-credentials': plain(is.BOOLEAN, 'Sends `Access-Control-Allow-Credentials`'),
    'cors-allow-headers': plain(HEADER_LIST, 'Its `Access-Control-` header'),
    'cors-allow-methods': plain(HEADER_LIST, 'Its `Access-Control-` header'),
    'cors-allow-origin': plain(is.ANY_TEXT, 'The origins, or `*`'),
    'cors-expose-headers': plain(HEADER_LIST, 'Its `Access-Control-` header'),
    'cors-max-age': plain(is.SECONDS, 'Its `Access-Control-` header'),
    'enable-cors': plain(is.BOOLEAN, 'Answers preflights, and adds the headers'),
  },
  Canary: {
    canary: plain(is.BOOLEAN, 'Joins the Ingress that has the same host and path'),
    'canary-by-cookie': plain(is.TOKEN, 'A cookie that says `always` or `never`'),
    'canary-by-header': plain(is.TOKEN, 'A header that says `always` or `never`'),
    'canary-by-header-pattern': plain(is.PATTERN, 'A pattern for that header'),
    'canary-by-header-value': plain(is.LINE, 'A value for that header'),
    'canary-weight': plain(is.COUNT, 'Its share of the other requests'),
    'canary-weight-total': plain(is.COUNT, 'What the weight is a share of'),
  },
  Affinity: {
    affinity: plain(is.oneOf('cookie'), 'Keeps a client on one endpoint'),
    'affinity-canary-behavior': plain(is.oneOf('sticky', 'legacy'), '`legacy` gives a canary no sessions'),
    'affinity-mode': plain(is.oneOf('balanced', 'persistent'), 'Whether scaling may move sessions'),
    'session-cookie-change-on-failure': plain(is.BOOLEAN, 'Moves a session whose endpoint fails'),
    'session-cookie-conditional-samesite-none': plain(is.BOOLEAN, 'No `SameSite=None` for browsers that mishandle it'),
    'session-cookie-domain': plain(is.matching(/^[\w.-]+$/, 'a domain'), "The cookie's attribute"),
    'session-cookie-expires': plain(is.SECONDS, "The cookie's attribute, in seconds"),
    'session-cookie-max-age': plain(is.SECONDS, "The cookie's attribute"),
    'session-cookie-name': plain(is.TOKEN, "The cookie's name"),
    'session-cookie-path': plain(is.matching(/^[!-:<-~]+$/, 'a path'), "The cookie's attribute"),
    'session-cookie-samesite': plain(is.oneOf('None', 'Lax', 'Strict'), "The cookie's attribute"),
    'session-cookie-secure': plain(is.BOOLEAN, '`Secure` without TLS too'),
  },
  Balancing: {
    'load-balance': plain(is.oneOf('round_robin', 'ewma'), '`ewma` is served as least request'),
    'service-upstream': plain(is.BOOLEAN, "Sends to the Service's cluster IP"),
    'upstream-hash-by': plain(is.TEMPLATE, 'A consistent hash'),
    'upstream-hash-by-subset': plain(is.BOOLEAN, 'Hashes to several endpoints'),
    'upstream-hash-by-subset-size': plain(is.integer(1, 1000), 'To at most how many'),
  },
  'Backend TLS': {
    'proxy-ssl-ciphers': plain(is.CIPHER_LIST, 'The ciphers of TLS 1.2'),
    'proxy-ssl-name': strict(is.HOSTNAME, 'The name to verify and to send'),
    'proxy-ssl-protocols': plain(is.TLS_PROTOCOLS, 'TLS 1.2, 1.3 or both'),
    'proxy-ssl-secret': strict(is.OBJECT, 'The Secret with the client certificate and `ca.crt`'),
    'proxy-ssl-server-name': plain(is.ON_OFF, 'Sends SNI'),
    'proxy-ssl-verify': strict(is.ON_OFF, "Verifies the backend's certificate"),
    'proxy-ssl-verify-depth': plain(is.integer(0, 100), 'The most intermediate certificates'),
  },
  'Timeouts and retries': {
    'proxy-connect-timeout': plain(is.TIMEOUT, 'For each connection'),
    'proxy-next-upstream': plain(is.listOf(RETRY_CONDITION, /\s+/), 'What is retried'),
    'proxy-next-upstream-timeout': plain(is.SECONDS, 'For how long'),
    'proxy-next-upstream-tries': plain(is.COUNT, 'How many tries in all, up to 20'),
    'proxy-read-timeout': plain(is.TIMEOUT, "The longest pause in the backend's response"),
    'proxy-send-timeout': plain(is.TIMEOUT, 'The longest pause in its reading of the request'),
  },
  'Bodies and buffers': {
    'client-body-buffer-size': STREAMED,
    'proxy-body-size': plain(is.SIZE, 'A longer body gets 413'),
    'proxy-buffer-size': unneeded('The limit on response headers is set for the whole install, and is larger'),
    'proxy-buffering': STREAMED,
    'proxy-buffers-number': STREAMED,
    'proxy-busy-buffers-size': STREAMED,
    'proxy-max-temp-file-size': STREAMED,
    'proxy-request-buffering': plain(is.ON_OFF, '`off` streams a body that has no length'),
  },
  Headers: {
    'connection-proxy-header': differs('The proxy writes `Connection` itself', /^(?:keep-alive|upgrade)$/i),
    'custom-headers': strict(is.OBJECT, 'A ConfigMap of response headers'),
    'proxy-cookie-domain': plain(REPLACEMENTS, "Replaces a cookie's domain"),
    'proxy-cookie-path': plain(REPLACEMENTS, "Replaces the start of a cookie's path"),
    'proxy-redirect-from': plain(REPLACEMENT, 'The start of a `Location` to replace'),
    'proxy-redirect-to': plain(REPLACEMENT, 'What replaces it'),
    'upstream-vhost': plain(is.HOST_HEADER, 'The `Host` that the backend gets'),
  },
  'Backend protocol': {
    'backend-protocol': plain(
      is.oneOf('HTTP', 'HTTPS', 'GRPC', 'GRPCS', 'AUTO_HTTP', 'FCGI'),
      'All but `FCGI`, which refuses the Ingress',
    ),
    'fastcgi-index': FASTCGI,
    'fastcgi-params-configmap': FASTCGI,
    'http2-push-preload': unneeded('Browsers no longer accept pushes, and nginx no longer sends them'),
    'proxy-http-version': differs('Backends get HTTP/1.1', /^1\.1$/),
  },
  'TLS for clients': {
    'ssl-ciphers': plain(is.CIPHER_LIST, 'The ciphers of TLS 1.2, for the whole host'),
    'ssl-passthrough': plain(is.BOOLEAN, 'Relays TLS to the backend of `/`, with `--ingress-ssl-passthrough`'),
    'ssl-prefer-server-ciphers': plain(is.BOOLEAN, "`false` follows the client's order"),
  },
  Errors: {
    'custom-http-errors': plain(is.listOf(is.STATUS), "Replaces these statuses with the default backend's answer"),
    'default-backend': plain(
      is.matching(/^[a-z\d-]+$/, "a Service's name"),
      'Serves errors, and stands in for a backend with no endpoint',
    ),
    'disable-proxy-intercept-errors': plain(is.BOOLEAN, "Leaves the backend's own errors alone"),
  },
  Mirror: {
    'mirror-host': plain(is.HOST_HEADER, 'The `Host` of the copy'),
    'mirror-request-body': plain(is.ON_OFF, '`off` copies no body'),
    'mirror-target': plain(is.URL_TEMPLATE, 'Where a copy of each request goes'),
  },
  WAF: {
    'enable-modsecurity': WAF,
    'enable-owasp-core-rules': WAF,
    'modsecurity-snippet': { ...WAF, harmless: /^SecRuleEngine\s+Off$/i },
    'modsecurity-transaction-id': unneeded('Only ModSecurity reads it'),
  },
  'Logs and traces': {
    'enable-access-log': plain(is.BOOLEAN, '`false` keeps its requests out of the access log'),
    'enable-opentelemetry': TRACING,
    'enable-rewrite-log': unneeded('`headgate explain` shows what a rewrite does'),
    'opentelemetry-operation-name': TRACING,
    'opentelemetry-trust-incoming-span': TRACING,
  },
} satisfies Record<string, Record<string, Honoured<unknown> | Skipped>>;

type Groups = typeof ANNOTATION_GROUPS;
/** Joins the groups into one type. */
type Rows = { [G in keyof Groups]: (rows: Groups[G]) => void }[keyof Groups] extends (rows: infer All) => void
  ? All
  : never;

/** The parsed values of the annotations that take effect. */
export type Annotations = {
  [Name in keyof Rows as Rows[Name] extends Skipped ? never : Name]?: Rows[Name] extends Honoured<infer T> ? T : never;
};

export const ANNOTATIONS: ReadonlyMap<string, Honoured<unknown> | Skipped> = new Map(
  Object.values(ANNOTATION_GROUPS).flatMap((rows) => Object.entries<Honoured<unknown> | Skipped>(rows)),
);

/** The names of those that may keep a request from its backend. */
export function guardsAmong(annotations: Annotations): string[] {
  return Object.keys(annotations).filter((name) => {
    const row = ANNOTATIONS.get(name);
    return row && 'role' in row && row.role === 'guard';
  });
}
