// What another implementation's policy or filter does, and what does it here. It goes by the wording of kinds and fields,
// which implementations largely share, so that it also reads those that we do not know.
import { fieldsOf, textAt, valueAt } from '../../controller/schemas/fields.ts';
import type { OtherObject } from '../../controller/sources/files/repository-reader.ts';

export interface Feature {
  /** Tested against a kind, a field or a plugin's name, without dashes. */
  name: RegExp;
  equivalent: string;
  /** Only for a guard: the plugins and filter types of ours that can stand in for it. */
  guards?: readonly string[];
}

export const CLIENT_CERTIFICATES = 'clientCertificates';

const LOGINS = ['oidc', 'jwt', 'api-key', 'basic-auth', 'forward-auth', 'externalAuth'];

/** The first that matches a name counts. */
const FEATURES: readonly Feature[] = [
  { name: /^(oidc|oauth2?|openidconnect|iap)$/i, equivalent: 'the oidc plugin', guards: LOGINS },
  { name: /^(jwt(auth\w*|rules)?|RequestAuthentication)$/i, equivalent: 'the jwt plugin', guards: LOGINS },
  { name: /^(apikey(auth\w*)?|keyauth)$/i, equivalent: 'the api-key plugin', guards: LOGINS },
  { name: /^(basic|digest)auth(entication)?$/i, equivalent: 'the basic-auth plugin', guards: LOGINS },
  { name: /^(ext(ernal)?|forward)auth\w*$/i, equivalent: 'an ExternalAuth filter or forward-auth', guards: LOGINS },
  { name: /^ip(allowlist|whitelist|restriction)$/i, equivalent: 'the ip-access plugin', guards: ['ip-access'] },
  {
    name: /^(authorization(policy)?|rbac|acl|access(control)?(policy)?)$/i,
    equivalent: "the ip-access plugin, or a login's require",
    guards: ['ip-access', ...LOGINS],
  },
  {
    name: /^(?!.*Peer)\w*Auth(entication)?(Policy|Filter)$/,
    equivalent: 'a login plugin such as oidc or jwt',
    guards: LOGINS,
  },
  { name: /^(clientvalidation|mtlsauth)$/i, equivalent: "the Gateway's tls.frontend", guards: [CLIENT_CERTIFICATES] },
  { name: /ratelimit(ing|policy)?$/i, equivalent: 'the rate-limit plugin', guards: ['rate-limit'] },
  {
    name: /^(securityPolicy|csrf|extProc|wasm|lua|WasmPlugin)$|^(waf|WAF|firewall|Firewall)(Policy)?$/,
    equivalent: 'a Script or a plugin of your own',
    guards: [],
  },
  { name: /^cors$/i, equivalent: 'a CORS filter' },
  { name: /^compress(ion|or)?$/i, equivalent: 'the compress plugin' },
  { name: /^(requestbuffer|buffer(ing)?|body)$/i, equivalent: 'the buffer and body-limit plugins' },
  { name: /^(responseoverride|errors)$/i, equivalent: 'the error-pages plugin' },
  { name: /^directresponse$/i, equivalent: 'the direct-response plugin' },
  { name: /^(urlrewrite|replacepath(regex)?|stripprefix)$/i, equivalent: 'a URLRewrite filter or regex-rewrite' },
  { name: /^redirect(scheme|regex)$/i, equivalent: 'a RequestRedirect filter' },
  { name: /^(headers|headermodifiers)$/i, equivalent: 'a RequestHeaderModifier or ResponseHeaderModifier' },
  { name: /^(retry|timeouts?)$/i, equivalent: "a rule's retry and timeouts" },
  { name: /^(loadbalancer|circuitbreaker|outlierdetection)$/i, equivalent: 'a BackendPolicy' },
  { name: /^healthcheck(policy)?$/i, equivalent: "an Upstream's healthCheck" },
  { name: /^(clientipdetection|(enable)?proxyprotocol|tls)$/i, equivalent: 'GatewayParameters' },
];

/** Some kinds put their settings under a field such as `default` or `traffic`. Below that, only guards are looked for. */
const MAX_DEPTH = 3;

/** The features by the names under which the object has them. */
export function featuresOf({ kind, value }: OtherObject): Map<string, Feature> {
  const found = new Map<string, Feature>();
  const add = (name: string, wanted: (feature: Feature) => boolean = () => true): void => {
    const feature = FEATURES.find((it) => it.name.test(name.replaceAll('-', '')));
    if (feature && wanted(feature)) found.set(name, feature);
  };
  for (const [path, setting] of fieldsOf(value.spec)) {
    const name = path.at(-1);
    const isOff = !setting || valueAt(setting, 'disable') || valueAt(setting, 'enabled') === false;
    if (typeof name !== 'string' || path.length > MAX_DEPTH || isOff) continue;
    if (!path.slice(0, -1).some((step) => found.has(String(step)) && step !== 'tls')) {
      add(name, ({ guards }) => path.length === 1 || guards !== undefined);
    }
  }
  add(textAt(value, 'plugin') ?? '');
  if (!hasGuard(found)) add(kind);
  // Envoy Gateway may add a guard that we have not heard of.
  if (found.size === 0 && kind === 'SecurityPolicy') add('AuthPolicy');
  return found;
}

export function hasGuard(features: ReadonlyMap<string, Feature>): boolean {
  return [...features.values()].some(({ guards }) => guards);
}

/** Such as `for jwt, use the jwt plugin`. */
export function describeEquivalents(features: ReadonlyMap<string, Feature>): string {
  return [...features].map(([name, { equivalent }]) => `for ${name}, use ${equivalent}`).join('; ');
}
