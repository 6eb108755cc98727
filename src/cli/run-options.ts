import { type Command, InvalidArgumentError, Option } from 'commander';
import { addClusterOptions } from './cluster-options.ts';
import { controllerNameOption } from './controller-name-option.ts';
import { addRuntimeOptions, parseAddressAndPort } from './options.ts';

const DEFAULT_SELECTOR = 'app.kubernetes.io/name=headgate';

export function addRunOptions(command: Command): Command {
  addClusterOptions(command)
    .option(
      '--namespace <name>',
      "where the Lease and generated Services live (default: the Pod's, the kubeconfig's, then default)",
      parseNamespace,
    )
    .addOption(controllerNameOption('serve the GatewayClasses that name this controller'))
    .option('--watch-namespaces <name,...>', 'serve only these namespaces (default: all)', parseWatched)
    .option('--gateway-defaults <json>', 'the spec of a GatewayParameters that goes under those of every class')
    .option(
      '--dedicated-proxies <address:port>',
      "allow Gateways their own proxies, and serve those proxies' streams here (default: off)",
      parseAddressAndPort,
    )
    .option(
      '--proxy-service <name>',
      'name of the Service by which dedicated proxies reach us, and of the Secret with its certificate',
      parseNamespace,
      'headgate-proxies',
    )
    .option(
      '--peers <address:port>',
      'let the page cover every replica, and answer the others here (default: off)',
      parseAddressAndPort,
    )
    .option(
      '--peer-service <name>',
      'name of the Service that lists the replicas, and of the Secret with their certificate',
      parseNamespace,
      'headgate-peers',
    )
    .addOption(
      new Option('--expose <mode>', "make a Service for each Gateway, or open listeners' own ports on this host")
        .choices(['service', 'host'])
        .default('service'),
    )
    .addOption(
      new Option('--service-type <type>', 'type of the generated Services')
        .choices(['LoadBalancer', 'NodePort', 'ClusterIP'])
        .default('LoadBalancer'),
    )
    .addOption(
      new Option('--pod-selector <key=value,...>', "labels of Headgate's Pods, for generated Services to select")
        .argParser(parseSelector)
        .default(parseSelector(DEFAULT_SELECTOR), DEFAULT_SELECTOR),
    )
    .option(
      '--script-namespaces <name,...>',
      'namespaces that may use Lua scripts, or * for all (default: none)',
      parseNamespaces,
    )
    .option('--webhook <address:port>', 'where to serve the admission webhook (default: off)', parseAddressAndPort)
    .option(
      '--webhook-name <name>',
      "name of the webhook's Service, Secret and configurations",
      parseNamespace,
      'headgate-webhook',
    )
    .option('--webhook-secret <name>', "take the webhook's certificate from this Secret instead of generating one")
    .option('--allow-external-name', 'let routes use ExternalName Services and XBackends with a hostname')
    .option('--allow-local-upstreams', 'let Upstreams and DNS names lead to loopback and link-local addresses');
  return addRuntimeOptions(command, { drainDelay: '5s' }).option(
    '--ingress-status',
    "write the Gateway's addresses to the status of the Ingresses",
  );
}

export function parseNamespace(text: string): string {
  if (/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(text)) return text;
  throw new InvalidArgumentError('Give up to 63 lower-case letters, digits and hyphens.');
}

function parseNamespaces(text: string): string[] {
  const names = text.split(',').map((name) => name.trim());
  return names.filter(Boolean).map((name) => (name === '*' ? name : parseNamespace(name)));
}

function parseWatched(text: string): string[] {
  const names = parseNamespaces(text);
  if (names.length > 0 && !names.includes('*')) return names;
  throw new InvalidArgumentError('Name at least one namespace, or leave the flag out to watch all.');
}

function parseSelector(text: string): Record<string, string> {
  const pairs = text.split(',').map((pair) => {
    const [, key, value = ''] = /^([\w./-]+)=([\w.-]*)$/.exec(pair.trim()) ?? [];
    if (!key) throw new InvalidArgumentError('Give labels as key=value, separated by commas.');
    return [key, value];
  });
  return Object.fromEntries(pairs);
}
