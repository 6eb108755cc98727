import { type Command, Option } from 'commander';
import type { ClusterChoice } from '../controller/kube/credentials.ts';
import type { Channel } from '../controller/schemas/validator.ts';
import { addClusterOptions } from './cluster-options.ts';
import { addSharedOptions, collect, namespaceOption, type OfflineOptions, runAndExit } from './offline-options.ts';

export interface CheckOptions extends Omit<OfflineOptions, 'output'>, ClusterChoice {
  output: OfflineOptions['output'] | 'github';
  strict?: boolean;
  against?: string[];
  namespace?: string;
  channel?: Channel;
}

export function addCheckCommand(program: Command): void {
  const check = program
    .command('check')
    .summary('find mistakes in manifests, with no cluster')
    .description("Compile manifests with no cluster. Prints each object's conditions and the traffic that would fail.")
    .argument('<path...>', 'YAML or JSON files, folders of them, or - for standard input')
    .option('--strict', 'treat notes and warnings as errors, except the notes on Ingresses')
    .addOption(namespaceOption())
    .addOption(
      new Option('--channel <name>', "the Gateway API's CRDs in the cluster").choices(['standard', 'experimental']),
    )
    .option('--against <base>', 'list the changes in traffic from these manifests, or from "cluster"', collect);
  addClusterOptions(check);
  addSharedOptions(check, ['text', 'json', 'github'])
    .addHelpText(
      'after',
      `
Exits with 0 if there are no errors, 1 if there are, and 2 on unreadable input.

Examples:
  headgate check manifests/
  helm template shop ./chart | headgate check - platform/gateway.yaml
  kubectl get ingress -A -o yaml | headgate check -
  kubectl kustomize apps/shop | headgate check - -n shop --channel standard
  headgate check manifests/ -o github
  headgate check manifests/ --against cluster     What would applying them change?`,
    )
    .action((paths, options) => runAndExit(check, () => run(paths, options)));
}

async function run(paths: string[], options: CheckOptions): Promise<number> {
  const { against, kubeconfig, context } = options;
  if (!against && !kubeconfig && !context) return (await import('./check.ts')).check(paths, options);
  return (await import('./against.ts')).checkAgainst(paths, against ?? [], options);
}
