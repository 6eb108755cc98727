// Puts Headgate on a test cluster, as the README tells a user to.
import { join } from 'node:path';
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

/**
 * Installs or upgrades the chart, with the image of the same checkout: this one, unless `checkout` names another.
 * Returns what Helm printed, with the notes.
 */
export async function installChart(cluster, options = {}) {
  const { values = {}, wait = true, namespace = NAMESPACE, checkout, flags = [] } = options;
  const image = await productImage(checkout);
  await Promise.all([cluster.load(image), createNamespace(cluster, namespace)]);
  const chart = checkout ? join(checkout, 'charts/headgate') : CHART;
  const helm = ['helm', 'upgrade', '--install', RELEASE, chart, `--namespace=${namespace}`, '--values=-', ...flags];
  const input = JSON.stringify({ image: { repository: image.repository, tag: image.tag }, ...values });
  try {
    return await cluster.run([...helm, ...(wait ? ['--wait', '--timeout=150s'] : [])], { input });
  } catch (error) {
    error.message += await diagnose(cluster, namespace);
    throw error;
  }
}

/** The newest log lines of every replica. Not of one that is terminating, which may be gone before it is read. */
export async function logs(cluster, lines = -1, namespace = NAMESPACE) {
  const scope = `--namespace=${namespace}`;
  const { items } = await cluster.get('pods', scope, `--selector=app.kubernetes.io/instance=${RELEASE}`);
  const current = items.filter(({ metadata }) => !metadata.deletionTimestamp);
  if (current.length === 0) throw new Error(`there is no replica in the namespace ${namespace}`);
  const read = ({ metadata }) => cluster.kubectl('logs', scope, metadata.name, '--prefix', `--tail=${lines}`);
  return (await Promise.all(current.map(read))).join('');
}

async function diagnose(cluster, namespace) {
  const reports = await Promise.allSettled([
    cluster.kubectl('get', 'pods', `--namespace=${namespace}`),
    cluster.kubectl('events', '--types=Warning', `--namespace=${namespace}`),
    logs(cluster, 30, namespace),
  ]);
  return reports.map(({ value, reason }) => `\n${value ?? reason.message}`).join('');
}
