// A policy chain in words, for the command line and the page. The browser runs this, so it must not use Node's APIs.
import type { ChainFilter, ChainView, PolicySource } from './views.ts';

export interface ChainLine {
  /** The place of a filter that runs, such as `2.`, or a word such as `disabled:`. */
  mark: string;
  text: string;
  /** Where it comes from. */
  source: string;
  state: 'applies' | 'unused' | 'problem';
}

const IGNORED_PARTS = { filters: 'filter', disable: 'disabling', idleTimeout: 'idleTimeout' } as const;

/** The filters that run are numbered from 1. */
export function chainLines({ filters, disabled, ignored, invalid, idleTimeout }: ChainView): ChainLine[] {
  const lines: ChainLine[] = [];
  const add = (state: ChainLine['state'], mark: string, text: string, source: string): void => {
    lines.push({ state, mark, text, source });
  };
  let place = 0;
  for (const it of filters) {
    const text = `${it.name}: ${it.filter}`;
    if (it.skipped) add('unused', 'skipped:', text, filterSource(it));
    else add('applies', `${++place}.`, text, filterSource(it));
  }
  for (const it of disabled) add('unused', 'disabled:', it.name, `from ${title(it)}; disabled by ${title(it.by)}`);
  for (const it of ignored) {
    const why = it.reason === 'Overridden' ? `${title(it.winner)} enforces it` : `the older ${it.winner.policy} wins`;
    add('problem', 'ignored:', `${IGNORED_PARTS[it.field]} ${it.name ?? ''}`.trim(), `from ${title(it)}; ${why}`);
  }
  for (const it of invalid) add('problem', 'invalid:', it.reason, `from ${title(it)}`);
  if (idleTimeout) add('applies', 'idleTimeout:', duration(idleTimeout.milliseconds), `from ${title(idleTimeout)}`);
  return lines;
}

/** How many of a chain's filters come ahead of the rule's own. */
export function runningCount(chain: ChainView | undefined): number {
  return chain?.filters.filter(({ skipped }) => !skipped).length ?? 0;
}

function filterSource(filter: ChainFilter): string {
  const { enforced, beforeListener, replaces, exceptPaths } = filter;
  return [
    `from ${title(filter)}`,
    enforced && 'enforced',
    beforeListener && "ahead of the listener's own filters",
    replaces && `replaces that of ${title(replaces)}`,
    exceptPaths.length > 0 && `except ${exceptPaths.join(', ')}`,
  ]
    .filter(Boolean)
    .join('; ');
}

function title({ policy, level }: PolicySource): string {
  return `${policy} on the ${level}`;
}

export function duration(milliseconds: number): string {
  if (milliseconds === 0) return 'off';
  if (milliseconds % 60_000 === 0) return `${milliseconds / 60_000}m`;
  return milliseconds % 1000 === 0 ? `${milliseconds / 1000}s` : `${milliseconds}ms`;
}
