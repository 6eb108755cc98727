// The commands that serve nothing: `check` and `explain`.

import { type Command, Option } from 'commander';
import type { CompileOptions } from '../inspect/load/offline.ts';

export interface OfflineOptions extends CompileOptions {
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
  kubeconfig?: string;
}

/** 1 is for findings, so whatever keeps these commands from a verdict must differ from it. */
export const NO_VERDICT = 2;

export function addOfflineCommands(program: Command): void {
  const check = program
    .command('check')
    .summary('find mistakes in manifests, with no cluster')
    .description("Compile manifests with no cluster. Prints each object's conditions and the traffic that would fail.")
    .argument('<path...>', 'YAML or JSON files, folders of them, or - for standard input')
    .option('--strict', 'count notes as findings too');
  addSharedOptions(check)
    .addHelpText(
      'after',
      `
Exits with 0 if all is well, 1 on findings, and 2 on unreadable input.

Examples:
  headgate check manifests/
  helm template shop ./chart | headgate check - platform/gateway.yaml
  headgate check manifests/ -o json`,
    )
    .action((paths, options) => conclude(check, async () => (await import('./check.ts')).check(paths, options)));

  const explain = program
    .command('explain')
    .summary('show where a request would go, and why')
    .description('Show the Gateway, listener, rule, filters and backends that a request would meet. Sends nothing.')
    .argument('<url>', 'http, https, ws, wss, grpc, grpcs, tls, tcp or udp')
    .option('-X, --request <method>', 'the method (default: GET)')
    .option('-H, --header <line>', 'a header, as "Name: value"; may be repeated', collect)
    .option('-f, --filename <path>', 'read this file, folder or - and not the cluster; may be repeated', collect)
    .option('--gateway <namespace/name>', 'the Gateway that the client connects to')
    .addOption(new Option('--kubeconfig <file>', 'default: $KUBECONFIG, then ~/.kube/config').conflicts('filename'));
  addSharedOptions(explain)
    .addHelpText(
      'after',
      `
Exits with 0 once it has an answer, be that a 404, and otherwise with 2.

Examples:
  headgate explain https://shop.example.com/cart                 Ask the current kubeconfig's cluster
  headgate explain http://localhost:8080/ -f manifests/ -X POST -H 'Host: shop.example.com'
  headgate explain grpcs://api.example.com/shop.Cart/Add`,
    )
    .action((url, options) => conclude(explain, async () => (await import('./explain.ts')).explainUrl(url, options)));
}

function addSharedOptions(command: Command): Command {
  return command
    .addOption(new Option('-o, --output <format>', 'json is for programs').choices(['text', 'json']).default('text'))
    .option('--class <name>', "another GatewayClass that is Headgate's; may be repeated", collect)
    .option('--plugins <dir>', 'the folder of plugins that Headgate runs with')
    .option('--allow-external-name', 'Headgate runs with this flag')
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : NO_VERDICT));
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** A plugin may keep timers, so the process is ended, once a slow reader has taken all that was written. */
async function conclude(command: Command, run: () => Promise<number>): Promise<void> {
  process.stdout.on('error', () => {});
  const code = await run().catch((error: Error) => command.error(`error: ${error.message}`));
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
  process.exit(code);
}
