// A rule's traffic as text for people.

import type { CheckedRule } from '../inspect/check/chains.ts';
import { chainLines } from '../inspect/model/chain-lines.ts';
import { backendTitle, percent } from '../inspect/model/labels.ts';
import type { BackendView, ChainView, Fault } from '../inspect/model/views.ts';
import { type Paint, printable } from './report.ts';

/** One line: the share that fails, and where the traffic goes. */
export function formatFailing({ failing, fault, backends, filters, uncertain }: CheckedRule, paint: Paint): string {
  if (uncertain) return 'not checked; see the notes';
  const result = paint(failing > 0 ? 'red' : 'green', `${percent(failing)} fails`);
  const shares = backends.map(
    (it) => `${percent(it.share)} ${backendTitle(it)}${it.fault ? ` (${it.fault.reason})` : ''}`,
  );
  const cause = fault?.policy ? `${fault.reason} in TrafficPolicy ${fault.policy}` : fault?.reason;
  return `${result}  ${paint('dim', printable(cause ?? (shares.length > 0 ? shares : filters).join(', ')))}`;
}

/** The end of a rule's line, which refers to the chains that are listed after the objects. */
export function formatChainIds({ chains = [] }: CheckedRule): string {
  const ids = chains.map(({ id, listeners }) => `policy chain ${id}${listeners ? ` on ${listeners.join(', ')}` : ''}`);
  return ids.length > 0 ? `  [${printable(ids.join('; '))}]` : '';
}

export function formatChain(chain: ChainView, paint: Paint): string[] {
  return chainLines(chain).map(({ mark, text, source, state }) => {
    const line = printable(`${mark} ${text}`);
    const painted = state === 'applies' ? line : paint(state === 'problem' ? 'red' : 'dim', line);
    return `${painted}  ${paint('dim', printable(`(${source})`))}`;
  });
}

export function formatFault({ answer, reason, message }: Fault, paint: Paint): string {
  return `${paint('red', `${answer} ${reason}`)}: ${printable(message)}`;
}

export function formatBackends(backends: readonly BackendView[], paint: Paint): string[] {
  const width = Math.max(...backends.map((backend) => backendTitle(backend).length));
  return backends.flatMap(({ share, kind, name, state = '', limit, fault, filters }) => {
    const health = fault ? formatFault(fault, paint) : paint('green', printable(state));
    const title = printable(backendTitle({ kind, name })).padEnd(width);
    return [
      `${percent(share).padStart(5)}  ${title}  ${health}${limit ? `; ${limit}` : ''}`,
      ...filters.map((filter) => `       then ${printable(filter)}`),
    ];
  });
}
