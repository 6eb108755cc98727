import type { ParametersSpec, ProxyParameters } from '../../resources/gateway-parameters.ts';

/** Each field of `over` replaces that of `under`, lists included. Labels, annotations and the like merge by key. */
export function mergeParameters(under: ParametersSpec, over: ParametersSpec): ParametersSpec {
  const service = merge(under.service, over.service);
  return {
    proxy: mergeProxy(under.proxy ?? {}, over.proxy ?? {}),
    service: service && {
      ...service,
      labels: merge(under.service?.labels, over.service?.labels),
      annotations: merge(under.service?.annotations, over.service?.annotations),
    },
    clients: merge(under.clients, over.clients),
    tls: merge(under.tls, over.tls),
    accessLog: merge(under.accessLog, over.accessLog),
  };
}

function mergeProxy(under: ProxyParameters, over: ProxyParameters): ProxyParameters {
  return {
    ...under,
    ...over,
    autoscaling: over.autoscaling ?? (over.replicas === undefined ? under.autoscaling : undefined),
    nodeSelector: merge(under.nodeSelector, over.nodeSelector),
    resources: (under.resources ?? over.resources) && {
      requests: merge(under.resources?.requests, over.resources?.requests),
      limits: merge(under.resources?.limits, over.resources?.limits),
    },
  };
}

function merge<T extends object>(under: T | undefined, over: T | undefined): T | undefined {
  return under && over ? { ...under, ...over } : (over ?? under);
}
