// A controller whose Gateways all have their own proxies. With no kubelet, this file does its part for them.
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from '../../scripts/cluster/command.mjs';
import { CORE, startCluster } from '../control-plane/cluster.mjs';
import { startHeadgate } from '../headgate.mjs';
import { freePorts } from '../processes.mjs';

const STREAM_SERVICE = 'headgate-proxies';
const DEPLOYMENTS = '/apis/apps/v1/namespaces/default/deployments';
/** Nothing pulls the image. */
const DEFAULTS = { proxy: { mode: 'Dedicated', image: 'headgate', threads: 1 } };

/**
 * Gives `use` the cluster, its leading replica, and the ways to stand in for a Gateway's Pod. The replica gets `flags`,
 * and `options` for its process.
 */
export async function withDedicatedInstall(bench, use, { flags = [], ...options } = {}) {
  const cluster = await startCluster(bench);
  const { api } = cluster;
  try {
    const { stream: port } = await freePorts('stream');
    const metadata = { name: STREAM_SERVICE };
    await api.create(`${CORE}/services`, { metadata, spec: { ports: [{ port }] } });
    await api.create(`${CORE}/secrets`, { metadata });
    const dedicated = ['--dedicated-proxies', `127.0.0.1:${port}`, '--gateway-defaults', JSON.stringify(DEFAULTS)];
    const podOf = (gateway) => eventually(`the proxies of ${gateway}`, () => readPod(api, gateway, port));
    const startProxy = async (gateway, ofProxy = {}) => startFromPod(bench, await podOf(gateway), ofProxy);
    const useReplica = (replica) => use({ cluster, replica, podOf, startProxy });
    return await cluster.withReplica(useReplica, [...dedicated, ...flags], options);
  } finally {
    await api.stop();
  }
}

/** What the generated Deployment would give a Pod: its arguments, its CA bundle and a token of its ServiceAccount. */
async function readPod(api, gateway, port) {
  const { spec } = (await api.get(`${DEPLOYMENTS}/${gateway}-headgate`)).spec.template;
  const sources = spec.volumes.flatMap(({ projected }) => projected?.sources ?? []);
  const { serviceAccountToken, configMap } = Object.assign({}, ...sources);
  const { audience, expirationSeconds } = serviceAccountToken;
  const { status } = await api.create(`${CORE}/serviceaccounts/${spec.serviceAccountName}/token`, {
    spec: { audiences: [audience], expirationSeconds },
  });
  const { data } = await api.get(`${CORE}/configmaps/${configMap.name}`);
  const serverName = `${STREAM_SERVICE}.default.svc`;
  return { args: spec.containers[0].args, token: status.token, ca: data['ca.crt'], port, serverName };
}

/** Only the addresses and folders differ from the Pod's. Resolves once its table is live and it has been scraped. */
async function startFromPod({ tools, folder }, { args, token, ca, port }, options) {
  const own = mkdtempSync(join(folder, 'proxy-'));
  writeFileSync(join(own, 'token'), token);
  writeFileSync(join(own, 'ca.crt'), ca);
  const kept = args.filter((flag) => !/^--(controller|credentials|scratch|metrics)=/.test(flag));
  const local = [`--controller=127.0.0.1:${port}`, `--credentials=${own}`, `--scratch=${own}`];
  const running = await startHeadgate(tools, [...kept, ...local], options);
  await (await fetch(running.metricsUrl)).text();
  return running;
}
