import { readFileSync } from 'node:fs';
import { loadAll } from 'js-yaml';
import { inject } from 'vitest';
import { Cluster } from '../../../scripts/cluster/cluster.mjs';
import { eventually } from '../../../scripts/cluster/command.mjs';
import { echoImage } from '../../../scripts/cluster/fixture-images.mjs';
import { createNamespace, installChart, installCrds } from '../../../scripts/cluster/install.mjs';

const QUICKSTART = readFileSync(new URL('../../../examples/cluster/quickstart.yaml', import.meta.url), 'utf8');

/**
 * The cluster that all test files share, with the CRDs and the chart installed and ready.
 * Each call resets the chart to these values, whatever an earlier file left. `prepare` runs before that.
 */
export async function sharedCluster(values = {}, prepare = undefined) {
  const { name, owner } = inject('sharedCluster');
  let cluster = Cluster.find(name);
  if (!cluster) {
    cluster = await Cluster.start(name, { owner });
    await installCrds(cluster);
  }
  await cluster.load(await echoImage());
  await prepare?.(cluster);
  await installChart(cluster, { values });
  return cluster;
}

/** The quickstart's objects, with a GatewayParameters of this spec for its Gateway. */
function quickstartWith(spec) {
  const [group, kind, name] = ['headgate.dev', 'GatewayParameters', 'web'];
  const items = loadAll(QUICKSTART);
  items.find((item) => item.kind === 'Gateway').spec.infrastructure = { parametersRef: { group, kind, name } };
  return {
    apiVersion: 'v1',
    kind: 'List',
    items: [{ apiVersion: `${group}/v1alpha1`, kind, metadata: { name }, spec }, ...items],
  };
}

/** Applies the quickstart in a new namespace. Returns its Gateway's URL, once that answers. */
export async function applyQuickstart(cluster, namespace, parameters = undefined) {
  const scope = `--namespace=${namespace}`;
  await createNamespace(cluster, namespace);
  await cluster.apply(parameters ? quickstartWith(parameters) : QUICKSTART, scope);
  await cluster.kubectl('rollout', 'status', scope, 'deployment/store', '--timeout=120s');
  await cluster.kubectl('wait', scope, 'gateway/web', '--for=condition=Programmed', '--timeout=120s');
  return quickstartUrl(cluster, namespace);
}

/** The URL of the quickstart's Gateway, once every replica answers there. */
export function quickstartUrl(cluster, namespace) {
  const scope = `--namespace=${namespace}`;
  // Status cannot know when kube-proxy has routed the address, and after a reinstall it starts with the old one.
  return eventually('the Gateway to answer', async () => {
    const url = `http://${(await cluster.get(scope, 'gateway/web')).status.addresses[0].value}`;
    const seen = await countStatuses(cluster, url, 20, '--header', 'Connection: close');
    if (seen[200] !== 20) throw new Error(`${url} gave ${JSON.stringify(seen)}`);
    return url;
  });
}

/** Sends requests one after another with curl, on one connection, and counts them by status. */
export async function countStatuses(cluster, url, requests, ...options) {
  const curl = ['curl', '--silent', '--show-error', '--fail-early', '--connect-timeout', '2', '--output', '/dev/null'];
  const printed = await cluster.run([...curl, ...options, '--write-out', '%{http_code} ', `${url}?[1-${requests}]`]);
  const counts = {};
  for (const status of printed.trim().split(' ')) counts[status] = (counts[status] ?? 0) + 1;
  return counts;
}
