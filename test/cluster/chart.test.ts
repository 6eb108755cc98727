import { readFileSync } from 'node:fs';
import { load, loadAll } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { CHART } from '../../scripts/cluster/install.mjs';
import { GATEWAY_API_VERSION } from '../../scripts/tools.mjs';
import { KINDS, kindsToRead } from '../../src/controller/resources/kinds.ts';
import { grantsOf, helm, isUserRole, render, renderAll, template } from './support/chart.ts';

describe('the chart', () => {
  test('passes helm lint', async () => {
    expect(await helm(['lint', '--strict', CHART])).toContain('0 chart(s) failed');
  });

  test('renders the same output twice', async () => {
    expect(await template()).toBe(await template());
  });

  test('renders its GatewayClass when Helm has no cluster to ask', async () => {
    expect((await render()).GatewayClass.spec.controllerName).toBe('headgate.dev/gateway-controller');
  });

  test("carries the package's version, and names the Gateway API release that is tested", () => {
    const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
    expect(load(readFileSync(`${CHART}/Chart.yaml`, 'utf8'))).toMatchObject({
      appVersion: version,
      annotations: { 'headgate.dev/gateway-api-version': GATEWAY_API_VERSION },
    });
  });

  test('lets Headgate watch exactly the kinds that it reads, and write only status and Events, across the cluster', async () => {
    const grants = grantsOf([(await render()).ClusterRole]);
    const read = kindsToRead(false).map((kind) => `watch ${KINDS[kind].group}/${KINDS[kind].plural}`);
    expect(grants.filter((grant) => grant.startsWith('watch '))).toEqual([...read, 'watch /pods'].sort());
    expect(grants.filter((grant) => !/^(get|list|watch) |\/status$/.test(grant))).toEqual(['create /events']);
  });

  test('lets people only read by default, and write what reaches beyond a namespace only kind by kind', async () => {
    const rolesOf = async (userRoles) => (await renderAll({ userRoles })).filter(isUserRole);
    const kindsOf = (role, verb) =>
      Object.keys(KINDS).filter((kind) =>
        grantsOf([role]).includes(`${verb} ${KINDS[kind].group}/${KINDS[kind].plural}`),
      );
    const aggregates = ({ metadata }) => Object.keys(metadata.labels).filter((label) => label.includes('aggregate-to'));
    const ours = Object.keys(KINDS).filter((kind) => /^(gateway\.|headgate\.)/.test(KINDS[kind].group));

    const [view, ...others] = await rolesOf({});
    expect([aggregates(view), others]).toEqual([['rbac.authorization.k8s.io/aggregate-to-view'], []]);
    expect(kindsOf(view, 'list')).toEqual(ours.filter((kind) => kind !== 'Filter' && kind !== 'Script'));
    expect(grantsOf([view]).filter((grant) => !/^(get|list|watch) /.test(grant))).toEqual([]);

    const [admin, edit] = await rolesOf({ edit: true });
    const routes = ['HTTPRoute', 'GRPCRoute', 'TLSRoute', 'TCPRoute', 'UDPRoute'];
    const policies = ['BackendTLSPolicy', 'XBackendTrafficPolicy', 'BackendPolicy'];
    expect(kindsOf(edit, 'create')).toEqual([...routes, ...policies]);
    expect(kindsOf(admin, 'create')).toEqual([...routes, 'ReferenceGrant', ...policies]);

    const alsoEdit = ours.filter((kind) => !['GatewayClass', ...routes, ...policies].includes(kind));
    const all = await rolesOf({ edit: true, alsoEdit, alsoView: ['Script'], aggregate: false });
    expect(kindsOf(all[1], 'patch')).toEqual(ours.filter((kind) => kind !== 'GatewayClass'));
    expect(kindsOf(all[2], 'get')).toEqual(ours.filter((kind) => kind !== 'Filter'));
    expect([all.flatMap(aggregates), grantsOf(all).filter((grant) => grant.endsWith('/status'))]).toEqual([[], []]);
    expect(await rolesOf({ view: false })).toEqual([]);
  });

  test('trusts X-Forwarded-Host only when asked, and only with trusted proxies', async () => {
    const trustedProxies = ['10.0.0.0/8'];
    expect(await template({ trustedProxies })).not.toContain('--trust-forwarded-host');
    expect(await template({ trustedProxies, trustForwardedHost: true })).toContain('--trust-forwarded-host');
    await expect(template({ trustForwardedHost: true })).rejects.toThrow('list the proxies in trustedProxies');
  });

  test('leaves the number of replicas to an autoscaler only when asked', async () => {
    const fixed = await render({ replicas: 3 });
    expect(fixed.Deployment.spec.replicas).toBe(3);
    expect(fixed).not.toHaveProperty('HorizontalPodAutoscaler');

    const { Deployment, HorizontalPodAutoscaler } = await render({ autoscaling: { enabled: true, maxReplicas: 5 } });
    expect(Deployment.spec).not.toHaveProperty('replicas');
    expect(HorizontalPodAutoscaler.spec).toMatchObject({
      scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: Deployment.metadata.name },
      minReplicas: 2,
      maxReplicas: 5,
    });
  });

  test("scales on the CPU that a replica's threads can use, unless given a target", async () => {
    const target = async (autoscaling) => {
      const { HorizontalPodAutoscaler } = await render({ threads: 4, autoscaling: { enabled: true, ...autoscaling } });
      return HorizontalPodAutoscaler.spec.metrics[0].resource.target;
    };
    expect(await target()).toEqual({ type: 'AverageValue', averageValue: '2400m' });
    expect(await target({ targetCPU: 1.5 })).toEqual({ type: 'AverageValue', averageValue: '1.5' });
    await expect(target({ targetCPU: '70%' })).rejects.toThrow('targetCPU');
    await expect(target({ minReplicas: 11 })).rejects.toThrow('autoscaling.minReplicas is above');
  });

  test('gives a stopping replica more time than its drain takes', async () => {
    const { Deployment } = await render({ shutdown: { drainDelaySeconds: 30, drainTimeoutSeconds: 300 } });
    const pod = Deployment.spec.template.spec;
    expect(pod.containers[0].args).toEqual(expect.arrayContaining(['--drain-delay=30s', '--drain-timeout=300s']));
    expect(pod.terminationGracePeriodSeconds).toBeGreaterThan(330);
  });

  test("points Gateways' Services at its own Pods, whatever the release's name and labels", async () => {
    const { Deployment } = await render({ podLabels: { 'app.kubernetes.io/name': 'other', team: 'edge' } }, 'front');
    const { metadata, spec } = Deployment.spec.template;
    const selector = { 'app.kubernetes.io/name': 'headgate', 'app.kubernetes.io/instance': 'front' };
    expect(metadata.labels).toEqual({ ...selector, team: 'edge' });
    const pairs = Object.entries(selector).map((pair) => pair.join('='));
    expect(spec.containers[0].args).toContain(`--pod-selector=${pairs}`);
  });

  test('passes scheduling and image settings on to the Pod', async () => {
    const digest = `sha256:${'0'.repeat(64)}`;
    const scheduling = { nodeSelector: { pool: 'edge' }, tolerations: [{ key: 'edge' }], priorityClassName: 'high' };
    const image = { repository: 'example.com/headgate', tag: 'ignored', digest, pullSecrets: [{ name: 'pull' }] };
    expect((await render({ ...scheduling, image })).Deployment.spec.template.spec).toMatchObject({
      ...scheduling,
      imagePullSecrets: [{ name: 'pull' }],
      containers: [{ image: `example.com/headgate@${digest}` }],
    });
  });

  test("mounts a volume of plugins beside the operator's other volumes", async () => {
    const claim = { persistentVolumeClaim: { claimName: 'shared' } };
    const extra = { extraVolumes: [{ name: 'x', emptyDir: {} }], extraVolumeMounts: [{ name: 'x', mountPath: '/x' }] };
    const pod = (await render({ plugins: [{ name: 'a', volume: claim }], ...extra })).Deployment.spec.template.spec;
    expect(pod.volumes).toEqual(expect.arrayContaining([{ name: 'plugins-a', ...claim }, ...extra.extraVolumes]));
    expect(pod.containers[0]).toMatchObject({
      args: expect.arrayContaining(['--plugins=/plugins']),
      volumeMounts: expect.arrayContaining([{ name: 'plugins-a', mountPath: '/plugins/a', readOnly: true }]),
    });
  });

  test('renders the webhook the same twice, with rights over its own objects alone, and only when it is on', async () => {
    const values = { webhook: { enabled: true } };
    expect(await template(values)).toBe(await template(values));
    const objects = loadAll(await template(values));
    const rules = objects
      .filter(({ metadata }) => metadata.name === 'headgate-webhook')
      .flatMap((it) => it.rules ?? []);
    expect(rules.map(({ resourceNames }) => resourceNames)).toEqual([['headgate-webhook'], ['headgate-webhook']]);
    expect(await template()).not.toContain('headgate-webhook');
  });

  test("leaves the webhook's certificate and caBundle to cert-manager, if an issuer is named", async () => {
    const issuerRef = { kind: 'ClusterIssuer', name: 'internal' };
    const values = { webhook: { enabled: true, certManagerIssuer: issuerRef }, peers: { enabled: false } };
    const { Certificate, Deployment, Service, Secret, ValidatingWebhookConfiguration } = await render(values);
    expect(Certificate.spec).toMatchObject({ issuerRef, dnsNames: [`${Service.metadata.name}.edge.svc`] });
    expect(Deployment.spec.template.spec.containers[0].args).toContain(
      `--webhook-secret=${Certificate.spec.secretName}`,
    );
    expect(ValidatingWebhookConfiguration.metadata.annotations).toEqual({
      'cert-manager.io/inject-ca-from': `edge/${Certificate.metadata.name}`,
    });
    expect(Secret).toBeUndefined();
    expect(await template(values)).not.toContain('webhookconfigurations');
  });

  test.each([
    ['plugins from two places at once', { plugins: [{ name: 'a', image: 'a', configMap: 'a' }] }, 'plugins/0'],
    ['more kinds for a role that is off', { userRoles: { alsoEdit: ['Filter'] } }, 'set userRoles.edit'],
    ['a kind that no role may write', { userRoles: { edit: true, alsoEdit: ['GatewayClass'] } }, 'alsoEdit/0'],
    ['a misspelt value', { replicaCount: 3 }, 'replicaCount'],
    ['an unknown Service type', { serviceType: 'External' }, 'serviceType'],
    ['a metrics port that a listener might take', { metrics: { port: 15000 } }, 'metrics/port'],
    ['a controller name with no domain', { controllerName: 'internal' }, 'controllerName'],
    ['a wildcard among the watched namespaces', { watchNamespaces: ['*'] }, 'watchNamespaces/0'],
    ['a misspelt section of the defaults', { gatewayDefaults: { proxies: {} } }, 'proxies'],
    ['a mode that is not allowed', { gatewayDefaults: { proxy: { mode: 'Dedicated' } } }, 'dedicatedProxies.enabled'],
    ['a stream port that is taken', { dedicatedProxies: { enabled: true, port: 9090 } }, 'dedicatedProxies.port'],
    ['a PodMonitor with no proxies', { metrics: { podMonitor: { create: true } } }, 'dedicatedProxies.enabled'],
    ['parameters with no name', { gatewayClass: { parametersRef: { namespace: 'a' } } }, 'parametersRef'],
    ['a tag that has lost its zeros', { image: { tag: 1.1 } }, 'image/tag'],
    ['a tag that has lost its digits', { image: { tag: 2 ** 60 } }, 'put it in quotes'],
  ])('refuses %s, and names it', async (_, values, name) => {
    await expect(template(values)).rejects.toThrow(name);
  });
});
