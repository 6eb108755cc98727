import { type Command, Option } from 'commander';

/** The flags that choose a cluster, as kubectl names them. `conflicts` are the options that read files instead. */
export function addClusterOptions(command: Command, conflicts: string[] = []): Command {
  return command
    .addOption(
      new Option(
        '--kubeconfig <file>',
        "default: $KUBECONFIG, ~/.kube/config, then the Pod's service account",
      ).conflicts(conflicts),
    )
    .addOption(new Option('--context <name>', "default: the kubeconfig's current context").conflicts(conflicts));
}
