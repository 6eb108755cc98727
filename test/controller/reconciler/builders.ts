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

/** The Service as the provisioner and a load balancer would leave it. */
export function provisioned(desired, firstTargetPort, ip, metadata = {}) {
  const { name, type, labels, annotations } = desired;
  const ports = desired.ports.map((port, index) => ({ ...port, targetPort: firstTargetPort + index }));
  const object = {
    metadata: { namespace: 'headgate', name, labels, annotations, ...metadata },
    spec: { type, ports, clusterIPs: ['10.96.0.10'] },
    status: { loadBalancer: { ingress: ip ? [{ ip }] : [] } },
  };
  return { kind: 'Service', key: `headgate/${name}`, object };
}
