import { splitKey } from '../controller/resources/object.ts';
import { isHealthyCondition } from '../controller/resources/status.ts';
import type { RouteProblem } from '../inspect/cluster/rule-status.ts';
import { type ClusterStatus, clusterStatus, hasErrors, type RouteStatus } from '../inspect/cluster/status.ts';
import { percent, routeTitle, someOf } from '../inspect/model/labels.ts';
import { ingressOptions } from './ingress-options.ts';
import { type Paint, painterFor, printable } from './report.ts';
import { scopeOf } from './scope-options.ts';
import type { StatusOptions } from './status-options.ts';

const HEADINGS = ['NAMESPACE', 'ROUTE', 'HOSTS', 'CONDITIONS', 'FAILING', 'READY ENDPOINTS'];
const STATES = { current: [], computed: ['computed'], stale: ['stale'], absent: ['no status'] };

/** Returns the exit code. */
export async function status(names: string[], options: StatusOptions): Promise<number> {
  const scope = scopeOf(options, 'namespace');
  const result = await clusterStatus(names, { ...options, scope, ingress: ingressOptions(options) });
  const text =
    options.output === 'json' ? JSON.stringify(result, undefined, 2) : asText(result, painterFor(process.stdout));
  process.stdout.write(`${text}\n`);
  return Number(result.routes.some(hasErrors));
}

function asText({ namespace, routes, notes }: ClusterStatus, paint: Paint): string {
  const none = `Headgate has no routes in ${namespace ? `the namespace ${namespace}` : 'any namespace'}.`;
  const blocks = [
    routes.length > 0 ? formatTable(routes, namespace === undefined, paint) : [printable(none)],
    ...routes
      .filter(({ problems }) => problems.length > 0)
      .map((route) => [paint('bold', routeTitle(route)), ...route.problems.map((it) => formatProblem(it, paint))]),
    notes.map((note) => `${paint('bold', 'note:')} ${printable(note)}`),
  ];
  return blocks.flatMap((lines) => lines.join('\n') || []).join('\n\n');
}

function formatTable(routes: readonly RouteStatus[], withNamespaces: boolean, paint: Paint): string[] {
  const rows = [HEADINGS, ...routes.map(cellsOf)].map((cells) => cells.slice(withNamespaces ? 0 : 1).map(printable));
  const widths = HEADINGS.map((_, column) => rows.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0));
  const [heading = '', ...lines] = rows.map((cells) =>
    cells
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
  const failing = routes.filter(hasErrors).length;
  return [paint('bold', heading), ...lines.map((line, index) => (index < failing ? paint('red', line) : line))];
}

function cellsOf(route: RouteStatus): string[] {
  const { kind, namespace, name, hostnames, failing, backends } = route;
  const endpoints = backends.map((backend) => {
    const short = splitKey(backend.name).namespace === namespace ? splitKey(backend.name).name : backend.name;
    return `${short}=${backend.invalid ? 'invalid' : (backend.ready ?? '?')}`;
  });
  return [
    namespace,
    `${kind}/${name}`,
    someOf(hostnames, 2) || '*',
    summarizeConditions(route),
    failing > 0 ? percent(failing) : '-',
    someOf(endpoints) || '-',
  ];
}

function summarizeConditions({ parents }: RouteStatus): string {
  const words = parents.flatMap(({ state, conditions }) => {
    if (state === 'stale' || state === 'absent') return [];
    const unhealthy = conditions.filter((it) => !isHealthyCondition(it));
    return unhealthy.map(({ type, status }) => (status === 'True' ? type.replace(/.*\//, '') : `${type}=${status}`));
  });
  const isJudged = parents.some(({ state }) => state === 'current' || state === 'computed');
  const states = parents.flatMap(({ state }) => STATES[state]);
  return [...new Set([...(isJudged && words.length === 0 ? ['OK'] : words), ...states])].join(', ');
}

function formatProblem({ level, reason, field, share, answer, message }: RouteProblem, paint: Paint): string {
  const effect = share === undefined ? '' : `${percent(share)} gets ${answer} `;
  const heading = paint(level === 'error' ? 'red' : 'dim', printable(`${effect}${reason}`));
  return `  ${field ? `${printable(field)}: ` : ''}${heading}: ${printable(message)}`;
}
