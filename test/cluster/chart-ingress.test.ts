// What the chart renders for Ingresses, with no cluster. api/ingress-class.test.ts has what depends on one.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { load } from 'js-yaml';
import { expect, test } from 'vitest';
import { CHART } from '../../scripts/cluster/install.mjs';
import { CHART_INGRESS_CLASS, CHART_INGRESS_GATEWAY, ingressOptions } from '../../src/cli/ingress-options.ts';
import { addRunOptions } from '../../src/cli/run-options.ts';
import { ManifestReader } from '../../src/controller/sources/files/manifest-reader.ts';
import { tempFolder } from '../support/serve.ts';
import { containerOf, grantsOf, isUserRole, renderAll, template } from './support/chart.ts';

const on = (ingress = {}, more = {}) => ({ ingress: { enabled: true, ...ingress }, ...more });
const find = (objects, wanted) => objects.find((it) => it.kind === wanted && !isUserRole(it));
const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`;

/** What `run` makes of the Pod's arguments. */
const optionsOf = (objects) =>
  ingressOptions(addRunOptions(new Command()).parse(containerOf(objects).args.slice(1), { from: 'user' }).opts());

test('by default it brings the class and the Gateway that `check` assumes, and no right to write status', async () => {
  const [off, objects] = await Promise.all(
    [{}, on()].map((it) => renderAll(it, 'headgate', { namespace: 'headgate' })),
  );
  const [gateway, secret, config] = ['Gateway', 'Secret', 'ConfigMap'].map((kind) => find(objects, kind));
  expect(optionsOf(off)).toBeUndefined();
  expect(optionsOf(objects)).toEqual({
    classes: [CHART_INGRESS_CLASS],
    gateway: CHART_INGRESS_GATEWAY,
    configMap: keyOf(config),
  });
  expect(keyOf(gateway)).toBe(CHART_INGRESS_GATEWAY);
  expect(gateway.spec.listeners[1].tls.certificateRefs).toMatchObject([{ name: secret.metadata.name }]);
  expect(find(objects, 'IngressClass').spec).toEqual({ controller: 'k8s.io/ingress-nginx' });
  expect(grantsOf(objects).filter((grant) => !grantsOf(off).includes(grant))).toEqual([
    'list networking.k8s.io/ingresses',
    'watch networking.k8s.io/ingresses',
  ]);
});

test('each value reaches its flag or its object', async () => {
  const routeNamespaces = { from: 'Selector', selector: { matchLabels: { edge: 'true' } } };
  const parameters = { service: { type: 'ClusterIP' } };
  const flags = { withoutClass: true, publishStatus: true, snippets: true, sslPassthrough: true, hostOwnership: true };
  const ingress = {
    ...flags,
    class: { name: 'public', default: true },
    extraClasses: ['legacy'],
    config: { 'hsts-max-age': 31_536_000, hsts: false, 'proxy-body-size': '10m' },
    defaultCertificate: 'certs/wildcard',
    defaultBackend: 'pages',
    gateway: { name: 'front', namespace: '123', routeNamespaces, listenerSetNamespaces: { from: 'None' }, parameters },
  };
  const objects = await renderAll(on(ingress, { watchNamespaces: ['123', 'certs'] }));
  expect(new ManifestReader().read('chart', JSON.stringify(objects)).problems).toEqual([]);
  expect(optionsOf(objects)).toEqual({
    ...flags,
    classes: ['public', 'legacy'],
    gateway: '123/front',
    configMap: keyOf(find(objects, 'ConfigMap')),
    defaultBackend: '123/pages',
  });
  const expected = {
    ConfigMap: { data: { 'hsts-max-age': '31536000', hsts: 'false', 'proxy-body-size': '10m' } },
    IngressClass: {
      metadata: { name: 'public', annotations: { 'ingressclass.kubernetes.io/is-default-class': 'true' } },
      spec: { controller: 'headgate.dev/ingress-controller' },
    },
    Gateway: {
      spec: {
        infrastructure: { parametersRef: { name: 'front' } },
        allowedListeners: { namespaces: { from: 'None' } },
        listeners: [80, 443].map((port) => ({ port, allowedRoutes: { namespaces: routeNamespaces } })),
      },
    },
    GatewayParameters: { metadata: { namespace: '123', name: 'front' }, spec: parameters },
    ReferenceGrant: {
      metadata: { namespace: 'certs' },
      spec: { from: [{ namespace: '123' }], to: [{ name: 'wildcard' }] },
    },
  };
  for (const [kind, object] of Object.entries(expected)) expect(find(objects, kind)).toMatchObject(object);
  expect(objects.flatMap(({ kind, metadata }) => (kind === 'Secret' ? metadata.name : []))).toEqual(['headgate-peers']);
  expect(grantsOf([find(objects, 'ClusterRole')]).join()).not.toContain('ingresses');
  expect(grantsOf(objects.filter(({ kind }) => kind === 'Role'))).toContain('patch networking.k8s.io/ingresses/status');
});

test("it creates nothing where the class, the Gateway and the ConfigMap are somebody else's", async () => {
  const own = { class: { create: false }, gateway: { create: false }, existingConfigMap: 'old/controller' };
  const [off, objects] = await Promise.all([renderAll(), renderAll(on(own))]);
  expect(objects.map(keyOf)).toEqual(off.map(keyOf));
  expect(optionsOf(objects)).toMatchObject({ gateway: 'edge/ingress', configMap: 'old/controller' });
});

test('with the values of a release that had no `ingress`, `enabled` alone gives the same defaults', async () => {
  const { path: chart } = tempFolder();
  cpSync(CHART, chart, { recursive: true });
  const { ingress: _, ...older } = load(readFileSync(join(CHART, 'values.yaml'), 'utf8'));
  writeFileSync(join(chart, 'values.yaml'), JSON.stringify(older));
  const values = on({ defaultCertificate: 'fixed' });
  expect(await renderAll(values, 'headgate', { chart })).toEqual(await renderAll(values));
});

test.each([
  [on({}, { watchNamespaces: ['shop'] }), 'ingress.gateway is in the namespace edge'],
  [on({ defaultBackend: 'a/b' }, { watchNamespaces: ['edge'] }), 'ingress.defaultBackend is in the namespace a'],
  [on({ config: { hsts: false }, existingConfigMap: 'old' }), 'set only one'],
  [on({ gateway: { routeNamespaces: { selector: { matchLabels: { a: 'b' } } } } }), '`from: Selector`'],
  [on({ gateway: { parameters: { proxy: { mode: 'Dedicated' } } } }), 'needs dedicatedProxies.enabled'],
  [on({ gateway: { create: false }, defaultCertificate: 'a' }), 'on your own Gateway'],
])('%j is refused', async (values, cause) => {
  await expect(template(values)).rejects.toThrow(cause);
});
