// What the commands that serve nothing have in common.

import { type Command, Option } from 'commander';
import type { CompileOptions } from '../inspect/load/offline.ts';
import { controllerNameOption } from './controller-name-option.ts';
import { addIngressOptions, type IngressFlags } from './ingress-options.ts';
import { parseNamespace } from './run-options.ts';

export interface OfflineOptions extends Omit<CompileOptions, 'ingress'>, IngressFlags {
  output: 'text' | 'json';
}

/** The exit code for unusable input or an error. It differs from 1, which means that `check` has findings. */
export const EXIT_CANNOT_RUN = 2;

export function addSharedOptions(command: Command, formats = ['text', 'json']): Command {
  command
    .addOption(new Option('-o, --output <format>', 'output format').choices(formats).default('text'))
    .option('--class <name>', 'another GatewayClass that Headgate serves; may be repeated', collect)
    .addOption(controllerNameOption('the controller name that Headgate runs with'))
    .option('--plugins <dir>', 'the folder of plugins that Headgate runs with')
    .option('--allow-external-name', 'assume that Headgate runs with this flag');
  return addIngressOptions(command).exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : EXIT_CANNOT_RUN));
}

export function namespaceOption(description = 'the namespace of the objects that name none'): Option {
  return new Option('-n, --namespace <name>', description).argParser(parseNamespace);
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
