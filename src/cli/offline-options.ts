// The commands that serve nothing: `check` and `explain`.

import { type Command, Option } from 'commander';
import type { CompileOptions } from '../inspect/load/offline.ts';
import { controllerNameOption } from './controller-name-option.ts';
import { addIngressOptions, type IngressFlags } from './ingress-options.ts';

interface OfflineOptions extends Omit<CompileOptions, 'ingress'>, IngressFlags {
  output: 'text' | 'json';
}

export interface CheckOptions extends OfflineOptions {
  strict?: boolean;
}

export interface ExplainOptions extends OfflineOptions {
  request?: string;
  header?: string[];
  filename?: string[];
  gateway?: string;
  trustForwardedHost?: boolean;
  kubeconfig?: string;
}

/** The exit code for unusable input or an error. It differs from 1, which means that `check` has findings. */
export const EXIT_CANNOT_RUN = 2;

export function addOfflineCommands(program: Command): void {
  const check = program
    .command('check')
    .summary('find mistakes in manifests, with no cluster')
    .description("Compile manifests with no cluster. Prints each object's conditions and the traffic that would fail.")
    .argument('<path...>', 'YAML or JSON files, folders of them, or - for standard input')
    .option('--strict', 'treat notes and warnings as errors, except the notes on Ingresses');
  addSharedOptions(check)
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

  const explain = program
    .command('explain')
    .summary('show where a request would go, and why')
    .description('Show the Gateway, listener, rule, filters and backends that a request would reach. Sends nothing.')
    .argument('<url>', 'http, https, ws, wss, grpc, grpcs, tls, tcp or udp')
    .option('-X, --request <method>', 'the method (default: GET)')
    .option('-H, --header <line>', 'a header, as "Name: value"; may be repeated', collect)
    .option('-f, --filename <path>', 'read a file, a folder or - instead of the cluster; may be repeated', collect)
    .option('--gateway <namespace/name>', 'the Gateway that the client connects to')
    .option('--trust-forwarded-host', 'assume that a trusted proxy sends the request, and keep its X-Forwarded-Host')
    .addOption(new Option('--kubeconfig <file>', 'default: $KUBECONFIG, then ~/.kube/config').conflicts('filename'));
  addSharedOptions(explain)
    .addHelpText(
      'after',
      `
Exits with 0 if it can explain the request, even as a 404, and otherwise with 2.

Examples:
  headgate explain https://shop.example.com/cart                 Use the current kubeconfig's cluster
  headgate explain http://localhost:8080/ -f manifests/ -X POST -H 'Host: shop.example.com'
  headgate explain grpcs://api.example.com/shop.Cart/Add`,
    )
    .action((url, options) => runAndExit(explain, async () => (await import('./explain.ts')).explainUrl(url, options)));
}

function addSharedOptions(command: Command): Command {
  command
    .addOption(new Option('-o, --output <format>', 'output format').choices(['text', 'json']).default('text'))
    .option('--class <name>', 'another GatewayClass that Headgate serves; may be repeated', collect)
    .addOption(controllerNameOption('the controller name that Headgate runs with'))
    .option('--plugins <dir>', 'the folder of plugins that Headgate runs with')
    .option('--allow-external-name', 'assume that Headgate runs with this flag');
  return addIngressOptions(command).exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : EXIT_CANNOT_RUN));
}

export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** Exits explicitly, since a plugin may have left a timer running. It first waits for the output to drain. */
export async function runAndExit(command: Command, run: () => Promise<number>): Promise<void> {
  process.stdout.on('error', () => {});
  const code = await run().catch((error: Error) => command.error(`error: ${error.message}`));
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
  process.exit(code);
}
