// `npm run cluster`: a test cluster to use by hand.
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { Command } from 'commander';
import { Cluster } from './cluster.mjs';
import { echoImage } from './fixture-images.mjs';
import { digest } from './image-cache.mjs';
import { installChart, installCrds } from './install.mjs';

// Each checkout has a cluster of its own, unless HEADGATE_CLUSTER names one.
const name = process.env.HEADGATE_CLUSTER ?? digest(fileURLToPath(import.meta.url)).slice(0, 8);
const program = new Command('npm run cluster --').enablePositionalOptions();

function running() {
  return Cluster.find(name) ?? program.error(`The cluster "${name}" is not running. Run: npm run cluster -- up`);
}

program
  .command('up')
  .description("start the cluster unless it runs, then build this checkout's image and install or upgrade the chart")
  .option('--bare', 'install neither the CRDs nor the chart')
  .option('--values <json>', "the chart's values", JSON.parse)
  .action(async ({ bare, values }) => {
    const cluster = Cluster.find(name) ?? (await Cluster.start(name));
    await cluster.load(await echoImage());
    if (!bare) {
      await installCrds(cluster);
      await installChart(cluster, { values });
    }
    console.log(`The cluster "${name}" is up. Its logs are under ${cluster.folder}.`);
  });

program
  .command('exec')
  .description("run a command on the node's network, with kubectl and helm set up")
  .argument('<command...>')
  .passThroughOptions()
  .action(async (command) => {
    const [code] = await once(running().spawn(command, { stdio: 'inherit' }), 'exit');
    process.exitCode = code ?? 1;
  });

program
  .command('down')
  .description('remove the cluster')
  .action(() => Cluster.find(name)?.stop());

await program.parseAsync().catch((error) => program.error(error.message));
