import { expect, test } from 'vitest';
import { ANNOTATIONS } from '../../../src/controller/reconciler/ingress/settings/annotations.ts';
import { createAuthority } from '../../support/certificates.ts';
import { convert, ON_WEB } from '../../support/convert.ts';
import { configMap, ingress, ingressGateway, path, secret } from '../../support/ingress.ts';
import { gateway, httpRoute, manifest, ref, service } from '../../support/manifests.ts';
import { caSecret, https } from '../../support/tls.ts';

const BASIC = { 'auth-type': 'basic', 'auth-secret': 'users' };
const AUTH = { 'auth-url': 'http://auth.default.svc/' };
const OFFICE = '10.0.0.0/8';
const VERIFIED = { 'backend-protocol': 'HTTPS', 'proxy-ssl-verify': 'on' };
const TLS = { tls: [{ hosts: ['app.test'], secretName: 'own' }] };

/** The annotations, and the plugin that must be on every rule with a backend, or why the host must stay. */
const CASES = [
  [BASIC, 'basic-auth'],
  [{ ...BASIC, satisfy: 'any' }, 'basic-auth'],
  [{ ...BASIC, 'auth-type': 'digest' }, /auth-type.*not valid/],
  [{ ...BASIC, 'auth-secret': 'map', 'auth-secret-type': 'auth-map' }, /auth-map/],
  [{ ...BASIC, satisfy: 'any', 'allowlist-source-range': OFFICE }, /satisfy: any/],
  [AUTH, 'forward-auth'],
  [{ ...AUTH, 'auth-signin': 'https://login.test?rm=$request_method' }, 'forward-auth'],
  [{ ...AUTH, 'auth-method': 'POST' }, /auth-method is POST/],
  [{ ...AUTH, 'auth-snippet': 'proxy_set_header X-Group admins;' }, /the header X-Group/],
  [{ ...AUTH, 'auth-proxy-set-headers': 'unseen' }, /ConfigMap default\/unseen, which is not in the input/],
  [{ 'auth-url': 'https://$host/auth' }, /cannot hold \$host/],
  [{ 'auth-url': 'https://auth.default.svc/' }, /needs its CA/],
  [{ 'auth-url': 'http://auth.default.svc/?path=$request_uri' }, /cannot hold variables/],
  [{ 'auth-tls-secret': 'default/ca' }, /client certificates/],
  [{ 'auth-tls-secret': 'default/ca', 'auth-tls-match-cn': 'CN=ada' }, /client certificates/],
  [{ 'allowlist-source-range': OFFICE }, 'ip-access'],
  [{ 'whitelist-source-range': OFFICE }, 'ip-access'],
  [{ 'denylist-source-range': OFFICE }, 'ip-access'],
  [{ 'whitelist-source-range': '' }, /not valid/],
  [{ 'limit-rps': 1 }, 'rate-limit'],
  [{ 'limit-rpm': 1 }, 'rate-limit'],
  [{ 'limit-connections': 1 }, 'concurrency-limit'],
  [{ 'configuration-snippet': `allow ${OFFICE}; deny all;` }, 'ip-access'],
  [{ 'configuration-snippet': `allow 10.0.0.1; deny ${OFFICE};` }, /an allow before a deny/],
  [{ 'configuration-snippet': 'if ($http_x_key != a) { return 403; }' }, /decides by \$http_x_key/],
  [{ 'configuration-snippet': 'if ($arg_a) { more_clear_input_headers X-User; }' }, /X-User in an if/],
  [{ 'configuration-snippet': 'proxy_set_header X-Client $remote_addr;' }, /X-Client to \$remote_addr/],
  [{ 'configuration-snippet': 'access_by_lua_file a.lua;' }, /may guard something/],
  [{ 'server-snippet': `deny ${OFFICE};` }, 'ip-access'],
  [{ 'server-snippet': 'rewrite ^/a/(.*) /b/$1 last;' }, /rewrite to \/b\/\$1/],
  [{ 'enable-modsecurity': true }, /ModSecurity/],
  [{ 'enable-owasp-core-rules': true }, /ModSecurity/],
  [{ 'modsecurity-snippet': 'SecRuleEngine On' }, /ModSecurity/],
  [{ 'backend-protocol': 'HTTPS' }, /always verifies/],
  [{ ...VERIFIED, 'proxy-ssl-secret': 'ca' }, /has a client certificate/],
  [{ ...VERIFIED, 'proxy-ssl-secret': 'only-ca' }, /would also change how other Ingresses/],
  [{ ...BASIC, 'backend-protocol': 'GRPC' }, 'basic-auth'],
  [{ 'backend-protocol': 'GRPC' }, /not "\/a\/b\/c".*appProtocol/, '/a/b/c'],
  [{ 'backend-protocol': 'GRPC', 'upstream-vhost': 'a.test' }, /no URLRewrite.*appProtocol/],
  [{ 'backend-protocol': 'GRPC', 'server-snippet': 'location /a.Admin { return 403; }' }, /would take the calls/],
  [{ 'ssl-passthrough': true }, /TLSRoute/],
  [{ 'proxy-cookie-path': '/a /b' }, /proxy-cookie-path/],
  [{ 'enable-cors': true, 'cors-allow-origin': 'app://local' }, /would not be valid.*allowOrigins/],
  [BASIC, /escaping its :/, '/v1/things:delete'],
  [{ ...BASIC, 'use-regex': true }, /only percent-encoded/, '/café'],
  [{ ...BASIC, 'use-regex': true }, /leaves some paths to other rules/, '/(?!public)'],
];

test('a guard is on every rule that leads to a backend, or its host is left unconverted', async () => {
  const guards = [...ANNOTATIONS].filter(([, row]) => row.role === 'guard' || row.outcome === 'refuses');
  expect(guards.filter(([name]) => !CASES.some(([annotations]) => name in annotations))).toEqual([]);

  const authority = await createAuthority();
  const output = await convert([
    service('app'),
    secret('users', { auth: 'ada:{PLAIN}open-sesame' }),
    secret('map', { ada: '{PLAIN}open-sesame' }),
    caSecret('ca', authority, await authority.issue()),
    secret('only-ca', { 'ca.crt': authority.cert }),
    CASES.map(([annotations, , value = '/'], i) =>
      ingress(`case-${i}`, annotations, { host: `${i}.test`, paths: [path(value, 'app', 'ImplementationSpecific')] }),
    ),
  ]);
  expect(output.code, output.stderr).toBe(1);
  for (const [i, [annotations, wanted]] of CASES.entries()) {
    const label = JSON.stringify(annotations);
    const objects = output.objectsOf(`${i}.test`);
    if (wanted instanceof RegExp) {
      expect(output.unconverted[`${i}.test`], label).toMatch(wanted);
      expect(output.header).toContain(`NOT CONVERTED: ${i}.test. KEEP ITS INGRESSES: default/case-${i}`);
      expect(output.objects.filter(({ spec }) => spec.hostnames?.includes(`${i}.test`))).toEqual([]);
      continue;
    }
    const pluginOf = ({ extensionRef }) => objects.find((it) => it.metadata.name === extensionRef.name).spec.plugin;
    const rules = objects.flatMap(({ spec }) => spec.rules ?? []);
    expect(
      rules.map(({ filters }) => filters.map(pluginOf)),
      label,
    ).toEqual([[wanted]]);
  }
  expect(output.stdout + output.stderr).not.toMatch(/open-sesame|BEGIN|LS0tLS1/);
});

test("a host stays if it would lose the guard of another Ingress, a listener or the ConfigMap, or another's route", async () => {
  const on = (host, id, annotations = {}, spec = {}) => ingress(id, annotations, { host, ...spec });
  const ownTls = (host) => ({ tls: [{ hosts: [host], secretName: 'own' }] });
  const common = [ingressGateway(), service('app')];
  const policy = manifest('headgate.dev/v1alpha1', 'TrafficPolicy', 'on-https', {
    spec: { targetRefs: [{ kind: 'Gateway', name: 'web', sectionName: 'https' }], idleTimeout: '1s' },
  });
  const withConfig = [...ON_WEB, '--ingress-config', 'default/nginx'];
  const outputs = await Promise.all([
    convert([
      common,
      on('pair.test', 'open'),
      on('pair.test', 'verifying', { 'auth-tls-secret': 'default/ca' }, { paths: [path('/a')] }),
      on('routed.test', 'routed', {}, ownTls('routed.test')),
      on('regex.test', 'regex', { 'use-regex': true }, { paths: [path('/a')] }),
      httpRoute('earlier', [{ backendRefs: [ref('app')] }], { hostnames: ['routed.test', 'regex.test'] }),
      ...['a', 'b'].map((own) => {
        const paths = [`/${own}/open`, `/(a|b)/open/${own}`].map((it) => path(it, 'app', 'ImplementationSpecific'));
        return on('circle.test', own, { 'use-regex': true }, { paths });
      }),
      on('*.wild.test', 'wild', {}, ownTls('*.wild.test')),
      on('a.b.wild.test', 'deep', { 'enable-modsecurity': true }),
      on('named.test', 'other/named', {}, { paths: [path('/', 'unseen', 'Prefix', 'http')] }),
    ]),
    convert([common, policy, ingress('app', {}, TLS)]),
    convert([common, configMap('nginx', { 'block-user-agents': 'bot' }), ingress('app')], withConfig),
    convert([common, ingress('app')], withConfig),
    convert([gateway([{}, https(undefined, 'default')]), service('app'), ingress('app', {}, TLS)]),
  ]);
  const containing = (causes) =>
    Object.fromEntries(Object.entries(causes).map(([host, text]) => [host, expect.stringContaining(text)]));
  expect(outputs.map(({ unconverted }) => unconverted)).toEqual(
    [
      {
        'pair.test': 'client certificates',
        'routed.test': 'would take HTTPS from HTTPRoute default/earlier',
        'regex.test': 'before the prefixes of HTTPRoute default/earlier',
        'circle.test': 'whichever Ingress is deleted first',
        '*.wild.test': 'would take a.b.wild.test away',
        'a.b.wild.test': 'ModSecurity',
        'named.test': 'Service other/unseen is not in the input',
      },
      { 'app.test': 'would lack the filters and policies of default/web/https' },
      { 'app.test': 'decides by $http_user_agent' },
      { 'app.test': 'ConfigMap default/nginx, which is not in the input' },
      { 'app.test': 'would not be valid' },
    ].map(containing),
  );
  expect(outputs.flatMap(({ objects }) => objects)).toEqual([]);
});
