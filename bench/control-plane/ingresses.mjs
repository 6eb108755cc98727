// Ingresses beside as many routes. Each kind gets an API server of its own, so that neither is listed for the other.
import { once } from 'node:events';
import { connect } from 'node:tls';
import { selfSigned } from '../../scripts/demo/certificate.mjs';
import { LAYOUTS } from '../manifests.mjs';
import { freePorts } from '../processes.mjs';
import { mib, ms, ratioRow } from '../rows.mjs';
import { figure } from '../statistics.mjs';
import { CORE, forRange, GATEWAYS, startCluster } from './cluster.mjs';
import { coldStartMs, restingMiB } from './probes.mjs';
import { propagation, propagationRow } from './propagation.mjs';

const INGRESSES = '/apis/networking.k8s.io/v1/namespaces/default/ingresses';
const HOSTS_IN_A_CERTIFICATE = 5;
const FLAGS = [
  ...['--expose', 'host', '--allow-external-name'],
  ...['--ingress-class', 'nginx', '--ingress-gateway', 'default/bench', '--ingress-status'],
];

const hostOf = (i) => LAYOUTS.hosts(i).host;

function ingress(name, service, number, secretName = undefined) {
  const host = `${name}.bench.test`;
  const paths = [{ path: '/', pathType: 'Prefix', backend: { service: { name: service, port: { number } } } }];
  const tls = secretName && [{ hosts: [host], secretName }];
  return { metadata: { name }, spec: { ingressClassName: 'nginx', tls, rules: [{ host, http: { paths } }] } };
}

/** Resolves to the port of the Gateway's new HTTPS listener. */
async function populate({ api, ports }, { routes, upstream }, certificates) {
  const createSecret = async (name, hosts) => {
    const { cert, key } = await selfSigned(hosts);
    const stringData = { 'tls.crt': cert, 'tls.key': key };
    await api.create(`${CORE}/secrets`, { metadata: { name }, type: 'kubernetes.io/tls', stringData });
  };
  const { https } = await freePorts('https');
  await createSecret('default', ['default.bench.test']);
  const listeners = [
    { name: 'http', protocol: 'HTTP', port: ports.http },
    { name: 'https', protocol: 'HTTPS', port: https, tls: { certificateRefs: [{ name: 'default' }] } },
  ];
  await api.patch(`${GATEWAYS}/bench`, { spec: { listeners } });
  // An API server refuses endpoints on loopback, so the Ingresses that carry requests reach nginx by name.
  const spec = { type: 'ExternalName', externalName: '127.0.0.1', ports: [{ port: upstream.http }] };
  await api.create(`${CORE}/services`, { metadata: { name: 'nginx' }, spec });
  await forRange(0, certificates, (i) => {
    const hosts = Array.from({ length: HOSTS_IN_A_CERTIFICATE }, (_, j) => hostOf(i * HOSTS_IN_A_CERTIFICATE + j));
    return createSecret(`tls-${i}`, hosts);
  });
  const secretOf = (i) => `tls-${Math.floor(i / HOSTS_IN_A_CERTIFICATE)}`;
  await forRange(0, routes, (i) => api.create(INGRESSES, ingress(`app-${i}`, 'http', 80, secretOf(i))));
  return https;
}

async function expectOwnCertificate(port, servername) {
  const socket = connect({ host: '127.0.0.1', port, servername, rejectUnauthorized: false });
  await once(socket, 'secureConnect');
  const covers = socket.getPeerX509Certificate().checkHost(servername);
  socket.destroy();
  if (!covers) throw new Error(`${servername} got the default certificate`);
}

/** Restarts are timed with every status in place, as in a cluster that has been running. */
function writeStatuses(cluster, kind, count, flags = undefined) {
  return cluster.withReplica((replica) => {
    const stored = () => replica.metric('headgate_status_writes_total', new RegExp(`"${kind}"`), /"stored"/);
    return replica.until(async () => (await stored()) >= count, 250);
  }, flags);
}

async function onOwnCluster(bench, measure) {
  const cluster = await startCluster(bench);
  try {
    return await measure(cluster);
  } finally {
    await cluster.api.stop();
  }
}

export async function ingresses(bench) {
  const { routes, upstream } = bench;
  const certificates = Math.ceil(routes / HOSTS_IN_A_CERTIFICATE);
  const withRoutes = await onOwnCluster(bench, async (cluster) => {
    await cluster.addRoutes(0, routes);
    await writeStatuses(cluster, 'HTTPRoute', routes);
    return coldStartMs(bench, cluster);
  });
  const { start, memory, times } = await onOwnCluster(bench, async (cluster) => {
    const https = await populate(cluster, bench, certificates);
    await writeStatuses(cluster, 'Ingress', routes, FLAGS);
    const start = await coldStartMs(bench, cluster, FLAGS);
    return cluster.withReplica(async (replica) => {
      for (const i of [0, routes - 1]) await expectOwnCertificate(https, hostOf(i));
      const memory = await restingMiB(replica);
      const times = await propagation(bench, cluster, INGRESSES, (name) => ingress(name, 'nginx', upstream.http));
      return { start, memory, times };
    }, FLAGS);
  });

  const size = `${figure(routes)} Ingresses`;
  const starts = `${ms(start)} and ${mib(memory)}, as many routes ${ms(withRoutes)}`;
  return [
    ratioRow(`Cold start, ${size} with ${figure(certificates)} certificates`, starts, [[start, withRoutes]], 'routes', {
      atMost: 2,
    }),
    propagationRow(`New Ingress to first 200, at ${size}`, times, 3),
  ];
}
