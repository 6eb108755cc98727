// What an API server does to an object on its way into storage, beyond what a schema can say.
import { isIP } from 'node:net';
import type { EndpointSlice, Secret, Service } from '../../resources/core.ts';
import type { Ingress } from '../../resources/ingress.ts';
import { KINDS, type Kind } from '../../resources/kinds.ts';
import type { ClusterObject, Metadata } from '../../resources/object.ts';
import type { FieldError, Mapping } from '../../schemas/fields.ts';
import { ingressErrors } from './ingress-errors.ts';

const NAMESPACE_NAME_LABEL = 'kubernetes.io/metadata.name';

/** kubectl's copy of the whole object, a Secret's data included. */
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** `document` must have passed its schema. It is modified, and must not be used again. */
export function storedForm(kind: Kind, document: Mapping): ClusterObject {
  const { apiVersion: _version, kind: _kind, status, metadata: written, ...fields } = document;
  const metadata = storedMetadata(kind, written as Metadata);
  const object = { metadata, ...fields };
  switch (kind) {
    case 'Service':
      return storedService(object as Service, status as Service['status']);
    case 'Secret':
      return storedSecret(object as Secret);
    case 'Namespace':
      return { metadata: { ...metadata, labels: { ...metadata.labels, [NAMESPACE_NAME_LABEL]: metadata.name } } };
    case 'CustomResourceDefinition':
      return { metadata };
    default:
      return object;
  }
}

function storedMetadata(kind: Kind, written: Metadata): Metadata {
  const metadata: Metadata = { name: written.name, generation: written.generation ?? 1 };
  if (KINDS[kind].namespaced) metadata.namespace = written.namespace || 'default';
  if (written.uid) metadata.uid = written.uid;
  // Timestamps are compared as text. A missing one is not filled in, or a restart could reorder routes.
  if (written.creationTimestamp) {
    metadata.creationTimestamp = new Date(written.creationTimestamp).toISOString().replace(/\.\d+Z$/, 'Z');
  }
  if (written.labels) metadata.labels = written.labels;
  if (written.annotations) {
    const { [LAST_APPLIED]: _copy, ...annotations } = written.annotations;
    metadata.annotations = annotations;
  }
  return metadata;
}

function storedService(service: Service & { spec: { clusterIP?: string } }, status: Service['status']): Service {
  const { spec } = service;
  for (const port of spec.ports ?? []) port.targetPort ||= port.port;
  if (spec.clusterIP) spec.clusterIPs ??= [spec.clusterIP];
  return status?.loadBalancer ? { ...service, status: { loadBalancer: status.loadBalancer } } : service;
}

function storedSecret({ stringData, ...secret }: Secret & { stringData?: Record<string, string> }): Secret {
  const encoded = Object.entries(stringData ?? {}).map(([key, text]) => [key, Buffer.from(text).toString('base64')]);
  return { ...secret, data: { ...secret.data, ...Object.fromEntries(encoded) } };
}

/** The checks of Kubernetes' own kinds that span fields. */
export function coreErrors(kind: Kind, object: ClusterObject): FieldError[] {
  if (kind === 'Ingress') return ingressErrors(object as Ingress);
  if (kind === 'Service') {
    const { type, externalName } = (object as Service).spec;
    if (type !== 'ExternalName' || externalName) return [];
    return [{ path: ['spec', 'externalName'], message: 'is required when type is ExternalName' }];
  }
  if (kind !== 'EndpointSlice') return [];
  const { addressType, endpoints } = object as EndpointSlice;
  if (addressType === 'FQDN') return [];
  const message = `must be an ${addressType} address with no port, as addressType is ${addressType}`;
  return (endpoints ?? []).flatMap(({ addresses }, i) =>
    addresses.flatMap((address, j) =>
      `IPv${isIP(address)}` === addressType ? [] : { path: ['endpoints', i, 'addresses', j], message },
    ),
  );
}
