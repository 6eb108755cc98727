// `explain` against a real API server, and `check` on what the real tools print.
import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { installTools } from '../../../scripts/tools.mjs';
import { KINDS } from '../../../src/controller/resources/kinds.ts';
import { configMap, ingress } from '../../support/ingress.ts';
import { marks, trafficPolicy } from '../../support/policies.ts';
import { CLI, tempFolder } from '../../support/serve.ts';
import { startApiServer } from '../support/api-server.ts';
import { createClass, createScene, RBAC } from '../support/run.ts';

const ROOT = fileURLToPath(new URL('../../..', import.meta.url));
const QUICKSTART = `${ROOT}examples/cluster/quickstart.yaml`;
let api;
let tools;

beforeAll(async () => {
  tools = installTools('kubernetes', 'helm');
  api = await startApiServer();
  await api.installCrds();
  await createClass(api);
  const metadata = { name: 'reader' };
  await api.create(`${RBAC}/clusterroles`, { metadata, rules: [] });
  const binding = { roleRef: { kind: 'ClusterRole', ...metadata }, subjects: [{ kind: 'User', name: 'headgate' }] };
  await api.create(`${RBAC}/clusterrolebindings`, { metadata, ...binding });
});
afterAll(() => api?.stop());

/** The user may read these kinds, and write nothing. */
function allow(...kinds) {
  const rules = kinds.map((kind) => ({
    apiGroups: [KINDS[kind].group],
    resources: [KINDS[kind].plural],
    verbs: ['get', 'list'],
  }));
  return api.patch(`${RBAC}/clusterroles/reader`, { rules });
}

function environment() {
  const cluster = { server: api.url, 'certificate-authority-data': Buffer.from(api.ca).toString('base64') };
  const config = JSON.stringify({
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user: { token: api.token } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    'current-context': 'test',
  });
  const { path } = tempFolder({ config });
  return { ...process.env, KUBECONFIG: `${path}/config`, KUBECACHEDIR: `${path}/cache` };
}

function headgate(args, input = '') {
  const { status, stdout, stderr } = spawnSync(process.execPath, [CLI, ...args], { input, env: environment() });
  return `${stdout}${stderr}exit ${status}`;
}

const printed = (program, ...args) => execFileSync(tools.path(program), args, { env: environment() });

test("explain reads the kubeconfig's cluster with whatever rights the user has, and check reads kubectl's output", async () => {
  const scene = await createScene(api);
  const tls = { certificateRefs: [{ name: 'cert' }] };
  await scene.gateway('web', { protocol: 'HTTPS', port: 443, tls });
  await scene.route('shop', 'web', { backendRefs: [{ name: 'shop', port: 80 }] });
  await api.create(`${scene.core}/services`, { metadata: { name: 'shop' }, spec: { ports: [{ port: 80 }] } });
  await api.create(`/apis/discovery.k8s.io/v1/namespaces/${scene.namespace}/endpointslices`, {
    metadata: { name: 'shop-1', labels: { 'kubernetes.io/service-name': 'shop' } },
    addressType: 'IPv4',
    ports: [{ port: 8080 }],
    endpoints: [{ addresses: ['10.0.0.1'] }, { addresses: ['10.0.0.2'] }],
  });
  const explained = () => headgate(['explain', 'https://shop.test/']);

  expect(explained()).toMatch(/you may not list httproutes in the namespace default; choose another with -n.*exit 2$/s);
  expect(headgate(['explain', 'https://shop.test/', '-A'])).toMatch(
    /you may not list gateways, httproutes, services in all namespaces.*exit 2$/s,
  );

  await allow('Gateway', 'HTTPRoute', 'Service');
  await expect.poll(explained).toMatch(/shop:80 {2}assumed healthy.*may not list endpointslices.*exit 0$/s);

  await allow(...Object.keys(KINDS).filter((kind) => kind !== 'Secret'));
  await expect
    .poll(explained)
    .toMatch(
      /shop:80 {2}2 endpoints\nStatus .*Waiting for controller.*has no status.*Secrets .* assumed to be valid\nexit 0$/s,
    );

  await allow(...Object.keys(KINDS));
  await expect.poll(explained).toMatch(/TLS refused: .*Secret \S+\/cert does not exist/);

  for (const format of ['yaml', 'json']) {
    const kinds = 'gatewayclasses,gateways,httproutes,services,endpointslices,namespaces,configmaps';
    const dump = printed('kubectl', 'get', kinds, '-A', '-o', format, '--show-managed-fields');
    expect(headgate(['check', '-'], dump)).toMatch(/0% fails .*Checked 3 objects: no errors, 1 note\.\nexit 0$/s);
  }
});

test('explain reads GatewayParameters, and assumes them valid if the user may not', async () => {
  const scene = await createScene(api);
  const parametersRef = { group: 'headgate.dev', kind: 'GatewayParameters', name: 'edge' };
  const port = await scene.gateway('tuned', {}, { infrastructure: { parametersRef } });
  await scene.route('moved', 'tuned');
  const explained = () => headgate(['explain', `http://shop.test:${port}/`]);

  await allow(...Object.keys(KINDS).filter((kind) => kind !== 'GatewayParameters'));
  await expect.poll(explained).toMatch(/302 to .*may not list gatewayparameters, so they are assumed.*exit 0$/s);

  await allow(...Object.keys(KINDS));
  await expect.poll(explained).not.toContain('may not list');
  expect(explained()).not.toContain('302 to');
  const parameters = { apiVersion: 'headgate.dev/v1alpha1', kind: 'GatewayParameters', metadata: { name: 'edge' } };
  await api.create(`/apis/headgate.dev/v1alpha1/namespaces/${scene.namespace}/gatewayparameters`, {
    ...parameters,
    spec: {},
  });
  expect(explained()).toContain('302 to');
});

test("explain reads TrafficPolicies, and repeats what a route's status says of them if the user may not", async () => {
  const scene = await createScene(api);
  const port = await scene.gateway('guarded');
  await scene.route('app', 'guarded');
  const policy = trafficPolicy('company', 'Gateway/guarded', { filters: [marks('office')] });
  await api.create(`/apis/headgate.dev/v1alpha1/namespaces/${scene.namespace}/trafficpolicies`, policy);
  const message = `These TrafficPolicies apply: ${scene.namespace}/company on the Gateway`;
  const affected = { type: 'headgate.dev/TrafficPolicyAffected', status: 'True', reason: 'PolicyAttached', message };
  const conditions = [{ ...affected, lastTransitionTime: '2025-01-01T00:00:00Z' }];
  const parents = [{ parentRef: { name: 'guarded' }, controllerName: 'headgate.dev/gateway-controller', conditions }];
  const route = `/apis/gateway.networking.k8s.io/v1/namespaces/${scene.namespace}/httproutes/app`;
  await api.patch(`${route}/status`, { status: { parents } });
  const explained = () => headgate(['explain', `http://shop.test:${port}/`]);

  await allow(...Object.keys(KINDS).filter((kind) => kind !== 'TrafficPolicy'));
  await expect.poll(explained).toMatch(/These TrafficPolicies apply: \S+company.*may not list trafficpolicies/s);

  await allow(...Object.keys(KINDS));
  await expect.poll(explained).toMatch(/Policies +1\. office: request headers: add x-chain/);
  expect(explained()).not.toContain(message);
});

test('check reads the output of helm template and of kustomize', () => {
  // The quickstart's canary is missing on purpose.
  const expectedOutput = (namespace) =>
    new RegExp(`Service ${namespace}/store-canary does not exist.*: 1 error\\.\nexit 1$`, 's');
  const chart = printed('helm', 'template', 'headgate', `${ROOT}charts/headgate`);
  const checked = headgate(['check', '-', QUICKSTART], chart);
  expect(checked).toContain('GatewayClass headgate  <stdin>');
  expect(checked).toMatch(expectedOutput('default'));

  const overlay = tempFolder({ 'kustomization.yaml': 'namespace: prod\nresources: [app.yaml]\n' });
  cpSync(QUICKSTART, `${overlay.path}/app.yaml`);
  expect(headgate(['check', '-'], printed('kubectl', 'kustomize', overlay.path))).toMatch(expectedOutput('prod'));
  expect(headgate(['check', overlay.path])).toMatch(expectedOutput('prod'));
});

test("explain needs rights on Ingresses only with --ingress-class, and check reads kubectl's list of them", async () => {
  const scene = await createScene(api);
  const { namespace } = scene;
  const port = await scene.gateway('ingress');
  const moved = ingress(`${namespace}/moved`, { 'permanent-redirect': 'https://new.test/' });
  await api.create(`/apis/networking.k8s.io/v1/namespaces/${namespace}/ingresses`, moved);
  await api.create(`${scene.core}/configmaps`, configMap(`${namespace}/nginx`, { 'proxy-set-headers': 'headers' }));
  await api.create(`${scene.core}/configmaps`, configMap(`${namespace}/headers`, { 'X-Site': 'one' }));
  const ask = ['explain', `http://app.test:${port}/`];
  const flags = [
    '--ingress-class=nginx',
    `--ingress-gateway=${namespace}/ingress`,
    `--ingress-config=${namespace}/nginx`,
  ];

  await allow(...Object.keys(KINDS).filter((kind) => kind !== 'Ingress'));
  await expect.poll(() => headgate([...ask, ...flags])).toMatch(/you may not list ingresses in the.*exit 2$/s);
  expect(headgate(ask)).toMatch(/Answer +unknown.*Ingresses are left out.*exit 0$/s);

  await allow(...Object.keys(KINDS));
  await expect.poll(() => headgate([...ask, ...flags])).toMatch(/Ingress \S+\/moved.*301 to https:\/\/new\.test\//s);
  const dump = printed('kubectl', 'get', 'ingress', '-A', '-o', 'yaml', '--show-managed-fields');
  expect(headgate(['check', '-'], dump)).toMatch(/\n1 Ingress: 1 the same, 0 differ, 0 refused\nexit 0$/);
});
