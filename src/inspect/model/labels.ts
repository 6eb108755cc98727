// The browser runs these too, so they must not use Node's APIs.
import type { Route } from '../../table/route.ts';
import type { BackendView, RuleView } from './views.ts';

export function percent(share: number): string {
  const rounded = Number((100 * share).toPrecision(3));
  // Rounding must not turn a partial share into 100%.
  return rounded === 100 && share < 1 ? '>99.9%' : `${rounded}%`;
}

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : plural}`;
}

/** The first few, and a count of the rest. */
export function someOf(items: readonly string[], limit = 3): string {
  const shown = items.slice(0, limit).join(', ');
  return items.length > limit ? `${shown} and ${items.length - limit} more` : shown;
}

export function ruleTitle({ index, name, title }: Pick<RuleView, 'index' | 'name' | 'title'>): string {
  if (title) return title;
  return name ? `rules[${index}] "${name}"` : `rules[${index}]`;
}

export function backendTitle({ kind, name }: Pick<BackendView, 'kind' | 'name'>): string {
  return kind ? `${kind} ${name}` : name;
}

export function routeTitle({ kind, namespace, name }: Pick<Route, 'kind' | 'namespace' | 'name'>): string {
  return `${kind} ${namespace}/${name}`;
}
