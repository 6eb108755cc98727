import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { accepts, CORES, start } from '../../processes.mjs';
import { listenerPorts, PEER_TARGETS } from './setup.mjs';

/** Its default proxy. The experimental `fastProxy` stays off. */
export async function traefik({ tools, folder, keyFiles, upstream }, { bare } = {}) {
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
    tls: { stores: { default: { defaultCertificate: { certFile: keyFiles.cert, keyFile: keyFiles.key } } } },
  };
  writeFileSync(file, JSON.stringify(config));
  const log = bare ? undefined : `${file}.log`;
  const running = start(CORES.proxy, tools.path('traefik'), [
    '--global.checkNewVersion=false',
    '--global.sendAnonymousUsage=false',
    '--serversTransport.maxIdleConnsPerHost=1000',
    `--providers.file.filename=${file}`,
    ...Object.entries(ports).map(([name, port]) => `--entryPoints.${name}.address=127.0.0.1:${port}`),
    ...(log ? [`--accessLog.filePath=${log}`, '--accessLog.bufferingSize=100'] : []),
  ]);
  await running.until(async () => (await accepts(ports.http)) && (await fetch(`http://127.0.0.1:${ports.http}/`)).ok);
  return { ...running, ports, targets: PEER_TARGETS, log };
}
