// What is shown above the map: totals, whose figures they are, and the files that were refused.
import { counted } from '../../../inspect/model/labels.ts';
import type { Coverage, PageData, RefusedFile } from '../data.ts';
import { byId, element, keyed, unfolded } from './dom.ts';
import { meter } from './figures.ts';
import { patch } from './patch.ts';

const MAX_NAMED = 3;

export function showSummary({ totals, troubled, coverage, files }: PageData): void {
  const counts = [
    ...(troubled.routes > 0 ? [counted(troubled.routes, 'route')] : []),
    ...(troubled.gateways > 0 ? [counted(troubled.gateways, 'Gateway')] : []),
    ...(troubled.files > 0 ? [counted(troubled.files, 'file')] : []),
  ];
  const problems = counts.length > 0 && `${counts.join(', ')} with problems`;
  patch(byId('verdict', HTMLElement), [problems ? element('span', 'pill', problems) : verdictOfWell(coverage)]);
  document.title = problems ? `${problems} · Headgate` : 'Headgate';

  patch(byId('totals', HTMLElement), [
    element('span', '', counted(totals.gateways, 'Gateway')),
    element('span', '', counted(totals.routes, 'route')),
    meter(totals.rate),
  ]);
  patch(byId('coverage', HTMLElement), [reporting(coverage)]);
  patch(byId('notices', HTMLElement), [
    ...missing(coverage),
    ...files.map((file) => refusedFile(file, files.length === 1)),
    ...(troubled.files > files.length
      ? [element('p', 'muted', `and ${troubled.files - files.length} more files`)]
      : []),
  ]);
}

/** Several are folded, or they would push the routes that fail out of view. */
function refusedFile({ file, problems, consequence = '' }: RefusedFile, alone: boolean): HTMLElement {
  const summary = element('summary', 'bad', element('strong', '', `${file} has problems.`), ` ${consequence}`);
  const lines = problems.map((problem) => element('p', '', element('code', '', problem)));
  return keyed(file, unfolded(alone, element('details', 'refused card', summary, ...lines)));
}

function verdictOfWell({ missing }: Coverage): HTMLElement {
  return missing.length > 0
    ? element('span', 'partial', 'Some figures are missing')
    : element('span', 'well', 'No problems');
}

function reporting({ reporting }: Coverage): HTMLElement {
  if (reporting.length <= MAX_NAMED) return element('p', '', `Figures from ${reporting.join(', ') || 'no proxy'}`);
  const summary = element('summary', '', `Figures from ${reporting.length} proxies`);
  return element('details', '', summary, reporting.join(', '));
}

function missing({ missing }: Coverage): HTMLElement[] {
  if (missing.length === 0) return [];
  const lines = missing.map(({ proxy, gateway, cause }) =>
    element(
      'p',
      '',
      element('strong', '', `No figures from ${proxy}`),
      gateway && ` of Gateway ${gateway}`,
      `: ${cause}`,
    ),
  );
  const rest = lines.splice(MAX_NAMED);
  const more = rest.length > 0 && element('details', '', element('summary', '', `and ${rest.length} more`), ...rest);
  return [element('div', 'missing card', ...lines, more)];
}
