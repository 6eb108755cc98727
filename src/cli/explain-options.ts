import type { Command } from 'commander';
import { addClusterOptions } from './cluster-options.ts';
import { addSharedOptions, collect, type OfflineOptions, runAndExit } from './offline-options.ts';
import { addScopeOptions, type ScopeFlags } from './scope-options.ts';

export interface ExplainOptions extends OfflineOptions, ScopeFlags {
  request?: string;
  header?: string[];
  filename?: string[];
  gateway?: string;
  trustForwardedHost?: boolean;
}

export function addExplainCommand(program: Command): void {
  const explain = program
    .command('explain')
    .summary('show where a request would go, and why')
    .description('Show the Gateway, listener, rule, filters and backends that a request would reach. Sends nothing.')
    .argument('<url>', 'http, https, ws, wss, grpc, grpcs, tls, tcp or udp')
    .option('-X, --request <method>', 'the method (default: GET)')
    .option('-H, --header <line>', 'a header, as "Name: value"; may be repeated', collect)
    .option('-f, --filename <path>', 'read a file, a folder or - instead of the cluster; may be repeated', collect)
    .option('--gateway <namespace/name>', 'the Gateway that the client connects to')
    .option('--trust-forwarded-host', 'assume that a trusted proxy sends the request, and keep its X-Forwarded-Host');
  addScopeOptions(explain, "read only this namespace's routes; with -f, that of objects which name none", ['filename']);
  addClusterOptions(explain, ['filename']);
  addSharedOptions(explain)
    .addHelpText(
      'after',
      `
Exits with 0 if it can explain the request, even as a 404, and otherwise with 2.

Examples:
  headgate explain https://shop.example.com/cart                 Use the current kubeconfig's cluster
  headgate explain https://shop.example.com/cart -n shop         Read only that namespace's routes
  headgate explain http://localhost:8080/ -f manifests/ -X POST -H 'Host: shop.example.com'
  headgate explain grpcs://api.example.com/shop.Cart/Add`,
    )
    .action((url, options) => runAndExit(explain, async () => (await import('./explain.ts')).explainUrl(url, options)));
}
