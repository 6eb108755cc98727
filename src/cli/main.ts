#!/usr/bin/env node
// Each command's code is imported when it runs, to keep start-up fast: `serve` never loads the Kubernetes
// client, `run` never the schemas, and `proxy` neither.
import { Command, Option } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { exitOnEarlySignal } from '../runtime/process.ts';
import { addCheckCommand } from './check-options.ts';
import { addConvertCommand } from './convert-options.ts';
import { addExplainCommand } from './explain-options.ts';
import { ingressOptions } from './ingress-options.ts';
import { addRuntimeOptions } from './options.ts';
import { addProxyOptions } from './proxy-options.ts';
import { addRunOptions } from './run-options.ts';
import { addStatusCommand } from './status-options.ts';

if (process.pid === 1) exitOnEarlySignal();

const program = new Command('headgate')
  .description(manifest.description)
  .version(manifest.version)
  .addHelpText(
    'after',
    `
Examples:
  headgate run --expose host    Serve the current cluster's Gateways from this machine
  headgate serve manifests/     Proxy traffic from files, with no cluster
  headgate check manifests/     Find mistakes before they are applied
  headgate explain URL          Show where a request would go, and why
  headgate status               List a namespace's routes, and why any fail
  headgate convert manifests/   Print Gateway API objects for Ingresses
  headgate serve --help         Show one command's flags`,
  );

addRunOptions(program.command('run'))
  .summary("serve a cluster's Gateways")
  .description("Serve a cluster's Gateways. Every replica proxies; the holder of the Lease writes status and Services.")
  .addHelpText(
    'after',
    `
Examples:
  headgate run                                   In a Pod, with a Service for each Gateway
  headgate run --expose host --bind 127.0.0.1    On this machine, against the current kubeconfig context`,
  )
  .action(async (options) => (await import('../runtime/run.ts')).run({ ...options, ingress: ingressOptions(options) }));

addRuntimeOptions(program.command('serve'), { bind: '127.0.0.1', drainDelay: '1s' })
  .summary('proxy traffic from manifests on disk, with no cluster')
  .description("Proxy traffic from manifests on disk. Reloads on changes, and prints each object's conditions.")
  .argument('<path...>', 'YAML or JSON files, or folders of them')
  .option('--state <dir>', 'where writes to the admin API are kept', '.headgate')
  .option('--allow-external-name', 'let routes use ExternalName Services and XBackends with a hostname')
  .addHelpText(
    'after',
    `
Examples:
  headgate serve manifests/
  headgate serve gateway.yaml routes/ --access-log
  headgate serve manifests/ --bind 0.0.0.0     Accept clients from other machines`,
  )
  .action(async (paths, options) =>
    (await import('./serve.ts')).serveCommand(paths, { ...options, ingress: ingressOptions(options) }),
  );

addProxyOptions(program.command('proxy'))
  .summary('serve one Gateway, with the table from a controller')
  .description(
    "Serve one Gateway, with no access to the cluster. The controller starts this in that Gateway's own Pods.",
  )
  .addHelpText(
    'after',
    `
Examples:
  headgate proxy --controller 10.96.0.20:9444 --controller-hostname headgate-proxies.headgate.svc`,
  )
  .action(async (options) => (await import('../runtime/proxy.ts')).proxy(options));

program
  .command('plugins')
  .summary('list the installed plugins')
  .description('List every plugin version with its extension points. Exits with 1 if one fails to load.')
  .option('--plugins <dir>', 'folder of plugin packages, in addition to the bundled ones')
  .addOption(new Option('-o, --output <format>', 'how to print the list').choices(['text', 'json']).default('text'))
  .addHelpText(
    'after',
    `
Examples:
  headgate plugins
  headgate plugins --plugins examples/plugins`,
  )
  .action(async (options) => (await import('./plugins.ts')).listPlugins(options));

addCheckCommand(program);
addExplainCommand(program);
addStatusCommand(program);
addConvertCommand(program);

try {
  await program.parseAsync();
} catch (error) {
  program.error(`error: ${error instanceof Error ? error.message : String(error)}`);
}
