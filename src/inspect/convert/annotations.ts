// What becomes of each annotation. The type has a key for every row of the table that takes effect.
import type { ParsedIngress } from '../../controller/reconciler/ingress/model/parse-ingress.ts';
import { ANNOTATIONS, type Annotations } from '../../controller/reconciler/ingress/settings/annotations.ts';
import { nginxAnnotations } from '../../controller/reconciler/ingress/settings/read-annotations.ts';
import { ANNOTATION_PREFIX } from '../../controller/resources/ingress.ts';
import { describeEffect, describeProblem, type Problem } from '../../controller/resources/problem.ts';
import { statusKey, withoutDegraded } from '../../controller/resources/status.ts';
import type { Input } from './model/input.ts';

/** Its effect is in the compiled rules, which are either converted or leave the host unconverted. */
const WITH_RULES = true;
const NO_CACHE = 'forward-auth has no cache';
const FIXED_COOKIE = "a route's session cookie has fixed attributes";
const SESSIONS_STAY = 'a session stays on its endpoint for as long as that serves';
const NO_SUBSETS = 'a key leads to one endpoint';
const TLS_DEFAULTS = "a BackendTLSPolicy has Headgate's defaults";
const USUAL_RETRIES = 'unless a rule has retry, another endpoint is tried wherever that is safe';
const FOR_THE_GATEWAY = "ciphers are set for a whole Gateway, in its GatewayParameters' tls";
const SAME_REQUEST = "a mirror's copy has the client's Host and body";

/** Text says why one is not converted. */
const FATES: Readonly<Record<keyof Annotations, typeof WITH_RULES | string>> = {
  'app-root': WITH_RULES,
  'rewrite-target': WITH_RULES,
  'server-alias': WITH_RULES,
  'use-regex': WITH_RULES,
  'x-forwarded-prefix': WITH_RULES,
  'force-ssl-redirect': WITH_RULES,
  'from-to-www-redirect': WITH_RULES,
  'permanent-redirect': WITH_RULES,
  'permanent-redirect-code': WITH_RULES,
  'preserve-trailing-slash': WITH_RULES,
  'relative-redirects': "a redirect's Location is always absolute",
  'ssl-redirect': WITH_RULES,
  'temporal-redirect': WITH_RULES,
  'temporal-redirect-code': WITH_RULES,
  'use-port-in-redirects': WITH_RULES,
  'auth-snippet': WITH_RULES,
  'configuration-snippet': WITH_RULES,
  'server-snippet': WITH_RULES,
  'auth-realm': WITH_RULES,
  'auth-secret': WITH_RULES,
  'auth-secret-type': WITH_RULES,
  'auth-type': WITH_RULES,
  'auth-tls-error-page': WITH_RULES,
  'auth-tls-match-cn': WITH_RULES,
  'auth-tls-pass-certificate-to-upstream': WITH_RULES,
  'auth-tls-secret': WITH_RULES,
  'auth-tls-verify-client': WITH_RULES,
  'auth-tls-verify-depth': WITH_RULES,
  'auth-always-set-cookie': "the auth service's cookies are always passed on",
  'auth-cache-duration': NO_CACHE,
  'auth-cache-key': NO_CACHE,
  'auth-method': WITH_RULES,
  'auth-proxy-set-headers': WITH_RULES,
  'auth-request-redirect': 'forward-auth sends no X-Auth-Request-Redirect',
  'auth-response-headers': WITH_RULES,
  'auth-signin': WITH_RULES,
  'auth-signin-redirect-param': WITH_RULES,
  'auth-url': WITH_RULES,
  'enable-global-auth': WITH_RULES,
  satisfy: WITH_RULES,
  'allowlist-source-range': WITH_RULES,
  'denylist-source-range': WITH_RULES,
  'whitelist-source-range': WITH_RULES,
  'limit-allowlist': WITH_RULES,
  'limit-burst-multiplier': WITH_RULES,
  'limit-connections': WITH_RULES,
  'limit-rate': WITH_RULES,
  'limit-rate-after': WITH_RULES,
  'limit-rpm': WITH_RULES,
  'limit-rps': WITH_RULES,
  'limit-whitelist': WITH_RULES,
  'cors-allow-credentials': WITH_RULES,
  'cors-allow-headers': WITH_RULES,
  'cors-allow-methods': WITH_RULES,
  'cors-allow-origin': WITH_RULES,
  'cors-expose-headers': WITH_RULES,
  'cors-max-age': WITH_RULES,
  'enable-cors': WITH_RULES,
  canary: WITH_RULES,
  'canary-by-cookie': WITH_RULES,
  'canary-by-header': WITH_RULES,
  'canary-by-header-pattern': WITH_RULES,
  'canary-by-header-value': WITH_RULES,
  'canary-weight': WITH_RULES,
  'canary-weight-total': WITH_RULES,
  affinity: WITH_RULES,
  'affinity-canary-behavior': "a rule's sessions cover its canary",
  'affinity-mode': SESSIONS_STAY,
  'session-cookie-change-on-failure': SESSIONS_STAY,
  'session-cookie-conditional-samesite-none': FIXED_COOKIE,
  'session-cookie-domain': FIXED_COOKIE,
  'session-cookie-expires': WITH_RULES,
  'session-cookie-max-age': WITH_RULES,
  'session-cookie-name': WITH_RULES,
  'session-cookie-path': WITH_RULES,
  'session-cookie-samesite': FIXED_COOKIE,
  'session-cookie-secure': FIXED_COOKIE,
  'load-balance': WITH_RULES,
  'service-upstream': "a route sends to the Service's endpoints, and not to its cluster IP",
  'upstream-hash-by': WITH_RULES,
  'upstream-hash-by-subset': NO_SUBSETS,
  'upstream-hash-by-subset-size': NO_SUBSETS,
  'proxy-ssl-ciphers': TLS_DEFAULTS,
  'proxy-ssl-name': WITH_RULES,
  'proxy-ssl-protocols': TLS_DEFAULTS,
  'proxy-ssl-secret': WITH_RULES,
  'proxy-ssl-server-name': WITH_RULES,
  'proxy-ssl-verify': WITH_RULES,
  'proxy-ssl-verify-depth': TLS_DEFAULTS,
  'proxy-connect-timeout': 'the limit connectTimeout holds for the whole install',
  'proxy-next-upstream': USUAL_RETRIES,
  'proxy-next-upstream-timeout': USUAL_RETRIES,
  'proxy-next-upstream-tries': USUAL_RETRIES,
  'proxy-read-timeout': WITH_RULES,
  'proxy-send-timeout': WITH_RULES,
  'proxy-body-size': WITH_RULES,
  'proxy-request-buffering': WITH_RULES,
  'custom-headers': WITH_RULES,
  'proxy-cookie-domain': WITH_RULES,
  'proxy-cookie-path': WITH_RULES,
  'proxy-redirect-from': WITH_RULES,
  'proxy-redirect-to': WITH_RULES,
  'upstream-vhost': WITH_RULES,
  'backend-protocol': WITH_RULES,
  'ssl-ciphers': FOR_THE_GATEWAY,
  'ssl-passthrough': WITH_RULES,
  'ssl-prefer-server-ciphers': FOR_THE_GATEWAY,
  'custom-http-errors': WITH_RULES,
  'default-backend': 'it still serves custom-http-errors, but does not stand in for a Service without endpoints',
  'disable-proxy-intercept-errors': WITH_RULES,
  'mirror-host': SAME_REQUEST,
  'mirror-request-body': SAME_REQUEST,
  'mirror-target': WITH_RULES,
  'enable-access-log': "the Gateway's access log has every route's requests",
};

/** The tools that read an Ingress, and what to do about each. */
const OTHER_READERS: readonly [annotation: RegExp, note: string][] = [
  [
    /^cert-manager\.io\/|^kubernetes\.io\/tls-acme$/,
    'cert-manager deletes the Certificate along with the Ingress, and stops renewing the Secret. Create a Certificate of your own first',
  ],
  [/^external-dns\./, "external-dns may delete the host's record, unless it reads HTTPRoutes. Copy its annotations"],
];

export function problemsOf({ model }: Input, { key }: ParsedIngress, ...conditions: string[]): Problem[] {
  const status = model.statuses.peek(statusKey('Ingress', key));
  const all = (status && withoutDegraded(status).problems) ?? [];
  return all.flatMap((it) => (conditions.length === 0 || conditions.includes(it.condition.type) ? it.problems : []));
}

/** Names every annotation of the Ingress, and whatever else the reconciler has said of it. */
export function describeAnnotations(input: Input, ingress: ParsedIngress): string[] {
  const all = input.model.store.Ingress.peek(ingress.key)?.metadata.annotations ?? {};
  const problems = problemsOf(input, ingress);
  const annotationOf = ({ field }: Problem): string | undefined =>
    field?.[1] === 'annotations' ? String(field[2]).slice(ANNOTATION_PREFIX.length) : undefined;
  const converted: string[] = [];
  const notes: string[] = [];
  for (const [name, text] of nginxAnnotations(all)) {
    const own = problems.filter((it) => annotationOf(it) === name);
    const fate = text === '' ? 'it is empty' : fateOf(ingress, name);
    if (own.length > 0) notes.push(...own.map((it) => `${name}: ${describeEffect(it)}`));
    else if (fate !== WITH_RULES) notes.push(`${name} is not carried over: ${fate}`);
    if (fate === WITH_RULES && (own.length === 0 || name.endsWith('-snippet'))) converted.push(name);
  }
  return [
    ...(converted.length > 0 ? [`converted: ${converted.join(', ')}`] : []),
    ...notes,
    ...problems.filter((it) => annotationOf(it) === undefined).map(describeProblem),
    ...OTHER_READERS.flatMap(([name, note]) => (Object.keys(all).some((it) => name.test(it)) ? note : [])),
  ];
}

function fateOf({ annotations }: ParsedIngress, name: string): typeof WITH_RULES | string {
  const row = ANNOTATIONS.get(name);
  if (!row) return 'ingress-nginx has no such annotation';
  if ('outcome' in row) return row.why;
  if (annotations.canary && !/^(?:canary|affinity-canary|load-balance|upstream-hash-by)/.test(name)) {
    return "a canary has the main Ingress's";
  }
  return FATES[name as keyof Annotations];
}
