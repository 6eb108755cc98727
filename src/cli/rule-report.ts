// A rule's traffic as text for people.

import { percent } from '../inspect/model/labels.ts';
import type { BackendView, Fault, RuleView } from '../inspect/model/views.ts';
import { type Paint, printable } from './report.ts';

/** One line: the share that fails, and where the traffic goes. */
export function formatFailing({ failing, fault, backends, filters }: RuleView, paint: Paint): string {
  const result = paint(failing > 0 ? 'red' : 'green', `${percent(failing)} fails`);
  const shares = backends.map(
    ({ share, name, fault }) => `${percent(share)} ${name}${fault ? ` (${fault.reason})` : ''}`,
  );
  return `${result}  ${paint('dim', printable(fault?.reason ?? (shares.length > 0 ? shares : filters).join(', ')))}`;
}

export function formatFault({ answer, reason, message }: Fault, paint: Paint): string {
  return `${paint('red', `${answer} ${reason}`)}: ${printable(message)}`;
}

export function formatBackends(backends: readonly BackendView[], paint: Paint): string[] {
  const width = Math.max(...backends.map(({ name }) => name.length));
  return backends.flatMap(({ share, name, state = '', fault, filters }) => [
    `${percent(share).padStart(5)}  ${printable(name).padEnd(width)}  ${fault ? formatFault(fault, paint) : paint('green', printable(state))}`,
    ...filters.map((filter) => `       then ${printable(filter)}`),
  ]);
}
