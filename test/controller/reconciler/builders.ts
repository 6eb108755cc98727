import { CONTROLLER_NAME } from '../../../src/controller/resources/names.ts';
import { mergeService } from '../../../src/controller/writers/provision/service.ts';
import { secretData } from '../../support/certificates.ts';
import { manifest } from './world.ts';

export const HTTP = { name: 'http', port: 80, protocol: 'HTTP' };

export function https(name, secretRef, more = {}) {
  return { name, port: 443, protocol: 'HTTPS', tls: { certificateRefs: [secretRef] }, ...more };
}

export function gateway(key, listeners = [HTTP], spec = {}, metadata = {}) {
  return manifest('Gateway', key, { spec: { gatewayClassName: 'headgate', listeners, ...spec } }, metadata);
}

export function route(key, backendRefs, spec = {}, metadata = {}) {
  const parentRefs = [{ name: 'edge' }];
  return manifest('HTTPRoute', key, { spec: { parentRefs, rules: [{ backendRefs }], ...spec } }, metadata);
}

export function service(key, port = {}) {
  return manifest('Service', key, { spec: { ports: [{ port: 80, ...port }] } });
}

export function slice(serviceKey, endpoints) {
  const labels = { 'kubernetes.io/service-name': serviceKey.split('/')[1] };
  const body = { addressType: 'IPv4', ports: [{ port: 8080 }], endpoints };
  return manifest('EndpointSlice', serviceKey, body, { labels });
}

export function secret(key, pair) {
  return manifest('Secret', key, { type: 'kubernetes.io/tls', data: secretData(pair) });
}

export function grant(key, fromKind, fromNamespace, toKind) {
  const from = [{ group: 'gateway.networking.k8s.io', kind: fromKind, namespace: fromNamespace }];
  return manifest('ReferenceGrant', key, { spec: { from, to: [{ group: '', kind: toKind }] } });
}

export function parameters(key, spec) {
  return manifest('GatewayParameters', key, { spec });
}

/** For the spec of a Gateway. */
export function withParameters(name, infrastructure = {}) {
  return {
    infrastructure: { ...infrastructure, parametersRef: { group: 'headgate.dev', kind: 'GatewayParameters', name } },
  };
}

/** The class `headgate`, naming the parameters at `key`. */
export function classWithParameters(key) {
  const [name, namespace] = key.split('/').reverse();
  const parametersRef = { group: 'headgate.dev', kind: 'GatewayParameters', namespace, name };
  return manifest('GatewayClass', 'headgate', { spec: { controllerName: CONTROLLER_NAME, parametersRef } });
}

/** The Service as the provisioner and a load balancer would leave it. */
export function provisioned(desired, firstTargetPort, ip, metadata = {}) {
  const targetPorts = desired.ports.map(({ port }, index) => (desired.dedicated ? port : firstTargetPort + index));
  const written = mergeService(undefined, desired, {}, targetPorts);
  const { namespace, name } = desired;
  const object = {
    metadata: { ...written.metadata, namespace, name, ...metadata },
    spec: { ipFamilies: ['IPv4'], ...written.spec, clusterIPs: ['10.96.0.10'] },
    status: { loadBalancer: { ingress: ip ? [{ ip }] : [] } },
  };
  return { kind: 'Service', key: `${namespace}/${name}`, object };
}
