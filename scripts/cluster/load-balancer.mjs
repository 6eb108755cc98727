// Stands in for a cloud load balancer. kube-proxy routes any address that appears in a Service's status.
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

const RESERVED = '10.201.0.';

/** A Service that asks for the first gets it. One that asks for the second stays pending. */
export const GRANTED_ADDRESS = `${RESERVED}10`;
export const REFUSED_ADDRESS = '10.202.0.10';

/** Gives each LoadBalancer Service an address, for as long as this process lives. */
export async function assignAddresses(cluster) {
  const assigned = new Map();
  function addressOf({ metadata, spec }) {
    if (spec.loadBalancerIP) return spec.loadBalancerIP.startsWith(RESERVED) ? spec.loadBalancerIP : undefined;
    if (!assigned.has(metadata.uid)) {
      // No address is used twice, so a stale connection-tracking entry can never lead to another Service.
      assigned.set(metadata.uid, `10.201.${1 + Math.floor(assigned.size / 250)}.${1 + (assigned.size % 250)}`);
    }
    return assigned.get(metadata.uid);
  }

  for (;;) {
    // A watch from version 0 starts with every Service, so starting again also retries what failed.
    // With no version it would wait for a fresh cache, which an old etcd cannot confirm, and time out.
    const watch = cluster.spawn(['kubectl', 'get', '--raw=/api/v1/services?watch=true&resourceVersion=0'], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    try {
      for await (const line of createInterface({ input: watch.stdout })) {
        const { type, object } = JSON.parse(line);
        if (type === 'ERROR') throw new Error(object.message);
        if (type === 'DELETED' || object.spec.type !== 'LoadBalancer') continue;
        await publish(cluster, object, addressOf(object));
      }
    } catch (error) {
      console.error(error.message);
    }
    watch.kill();
    await sleep(250);
  }
}

async function publish(cluster, { metadata, status }, ip) {
  if (status.loadBalancer.ingress?.[0]?.ip === ip) return;
  const patch = JSON.stringify({ status: { loadBalancer: { ingress: ip ? [{ ip }] : null } } });
  const target = ['service', metadata.name, `--namespace=${metadata.namespace}`, '--subresource=status'];
  await cluster.kubectl('patch', ...target, '--type=merge', `--patch=${patch}`).catch((error) => {
    // The Service may be gone already.
    if (!error.message.includes('(NotFound)')) throw error;
  });
}
