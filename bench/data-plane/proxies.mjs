// Each proxy with equivalent settings: one core, pooled backend connections, X-Forwarded-For, no access log.
// The peers hold a single route, which is their best case.
import { closeSync, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startHeadgate } from '../headgate.mjs';
import { backend, documents, gateway, httpRoute, LAYOUTS, route } from '../manifests.mjs';
import { accepts, CORES, freePorts, start } from '../processes.mjs';
import { startNginx } from './backend.mjs';

/** Requests go to this many routes in turn, spread evenly through the table. */
const ROUTES_IN_USE = 10;
const PEER_TARGETS = Array.from({ length: ROUTES_IN_USE }, (_, i) => LAYOUTS.hosts(i));

const listenerPorts = () => freePorts('http', 'https', 'grpc', 'tcp');

export async function headgate(
  bench,
  { routes = 1000, layout = LAYOUTS.hosts, accessLog, threads = 1, checkout } = {},
) {
  const { folder, keyPair, upstream } = bench;
  const ports = await listenerPorts();
  const file = join(folder, `headgate-${ports.http}.yaml`);
  const only = (kind) => ({ kinds: [{ kind }] });
  const rules = (name) => [{ backendRefs: [{ name, port: 80 }] }];
  const manifests = [
    gateway([
      { name: 'http', protocol: 'HTTP', port: ports.http, allowedRoutes: only('HTTPRoute') },
      { name: 'https', protocol: 'HTTPS', port: ports.https, tls: { certificateRefs: [{ name: 'bench' }] } },
      { name: 'grpc', protocol: 'HTTP', port: ports.grpc, allowedRoutes: only('GRPCRoute') },
      { name: 'tcp', protocol: 'TCP', port: ports.tcp },
    ]),
    {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'bench' },
      type: 'kubernetes.io/tls',
      stringData: { 'tls.crt': keyPair.cert, 'tls.key': keyPair.key },
    },
    ...backend('http', upstream.http),
    ...backend('grpc', upstream.grpc),
    route('GRPCRoute', 'grpc', { rules: rules('grpc') }),
    route('TCPRoute', 'tcp', { rules: rules('http') }),
    ...Array.from({ length: routes }, (_, i) => httpRoute(i, layout)),
  ];
  writeFileSync(file, documents(manifests));
  const output = openSync(`${file}.out`, 'w');
  const args = ['serve', file, '--threads', String(threads), ...(accessLog ? ['--access-log'] : [])];
  const cores = threads > 1 ? CORES.both : CORES.proxy;
  const running = await startHeadgate(bench.tools, args, {
    cores,
    checkout,
    cwd: folder,
    stdio: ['ignore', output, 'pipe'],
  });
  closeSync(output);
  const targets = Array.from({ length: ROUTES_IN_USE }, (_, i) => layout((i * routes) / ROUTES_IN_USE));
  return { ...running, ports, targets };
}

export async function haproxy({ tools, folder, keyPair, upstream }) {
  const ports = await listenerPorts();
  const file = join(folder, 'haproxy.cfg');
  writeFileSync(`${file}.pem`, keyPair.cert + keyPair.key);
  writeFileSync(
    file,
    `global
  nbthread 1
  maxconn 4000
defaults
  mode http
  timeout connect 5s
  timeout client 75s
  timeout server 300s
frontend web
  bind 127.0.0.1:${ports.http}
  bind 127.0.0.1:${ports.https} ssl crt ${file}.pem alpn h2,http/1.1
  option forwardfor
  default_backend http
backend http
  http-reuse always
  server nginx 127.0.0.1:${upstream.http}
listen grpc
  bind 127.0.0.1:${ports.grpc} proto h2
  option forwardfor
  http-reuse always
  server nginx 127.0.0.1:${upstream.grpc} proto h2
listen tcp
  mode tcp
  bind 127.0.0.1:${ports.tcp}
  server nginx 127.0.0.1:${upstream.http}
`,
  );
  const running = start(CORES.proxy, tools.path('haproxy'), ['-db', '-f', file]);
  await running.until(() => accepts(ports.tcp));
  return { ...running, ports, targets: PEER_TARGETS };
}

export async function traefik({ tools, folder, keyPair, upstream }, { fastProxy = false } = {}) {
  const ports = await listenerPorts();
  const file = join(folder, `traefik-${ports.http}.yaml`);
  const rule = 'PathPrefix(`/`)';
  const service = (url) => ({ loadBalancer: { servers: [{ url }] } });
  const config = {
    http: {
      routers: {
        http: { rule, entryPoints: ['http'], service: 'http' },
        https: { rule, entryPoints: ['https'], service: 'http', tls: {} },
        grpc: { rule, entryPoints: ['grpc'], service: 'grpc' },
      },
      services: {
        http: service(`http://127.0.0.1:${upstream.http}`),
        grpc: service(`h2c://127.0.0.1:${upstream.grpc}`),
      },
    },
    tcp: {
      routers: { tcp: { rule: 'HostSNI(`*`)', entryPoints: ['tcp'], service: 'tcp' } },
      services: { tcp: { loadBalancer: { servers: [{ address: `127.0.0.1:${upstream.http}` }] } } },
    },
    tls: { stores: { default: { defaultCertificate: { certFile: keyPair.cert, keyFile: keyPair.key } } } },
  };
  writeFileSync(file, JSON.stringify(config));
  const running = start(CORES.proxy, tools.path('traefik'), [
    '--global.checkNewVersion=false',
    '--global.sendAnonymousUsage=false',
    '--serversTransport.maxIdleConnsPerHost=1000',
    `--providers.file.filename=${file}`,
    ...Object.entries(ports).map(([name, port]) => `--entryPoints.${name}.address=127.0.0.1:${port}`),
    ...(fastProxy ? ['--experimental.fastProxy=true'] : []),
  ]);
  await running.until(async () => (await accepts(ports.http)) && (await fetch(`http://127.0.0.1:${ports.http}/`)).ok);
  return { ...running, ports, targets: PEER_TARGETS };
}

export async function nginx(bench) {
  const ports = await freePorts('http');
  const running = await startNginx(
    CORES.proxy,
    bench,
    'proxy',
    ports.http,
    `upstream backend { server 127.0.0.1:${bench.upstream.http}; keepalive 256; keepalive_requests 1000000000; }
    server {
      listen 127.0.0.1:${ports.http};
      location / {
        proxy_pass http://backend; proxy_http_version 1.1;
        proxy_set_header Connection ""; proxy_set_header Host $host; proxy_set_header X-Forwarded-For $remote_addr;
      }
    }`,
  );
  return { ...running, ports, targets: PEER_TARGETS };
}
