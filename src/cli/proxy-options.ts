import { tmpdir } from 'node:os';
import { type Command, InvalidArgumentError } from 'commander';
import { PROXY_CREDENTIALS_FOLDER } from '../controller/resources/dedicated-proxy.ts';
import type { ProxyOptions } from '../runtime/options.ts';
import { addServingOptions, parseAddressAndPort } from './options.ts';

export function addProxyOptions(command: Command): Command {
  command
    .requiredOption(
      '--controller <address:port>',
      "where the controller's --dedicated-proxies is reached",
      parseController,
    )
    .requiredOption('--controller-hostname <name>', "the name in the controller's certificate")
    .option('--credentials <dir>', 'folder that holds token and ca.crt', PROXY_CREDENTIALS_FOLDER)
    .option('--gateway <namespace/name>', "refuse any other Gateway's table (default: the token's)", parseGateway)
    .option('--plugins-digest <sha256>', "download the controller's plugins, which must have this digest", parseDigest)
    .option('--scratch <dir>', 'writable folder for downloaded plugins', tmpdir())
    .option('--allow-local-upstreams', 'let Upstreams and DNS names lead to loopback and link-local addresses');
  return addServingOptions(command, { drainDelay: '5s' });
}

function parseController(text: string): ProxyOptions['controller'] {
  const { host, port = 0 } = parseAddressAndPort(text) ?? {};
  if (host && port > 0) return { host, port };
  throw new InvalidArgumentError('Give an IP address and a port, such as 10.96.0.20:9444.');
}

function parseGateway(text: string): string {
  if (/^[a-z0-9-]{1,63}\/[a-z0-9.-]{1,253}$/.test(text)) return text;
  throw new InvalidArgumentError('Give a namespace and a name, such as infra/public.');
}

function parseDigest(text: string): string {
  if (/^[0-9a-f]{64}$/.test(text)) return text;
  throw new InvalidArgumentError('Give 64 hexadecimal digits.');
}
