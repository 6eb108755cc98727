import type { Command } from 'commander';
import { addClusterOptions } from './cluster-options.ts';
import { addSharedOptions, type OfflineOptions, runAndExit } from './offline-options.ts';
import { addScopeOptions, type ScopeFlags } from './scope-options.ts';

export interface StatusOptions extends OfflineOptions, ScopeFlags {}

export function addStatusCommand(program: Command): void {
  const status = program
    .command('status')
    .summary("list a namespace's routes, and why any fail")
    .description("List a cluster's routes with their conditions, failing shares and ready endpoints. Writes nothing.")
    .argument('[name...]', 'only these routes, each as NAME or KIND/NAME');
  addScopeOptions(status, "default: the kubeconfig context's");
  addClusterOptions(status);
  addSharedOptions(status)
    .addHelpText(
      'after',
      `
Exits with 0 if no route has an error, 1 if one has, and 2 if it cannot read the cluster or find a name.

Examples:
  headgate status
  headgate status -n shop httproute/cart
  headgate status -A --ingress-class nginx -o json`,
    )
    .action((names, options) => runAndExit(status, async () => (await import('./status.ts')).status(names, options)));
}
