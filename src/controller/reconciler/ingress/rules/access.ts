// Who may pass: limits, address lists and logins.
import type { Filter } from '../../../../table/filter.ts';
import type { Secret } from '../../../resources/core.ts';
import { foreignObject, ownObject } from '../model/certificates.ts';
import type { AddressRule } from '../snippets/snippet.ts';
import { EVERYWHERE } from '../syntax/values.ts';
import { authRequestFilter } from './auth-request.ts';
import { type HostScope, type IngressScope, isExempt, type PathScope, pluginFilter } from './scope.ts';

const DENY_ALL: AddressRule = { allow: false, network: 'all' };
const MAX_BURST = 1_000_000;

/** Each counts by address, for the whole Ingress. */
export function limitFilters(scope: IngressScope): Filter[] {
  const { settings, config, report, ingress } = scope;
  const exempt = settings['limit-allowlist'];
  const identity = ingress.metadata.name;
  const rates = (['limit-rps', 'limit-rpm'] as const).flatMap((name) => {
    const limit = settings[name];
    if (!limit) return [];
    const burst = Math.min(limit * (settings['limit-burst-multiplier'] ?? 5) + 1, MAX_BURST);
    const status = config.values['limit-req-status-code'] ?? 503;
    const period = name === 'limit-rps' ? '1s' : '1m';
    const rate = { limit, period, burst, status, exempt, ipv6Prefix: 128, responseHeaders: false };
    return pluginFilter(scope, report.on(name), { plugin: 'rate-limit', version: '1.1.0', config: rate }, { identity });
  });
  const limit = settings['limit-connections'];
  if (!limit) return rates;
  const status = config.values['limit-conn-status-code'] ?? 503;
  const spec = { plugin: 'concurrency-limit', version: '1.0.0', config: { limit, status, exempt, ipv6Prefix: 128 } };
  return [...rates, pluginFilter(scope, report.on('limit-connections'), spec, { identity })];
}

export function usesBasicAuth({ settings, config, path }: PathScope): boolean {
  return settings['auth-type'] !== undefined && !isExempt(path, config.values['no-auth-locations']);
}

export function accessFilters(scope: PathScope): Filter[] {
  const { settings, config, snippet, path } = scope;
  const listed = (allow: boolean, networks: readonly string[] = []) => networks.map((network) => ({ allow, network }));
  const allowed = listed(true, settings['allowlist-source-range']);
  const own = [
    ...listed(false, settings['denylist-source-range']),
    ...allowed,
    ...(allowed.length > 0 ? [DENY_ALL] : []),
    ...(snippet?.addresses ?? []),
  ];
  const rules = inherited(scope, own);
  const exempt = isExempt(path, config.values['no-auth-locations']);
  const logins = exempt ? [] : [basicAuthFilter(scope) ?? [], authRequestFilter(scope) ?? []].flat();
  if (settings.satisfy !== 'any' || logins.length === 0) return [...addressFilters(scope, rules), ...logins];
  // Only an address that is allowed by name stands in for a login.
  const byAddress = rules.some(({ allow }) => allow) ? [addressFilters(scope, [...rules, DENY_ALL])] : [];
  return [{ type: 'anyOf', groups: [...byAddress, ...logins.map((login) => [login])] }];
}

/** As in nginx, the host's rules hold only for a path that has none. */
export function inherited({ serverSnippet }: HostScope, own: AddressRule[]): AddressRule[] {
  return own.length > 0 ? own : (serverSnippet?.addresses ?? []);
}

/** Each run of denials is one filter, which the addresses that were allowed before it pass. */
export function addressFilters(scope: IngressScope, rules: readonly AddressRule[]): Filter[] {
  const list = (config: object): Filter =>
    pluginFilter(scope, scope.report, { plugin: 'ip-access', version: '1.0.0', config });
  const filters: Filter[] = [];
  const allow: string[] = [];
  let deny: string[] = [];
  for (const [i, rule] of rules.entries()) {
    if (rule.network === 'all') {
      return rule.allow ? filters : [...filters, list(allow.length > 0 ? { allow } : { deny: EVERYWHERE })];
    }
    (rule.allow ? allow : deny).push(rule.network);
    const next = rules[i + 1];
    if (rule.allow || (next && !next.allow && next.network !== 'all')) continue;
    filters.push(
      allow.length > 0 ? { type: 'anyOf', groups: [[list({ allow: [...allow] })], [list({ deny })]] } : list({ deny }),
    );
    deny = [];
  }
  return filters;
}

function basicAuthFilter(scope: PathScope): Filter | undefined {
  const { settings, config, inputs, fetch, ingress } = scope;
  const report = scope.report.on('auth-secret');
  const ref = settings['auth-secret'];
  if (!settings['auth-type']) {
    return ref && !ingress.invalid.includes('auth-type')
      ? report.ignore('without auth-type: basic, nobody is asked to log in')
      : undefined;
  }
  if (!ref) return scope.report.on('auth-type').refuse('it needs the users; name their Secret in auth-secret');
  const key = ownObject(ref, ingress.metadata.namespace, config);
  if (!key) return report.refuse(foreignObject(ref), undefined, 'RefNotPermitted');
  const stored = fetch.get(inputs.store.Secret, key);
  if (!stored && !inputs.trustUnseen?.('Secret', key)) {
    return report.missing('InvalidSecretRef', `Secret ${key} does not exist; create it or correct the name`);
  }
  const isMap = settings['auth-secret-type'] === 'auth-map';
  const secret = stored && (isMap ? asHtpasswd(stored) : stored);
  // The auth service may need the credentials too. They are removed on the way to the backend.
  const basic = { secret: { name: key.split('/')[1] }, realm: settings['auth-realm'], forwardCredentials: true };
  const spec = { plugin: 'basic-auth', version: '1.1.0', config: basic };
  return pluginFilter(scope, report, spec, { identity: `${key} ${isMap}`, secret: secret ?? 'unseen' });
}

function asHtpasswd({ metadata, data = {} }: Secret): Secret {
  const lines = Object.entries(data).map(([user, hash]) => `${user}:${Buffer.from(hash, 'base64').toString().trim()}`);
  return { metadata, data: { auth: Buffer.from(lines.join('\n')).toString('base64') } };
}
