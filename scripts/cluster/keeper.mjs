// The process that owns a cluster, so that several others can share it. `Cluster.start` runs it.
// It removes the cluster on SIGTERM, or once the owner has ended, however that came about.
//
//   node keeper.mjs FOLDER [OWNER_PID]
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Cluster } from './cluster.mjs';
import { eventually } from './command.mjs';
import { canRunK3s, startK3sNode } from './k3s-node.mjs';
import { assignAddresses } from './load-balancer.mjs';
import { startLocalNode } from './local-node.mjs';

const [folder, owner] = process.argv.slice(2);
const kubeconfig = join(folder, 'kubeconfig');

const stopRequested = new Promise((resolve) => {
  process.on('SIGTERM', resolve);
  setInterval(() => owner && !existsSync(`/proc/${owner}`) && resolve(), 500);
});

const node = (await canRunK3s()) ? await startK3sNode(kubeconfig) : await startLocalNode(folder, kubeconfig);
try {
  const record = { keeper: process.pid, node: node.pid, containerd: node.containerd };
  const cluster = new Cluster(folder, record);
  await eventually('the default ServiceAccount', () => cluster.kubectl('get', 'serviceaccount', 'default'));
  writeFileSync(join(folder, 'cluster.json'), JSON.stringify(record));
  process.send('ready');
  await Promise.race([stopRequested, assignAddresses(cluster)]);
} finally {
  await node.stop();
}
rmSync(folder, { recursive: true, force: true });
// The watch on Services is in this process's group, and nothing else would end it.
process.kill(0, 'SIGKILL');
