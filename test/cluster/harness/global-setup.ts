import { Cluster } from '../../../scripts/cluster/cluster.mjs';

/** Names the run's shared cluster. The first test file that needs it starts it, so other runs pay nothing. */
export default function setup(project) {
  const name = `test-${process.pid}`;
  project.provide('sharedCluster', { name, owner: process.pid });
  return async () => await Cluster.find(name)?.stop();
}
