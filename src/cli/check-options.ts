import type { Command } from 'commander';
import { addSharedOptions, type OfflineOptions, runAndExit } from './offline-options.ts';

export interface CheckOptions extends Omit<OfflineOptions, 'output'> {
  output: OfflineOptions['output'] | 'github';
  strict?: boolean;
}

export function addCheckCommand(program: Command): void {
  const check = program
    .command('check')
    .summary('find mistakes in manifests, with no cluster')
    .description("Compile manifests with no cluster. Prints each object's conditions and the traffic that would fail.")
    .argument('<path...>', 'YAML or JSON files, folders of them, or - for standard input')
    .option('--strict', 'treat notes and warnings as errors, except the notes on Ingresses');
  addSharedOptions(check, ['text', 'json', 'github'])
    .addHelpText(
      'after',
      `
Exits with 0 if there are no errors, 1 if there are, and 2 on unreadable input.

Examples:
  headgate check manifests/
  helm template shop ./chart | headgate check - platform/gateway.yaml
  kubectl get ingress -A -o yaml | headgate check -
  headgate check manifests/ -o json`,
    )
    .action((paths, options) => runAndExit(check, async () => (await import('./check.ts')).check(paths, options)));
}
