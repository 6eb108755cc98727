// Puts Headgate on a test cluster, as docs/install.md tells a user to.
import { fileURLToPath } from 'node:url';
import { gatewayApiCrds } from '../tools.mjs';
import { productImage } from './product-image.mjs';

export const CHART = fileURLToPath(new URL('../../charts/headgate', import.meta.url));
export const NAMESPACE = 'headgate';
export const RELEASE = 'headgate';

/** Installs a release of the Gateway API. The default is the experimental channel, which holds every field. */
export async function installCrds(cluster, { version, channel = 'experimental' } = {}) {
  const source = channel === 'experimental' ? '--kustomize' : '--filename';
  await cluster.kubectl('apply', '--server-side', source, gatewayApiCrds({ version, channel }));
  await cluster.kubectl('wait', 'crd', '--all', '--for=condition=Established');
}

/** Makes a namespace that admits only Pods of the "restricted" profile. */
export function createNamespace(cluster, name) {
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  return cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
}

/** Installs or upgrades the chart, with the image of this checkout. Returns what Helm printed, with the notes. */
export async function installChart(cluster, { values = {}, wait = true } = {}) {
  const image = await productImage();
  await Promise.all([cluster.load(image), createNamespace(cluster, NAMESPACE)]);
  const helm = ['helm', 'upgrade', '--install', RELEASE, CHART, `--namespace=${NAMESPACE}`, '--values=-'];
  const input = JSON.stringify({ image: { repository: image.repository, tag: image.tag }, ...values });
  try {
    return await cluster.run([...helm, ...(wait ? ['--wait', '--timeout=150s'] : [])], { input });
  } catch (error) {
    error.message += await diagnose(cluster);
    throw error;
  }
}

/** The newest log lines of every replica. */
export function logs(cluster, lines = -1) {
  const selector = `--selector=app.kubernetes.io/instance=${RELEASE}`;
  return cluster.kubectl('logs', `--namespace=${NAMESPACE}`, selector, '--prefix', `--tail=${lines}`);
}

async function diagnose(cluster) {
  const reports = await Promise.allSettled([
    cluster.kubectl('get', 'pods', `--namespace=${NAMESPACE}`),
    cluster.kubectl('events', '--types=Warning', `--namespace=${NAMESPACE}`),
    logs(cluster, 30),
  ]);
  return reports.map(({ value, reason }) => `\n${value ?? reason.message}`).join('');
}
