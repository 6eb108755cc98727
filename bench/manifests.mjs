const GATEWAY_API = 'gateway.networking.k8s.io/v1';

export function gateway(listeners) {
  return {
    apiVersion: GATEWAY_API,
    kind: 'Gateway',
    metadata: { name: 'bench' },
    spec: { gatewayClassName: 'headgate', listeners },
  };
}

export function route(kind, name, spec, parent = 'bench') {
  return { apiVersion: GATEWAY_API, kind, metadata: { name }, spec: { parentRefs: [{ name: parent }], ...spec } };
}

/** Where route number `i` lives: on a host of its own, or under a path of one shared host. */
export const LAYOUTS = {
  hosts: (i) => ({ host: `app-${i}.bench.test`, prefix: '' }),
  paths: (i) => ({ host: 'app.bench.test', prefix: `/app-${i}` }),
};

export function httpRoute(i, layout = LAYOUTS.hosts, parent = 'bench') {
  const { host, prefix } = layout(i);
  const rules = [{ matches: [{ path: { value: prefix || '/' } }], backendRefs: [{ name: 'http', port: 80 }] }];
  return route('HTTPRoute', `app-${i}`, { hostnames: [host], rules }, parent);
}

/** A Service whose port 80 leads to `address` and `port`, and its EndpointSlice. */
export function backend(name, port, address = '127.0.0.1') {
  return [
    { apiVersion: 'v1', kind: 'Service', metadata: { name }, spec: { ports: [{ port: 80 }] } },
    {
      apiVersion: 'discovery.k8s.io/v1',
      kind: 'EndpointSlice',
      metadata: { name, labels: { 'kubernetes.io/service-name': name } },
      addressType: 'IPv4',
      ports: [{ port }],
      endpoints: [{ addresses: [address] }],
    },
  ];
}

export function documents(objects) {
  return objects.map((object) => JSON.stringify(object)).join('\n---\n');
}
