// Kubernetes' own kinds have no CRD to generate from. Fields that Headgate reads are checked; the rest are only named,
// which is enough to tell them from a misspelling.
import type { Schema } from './schema.ts';

const LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';

const text: Schema = { type: 'string' };
const flag: Schema = { type: 'boolean' };
const texts = list(text);
const textMap: Schema = { type: 'object', additionalProperties: text };
const port: Schema = { type: 'integer', minimum: 1, maximum: 65535 };
const protocol: Schema = { type: 'string', enum: ['TCP', 'UDP', 'SCTP'], default: 'TCP' };

function list(items: Schema): Schema {
  return { type: 'array', items };
}

function object(properties: Record<string, Schema>, required: string[] = []): Schema {
  return { type: 'object', properties, required, additionalProperties: false };
}

function unread(...names: string[]): Record<string, Schema> {
  return Object.fromEntries(names.map((name) => [name, {}]));
}

export const METADATA = object(
  {
    name: { type: 'string', maxLength: 253, pattern: `^${LABEL}([.:]${LABEL})*$` },
    namespace: { type: 'string', maxLength: 63, pattern: `^$|^${LABEL}$` },
    uid: text,
    generation: { type: 'integer' },
    creationTimestamp: { type: 'string', format: 'date-time' },
    labels: textMap,
    annotations: textMap,
    ...unread('generateName', 'resourceVersion', 'selfLink', 'managedFields', 'ownerReferences', 'finalizers'),
    ...unread('deletionTimestamp', 'deletionGracePeriodSeconds'),
  },
  ['name'],
);

const servicePort = object(
  { name: text, port, protocol, targetPort: { type: ['integer', 'string'] }, appProtocol: text, ...unread('nodePort') },
  ['port'],
);

const serviceSpec = object({
  type: { type: 'string', enum: ['ClusterIP', 'NodePort', 'LoadBalancer', 'ExternalName'], default: 'ClusterIP' },
  ports: { ...list(servicePort), uniqueBy: ['name'] },
  selector: textMap,
  clusterIP: text,
  clusterIPs: texts,
  ipFamilies: list({ type: 'string', enum: ['IPv4', 'IPv6'] }),
  externalName: text,
  trafficDistribution: text,
  ...unread('externalIPs', 'externalTrafficPolicy', 'internalTrafficPolicy', 'ipFamilyPolicy'),
  ...unread('loadBalancerIP', 'loadBalancerClass', 'loadBalancerSourceRanges', 'allocateLoadBalancerNodePorts'),
  ...unread('sessionAffinity', 'sessionAffinityConfig', 'healthCheckNodePort', 'publishNotReadyAddresses'),
});

const serviceStatus = object({
  loadBalancer: object({ ingress: list(object({ ip: text, hostname: text, ...unread('ipMode', 'ports') })) }),
  ...unread('conditions'),
});

const hinted = list(object({ name: text }, ['name']));

const endpoint = object(
  {
    addresses: { ...texts, minItems: 1 },
    conditions: object({ ready: flag, serving: flag, terminating: flag }),
    targetRef: object({
      kind: text,
      namespace: text,
      name: text,
      uid: text,
      ...unread('apiVersion', 'resourceVersion', 'fieldPath'),
    }),
    nodeName: text,
    zone: text,
    hints: object({ forZones: hinted, forNodes: hinted }),
    ...unread('hostname', 'deprecatedTopology'),
  },
  ['addresses'],
);

const slicePort = object({ name: { type: 'string', default: '' }, port, protocol, appProtocol: text });

const hostname: Schema = { type: 'string', maxLength: 253, pattern: `^$|^(\\*\\.)?${LABEL}(\\.${LABEL})*$` };

const ingressBackend = object({
  service: object({ name: text, port: object({ name: text, number: { ...port, minimum: 0 } }) }, ['name']),
  resource: object({ apiGroup: text, kind: text, name: text }, ['kind', 'name']),
});

const ingressPath = object(
  {
    path: text,
    pathType: { type: 'string', enum: ['Exact', 'Prefix', 'ImplementationSpecific'] },
    backend: ingressBackend,
  },
  ['pathType', 'backend'],
);

const ingressSpec = object({
  ingressClassName: text,
  defaultBackend: ingressBackend,
  tls: list(object({ hosts: list(hostname), secretName: text })),
  rules: list(object({ host: hostname, http: object({ paths: { ...list(ingressPath), minItems: 1 } }, ['paths']) })),
});

export const CORE_SCHEMAS: Readonly<Record<string, Schema>> = {
  Ingress: object({ spec: { ...ingressSpec, default: {} } }),
  Service: object({ spec: serviceSpec, status: serviceStatus }, ['spec']),
  EndpointSlice: object(
    {
      addressType: { type: 'string', enum: ['IPv4', 'IPv6', 'FQDN'] },
      endpoints: list(endpoint),
      ports: { ...list(slicePort), uniqueBy: ['name'] },
    },
    ['addressType'],
  ),
  Secret: object({
    type: { type: 'string', default: 'Opaque' },
    data: { type: 'object', additionalProperties: { type: 'string', format: 'base64' } },
    stringData: textMap,
    immutable: flag,
  }),
  ConfigMap: object({ data: textMap, binaryData: textMap, immutable: flag }),
  Namespace: object(unread('spec')),
  ClusterTrustBundle: object({ spec: object({ trustBundle: text, signerName: text }, ['trustBundle']) }, ['spec']),
  CustomResourceDefinition: object(unread('spec')),
};
