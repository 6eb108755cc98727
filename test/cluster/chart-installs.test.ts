// What the chart renders for dedicated proxies, for several releases, and for the tools that install it.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { CHART } from '../../scripts/cluster/install.mjs';
import { PROXY_NAME, PROXY_NAME_LABEL } from '../../src/controller/resources/dedicated-proxy.ts';
import { KINDS } from '../../src/controller/resources/kinds.ts';
import { RELEASES, readText, recordedVersions } from '../compatibility/releases.ts';
import { parseSurface } from '../compatibility/surface.ts';
import { tempFolder } from '../support/serve.ts';
import { containerOf, grantsOf, helm, isUserRole, render, renderAll, template } from './support/chart.ts';

const DEDICATED = { dedicatedProxies: { enabled: true } };
const EVERYTHING = {
  ...DEDICATED,
  webhook: { enabled: true },
  userRoles: { edit: true },
  networkPolicy: { create: true },
  metrics: { podMonitor: { create: true } },
};

const flag = (objects, name) =>
  containerOf(objects)
    .args.find((arg) => arg.startsWith(`${name}=`))
    ?.slice(name.length + 1);
const ofKind = (objects, wanted) => objects.filter((it) => it.kind === wanted && !isUserRole(it));

describe('gatewayDefaults', () => {
  const defaultsOf = async (values) => flag(await renderAll(values), '--gateway-defaults');

  test('reach the controller as they are, with nothing that the kubelet would expand', async () => {
    const gatewayDefaults = { service: { annotations: { a: '$(HOME) $$ "\'' } }, accessLog: { enabled: false } };
    const text = await defaultsOf({ gatewayDefaults });
    expect(JSON.parse(text)).toEqual(gatewayDefaults);
    expect(text).not.toContain('$');
    expect(await defaultsOf({})).toBeUndefined();
  });

  test("give dedicated proxies Headgate's own image, unless they name another", async () => {
    const image = { repository: 'example.com/headgate', tag: 'v2', pullPolicy: 'Always', pullSecrets: [{ name: 'a' }] };
    const proxyOf = async (proxy) =>
      JSON.parse(await defaultsOf({ ...DEDICATED, image, gatewayDefaults: { proxy } })).proxy;
    const own = { image: 'example.com/headgate:v2', imagePullPolicy: 'Always', imagePullSecrets: [{ name: 'a' }] };
    expect(await proxyOf(undefined)).toEqual(own);
    const proxy = { mode: 'Dedicated', image: 'other', imagePullSecrets: [], replicas: 0 };
    expect(await proxyOf(proxy)).toEqual({ ...own, ...proxy });
  });
});

test("the class's parameters are in the release's namespace by default, and must be in a watched one", async () => {
  const gatewayClass = { parametersRef: { name: 'public' } };
  expect((await render({ gatewayClass })).GatewayClass.spec.parametersRef).toEqual({
    group: 'headgate.dev',
    kind: 'GatewayParameters',
    name: 'public',
    namespace: 'edge',
  });
  await expect(template({ gatewayClass, watchNamespaces: ['shop'] })).rejects.toThrow('watchNamespaces does not list');
});

describe('dedicatedProxies', () => {
  test('adds a Service whose first port leads to the stream, and a Secret of that name', async () => {
    const objects = await renderAll({ dedicatedProxies: { enabled: true, port: 7000 } });
    const named = objects.filter(({ metadata }) => metadata.name === flag(objects, '--proxy-service'));
    expect(named.map(({ kind }) => kind).sort()).toEqual(['Role', 'RoleBinding', 'Secret', 'Service']);
    const [{ targetPort }] = ofKind(named, 'Service')[0].spec.ports;
    expect(containerOf(objects).ports).toContainEqual({ name: targetPort, containerPort: 7000 });
    expect(flag(objects, '--dedicated-proxies')).toBe(':7000');
    expect(await template()).not.toMatch(/headgate-proxies|--dedicated-proxies/);
  });

  test('adds only the rights to review tokens and to keep proxies', async () => {
    const [off, on] = await Promise.all([{}, DEDICATED].map((values) => renderAll(values)));
    const before = grantsOf(ofKind(off, 'ClusterRole'));
    const kept = [
      '/services',
      '/serviceaccounts',
      '/configmaps',
      'apps/deployments',
      'apps/daemonsets',
      'autoscaling/horizontalpodautoscalers',
      'policy/poddisruptionbudgets',
    ];
    const added = [
      ...['create authentication.k8s.io/tokenreviews', 'patch /pods'],
      ...kept.flatMap((name) => ['get', 'list', 'watch', 'create', 'patch', 'delete'].map((verb) => `${verb} ${name}`)),
    ];
    expect(grantsOf(ofKind(on, 'ClusterRole'))).toEqual([...new Set([...before, ...added])].sort());
  });

  test("the PodMonitor and the NetworkPolicy's rule for the stream select proxy Pods", async () => {
    const { PodMonitor, NetworkPolicy } = await render(EVERYTHING);
    const proxies = { matchLabels: { [PROXY_NAME_LABEL]: PROXY_NAME } };
    expect(PodMonitor.spec).toMatchObject({
      namespaceSelector: { any: true },
      selector: proxies,
      podMetricsEndpoints: [{ port: 'metrics', honorLabels: true }],
    });
    const tcp = (port) => [{ protocol: 'TCP', port }];
    expect(NetworkPolicy.spec.ingress).toEqual([
      { ports: ['TCP', 'UDP'].map((protocol) => ({ protocol, port: 10_000, endPort: 29_999 })) },
      { ports: tcp(9090) },
      { ports: tcp(9443) },
      { ports: tcp(9444), from: [{ namespaceSelector: {}, podSelector: PodMonitor.spec.selector }] },
      { ports: tcp(9445), from: [{ podSelector: NetworkPolicy.spec.podSelector }] },
    ]);
  });
});

test('replicas find each other by default, through a headless Service and a Secret that only they may keep', async () => {
  const objects = await renderAll({ peers: { port: 7000 } });
  const named = objects.filter(({ metadata }) => metadata.name === flag(objects, '--peer-service'));
  expect(named.map(({ kind }) => kind).sort()).toEqual(['Role', 'RoleBinding', 'Secret', 'Service']);
  const { clusterIP, ports } = ofKind(named, 'Service')[0].spec;
  expect([clusterIP, flag(objects, '--peers')]).toEqual(['None', ':7000']);
  expect(containerOf(objects).ports).toContainEqual({ name: ports[0].targetPort, containerPort: 7000 });
  expect(await template({ ...EVERYTHING, peers: { enabled: false } })).not.toMatch(/-peers|9445/);
  await expect(template({ ...DEDICATED, peers: { port: 9444 } })).rejects.toThrow('peers.port');
  const crowded = await renderAll({ peers: null, metrics: { port: 9446 }, webhook: { enabled: true, port: 9445 } });
  expect(flag(crowded, '--peers')).toBe(':9447');
});

test("a release's PodMonitor keeps only its own proxies", async () => {
  const annotations = ['', 'example.com/a', 'exampleXcom/a', 'example.com/ab'];
  const keptBy = async (values) => {
    const [{ regex }] = (await render({ ...EVERYTHING, ...values })).PodMonitor.spec.podMetricsEndpoints[0].relabelings;
    return annotations.filter((name) => new RegExp(`^(?:${regex})$`).test(name));
  };
  expect(await keptBy({})).toEqual(['']);
  expect(await keptBy({ controllerName: 'example.com/a' })).toEqual(['example.com/a']);
});

test('watchNamespaces moves every right on a namespaced kind but the list of Leases into Roles', async () => {
  const watchNamespaces = ['shop', '123'];
  const [everywhere, objects] = await Promise.all([
    renderAll(EVERYTHING),
    renderAll({ ...EVERYTHING, watchNamespaces }),
  ]);
  const cluster = grantsOf(ofKind(objects, 'ClusterRole'));
  const clusterScoped = Object.values(KINDS).flatMap(({ namespaced, plural }) => (namespaced ? [] : [plural]));
  expect(cluster.filter((grant) => !clusterScoped.includes(grant.split('/')[1]))).toEqual([
    'create authentication.k8s.io/tokenreviews',
    'list coordination.k8s.io/leases',
  ]);
  const grantsIn = (namespace) => grantsOf(objects.filter(({ metadata }) => metadata.namespace === namespace));
  for (const namespace of watchNamespaces) {
    expect([...cluster, ...grantsIn(namespace)].sort()).toEqual(grantsOf(ofKind(everywhere, 'ClusterRole')));
  }
  expect(grantsIn('edge').join()).not.toContain('secrets');
  const selectors = objects.flatMap(({ webhooks = [] }) => webhooks.map((it) => it.namespaceSelector.matchExpressions));
  const expression = { key: 'kubernetes.io/metadata.name', operator: 'In', values: watchNamespaces };
  expect(selectors).toEqual([[expression], [expression]]);
});

test('two releases of the longest name, that watch one namespace, share no object but the CRDs', async () => {
  const namesOf = async (namespace) => {
    const own = { controllerName: `example.com/${namespace}`, gatewayClass: { name: namespace } };
    const objects = await renderAll({ ...EVERYTHING, ...own, watchNamespaces: ['shop'] }, 'x'.repeat(53), {
      namespace,
    });
    for (const { metadata } of ofKind(objects, 'Service')) expect(metadata.name.length).toBeLessThanOrEqual(63);
    return objects.map(({ kind, metadata }) => `${kind} ${metadata.namespace} ${metadata.name}`);
  };
  const [one, two] = await Promise.all(['one', 'two'].map(namesOf));
  const sharedKinds = one.filter((name) => two.includes(name)).map((name) => name.split(' ')[0]);
  expect([...new Set(sharedKinds)]).toEqual(['CustomResourceDefinition']);
});

test.each(recordedVersions())(
  'the defaults of %s, which --reuse-values keeps, render as the new ones do',
  async (version) => {
    const defaults = {};
    for (const [path, attributes] of Object.entries(parseSurface(readText(RELEASES, version, 'chart-values.txt')))) {
      if (!('default' in attributes)) continue;
      const steps = path.split('.').slice(1);
      steps.slice(0, -1).reduce((parent, step) => (parent[step] ??= {}), defaults)[steps.at(-1)] = attributes.default;
    }
    const { path: chart } = tempFolder();
    cpSync(CHART, chart, { recursive: true });
    writeFileSync(join(chart, 'values.yaml'), JSON.stringify(defaults));
    for (const values of [{}, EVERYTHING]) {
      expect(await renderAll(values, 'headgate', { chart })).toEqual(await renderAll(values));
    }
  },
);

test("as another chart's dependency, it takes `enabled` and `global`", async () => {
  const dependencies = [{ name: 'headgate', version: '*', condition: 'headgate.enabled' }];
  const { path: chart } = tempFolder({
    'Chart.yaml': JSON.stringify({ apiVersion: 'v2', name: 'platform', version: '1.0.0', dependencies }),
  });
  cpSync(CHART, join(chart, 'charts/headgate'), { recursive: true });
  const values = (enabled) => ({ global: { region: 'north' }, headgate: { enabled, replicas: 3 } });
  const { Deployment, CustomResourceDefinition } = await render(values(true), 'platform', { chart });
  expect(Deployment).toMatchObject({ metadata: { name: 'platform-headgate' }, spec: { replicas: 3 } });
  expect(CustomResourceDefinition.spec.group).toBe('headgate.dev');
  expect((await template(values(false), 'platform', { chart })).trim()).toBe('');
});

test.each([
  ['--values=-', '20261229', '20261229'],
  ['--values=-', '20261229153000', '20261229153000'],
  ['--values=-', '0', '0'],
  ['--values=-', '"0012345"', '0012345'],
  ['--set=image.tag=1234567', '', '1234567'],
  ['--set=image.tag=0012345', '', '0012345'],
])('an image tag of digits is kept: %s %s', async (option, inFile, tag) => {
  const objects = loadAll(await helm(['template', CHART, option], `image: {tag: ${inFile}}`));
  expect(containerOf(objects).image).toBe(`localhost/headgate:${tag}`);
});

test('each CRD is rendered as crds/ has it, and asks Helm and Argo CD never to delete it', async () => {
  const definitions = ofKind(await renderAll(), 'CustomResourceDefinition');
  expect(definitions.map(({ spec }) => spec.names.plural)).toContain('gatewayparameters');
  for (const { metadata, spec } of definitions) {
    expect(spec).toEqual(loadAll(readFileSync(`crds/${spec.names.plural}.yaml`, 'utf8'))[0].spec);
    expect(metadata.annotations).toEqual({
      'helm.sh/resource-policy': 'keep',
      'argocd.argoproj.io/sync-options': 'Prune=false,Delete=false',
    });
  }
});
