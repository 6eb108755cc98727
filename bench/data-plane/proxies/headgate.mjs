import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import semver from 'semver';
import { imageEnvironment, ROOT, startHeadgate } from '../../headgate.mjs';
import { backend, documents, gateway, httpRoute, LAYOUTS, route } from '../../manifests.mjs';
import { CORES } from '../../processes.mjs';
import { LUA_GUARD, POLICY } from '../filters.mjs';
import { HOST } from '../site.mjs';
import { listenerPorts, printingTo, ROUTES_IN_USE } from './setup.mjs';

const INGRESS_FLAGS = ['--ingress-class', 'nginx', '--ingress-gateway', 'default/bench'];

const own = (kind, name, spec) => ({ apiVersion: 'headgate.dev/v1alpha1', kind, metadata: { name }, spec });
const secret = (name, stringData, type) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name }, type, stringData });
const extension = (name) => ({ type: 'ExtensionRef', extensionRef: { group: 'headgate.dev', kind: 'Filter', name } });

/** A Filter with the newest version of a bundled plugin, and the plugin's name. */
function filter(checkout, plugin, config) {
  const versions = readdirSync(join(checkout, 'src/plugins/bundled', plugin)).filter((name) => semver.valid(name));
  return own('Filter', plugin, { plugin, version: semver.rsort(versions)[0], config });
}

function gatewayPolicy(checkout) {
  const filters = [
    filter(checkout, 'ip-access', { allow: POLICY.allow }),
    filter(checkout, 'body-limit', { maxSize: `${POLICY.maxBodyBytes / 1024}Ki` }),
    filter(checkout, 'rate-limit', { limit: POLICY.requestsPerSecond }),
  ];
  const policy = own('TrafficPolicy', 'bench', {
    targetRefs: [{ group: 'gateway.networking.k8s.io', kind: 'Gateway', name: 'bench' }],
    filters: [
      { name: 'header', type: 'ResponseHeaderModifier', responseHeaderModifier: { set: [POLICY.header] } },
      ...filters.map(({ metadata: { name } }) => ({ name, ...extension(name) })),
    ],
  });
  return [...filters, policy];
}

function jwtFilter(checkout, { name, audience }) {
  const config = { issuer: name, audiences: [audience], algorithms: ['RS256'], publicKeys: { name: 'issuer' } };
  return filter(checkout, 'jwt', config);
}

function filteredRoute(i, layout, filters) {
  const plain = httpRoute(i, layout);
  if (filters.length > 0) plain.spec.rules[0].filters = filters.map(({ metadata }) => extension(metadata.name));
  return plain;
}

function ingressOf(i) {
  const { host } = LAYOUTS.hosts(i);
  const paths = [{ path: '/', pathType: 'Prefix', backend: { service: { name: 'http', port: { number: 80 } } } }];
  const tls = [{ hosts: [host], secretName: 'bench' }];
  const spec = { ingressClassName: 'nginx', tls, rules: [{ host, http: { paths } }] };
  return { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', metadata: { name: `app-${i}` }, spec };
}

function manifests({ keyPair, upstream }, ports, { checkout, routes, layout, guard, issuer, gzip, policy, ingress }) {
  const only = (kind) => ({ kinds: [{ kind }] });
  const rules = (name) => [{ backendRefs: [{ name, port: 80 }] }];
  const filters = [
    ...(issuer ? [jwtFilter(checkout, issuer)] : []),
    ...(gzip ? [filter(checkout, 'compress', { encodings: ['gzip'] })] : []),
  ];
  return [
    gateway([
      { name: 'http', protocol: 'HTTP', port: ports.http, allowedRoutes: only('HTTPRoute') },
      { name: 'https', protocol: 'HTTPS', port: ports.https, tls: { certificateRefs: [{ name: 'bench' }] } },
      { name: 'grpc', protocol: 'HTTP', port: ports.grpc, allowedRoutes: only('GRPCRoute') },
      { name: 'tcp', protocol: 'TCP', port: ports.tcp },
    ]),
    secret('bench', { 'tls.crt': keyPair.cert, 'tls.key': keyPair.key }, 'kubernetes.io/tls'),
    ...backend('http', upstream.http),
    ...backend('grpc', upstream.grpc),
    route('GRPCRoute', 'grpc', { rules: rules('grpc') }),
    route('TCPRoute', 'tcp', { rules: rules('http') }),
    ...Array.from({ length: routes }, (_, i) => (ingress ? ingressOf(i) : filteredRoute(i, layout, filters))),
    ...filters,
    ...(issuer ? [secret('issuer', { keys: issuer.publicKey })] : []),
    ...(guard ? [own('Script', 'guard', { hostnames: [HOST], source: LUA_GUARD })] : []),
    ...(policy ? gatewayPolicy(checkout) : []),
  ];
}

/** Runs as the image and the chart do, but from files, and with one thread for its one core. */
export async function headgate(bench, options = {}) {
  const { checkout = ROOT, routes = 1000, layout = LAYOUTS.hosts, threads = 1, bare, ingress, policy } = options;
  const ports = await listenerPorts();
  const file = join(bench.folder, `headgate-${ports.http}.yaml`);
  writeFileSync(file, documents(manifests(bench, ports, { ...options, checkout, routes, layout })));
  const flags = ['--threads', String(threads), ...(bare ? [] : ['--access-log']), ...(ingress ? INGRESS_FLAGS : [])];
  const log = `${file}.log`;
  const running = await printingTo(log, (stdio) =>
    startHeadgate(bench.tools, ['serve', file, '--admin', '127.0.0.1:0', ...flags], {
      cores: threads > 1 ? CORES.both : CORES.proxy,
      checkout,
      cwd: bench.folder,
      env: imageEnvironment(checkout),
      stdio,
    }),
  );
  const targets = Array.from({ length: ROUTES_IN_USE }, (_, i) => layout((i * routes) / ROUTES_IN_USE));
  return { ...running, ports, targets, log: bare ? undefined : log, jit: true, hasPolicy: Boolean(policy) };
}
