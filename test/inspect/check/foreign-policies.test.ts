import { expect, test } from 'vitest';
import { checkFiles, repository } from '../../support/check.ts';
import { gateway, httpRoute, manifest, ref, service } from '../../support/manifests.ts';

const ENVOY = 'gateway.envoyproxy.io/v1alpha1';
const group = 'gateway.networking.k8s.io';
const onRoute = (name = 'app') => ({ targetRefs: [{ group, kind: 'HTTPRoute', name }] });
const onGateway = (name = 'web') => ({ targetRef: { group, kind: 'Gateway', name } });
const onService = { targetRef: { group: '', kind: 'Service', name: 'app' } };
const security = (name, spec) => manifest(ENVOY, 'SecurityPolicy', name, { spec });
const extension = (extensionRef) => ({ type: 'ExtensionRef', extensionRef });
const route = (name, rule = {}, spec = {}, metadata = {}) =>
  httpRoute(name, [{ backendRefs: [ref('app')], ...rule }], { hostnames: [`${name}.test`], ...spec }, metadata);

/** Each finding as `level message`, by the name of its object. */
async function byName(...objects) {
  const { findings } = await checkFiles({ 'all.json': [gateway(), service('app'), ...objects] });
  expect(findings.map(({ message }) => message).join()).not.toMatch(/remove|delete/i);
  return Object.fromEntries(findings.map((it) => [it.object?.replace(/.*\//, ''), `${it.level} ${it.message}`]));
}

const expecting = (patterns) =>
  Object.fromEntries(Object.entries(patterns).map(([name, pattern]) => [name, expect.stringMatching(pattern)]));

test("another implementation's guard on our objects is an error, any other policy a note, and both name our equivalent", async () => {
  const policy = (apiVersion, kind, name, spec) => manifest(apiVersion, kind, name, { spec });
  const selector = (matchLabels) => ({ targetSelectors: [{ kind: 'HTTPRoute', matchLabels }] });
  const kgateway = (name, spec) => policy('gateway.kgateway.dev/v1alpha1', 'TrafficPolicy', name, spec);
  const istio = (name, spec) => policy('security.istio.io/v1', 'AuthorizationPolicy', name, spec);
  const found = await byName(
    route('app', {}, {}, { labels: { tier: 'admin' }, annotations: { 'konghq.com/plugins': 'other, kong' } }),
    route('proxied', { filters: [extension({ group: 'traefik.io', kind: 'Middleware', name: 'login' })] }),
    policy('traefik.io/v1alpha1', 'Middleware', 'login', { basicAuth: { secret: 'users' } }),
    security('oidc', { ...onRoute(), oidc: {}, cors: {} }),
    security('selected', { ...selector({ tier: 'admin' }), jwt: {} }),
    security('unknown', { ...onGateway(), passkeys: {} }),
    security('rendered', { ...onRoute('from-a-chart'), extAuth: {} }),
    security('component', { targetRefs: [{ group, kind: `\${KIND:-HTTPRoute}`, name: `\${APP}` }], oidc: {} }),
    security('cors', { ...onRoute(), cors: {} }),
    kgateway('namesake', { ...onRoute(), extAuth: {} }),
    kgateway('disabled', { ...onRoute(), extAuth: { disable: {} } }),
    istio('istio', { selector: { matchLabels: { 'gateway.networking.k8s.io/gateway-name': 'web' } } }),
    istio('mesh', onService),
    policy('kuadrant.io/v1', 'AuthPolicy', 'kuadrant', onGateway()),
    policy('kuadrant.io/v1', 'RateLimitPolicy', 'limit', onRoute()),
    policy('networking.gke.io/v1', 'GCPBackendPolicy', 'gke', { ...onService, default: { iap: { enabled: true } } }),
    policy('gateway.nginx.org/v1alpha1', 'ClientSettingsPolicy', 'nginx', { ...onGateway(), body: { maxSize: '1m' } }),
    policy(ENVOY, 'ClientTrafficPolicy', 'mutual', { ...onGateway(), tls: { clientValidation: {} } }),
    manifest('configuration.konghq.com/v1', 'KongPlugin', 'kong', { plugin: 'key-auth' }),
    policy('policy/v1', 'PodDisruptionBudget', 'budget', {
      selector: { matchLabels: { 'gateway.networking.k8s.io/gateway-name': 'web' } },
    }),
    policy('autoscaling.k8s.io/v1', 'VerticalPodAutoscaler', 'pods', {
      targetRef: { kind: 'Deployment', name: 'app' },
    }),
  );
  expect(found).toEqual(
    expecting({
      proxied: /^error .*Middleware.traefik.io is not supported; replace it .*the basic-auth plugin/,
      oidc: /^error .*would serve HTTPRoute default\/app without this guard.*the oidc plugin.*a CORS filter/,
      selected: /^error .*serve HTTPRoute default\/app without.*the jwt plugin/,
      unknown: /^error .*Gateway default\/web/,
      rendered: /^error .*from-a-chart.*ExternalAuth/,
      component: /^error .*HTTPRoute default\/\$\{APP\}/,
      cors: /^note .*a CORS filter/,
      namesake: /^error .*TrafficPolicy.gateway.kgateway.dev.*ExternalAuth/,
      disabled: /^note /,
      istio: /^error .*ip-access/,
      mesh: /^note .*Service default\/app/,
      kuadrant: /^error .*oidc or jwt/,
      limit: /^error .*rate-limit/,
      gke: /^error .*Service default\/app.*oidc/,
      nginx: /^note .*body-limit/,
      mutual: /^error .*tls.frontend/,
      kong: /^error .*api-key/,
    }),
  );
});

test("a guard stops being an error once a like one of ours covers every rule, and is none on another's route", async () => {
  const spec = { plugin: 'ip-access', version: '1.0.0', config: { allow: ['192.0.2.0/24'] } };
  const filters = [extension({ group: 'headgate.dev', kind: 'Filter', name: 'office' })];
  const partly = route('partly', { filters });
  partly.spec.rules.push({ matches: [{ path: { value: '/open' } }], backendRefs: [ref('app')] });
  const found = await byName(
    manifest('headgate.dev/v1alpha1', 'Filter', 'office', { spec }),
    [route('app', { filters }), partly],
    [gateway([{}], { gatewayClassName: 'envoy' }, 'old'), route('theirs', {}, { parentRefs: [{ name: 'old' }] })],
    security('replaced', { ...onRoute(), authorization: {} }),
    security('unlike', { ...onRoute(), oidc: {} }),
    security('half', { ...onRoute('partly'), authorization: {} }),
    security('foreign', { ...onRoute('theirs'), oidc: {} }),
    security('unseen', { ...onRoute('from-a-chart'), oidc: {} }),
  );
  expect(found).toEqual(
    expecting({ old: /^note class/, replaced: /^note .*as strict/, unlike: /^error/, half: /^error/, unseen: /^note/ }),
  );
});

test('a guard is found wherever Flux puts it, and even if it cannot be parsed', async () => {
  const login = `apiVersion: ${ENVOY}
kind: SecurityPolicy
metadata: { name: login }
spec:
  targetRefs: [{ group: ${group}, kind: HTTPRoute, name: wiki }]
  oidc: {}
`;
  const files = repository('flux', ['apps/wiki/kustomization.yaml', 'route.yaml', 'route.yaml, login.yaml']);
  const errorsWith = async (text) => (await checkFiles({ ...files, 'apps/wiki/login.yaml': text })).errors;
  expect(await errorsWith(login)).toEqual([expect.stringMatching(/^error GuardIgnored SecurityPolicy docs\/login/)]);
  expect(await errorsWith(`${login}  oidc: {}\n`)).toEqual([expect.stringMatching(/^error Unreadable/)]);
});
