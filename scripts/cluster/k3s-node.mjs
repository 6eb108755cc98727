// A one-node cluster from the k3s image. It needs a Docker engine on this machine, because tests join its network.
import { writeFileSync } from 'node:fs';
import { K3sContainer } from '@testcontainers/k3s';
import { run } from './command.mjs';
import { hasDocker } from './engine.mjs';

const IMAGE = 'rancher/k3s:v1.34.1-k3s1';

export async function canRunK3s() {
  if (!(await hasDocker())) return false;
  return run(['docker', 'pull', IMAGE]).then(
    () => true,
    () => false,
  );
}

export async function startK3sNode(kubeconfig) {
  const container = await new K3sContainer(IMAGE)
    // k3s's own load balancer gives every Service the node's address, so two Gateways could not share a port.
    .withCommand(['server', '--disable=traefik,servicelb,metrics-server'])
    .start();
  writeFileSync(kubeconfig, container.getKubeConfig().replace(/server: .*/, 'server: https://127.0.0.1:6443'));
  const pid = Number(await run(['docker', 'inspect', '--format={{.State.Pid}}', container.getId()]));
  return { pid, containerd: `/proc/${pid}/root/run/k3s/containerd/containerd.sock`, stop: () => container.stop() };
}
