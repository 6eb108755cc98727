// biome-ignore-all lint/suspicious/noTemplateCurlyInString: they are the placeholders of envsubst
import { describe, expect, test } from 'vitest';
import { checkFiles, repository } from '../../support/check.ts';
import { ingress, path } from '../../support/ingress.ts';
import { gateway, httpRoute, manifest, ref, service } from '../../support/manifests.ts';

const like = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));
const among = (...patterns) => expect.arrayContaining(like(...patterns));
const to = (...refs) => [{ backendRefs: refs.map((id) => ref(id)) }];
const onEdge = { parentRefs: [{ name: 'edge', namespace: 'infra' }] };

describe('a correct repository has no error and no failing share, and a note on what it cannot settle', () => {
  test.each([
    [
      'flux',
      /^note NotInManifests -: Secret network\/legacy .*encrypted by SOPS/,
      /^note NotInManifests -: Secret network\/wildcard .*Certificate/,
      /^note Placeholder HTTPRoute shop\/shop: \$\{DOMAIN\} is a placeholder.*envsubst/,
      /^note BackendNotFound HTTPRoute docs\/wiki: Service docs\/wiki-web .*HelmRelease wiki at apps\/wiki\/release/,
    ],
    [
      'argo-cd',
      /^note NotRendered -: .*helm template/,
      /^note RefNotPermitted HTTPRoute billing\/invoices: .*Application dashboards/,
      /^note BackendNotFound HTTPRoute billing\/invoices: .*Application dashboards/,
      /^note ParentNotFound HTTPRoute search\/search: Gateway intranet\/internal/,
      /^note NotAllowedByListeners HTTPRoute search\/search: .*Namespace search is not in the manifests/,
      /^note BackendNotFound HTTPRoute search\/search: .*SearchCluster catalog/,
    ],
    [
      'kustomize',
      /^note NoMatchingListenerHostname HTTPRoute default\/cart: .*patches HTTPRoute cart; render it first/,
      /^note Duplicate Gateway edge\/web: .*clusters\/blue/,
      /^note NotRendered -: overlays\/blue\/kustomization.yaml uses this as a patch.*render it first/,
    ],
  ])('%s', async (name, ...notes) => {
    const { found, failing, objects } = await checkFiles(repository(name));
    expect([found, failing]).toEqual([like(...notes), []]);
    expect(JSON.stringify(objects.map(({ status }) => status.owned))).not.toMatch(/(Accepted|Refs)","status":"False/);
  });

  test.each([
    ['flux', 'apps/wiki'],
    ['flux', 'apps', 'infrastructure'],
    ['argo-cd', 'teams', 'platform'],
    ['kustomize', 'overlays/blue', 'clusters/blue'],
  ])('and so has a part of it: %s %s', async (name, ...paths) => {
    expect(await checkFiles(repository(name), { paths })).toMatchObject({ errors: [], failing: [] });
  });
});

test.each([
  ['flux', 'apps/shop/shop.yaml', 'name: storefront,', 'name: storefrnt,', /BackendNotFound .*shop\/storefrnt/],
  ['flux', 'apps/shop/shop.yaml', 'sectionName: https', 'sectionName: htps', /NoMatchingParent/],
  ['flux', 'apps/wiki/route.yaml', 'name: edge', 'name: egde', /ParentNotFound .*did you mean edge/],
  ['flux', 'apps/wiki/route.yaml', 'hostnames', 'hostname', /InvalidManifest .*did you mean hostnames/],
  ['flux', 'apps/wiki/route.yaml', 'name: wiki }', 'name: !env_var APP }', /Unreadable .*unknown tag/],
  ['flux', 'infrastructure/edge/gateway.yaml', 'headgate', 'headgat', /OtherClass .*did you mean headgate/],
  ['argo-cd', 'teams/routes/billing.yaml', 'invoices-api, port: 80', 'invoices-api, port: 81', /has no port 81/],
  ['argo-cd', 'teams/routes/billing.yaml', 'exposed: "true"', 'exposed: "yes"', /NotAllowedByListeners .*billing/],
  ['argo-cd', 'teams/routes/billing.yaml', 'namespace: monitoring', 'namespace: edge', /RefNotPermitted/],
  ['kustomize', 'overlays/blue/hostnames.yaml', 'hostnames:', 'hostname:', /InvalidManifest .*did you mean hostnames/],
  ['kustomize', 'overlays/blue/hostnames.yaml', '.com]', '.com', /Unreadable/],
  ['kustomize', 'overlays/blue/kustomization.yaml', 'base]', 'base', /Unreadable/],
  ['flux', 'apps/shop/shop.yaml', '---', '---\nError: chart: not found\n---', /Unreadable/],
  ['kustomize', 'base/route.yaml', 'name: cart-api', 'name: cart-apy', /BackendNotFound .*cart-apy/],
])('a mistake in %s is still an error: %s, %s as %s', async (name, file, right, wrong, error) => {
  expect((await checkFiles(repository(name, [file, right, wrong]))).errors).toEqual(like(error));
});

test('a missing Service is an error only where its namespace is evidently all there', async () => {
  const levelWith = async (files) => {
    const { found, failing } = await checkFiles({ 'route.json': [httpRoute('shop/r', to('app'), onEdge)], ...files });
    return `${found.find((it) => it.includes('BackendNotFound')).split(' ')[0]} ${failing.length}`;
  };
  const other = service('shop/other');
  const release = (id, spec = {}) => manifest('helm.toolkit.fluxcd.io/v2', 'HelmRelease', id, { spec });
  const kustomized = (text) => ({ 'a.json': other, 'kustomization.yaml': `resources: [route.json, a.json${text}` });
  const patched = (path) =>
    kustomized(`]\npatches: [{ target: { kind: HTTPRoute }, patch: '[{ op: add, path: ${path} }]' }]`);
  const certain = [
    { 'a.json': [manifest('apps/v1', 'Deployment', 'shop/app')] },
    { 'a.json': service('elsewhere/app') },
    { 'a.json': [other, release('monitoring/app'), manifest('external-secrets.io/v1', 'ExternalSecret', 'shop/app')] },
    { 'a.json': [other, manifest('postgresql.cnpg.io/v1', 'Cluster', 'shop/db')] },
    kustomized(']'),
    kustomized(']\nnamePrefix: blue-'),
    patched('/spec/rules/0/timeouts'),
    patched('/spec/rules/-'),
  ];
  const open = [
    {},
    { 'a.json': [other, release('flux-system/x', { targetNamespace: 'shop' })] },
    { 'a.json': [other, service('app')] },
    { 'a.json': [other, service('shop/${APP}')] },
    { 'a.json': [other, manifest('argoproj.io/v1alpha1', 'ApplicationSet', 'argocd/all', { spec: {} })] },
    { 'a.json': [other, manifest('example.com/v1', 'Site', 'shop/web', { spec: { serviceName: 'app' } })] },
    kustomized(']\nnamePrefix: ap'),
    patched('/spec/rules/0/backendRefs/0/name'),
    patched('/spec/rules/0'),
    kustomized(']\nhelmCharts: [{ name: app }]'),
    { 'a.json': other, 'charts/kustomization.yaml': 'helmCharts: [{ name: x, namespace: shop }]' },
    kustomized(', https://git.example.com/app]'),
  ];
  expect(await Promise.all(certain.map(levelWith))).toEqual(certain.map(() => 'error 1'));
  expect(await Promise.all(open.map(levelWith))).toEqual(open.map(() => 'note 0'));
});

test('objects with no namespace get notes and no advice to move them, until --namespace settles it', async () => {
  const files = {
    'all.json': [
      gateway([{}], {}, 'infra/edge'),
      service('infra/app'),
      httpRoute('a', to('infra/app'), { ...onEdge, hostnames: ['a.test'] }),
      httpRoute('b', to('app'), { parentRefs: [{ name: 'edge' }] }),
    ],
  };
  const { found } = await checkFiles(files);
  expect(found).toEqual(like(...Array(4).fill(/^note .* has no namespace; pass --namespace[^;]*$/)));
  expect((await checkFiles(files, { namespace: 'infra' })).found).toEqual([]);
  expect((await checkFiles(files, { namespace: 'shop' })).errors).toEqual(
    among(/NotAllowedByListeners HTTPRoute shop\/a/, /RefNotPermitted/, /set namespace: infra/, /BackendNotFound/),
  );
});

test('two routes or two definitions clash only if they are for one cluster', async () => {
  const route = (name, backend = 'app') => [
    httpRoute(`shop/${name}`, to(backend), { ...onEdge, hostnames: ['shop.test'] }),
  ];
  const errorsOf = async (files) => (await checkFiles(files)).errors;
  expect(await errorsOf({ 'cart/r.json': route('a'), 'pay/r.json': route('b') })).toEqual(like(/NeverMatches/));
  expect(await errorsOf({ 'cart/a.json': route('a'), 'pay/b.json': route('a') })).toEqual(like(/Duplicate/));
  expect(await errorsOf({ 'clusters/x/r.json': route('a'), 'clusters/y/r.json': route('b') })).toEqual([]);
  expect(await errorsOf({ 'prod/a.json': route('a'), 'staging/b.json': route('a') })).toEqual([]);
  expect(await errorsOf({ 'eu/r.json': route('a'), 'us/r.json': route('a') })).toEqual([]);
  expect(await errorsOf({ 'cart/r.json': route('a'), 'pay/r.json': route('a', 'pay') })).toEqual(like(/Duplicate/));
  expect(await errorsOf({ 'dev-portal/r.json': route('a'), 'load-test/r.json': route('b') })).toEqual(like(/NeverM/));
  const flux = (path) => manifest('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', path, { spec: { path } });
  const oneCluster = { 'prod/r.json': route('a'), 'dev/r.json': route('b'), 'sync.json': [flux('prod'), flux('dev')] };
  expect(await errorsOf(oneCluster)).toEqual(like(/NeverMatches/));
  const unlisted = { 'new.json': route('a'), 'old.json': route('b'), 'kustomization.yaml': 'resources: [new.json]' };
  expect(await errorsOf(unlisted)).toEqual([]);
});

test('a patch that no kustomization names does not become the object, and a component may leave its namespace open', async () => {
  const spec = { hostnames: ['prod.test'] };
  const { found, objects } = await checkFiles({
    'a-patch.json': [manifest('gateway.networking.k8s.io/v1', 'HTTPRoute', 'r', { spec })],
    'base.json': [
      gateway([{ hostname: 'prod.test' }]),
      service('app'),
      httpRoute('r', to('app'), { hostnames: ['a.test'] }),
    ],
    'shared/kustomization.yaml': 'kind: Component\nresources: [namespace.json]',
    'shared/namespace.json': [manifest('v1', 'Namespace', '_')],
  });
  expect(found).toEqual(
    like(/^note NotRendered .*patch of base.json.*render it first/, /^note .*a-patch.json patches/),
  );
  expect(objects.at(-1).manifest.file).toMatch(/base.json$/);
});

test('what only looks like a placeholder, or is beside the point, excuses no mistake', async () => {
  const [balanced] = service('app');
  balanced.spec.loadBalancerIP = '${ADDRESS}';
  const script = (name, source) => manifest('headgate.dev/v1alpha1', 'Script', name, { spec: { source } });
  const { errors } = await checkFiles({
    'all.json': [
      [gateway(), balanced],
      httpRoute('port', [{ backendRefs: [ref('app', { port: 81 })] }]),
      httpRoute('regex', [{ matches: [{ path: { type: 'RegularExpression', value: '/(${id}' } }] }]),
      [script('quoted', 'ngx.say("${ID}"))'), script('bare', 'local limit = ${LIMIT}')],
      manifest('v1', 'Secret', 'injected', { data: { key: 'op://vault/item/field' } }),
    ],
  });
  expect(errors).toEqual(like(/no port 81/, /HTTPRoute default\/regex: .*cannot be used/, /Script default\/quoted/));
});

test('a placeholder may be in any field, and hides no mistake in another', async () => {
  const config = { allow: ['${OFFICE}'] };
  const filters = [{ type: 'ExtensionRef', extensionRef: { group: 'headgate.dev', kind: 'Filter', name: 'office' } }];
  const rules = [
    {
      matches: [{ path: { value: '${PREFIX}' } }],
      backendRefs: [ref('${APP}', { port: '${PORT}', weight: '$WEIGHT' })],
    },
    { matches: [{ path: { value: '/office' } }], filters, backendRefs: [ref('${APP}')] },
    { matches: [{ path: { value: '/wrong' } }], backendRefs: [ref('plain', { port: 81 })] },
  ];
  const { errors, found, failing } = await checkFiles({
    'all.json': [
      [gateway([{}], {}, '${NS:=a}/web'), service('${NS:=a}/${APP}'), service('${NS:=a}/plain')].flat(),
      httpRoute('${NS:=a}/${APP}', rules),
      httpRoute('list', to('plain'), { hostnames: '${HOSTS}' }),
      manifest('headgate.dev/v1alpha1', 'Filter', '${NS:=a}/office', {
        spec: { plugin: 'ip-access', version: '1.0.0', config },
      }),
      manifest('v1', 'Secret', 'key', { data: { key: '${hunter2}' } }),
    ],
  });
  expect([errors, failing.map(({ index }) => index)]).toEqual([like(/plain has no port 81/), [2]]);
  expect(found).toEqual(among(/HTTPRoute default\/list: .*\$\{HOSTS\}.*envsubst/, /Filter .*\$\{OFFICE\}/));
  expect(found.join()).not.toContain('hunter2');
});

test('an experimental field is a note, an error for the standard channel, and nothing for the experimental one', async () => {
  const tcp = manifest('gateway.networking.k8s.io/v1alpha2', 'TCPRoute', 'old', {
    spec: { ...onEdge, rules: to('app') },
  });
  const files = { 'all.json': [service('app'), httpRoute('r', [{ ...to('app')[0], sessionPersistence: {} }]), tcp] };
  const under = async (channel) => (await checkFiles(files, { channel })).found.filter((it) => !it.includes('Parent'));
  expect(await under(undefined)).toEqual(like(/^note ExperimentalField HTTPRoute .*--channel/, /^note .*use v1/));
  expect(await under('standard')).toEqual(like(/^error ExperimentalField HTTPRoute/, /^error .*v1alpha2/));
  expect(await under('experimental')).toEqual([]);
});

test('input with no object is unreadable, a kind that is not served is a note, and no Gateway of ours an error', async () => {
  const foundIn = async (content) => (await checkFiles({ 'a.yaml': content })).found;
  expect(await foundIn('')).toEqual(like(/^error Unreadable -: holds no object/));
  expect(await foundIn('# Nothing yet.\n---\n')).toEqual(like(/^error Unreadable -: holds no object/));
  expect(await foundIn([manifest('gateway.networking.x-k8s.io/v1alpha1', 'XListenerSet', 'a')])).toEqual(
    like(/^note KindNotServed XListenerSet default\/a: .*use a ListenerSet/),
  );
  expect(await foundIn([gateway([{}], { gatewayClassName: 'public' })])).toEqual(like(/^error OtherClass/));
  expect(await foundIn([gateway([{}], { gatewayClassName: '${CLASS}' })])).toEqual(like(/^note OtherClass/));
});

test('a rule that an Ingress shadows is reported, and a malformed Ingress of another class is only counted', async () => {
  const files = {
    'all.json': [
      gateway([{ hostname: 'app.test' }]),
      service('app'),
      httpRoute('hidden', to('app')),
      ingress('app'),
      ingress('theirs', {}, { ingressClassName: 'traefik', paths: [{ path: '/' }] }),
    ],
  };
  const flags = { ingressClass: ['nginx'], ingressGateway: 'default/web' };
  const { errors, ingresses } = await checkFiles(files, flags);
  expect(errors).toEqual(like(/NeverMatches HTTPRoute default\/hidden: .*Ingress default\/app .*add app.test/));
  expect(ingresses).toMatchObject({ total: 1, refused: 0, otherClass: 1 });
  files['all.json'][2] = httpRoute('hidden', to('app'), { hostnames: ['app.test'] });
  files['all.json'][3] = ingress('app', {}, { paths: [path('/'), path('/old')] });
  expect((await checkFiles(files, flags)).errors).toEqual([]);
});
