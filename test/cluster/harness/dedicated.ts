// Gateways with their own proxies, on the shared cluster.
import { readFileSync } from 'node:fs';
import { loadAll } from 'js-yaml';
import { eventually } from '../../../scripts/cluster/command.mjs';
import { countStatuses } from './shared-cluster.ts';

const GATEWAY_API = 'gateway.networking.k8s.io/v1';
const QUICKSTART = loadAll(readFileSync(new URL('../../../examples/cluster/quickstart.yaml', import.meta.url), 'utf8'));

export const DEDICATED_VALUES = { dedicatedProxies: { enabled: true } };
export const HTTP = { name: 'http', protocol: 'HTTP', port: 80 };
/** The quickstart's echo server, as the Service `store`. */
export const STORE = QUICKSTART.filter(({ kind }) => kind === 'Service' || kind === 'Deployment');

export function parameters(name, spec) {
  return { apiVersion: 'headgate.dev/v1alpha1', kind: 'GatewayParameters', metadata: { name }, spec };
}

/** It names the parameters of its own name. */
export function gateway(name, spec = {}) {
  const infrastructure = { parametersRef: { group: 'headgate.dev', kind: 'GatewayParameters', name } };
  const own = { gatewayClassName: 'headgate', listeners: [HTTP], infrastructure, ...spec };
  return { apiVersion: GATEWAY_API, kind: 'Gateway', metadata: { name }, spec: own };
}

export function route(name, filters = []) {
  const rules = [{ filters, backendRefs: [{ name: 'store', port: 80 }] }];
  return { apiVersion: GATEWAY_API, kind: 'HTTPRoute', metadata: { name }, spec: { parentRefs: [{ name }], rules } };
}

export function inNamespace(cluster, namespace) {
  const scope = `--namespace=${namespace}`;
  const get = (...args) => cluster.get(scope, ...args);
  const address = async (name) => (await get(`gateway/${name}`)).status.addresses[0].value;
  return {
    get,
    address,
    kubectl: (...args) => cluster.kubectl(scope, ...args),
    apply: (...items) => cluster.apply({ apiVersion: 'v1', kind: 'List', items }, scope, '--server-side'),
    pods: async (name) => (await get('pods', `--selector=gateway.networking.k8s.io/gateway-name=${name}`)).items,
    /** The Gateway's URL, once its current generation is Programmed and kube-proxy has routed its address. */
    async url(name, ...curlOptions) {
      await cluster.kubectl('wait', scope, `gateway/${name}`, '--for=condition=Programmed', '--timeout=150s');
      return eventually(`Gateway ${name} to answer`, async () => {
        const url = `http://${await address(name)}`;
        const seen = await countStatuses(cluster, url, 20, '--header', 'Connection: close', ...curlOptions);
        if (seen[200] !== 20) throw new Error(`${url} gave ${JSON.stringify(seen)}`);
        return url;
      });
    },
  };
}
