import { objectKey } from '../controller/resources/object.ts';
import { explain } from '../inspect/explain/explain.ts';
import { type Question, readQuestion } from '../inspect/explain/question.ts';
import { runningCount } from '../inspect/model/chain-lines.ts';
import { routeTitle, ruleTitle } from '../inspect/model/labels.ts';
import type { Answer, ChainView, Explanation, Hit, NearMiss } from '../inspect/model/views.ts';
import type { ExplainOptions } from './explain-options.ts';
import { ingressOptions, ingressOptionsForFiles } from './ingress-options.ts';
import { EXIT_CANNOT_RUN } from './offline-options.ts';
import { formatError, type Paint, painterFor, printable } from './report.ts';
import { formatBackends, formatChain, formatFault } from './rule-report.ts';
import { scopeOf } from './scope-options.ts';

type Row = [label: string, lines: string[]];

/** Where a rule is written, if it came from a file. */
type Locate = (hit: Hit) => string | undefined;

const LABEL_WIDTH = 12;

/** Returns the exit code. */
export async function explainUrl(url: string, options: ExplainOptions): Promise<number> {
  const { request: method, header: headers, gateway, trustForwardedHost } = options;
  const question = { url, method, headers, gateway, trustForwardedHost };
  // Validate the arguments before connecting to a cluster.
  readQuestion(question);
  const result = options.filename
    ? await fromFiles(question, options.filename, options)
    : await fromCluster(question, options);
  if (!result) return EXIT_CANNOT_RUN;
  const { explanation, locate } = result;
  const text =
    options.output === 'json'
      ? JSON.stringify(explanation, undefined, 2)
      : asText(explanation, locate, painterFor(process.stdout));
  process.stdout.write(`${text}\n`);
  return 0;
}

async function fromFiles(question: Question, paths: string[], options: ExplainOptions) {
  const [{ compileFiles }, { placeOf }, { fieldOfRule }] = await Promise.all([
    import('../inspect/load/from-files.ts'),
    import('../inspect/check/finding.ts'),
    import('../inspect/model/ingress-paths.ts'),
  ]);
  const withIngresses = { ...options, ...ingressOptionsForFiles(options), assumeServices: true, assumeUnseen: true };
  const { model, manifests, problems, findings } = await compileFiles(paths, withIngresses, false);
  for (const problem of problems) process.stderr.write(`${formatError(problem, painterFor(process.stderr))}\n`);
  if (problems.some(({ type }) => type === 'unreadable')) return undefined;
  const explanation = explain(model, question);
  if (problems.length > 0) explanation.notes.push('the objects that have errors are left out');
  explanation.notes.push(...findings.map(({ object, message }) => (object ? `${object}: ${message}` : message)));
  const locate: Locate = ({ route, rule }) => {
    const manifest = manifests.find(route.kind, objectKey(route));
    return manifest && `${manifest.file}:${placeOf(manifest, fieldOfRule(model, route, rule)).line}`;
  };
  return { explanation, locate };
}

async function fromCluster(question: Question, options: ExplainOptions) {
  const { explainCluster } = await import('../inspect/cluster/explain-cluster.ts');
  const explanation = await explainCluster(question, {
    ...options,
    scope: scopeOf(options, 'widest'),
    ingress: ingressOptions(options),
  });
  return { explanation, locate: () => undefined };
}

function asText({ request, answers, unattached, notes }: Explanation, locate: Locate, paint: Paint): string {
  const { method, hostname, port, path, query, protocol } = request;
  const asked = protocol.startsWith('HTTP')
    ? `${method} ${path}${query}, host ${hostname}`
    : `${protocol} to ${hostname}`;
  const blocks: Row[][] = [
    [['Request', [printable(`${asked}, port ${port}`)]]],
    ...answers.map((answer) => answerRows(answer, locate, paint)),
    [['Unattached', unattached.flatMap((miss) => formatMiss(miss, paint))]],
    [['Note', notes.map(printable)]],
  ];
  const format = ([label, lines]: Row): string[] =>
    lines.map((line, index) => paint('bold', (index === 0 ? label : '').padEnd(LABEL_WIDTH)) + line);
  return blocks
    .map((rows) => rows.flatMap(format).join('\n'))
    .filter(Boolean)
    .join('\n\n');
}

function answerRows(
  { gateway, listener, rewrites = [], chain, hit, miss, losers, closest, reported = [] }: Answer,
  locate: Locate,
  paint: Paint,
): Row[] {
  const hosts = listener?.hostname ? `, for ${listener.hostname}` : listener?.assumed ? '; assumed' : '';
  return [
    ['Gateway', [printable(gateway)]],
    ['Listener', listener ? [printable(`${listener.name} (${listener.protocol}, port ${listener.port}${hosts})`)] : []],
    ['', (listener?.filters ?? []).map((filter) => printable(`first runs ${filter}`))],
    ['Rewritten', rewrites.map(({ route, rule, to }) => printable(`by ${route} ${rule} to ${to}`))],
    ...(hit ? hitRows(hit, chain, locate(hit), paint) : [chainRow(chain, paint)]),
    ['Answer', miss ? [`${paint('red', miss.answer)}: ${printable(miss.message)}`] : []],
    [
      'Status',
      reported.map(
        (it) =>
          `${paint(it.fails ? 'red' : 'dim', printable(it.reason))}: ${printable(it.message)}  ${paint('dim', printable(`(${it.object})`))}`,
      ),
    ],
    ['Also match', losers.flatMap((it) => formatMiss({ ...it, obstacles: [`beaten by: ${it.why}`] }, paint))],
    ['Closest', closest.flatMap((it) => formatMiss(it, paint))],
  ];
}

function chainRow(chain: ChainView | undefined, paint: Paint): Row {
  return ['Policies', chain ? formatChain(chain, paint) : []];
}

function hitRows(
  { route, rule, match, redirect, reply, rewritten }: Hit,
  chain: ChainView | undefined,
  place: string | undefined,
  paint: Paint,
): Row[] {
  return [
    ['Route', [printable(routeTitle(route))]],
    ['Rule', [printable(ruleTitle(rule)) + (place ? `  ${paint('dim', printable(place))}` : '')]],
    ['Match', match ? [printable(match)] : []],
    chainRow(chain, paint),
    ['Filters', rule.filters.map((filter, index) => printable(`${runningCount(chain) + index + 1}. ${filter}`))],
    ['Sent as', rewritten ? [printable(rewritten)] : []],
    ['Backends', formatBackends(rule.backends, paint)],
    ['Answer', redirect ? [printable(`${redirect.status} to ${redirect.location}`)] : []],
    ['Answer', reply ? [printable(`${reply.answer}: ${reply.message}`)] : []],
    ['Answer', rule.fault ? [formatFault(rule.fault, paint)] : []],
  ];
}

function formatMiss({ route, rule, match, obstacles }: NearMiss, paint: Paint): string[] {
  const heading = printable(rule ? `${route} ${rule}` : route) + (match ? `  ${paint('dim', printable(match))}` : '');
  return [heading, ...obstacles.map((obstacle) => `  ${printable(obstacle)}`)];
}
