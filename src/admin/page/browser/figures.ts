// Rates, endpoints and errors, as the map and an explanation both show them.
import { counted, percent } from '../../../inspect/model/labels.ts';
import type { EndpointSummary, Rate, ShownError } from '../data.ts';
import { element, issue } from './dom.ts';

const MAX_CAUSES = 2;
const STATES = { ok: 'passes its checks', err: 'failing', unchecked: 'in use, not checked' };

export function formatRate(rate: number): string {
  if (rate >= 10_000) return `${Math.round(rate / 1000)}k/s`;
  return `${rate >= 10 ? Math.round(rate) : Number(rate.toFixed(1))}/s`;
}

export function failedShare({ total, failed }: Rate): string {
  return failed < total ? percent(Number((failed / total).toPrecision(failed / total > 0.99 ? 3 : 2))) : 'all';
}

export function meter(rate: Rate | undefined): HTMLElement {
  return element(
    'span',
    rate?.total ? 'rate' : 'rate idle',
    rate && rate.failed > 0 && element('span', 'bad', `${failedShare(rate)} fail`),
    element('span', '', rate ? formatRate(rate.total) : '…'),
  );
}

export function endpointDots({ total, failing, shown }: EndpointSummary): HTMLElement {
  const dots = shown.map(({ address, state }) => {
    const dot = element('span', `dot ${state}`);
    dot.title = `${address}: ${STATES[state]}`;
    return dot;
  });
  const label = failing > 0 ? element('span', 'bad', `${failing} of ${total} down`) : counted(total, 'endpoint');
  return element('span', 'endpoints muted', element('span', 'dots', ...dots), label);
}

export function endpointCauses(endpoints: EndpointSummary | undefined): HTMLElement[] {
  const failing = endpoints?.shown.filter(({ state }) => state === 'err') ?? [];
  return failing.slice(0, MAX_CAUSES).map(({ address, cause }) => issue(address, cause ?? 'is failing'));
}

export function errorList(errors: readonly ShownError[]): HTMLElement {
  const lines = errors.map(({ answer, cause, message, endpoint, proxy, ageSeconds }) =>
    element(
      'li',
      '',
      element(
        'p',
        'line',
        element('strong', 'grow bad', cause === 'backend' ? `${answer} from the backend` : `${answer} ${cause}`),
        element('span', 'age muted', ago(ageSeconds)),
      ),
      element(
        'p',
        'muted',
        [cause !== 'backend' && message, endpoint && !message.includes(endpoint) && endpoint, `seen by ${proxy}`]
          .filter(Boolean)
          .join(' · '),
      ),
    ),
  );
  return element('ul', 'errors', ...lines);
}

export function ago(seconds: number): string {
  if (seconds < 2) return 'just now';
  if (seconds < 120) return `${Math.round(seconds)} s ago`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min ago` : `${Math.round(seconds / 3600)} h ago`;
}
