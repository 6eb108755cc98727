// Turns Ingresses into the Gateway API's objects, from the rules that the reconciler compiled for them.
import type { ParsedIngress } from '../../controller/reconciler/ingress/model/parse-ingress.ts';
import { isServed } from '../../controller/resources/ingress.ts';
import { describeProblem } from '../../controller/resources/problem.ts';
import { statusKey } from '../../controller/resources/status.ts';
import type { FromFiles } from '../load/from-files.ts';
import type { CompileOptions } from '../load/offline.ts';
import { counted } from '../model/labels.ts';
import { describeAnnotations } from './annotations.ts';
import { convertHost } from './host.ts';
import { Input } from './model/input.ts';
import { HostOutput, idOf, Unconvertible } from './model/output.ts';
import { formatComment, formatDocument } from './model/yaml.ts';
import { orderOfDeletion } from './routes/deletion.ts';
import { findFaults } from './verify.ts';

export interface ConvertOptions extends CompileOptions {
  /** All by default. The rules without a host have the empty one. */
  host?: string[];
}

export interface Conversion {
  yaml: string;
  /** One line for each host that must keep its Ingresses. */
  unconverted: string[];
}

interface HostResult {
  hostname: string;
  output: HostOutput;
  /** In the order in which to delete them. */
  ingresses?: ParsedIngress[];
  /** Why it is not converted. */
  obstacle?: string;
}

const FOR_EVERY_ROUTE = [
  'Written by headgate convert. Apply the documents in this order, check that the routes are accepted, and then delete the Ingresses that the comments name, in their order.',
  '',
  'What changes for every route:',
  '- Paths are matched as they are sent: %2F is not a slash, and // is not merged. Dot segments are resolved for the backend too. A path that might get around a guard gets 400.',
  '- Backends get X-Forwarded-For, -Host, -Port and -Proto, but no X-Real-IP, X-Request-ID, X-Scheme, X-Forwarded-Scheme or X-Original-Forwarded-*. Headers with _ in their names, TRACE and X-Accel-* now pass.',
  '- A missing Service gives 500 instead of 503. A path that no rule has gets 404, without a login first.',
  '- A chunked upload stays chunked. For a backend that needs a Content-Length, add a buffer Filter.',
  '- A backend may pause for 5 minutes instead of 60 seconds. The least loaded endpoint is picked, and one that keeps failing is ejected.',
  '- A client that reuses one HTTP/2 connection for hosts of different listeners gets 421, on which browsers connect again.',
];

export async function convertIngresses(files: FromFiles, options: ConvertOptions): Promise<Conversion> {
  const input = files.ingress && new Input(files, files.ingress);
  if (!input?.hostnames.length) {
    throw new Error(`the input has no Ingress of class ${options.ingress?.classes.join(' or ')}; see --ingress-class`);
  }
  const wanted = options.host?.map((name) => name.toLowerCase());
  const unknown = wanted?.find((name) => !input.hostnames.includes(name));
  if (unknown !== undefined) throw new Error(`no Ingress has a rule for the host "${unknown}"`);

  const specs = new Map<string, string>();
  const results = input.hostnames.flatMap((it) => (wanted && !wanted.includes(it) ? [] : tryHost(input, specs, it)));
  const objects = results.flatMap(({ output, obstacle }) => (obstacle ? [] : output.objects));
  const faults = await findFaults(input, objects, options);
  for (const result of results) {
    const id = result.output.objects.map(idOf).find((it) => faults.has(it));
    if (id) result.obstacle ??= `its ${id} would not be valid: ${faults.get(id)}`;
  }
  return {
    yaml: `${format(input, results)}\n`,
    unconverted: results.flatMap(({ hostname, obstacle }) => (obstacle ? `${titleOf(hostname)}: ${obstacle}` : [])),
  };
}

function tryHost(input: Input, specs: Map<string, string>, hostname: string): HostResult {
  const output = new HostOutput(input.model.store, specs);
  try {
    convertHost({ input, output, hostname });
    return { hostname, output, ingresses: orderOfDeletion({ input, output, hostname }) };
  } catch (error) {
    if (!(error instanceof Unconvertible)) throw error;
    return { hostname, output, obstacle: error.message };
  }
}

function titleOf(hostname: string): string {
  return hostname || 'the rules without a host';
}

/** A comment shares its document with the next object, since some tools refuse a document that holds nothing. */
function format(input: Input, results: readonly HostResult[]): string {
  const converted = new Set(results.flatMap(({ hostname, obstacle }) => (obstacle ? [] : hostname)));
  const printed = new Set<string>();
  const documents: string[] = [];
  let pending = [
    comment([...(converted.size > 0 ? FOR_EVERY_ROUTE : ['Written by headgate convert.']), '', ...assumptions(input)]),
    ...results.flatMap(({ hostname, obstacle }) => (obstacle ? comment(warning(input, hostname, obstacle)) : [])),
  ];
  for (const { hostname, output, ingresses = [], obstacle } of results) {
    if (obstacle) continue;
    const ofIngresses = ingresses.flatMap((it) => instructions(input, it, hostname, converted));
    pending.push(comment([`=== ${titleOf(hostname)} ===`, ...ofIngresses, ...output.notes]));
    for (const object of output.objects.filter((it) => !printed.has(idOf(it)))) {
      printed.add(idOf(object));
      documents.push([...pending, formatDocument(object)].join('\n\n'));
      pending = [];
    }
  }
  return [documents.join('\n---\n'), ...pending].filter(Boolean).join('\n\n');
}

function comment(paragraphs: readonly string[]): string {
  return paragraphs.flatMap((text) => formatComment(text)).join('\n');
}

function assumptions(input: Input): string[] {
  const { options, model } = input;
  const { gateway, configMap } = options;
  const others = [...model.store.Ingress.entries()].filter(([, it]) => !isServed(it, options)).length;
  const ofConfigMap = model.statuses.peek(statusKey('ConfigMap', configMap ?? ''))?.problems ?? [];
  return [
    'Only the input was read. It must have every Ingress and route of these hosts.',
    !input.has('Gateway', gateway) &&
      `- Gateway ${gateway} is assumed to be the chart's, with no policy on its HTTPS listener and no load balancer that ends TLS.`,
    configMap
      ? `- The settings of ConfigMap ${configMap} are written out here, and later edits to it do not reach the routes. Keep it for those about connections.`
      : "- ingress-nginx's ConfigMap was not read. If yours has settings, above all guards, pass it with --ingress-config.",
    ...ofConfigMap.flatMap(({ problems }) => problems.map((it) => `- ConfigMap ${configMap}: ${describeProblem(it)}.`)),
    others > 0 && `- ${counted(others, 'object')} of the kind Ingress had another class, and was left out.`,
  ].flatMap((line) => line || []);
}

function warning(input: Input, hostname: string, obstacle: string): string[] {
  const keys = input.ingressesOf(hostname).map(({ key }) => key);
  return [`!!! NOT CONVERTED: ${titleOf(hostname)}. KEEP ITS INGRESSES: ${keys.join(', ')}`, `${obstacle}.`];
}

function instructions(
  input: Input,
  ingress: ParsedIngress,
  hostname: string,
  converted: ReadonlySet<string>,
): string[] {
  const { key } = ingress;
  if (input.isSolver(ingress)) return [`Leave Ingress ${key} to cert-manager. Its path goes before these routes.`];
  const others = input.hostsOf(ingress).filter((it) => !converted.has(it));
  const action =
    others.length === 0
      ? `Then delete Ingress ${key}.`
      : `Then remove only this host's rule from Ingress ${key}. KEEP it for ${others.map(titleOf).join(', ')}.`;
  const isFirstMention =
    input
      .hostsOf(ingress)
      .filter((it) => converted.has(it))
      .sort()[0] === hostname;
  return [action, ...(isFirstMention ? describeAnnotations(input, ingress).map((line) => `- ${line}.`) : [])];
}
