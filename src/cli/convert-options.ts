import type { Command } from 'commander';
import { controllerNameOption } from './controller-name-option.ts';
import { addIngressOptions } from './ingress-options.ts';
import { collect, EXIT_CANNOT_RUN, namespaceOption, runAndExit } from './offline-options.ts';

export function addConvertCommand(program: Command): void {
  const convert = program
    .command('convert')
    .summary("print the Gateway API's objects for Ingresses")
    .description('Print HTTPRoutes, ListenerSets, Filters and policies that do what Ingresses do. Changes nothing.')
    .argument('<path...>', 'YAML or JSON files, folders of them, or - for standard input')
    .option('--host <name>', 'convert only this host; may be repeated', collect)
    .addOption(namespaceOption())
    .option('--class <name>', 'another GatewayClass that Headgate serves; may be repeated', collect)
    .addOption(controllerNameOption('the controller name that Headgate runs with'))
    .option('--allow-external-name', 'assume that Headgate runs with this flag');
  addIngressOptions(convert)
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : EXIT_CANNOT_RUN))
    .addHelpText(
      'after',
      `
Exits with 0 if every host is converted, 1 if some must keep their Ingresses, and 2 on unusable input.

Examples:
  headgate convert manifests/ > routes.yaml
  kubectl get ingress,service -A -o yaml | headgate convert - --host shop.example.com`,
    )
    .action((paths, flags) => runAndExit(convert, async () => (await import('./convert.ts')).convert(paths, flags)));
}
