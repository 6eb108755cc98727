// An Ingress's patterns may end anywhere in a path. Those of routes and of `regex-rewrite` must match all of it.

const REST = '(?s:.*)';
const ANCHORED = /^(\(\?i\))?\(\?:(.*)\)\(\?s:\.\*\)$/s;
const ENDS_ANYWHERE = /(?<!\\)(?:\.\*|\(\.\*\)|\$)$/;

/** An encoded path has no line feed, before which `$` would match too. */
function withPlainEnds(pattern: string): string {
  return pattern.replaceAll('\\n?$', '$$').replaceAll('(?m:$)', '$$');
}

/** Whether a rewrite's pattern is that of a match, anchored at the start. */
export function isPatternOf(value: string, search: string): boolean {
  return withPlainEnds(value) === `(?i)(?:${withPlainEnds(search).slice('(?i)'.length)})${REST}`;
}

/** The same as a match of the table, without what a percent-encoded path has no need of. */
export function tidyPattern(value: string): string {
  const [, flags = '', source] = ANCHORED.exec(withPlainEnds(value)) ?? [];
  if (source === undefined) return withPlainEnds(value).replaceAll(REST, '.*');
  return flags + source + (ENDS_ANYWHERE.test(source) ? '' : '.*');
}

/** For one that may match anywhere. It keeps the groups of the first match. */
export function wholePattern(search: string): string {
  const flags = search.startsWith('(?i)') ? '(?i)' : '';
  const source = withPlainEnds(search).slice(flags.length);
  if (!source.startsWith('^') || source.includes('|')) return `${flags}.*?(?:${source}).*`;
  return tidyPattern(`${flags}(?:${source.slice(1)})${REST}`);
}

export function matchesEveryPath(search: string): boolean {
  return /^(?:\(\?i\))?\^?\/?(?:\.\*|\(\.\*\))?$|^(?:\(\?i\))?\^?\/?(?:\.\*|\(\.\*\))\$$/.test(withPlainEnds(search));
}
