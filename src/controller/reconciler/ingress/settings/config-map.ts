// The keys of ingress-nginx's ConfigMap.

import { escapePattern, searchPattern } from '../syntax/patterns.ts';
import * as is from '../syntax/values.ts';
import type { Annotations, Honoured } from './annotations.ts';

type Row<T> = Omit<Honoured<T>, 'effect'>;

const plain = <T>(type: is.ValueType<T>): Row<T> => ({ type });
const strict = <T>(type: is.ValueType<T>): Row<T> => ({ type, role: 'strict' });

/** Whole text in any case, or a pattern after `~` or `~*`. */
const BLOCKED = is.listOf(
  is.valueType('text, or ~ and a regular expression that RE2 accepts', (text) => {
    const [, mark, source = ''] = /^"?(~\*?)?(.*?)"?$/s.exec(text) ?? [];
    const { pattern, problem } = searchPattern(mark ? source : `^${escapePattern(source)}$`, mark !== '~');
    return problem ? undefined : pattern;
  }),
);
const PATHS = is.listOf(is.matching(/^\//, 'a path'));

/** Those that no annotation overrides. */
export const CONFIG_KEYS = {
  'add-headers': plain(is.OBJECT),
  'allow-backend-server-header': plain(is.BOOLEAN),
  'allow-cross-namespace-resources': plain(is.BOOLEAN),
  'allow-snippet-annotations': plain(is.BOOLEAN),
  'annotations-risk-level': plain(is.oneOf('Low', 'Medium', 'High', 'Critical')),
  'block-cidrs': strict(is.NETWORKS),
  'block-referers': strict(BLOCKED),
  'block-user-agents': strict(BLOCKED),
  'compute-full-forwarded-for': plain(is.BOOLEAN),
  'disable-access-log': plain(is.BOOLEAN),
  'enable-brotli': plain(is.BOOLEAN),
  'enable-real-ip': plain(is.BOOLEAN),
  'enable-underscores-in-headers': plain(is.BOOLEAN),
  'global-allowed-response-headers': plain(is.listOf(is.TOKEN)),
  'hide-headers': plain(is.listOf(is.HEADER_NAME)),
  hsts: plain(is.BOOLEAN),
  'hsts-include-subdomains': plain(is.BOOLEAN),
  'hsts-max-age': plain(is.SECONDS),
  'hsts-preload': plain(is.BOOLEAN),
  'http-redirect-code': plain(is.oneOf('301', '302', '307', '308')),
  'limit-conn-status-code': plain(is.STATUS),
  'limit-req-status-code': plain(is.STATUS),
  'location-snippet': strict(is.ANY_TEXT),
  'no-auth-locations': plain(PATHS),
  'no-tls-redirect-locations': plain(PATHS),
  'proxy-add-original-uri-header': plain(is.BOOLEAN),
  'proxy-real-ip-cidr': plain(is.NETWORKS),
  'proxy-set-headers': strict(is.OBJECT),
  'retry-non-idempotent': plain(is.BOOLEAN),
  'server-snippet': strict(is.ANY_TEXT),
  'ssl-ciphers': plain(is.listOf(is.LINE, ':')),
  'ssl-protocols': plain(is.TLS_PROTOCOLS),
  'use-forwarded-headers': plain(is.BOOLEAN),
  'use-gzip': plain(is.BOOLEAN),
  'use-proxy-protocol': plain(is.BOOLEAN),
};

export type ConfigValues = {
  [Key in keyof typeof CONFIG_KEYS]?: (typeof CONFIG_KEYS)[Key] extends Row<infer T> ? T : never;
};

/** Each is the default of the annotation of the same name. */
export const DEFAULT_KEYS: readonly string[] = [
  'custom-http-errors',
  'denylist-source-range',
  'enable-modsecurity',
  'force-ssl-redirect',
  'limit-rate',
  'limit-rate-after',
  'load-balance',
  'proxy-body-size',
  'proxy-connect-timeout',
  'proxy-cookie-domain',
  'proxy-cookie-path',
  'proxy-next-upstream',
  'proxy-next-upstream-timeout',
  'proxy-next-upstream-tries',
  'proxy-read-timeout',
  'proxy-redirect-from',
  'proxy-redirect-to',
  'proxy-request-buffering',
  'proxy-send-timeout',
  'relative-redirects',
  'service-upstream',
  'ssl-redirect',
  'use-port-in-redirects',
  'whitelist-source-range',
];

/** Each is `global-` and the name of an annotation. */
export const GLOBAL_AUTH_KEYS: readonly (keyof Annotations)[] = [
  'auth-url',
  'auth-method',
  'auth-signin',
  'auth-signin-redirect-param',
  'auth-response-headers',
  'auth-request-redirect',
  'auth-snippet',
  'auth-cache-key',
  'auth-cache-duration',
  'auth-always-set-cookie',
];
