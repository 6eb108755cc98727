import type { Collection } from '../../engine/collection.ts';
import type { Fetch } from '../../engine/derived.ts';
import type { Namespace } from '../../resources/core.ts';
import type { NamespaceRule } from '../../resources/gateway.ts';
import type { LabelSelector } from '../../resources/object.ts';

const NAME_LABEL = 'kubernetes.io/metadata.name';

/** A rule on who may attach to an object, and that object's own namespace. */
export interface NamespacePolicy extends NamespaceRule {
  ownNamespace: string;
}

/** Labels are read only for a selector, so that relabelling a namespace reruns no other transform. */
export function allowsNamespace(
  rule: NamespacePolicy,
  namespace: string,
  namespaces: Collection<Namespace>,
  fetch: Fetch,
): boolean {
  switch (rule.from) {
    case 'All':
      return true;
    case 'Same':
      return namespace === rule.ownNamespace;
    case 'Selector': {
      const labels = { ...fetch.get(namespaces, namespace)?.metadata.labels, [NAME_LABEL]: namespace };
      return rule.selector !== undefined && selects(rule.selector, new Map(Object.entries(labels)));
    }
    default:
      return false;
  }
}

/** Why a rule cannot be evaluated. Such a rule allows no namespace. */
export function namespaceRuleFault({ from, selector }: NamespaceRule): string | undefined {
  if (from === undefined || from === 'All' || from === 'Same' || from === 'None') return undefined;
  if (from !== 'Selector') return `from: ${from} is not supported; use All, Same or Selector`;
  if (!selector) return 'from: Selector needs a selector; add one';
  const unknown = selector.matchExpressions?.find(({ operator }) => !OPERATORS.has(operator));
  return unknown && `the selector's operator for ${unknown.key} is unknown; use In, NotIn, Exists or DoesNotExist`;
}

const OPERATORS: ReadonlyMap<string, (label: string | undefined, values: string[]) => boolean> = new Map([
  ['In', (label: string | undefined, values: string[]) => label !== undefined && values.includes(label)],
  ['NotIn', (label, values) => label === undefined || !values.includes(label)],
  ['Exists', (label) => label !== undefined],
  ['DoesNotExist', (label) => label === undefined],
]);

export function selects(
  { matchLabels = {}, matchExpressions = [] }: LabelSelector,
  labels: Map<string, string>,
): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels.get(key) === value) &&
    matchExpressions.every(({ key, operator, values = [] }) => OPERATORS.get(operator)?.(labels.get(key), values))
  );
}
