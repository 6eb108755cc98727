// The API server itself is the client here, and fails a write if it cannot verify the webhook.
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { createLogger } from '../../../src/base/telemetry/logger.ts';
import { KubeClient } from '../../../src/controller/kube/client.ts';
import { Credentials } from '../../../src/controller/kube/credentials.ts';
import { AdmissionSteps } from '../../../src/controller/webhook/admission.ts';
import { CertificateKeeper } from '../../../src/controller/webhook/certificate-keeper.ts';
import { encode } from '../../../src/controller/webhook/key-pair.ts';
import { followCertificate } from '../../../src/controller/webhook/secret-follower.ts';
import { WebhookServer } from '../../../src/controller/webhook/server.ts';
import { managerOf } from '../../controller/webhook/stamp.ts';
import { createAuthority, secretData } from '../../support/certificates.ts';
import { tempFolder } from '../../support/serve.ts';
import { startApiServer } from '../support/api-server.ts';

const SECRETS = '/api/v1/namespaces/default/secrets';
const CONFIGURATIONS = ['mutating', 'validating'].map(
  (type) => `/apis/admissionregistration.k8s.io/v1/${type}webhookconfigurations`,
);
const log = createLogger('silent');
let api;

beforeAll(async () => {
  api = await startApiServer();
  await api.installCrds({}, ['filters']);
});
afterAll(() => api?.stop());

/** Two replicas, of which one mutates and the other validates, so that each write needs both. */
async function startReplicas(name, caBundle) {
  const config = JSON.stringify({
    clusters: [{ name, cluster: { server: api.url, 'certificate-authority-data': encode(api.ca) } }],
    users: [{ name, user: { token: api.adminToken } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    'current-context': name,
  });
  const client = new KubeClient(await Credentials.load({ kubeconfig: `${tempFolder({ config }).path}/config` }));
  const plugins = await managerOf();
  const settings = { client, log, namespace: 'default', secret: name, host: 'localhost' };
  const presented = [[], []];
  for (const [index, step] of ['mutate', 'validate'].entries()) {
    const server = new WebhookServer(new AdmissionSteps(plugins, {}), log);
    // So that every call needs a handshake.
    server.drain();
    const url = `https://localhost:${await server.listen('127.0.0.1', 0)}/${step}`;
    const follower = followCertificate(settings, (pair) => {
      server.present(pair);
      presented[index].push(pair.cert);
    });
    const webhook = {
      name: `${step}.headgate.dev`,
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      failurePolicy: 'Fail',
      clientConfig: { url, caBundle },
      rules: [{ apiGroups: ['headgate.dev'], apiVersions: ['*'], resources: ['*'], operations: ['CREATE'] }],
    };
    await api.create(CONFIGURATIONS[index], { metadata: { name }, webhooks: [webhook] });
    onTestFinished(async () => {
      await api.delete(`${CONFIGURATIONS[index]}/${name}`);
      follower.stop();
      server.close();
    });
  }
  return { settings, presented };
}

async function pinnedVersion() {
  const filter = { apiVersion: 'headgate.dev/v1alpha1', kind: 'Filter', metadata: { name: 'stamp' } };
  const path = '/apis/headgate.dev/v1alpha1/namespaces/default/filters?dryRun=All';
  return (await api.create(path, { ...filter, spec: { plugin: 'stamp' } })).spec.version;
}

test('replicas that start together share one certificate, renew it with no failed call, and repair caBundle', async () => {
  await api.create(SECRETS, { metadata: { name: 'own' } });
  const { settings, presented } = await startReplicas('own');
  const keep = (terms) => {
    const keepers = [0, 1].map(() => new CertificateKeeper({ ...settings, configuration: 'own', ...terms }));
    const stop = () => Promise.all(keepers.map((keeper) => keeper.stop()));
    onTestFinished(stop);
    return stop;
  };
  const stop = keep({ lifetimeMs: 3_600_000 });
  await expect.poll(pinnedVersion).toBe('2.0.0');
  await stop();

  // By a longer lifetime's measure, the first certificate is due.
  keep({ lifetimeMs: 86_400_000, settleMs: 3000 });
  do expect(await pinnedVersion()).toBe('2.0.0');
  while (presented.some((certificates) => certificates.length < 2));
  expect(await pinnedVersion()).toBe('2.0.0');
  expect(presented[0]).toHaveLength(2);
  expect(presented[1]).toEqual(presented[0]);

  const path = `${CONFIGURATIONS[0]}/own`;
  const [webhook] = (await api.get(path)).webhooks;
  await api.patch(path, { webhooks: [{ ...webhook, clientConfig: { url: webhook.clientConfig.url } }] });
  await expect.poll(async () => (await api.get(path)).webhooks).toEqual([webhook]);
});

test('a Secret that something else keeps is followed through a broken write and a renewal', async () => {
  const authority = await createAuthority();
  const [first, second] = await Promise.all([0, 1].map(() => authority.issue({ hosts: ['localhost'] })));
  const { presented } = await startReplicas('issued', encode(authority.cert));
  await api.create(SECRETS, { metadata: { name: 'issued' }, type: 'kubernetes.io/tls', data: secretData(first) });
  await expect.poll(pinnedVersion).toBe('2.0.0');

  await api.patch(`${SECRETS}/issued`, { data: secretData({ cert: second.cert, key: first.key }) });
  expect(await pinnedVersion()).toBe('2.0.0');
  await api.patch(`${SECRETS}/issued`, { data: secretData(second) });
  await expect.poll(() => presented).toEqual([0, 1].map(() => [first.cert, second.cert]));
  expect(await pinnedVersion()).toBe('2.0.0');
});
