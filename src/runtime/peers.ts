// How replicas find and ask each other, so that the page of any one covers them all.
import { hostname } from 'node:os';
import type { Logger } from '../base/telemetry/logger.ts';
import type { Collection } from '../controller/engine/collection.ts';
import type { KubeClient } from '../controller/kube/client.ts';
import { type EndpointSlice, SERVICE_NAME_LABEL } from '../controller/resources/core.ts';
import { CertificateKeeper } from '../controller/webhook/certificate-keeper.ts';
import type { KeyPair } from '../controller/webhook/key-pair.ts';
import { followCertificate } from '../controller/webhook/secret-follower.ts';
import { type Peer, PeerClient } from '../stream/peers/client.ts';
import { PeerServer } from '../stream/peers/server.ts';
import { formatAddress, listenCause, resolveBind } from './addresses.ts';
import type { RunOptions } from './options.ts';
import { OTHER_REPLICAS } from './readings.ts';
import type { Runtime } from './runtime.ts';

/** Only the page depends on this, so readiness waits for none of it, and no fault in it stops the replica. */
export async function startPeers(
  runtime: Runtime,
  options: RunOptions,
  { client, namespace }: { client: KubeClient; namespace: string },
): Promise<void> {
  const { log, readings, control } = runtime;
  const { peerService: service } = options;
  const server = new PeerServer((upstreams) => readings.own(upstreams), log);
  await listen(server, options, log);

  const serverName = `${service}.${namespace}.svc`;
  const peerClient = new PeerClient(serverName);
  const replicas = followReplicas(control.store.EndpointSlice, namespace, service);
  readings.peers = (upstreams) => {
    const all = replicas();
    if (all.length === 0) return [{ proxy: OTHER_REPLICAS, cause: `the Service ${namespace}/${service} lists none` }];
    return peerClient.read(
      all.filter(({ name }) => name !== hostname()),
      upstreams,
    );
  };

  const known: { pair?: KeyPair; ca?: string } = {};
  const learn = (more: typeof known): void => {
    const { pair, ca } = Object.assign(known, more);
    if (pair && ca) for (const end of [server, peerClient]) end.use({ ...pair, ca });
  };
  const settings = { client, log, namespace, secret: service, host: serverName, user: 'the peer port' };
  followCertificate(
    settings,
    (pair) => learn({ pair }),
    (ca) => ca === known.ca || learn({ ca }),
  );
  const keeper = new CertificateKeeper(settings);
  runtime.onShutdown(() => keeper.stop());
}

async function listen(server: PeerServer, { peers, bind }: RunOptions, log: Logger): Promise<void> {
  const { host = await resolveBind(bind), port = 0 } = peers ?? {};
  try {
    log.info({ address: formatAddress(host, await server.listen(host, port)) }, 'serving other replicas');
  } catch (error) {
    const problem = `cannot serve other replicas on ${formatAddress(host, port)}: ${listenCause(error)}`;
    log.warn(`${problem}; their pages leave this one out until you choose another with --peers`);
  }
}

/** The endpoints of our own Service, ready or not, since a replica that is stopping still carries traffic. */
function followReplicas(slices: Collection<EndpointSlice>, namespace: string, service: string): () => Peer[] {
  const bySlice = new Map<string, Peer[]>();
  slices.observe((key, _before, slice) => {
    const ours = slice?.metadata.namespace === namespace && slice.metadata.labels?.[SERVICE_NAME_LABEL] === service;
    if (ours) bySlice.set(key, replicasIn(slice));
    else bySlice.delete(key);
  });
  // A Pod is in two slices if the Service is dual-stack.
  return () => [...new Map([...bySlice.values()].flat().map((peer) => [peer.name, peer])).values()];
}

function replicasIn({ endpoints, ports }: EndpointSlice): Peer[] {
  const port = ports?.[0]?.port;
  return (endpoints ?? []).flatMap(({ addresses: [host], targetRef }) =>
    host ? { name: targetRef?.name ?? host, host, port } : [],
  );
}
